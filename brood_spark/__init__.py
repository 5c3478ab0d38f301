"""Exact resampling for imbalanced tables on Apache Spark, followed by distributed XGBoost."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brood_spark.api import load_model, resample, train

__version__ = "0.1.0"
__all__ = ["load_model", "resample", "train"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that executors import the numeric stack alone.
    if name in __all__:
        import importlib

        return getattr(importlib.import_module("brood_spark.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
