"""Finds the container for a caller's table."""

import sys
from typing import Any

import pandas as pd
import pyarrow as pa

from brood_spark.errors import InputError
from brood_spark.tables.frames import ArrowContainer, Container, PandasContainer, PolarsContainer


def container_of(frame: Any) -> Container[Any]:
    if isinstance(frame, pd.DataFrame):
        return PandasContainer(frame)
    if isinstance(frame, pa.Table):
        return ArrowContainer(frame)
    if "polars" in sys.modules and isinstance(frame, sys.modules["polars"].DataFrame):
        return PolarsContainer(frame)
    if hasattr(type(frame), "sparkSession"):
        from brood_spark.tables.spark.container import SparkContainer

        return SparkContainer(frame)
    raise InputError(
        f"This takes a Spark, pandas or polars DataFrame, or an Arrow table, and got {type(frame).__name__}. "
        "For NumPy arrays, use brood_spark.sklearn."
    )
