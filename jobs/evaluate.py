"""spark-submit jobs/evaluate.py takes the arguments of `brood-spark evaluate`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
