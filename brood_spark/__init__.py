"""Exact resampling for imbalanced tables, in one process or on Apache Spark, followed by XGBoost."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brood_spark.api.functions import compare, predict, resample, train
    from brood_spark.api.history import add_history
    from brood_spark.api.model import TrainedModel, load_model
    from brood_spark.errors import InputError
    from brood_spark.workflows.example import example_payments
    from brood_spark.workflows.example_log import example_log

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "TrainedModel",
    "add_history",
    "compare",
    "example_log",
    "example_payments",
    "load_model",
    "predict",
    "resample",
    "train",
]

_HOMES = {
    "InputError": "errors",
    "TrainedModel": "api.model",
    "add_history": "api.history",
    "example_log": "workflows.example_log",
    "example_payments": "workflows.example",
    "load_model": "api.model",
    **dict.fromkeys(("compare", "predict", "resample", "train"), "api.functions"),
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that executors import the numeric stack alone.
    if name in _HOMES:
        return getattr(importlib.import_module(f"brood_spark.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
