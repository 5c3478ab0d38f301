"""Columns by position, so that no user's name is ever parsed, and columns computed from arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions


def by_position(frame: DataFrame) -> DataFrame:
    """With the columns named c0, c1, …"""
    return frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))


def unconstrained(frame: DataFrame) -> DataFrame:
    """The same rows by position, for use under a join or a filter.

    Spark's optimiser doubles a known condition for each renamed column in it, so after `dropna()` on 30
    columns it would never finish. It forgets conditions at an unpivot. A union renumbers an unpivot's
    columns and then misses its cache, so cache nothing that is built on this.
    """
    rows = by_position(frame.unpivot("*", functions.lit(0).alias("_"), "_k", "_v"))
    return rows.select(rows.columns[:-2])


def content_hash(frame: DataFrame, columns: Sequence[str]) -> str:
    """SQL for a hash of these columns. Spark's own skips nulls, and refuses maps."""
    kinds = dict(frame.dtypes)
    values = [f"to_json({c})" if "map<" in kinds[c] or "variant" in kinds[c] else c for c in columns]
    return f"xxhash64({', '.join(['0', *values, *(f'isnull({c})' for c in columns)])})"


def with_computed(
    frame: DataFrame, inputs: Sequence[str], function: Callable[[pa.Table], dict[str, Any]], schema: str
) -> DataFrame:
    """Adds the struct `computed`. Only the SQL `inputs` reach Python, so other columns cannot be retyped."""

    def compute(*columns: pd.Series) -> pd.DataFrame:
        table = pa.table(
            [pa.array(column, from_pandas=True) for column in columns], [f"i{i}" for i in range(len(columns))]
        )
        return pd.DataFrame(function(table))

    udf: Any = functions.pandas_udf
    return frame.withColumn("computed", udf(compute, schema)(*map(functions.expr, inputs)))
