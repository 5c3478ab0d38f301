"""spark-submit jobs/verify.py takes the arguments of `brood-spark verify`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["verify", *sys.argv[1:]])
