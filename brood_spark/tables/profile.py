"""What two aggregations learn about a table's columns. Columns are named by position throughout."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from brood_spark.engines.spark.columns import content_hash
from brood_spark.tables.schema import level_text

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
FLOATS = ("float", "double")
INFINITY = "double('inf')"


def is_number(kind: str) -> bool:
    return kind in INTEGER_BITS or kind in FLOATS or kind.startswith("decimal")


def is_whole(kind: str) -> bool:
    return kind in INTEGER_BITS or (kind.startswith("decimal") and kind.endswith(",0)"))


def level_sql(column: str, kind: str) -> str:
    """Spark and Arrow spell floats differently, so those are left to `level_text`."""
    return column if kind in FLOATS else f"cast({column} AS string)"


def fingerprint_sql(frame: DataFrame) -> str:
    """Adds up to the same in any order of rows."""
    return f"sum(cast({content_hash(frame, frame.columns)} AS decimal(28, 0)))"


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def number_aggregates(column: str, kind: str) -> dict[str, str]:
    value = f"if(abs({column}) < {INFINITY}, {column}, NULL)" if kind in FLOATS else column
    found = {f"low_{column}": f"min({value})", f"high_{column}": f"max({value})"}
    if kind in FLOATS:
        found[f"infinite_{column}"] = f"count_if(abs({column}) = {INFINITY})"
    if kind.startswith("decimal"):
        changed = f"NOT try_cast(cast({column} AS double) AS {kind}) <=> {column}"
        found[f"inexact_{column}"] = f"max(if({changed}, {column}, NULL))"
    return found


@dataclass(frozen=True)
class Levels:
    distinct: int
    present: int
    words: float  # in the mean level
    whole: bool  # all are digits


class LevelCounts:
    """The distinct values of some columns, which stay on the executors until `of` asks for them."""

    def __init__(self, frame: DataFrame, columns: list[str], cache: Any) -> None:
        def count(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for name, values in zip(columns, batch.columns, strict=True):
                    levels, counts = pc.value_counts(level_text(values).drop_null()).flatten()
                    yield pa.record_batch([pa.repeat(name, len(levels)), levels, counts], ["name", "level", "rows"])

        kinds = dict(frame.dtypes)
        values = frame.selectExpr(*(f"{level_sql(column, kinds[column])} AS {column}" for column in columns))
        counted = values.mapInArrow(count, "name string, level string, rows long")
        self.counts = cache(counted.groupBy("name", "level").sum("rows").toDF("name", "level", "rows"))

    def summary(self) -> dict[str, Levels]:
        sql = ("count(*)", "sum(rows)", "avg(size(split(level, ' +')))", "bool_and(level RLIKE '^-?[0-9]+$')")
        return {name: Levels(*rest) for name, *rest in self.counts.groupBy("name").agg(*map(expr, sql)).collect()}

    def of(self, columns: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {column: [] for column in columns}
        for name, level in self.counts.where(self.counts["name"].isin(columns)).select("name", "level").collect():
            found[name].append(level)
        return {column: sorted(levels) for column, levels in found.items()}
