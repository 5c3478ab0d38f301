"""The nanosecond timestamps that pandas writes to Parquet, for which Spark has no type."""

from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from brood_spark.engines.spark.columns import by_position
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.session import NANOS_AS_LONG
from brood_spark.errors import InputError


def with_timestamps_restored(engine: Engine, frame: DataFrame) -> DataFrame:
    """Under `NANOS_AS_LONG` they arrive as integers, and only the file's footer tells them from others."""
    longs = {name: f"c{i}" for i, (name, kind) in enumerate(frame.dtypes) if kind == "bigint"}
    if not longs or engine.setting(NANOS_AS_LONG, "false").lower() != "true" or not (paths := frame.inputFiles()):
        return frame
    files, path = engine.locate(unquote(min(paths)))
    stored = pq.read_schema(files.open(path))
    times = {longs[own.name]: own for own in stored if own.name in longs and pa.types.is_timestamp(own.type)}
    if not times:
        return frame
    plain = by_position(frame)
    finer = plain.selectExpr(*(f"bool_or({column} % 1000 != 0)" for column in times)).collect()[0]
    for own, found in zip(times.values(), finer, strict=True):
        if found:
            raise InputError(
                f"The column {own.name!r} holds times finer than a microsecond, which Spark would cut. "
                "Round them, or save the column as integers."
            )
    restored = {
        column: f"timestamp_micros({column} DIV 1000)"
        if own.type.tz
        else f"TIMESTAMP_NTZ'1970-01-01' + INTERVAL '0.000001' SECOND * ({column} DIV 1000)"
        for column, own in times.items()
    }
    return plain.selectExpr(*(restored.get(column, column) for column in plain.columns)).toDF(*frame.columns)
