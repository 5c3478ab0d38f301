"""One typed definition of every setting, for the command line, TOML, the docs and the Python APIs."""

from brood_spark.core.settings.definitions import Csv, Mlflow, Settings
from brood_spark.core.settings.loading import changed, load, parse_assignment, validated
from brood_spark.core.settings.samplers import METHODS, OVERSAMPLERS, Brood, Oversample, split_method

__all__ = [
    "METHODS",
    "OVERSAMPLERS",
    "Brood",
    "Csv",
    "Mlflow",
    "Oversample",
    "Settings",
    "changed",
    "load",
    "parse_assignment",
    "split_method",
    "validated",
]
