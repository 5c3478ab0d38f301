"""spark-submit jobs/history.py takes the arguments of `brood-spark history`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["history", *sys.argv[1:]])
