"""Refers to columns by position, so that Spark never parses a user's column name."""

from pyspark.sql import DataFrame, functions


def by_position(frame: DataFrame) -> DataFrame:
    """Returns the DataFrame with its columns renamed to c0, c1, and so on."""
    return frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))


def unconstrained(frame: DataFrame) -> DataFrame:
    """Returns the same rows without the optimiser's known conditions, for use under a join or a filter.

    The columns are renamed by position.

    Spark's optimiser doubles a known condition for each renamed column in it, so after `dropna()` on 30
    columns it would never finish. It forgets conditions at an unpivot. A union renumbers an unpivot's
    columns and then misses its cache, so cache nothing that is built on this.
    """
    rows = by_position(frame.unpivot("*", functions.lit(0).alias("_"), "_k", "_v"))
    return rows.select(rows.columns[:-2])
