"""spark-submit jobs/predict.py takes the arguments of `brood-spark predict`."""

import sys

from brood_spark.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
