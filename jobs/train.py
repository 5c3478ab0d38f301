"""spark-submit jobs/train.py takes the arguments of `brood-spark train`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
