"""spark-submit jobs/resample.py takes the arguments of `brood-spark resample`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["resample", *sys.argv[1:]])
