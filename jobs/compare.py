"""spark-submit jobs/compare.py takes the arguments of `brood-spark compare`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
