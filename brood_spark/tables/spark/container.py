"""A caller's Spark DataFrame."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame

from brood_spark.core.blocks import Blocks
from brood_spark.engines.spark.engine import SparkEngine
from brood_spark.tables.augmented import RealRowLookup
from brood_spark.tables.frames import Container
from brood_spark.tables.source import Source
from brood_spark.tables.spark.frames import frame_source, may_change, to_frame
from brood_spark.tables.spark.reader import filtered
from brood_spark.tables.spark.real_rows import real_rows


class SparkContainer(Container[DataFrame]):
    lazy = True

    @functools.cached_property
    def engine(self) -> SparkEngine:
        return SparkEngine(self.frame.sparkSession)

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def source(self, columns: Sequence[str] | None = None, where: str | None = None) -> Source:
        frame = filtered(self.frame, where)
        return replace(frame_source(self.engine, frame), may_change=may_change(frame))

    def holding(self, tables: Blocks[pa.Table], schema: pa.Schema) -> DataFrame:
        return to_frame(tables, schema)

    def looked_up(
        self, lookup: RealRowLookup, artificial: list[Blocks[pa.Table]], schema: pa.Schema, where: str | None
    ) -> DataFrame | None:
        real = real_rows(filtered(self.frame, where), lookup, schema)
        if real is None:
            return None
        made = [to_frame(tables, schema) for tables in artificial]  # first, since their tasks are the longest
        return functools.reduce(lambda a, b: a.union(b), [*made, real])
