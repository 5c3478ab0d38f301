"""One typed definition of every setting, for the command line, TOML, the docs and the Python APIs."""

from brood_spark.settings.definitions import (
    METHODS,
    OVERSAMPLERS,
    Brood,
    Csv,
    Mlflow,
    Oversample,
    Settings,
)
from brood_spark.settings.loading import changed, load, parse_assignment, split_method, validated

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
