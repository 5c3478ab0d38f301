"""One typed definition of every setting, for the command line, TOML, the docs and the Python APIs."""

from brood_spark.core.settings.definitions import Settings
from brood_spark.core.settings.external import Csv, Mlflow
from brood_spark.core.settings.loading import changed, load, parse_assignment, validated
from brood_spark.core.settings.samplers import (
    CLEANERS,
    METHODS,
    OVERSAMPLERS,
    UNDERSAMPLERS,
    Brood,
    Oversample,
    Undersample,
    split_method,
    steps_of,
)

__all__ = [
    "CLEANERS",
    "METHODS",
    "OVERSAMPLERS",
    "UNDERSAMPLERS",
    "Brood",
    "Csv",
    "Mlflow",
    "Oversample",
    "Settings",
    "Undersample",
    "changed",
    "load",
    "parse_assignment",
    "split_method",
    "steps_of",
    "validated",
]
