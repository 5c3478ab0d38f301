"""A Spark DataFrame as Arrow batches, and Arrow batches as a DataFrame."""

import inspect
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructField, StructType

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.columns import by_position
from brood_spark.engines.spark.engine import SparkEngine
from brood_spark.tables.source import Source, in_blocks, refuse_clashes
from brood_spark.tables.types import SPARK_FIELD, for_spark, plainest, spark_field

# Earlier releases of PySpark take no zone, and always say UTC.
_IN_UTC: dict[str, Any] = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}

# The steps of a plan that give the same rows on every pass.
_STEADY_STEPS = {"Project", "Filter", "Union", "Repartition", "SubqueryAlias", "View", "Range", "LocalRelation"}
_FILE_SCAN = re.compile(r"Relation .*\] (parquet|orc|csv|json)$")
# Spark calls the current time deterministic, and users' functions too. A plan shows one of Python's as `f(x#1)#2`.
_UNSTEADY_FUNCTION = re.compile(r"current_(date|time)|now\(|localtimestamp|UDF|\)#\d", re.IGNORECASE)


def may_change(frame: DataFrame) -> bool:
    """Tells whether a second pass could give other rows. Only plain transformations of fixed files cannot."""
    if type(frame).__module__.startswith("pyspark.sql.connect"):  # a client sees no plan
        return True
    plan = frame._jdf.queryExecution().analyzed()
    text = plan.toString()
    steps = [line.lstrip(" :+-") for line in text.splitlines()]
    steady = all(step.split(" ")[0] in _STEADY_STEPS or _FILE_SCAN.match(step) for step in steps)
    cut_short = any(step.startswith("Project") and "more fields" in step for step in steps)  # hides functions
    return not (steady and plan.deterministic()) or cut_short or bool(_UNSTEADY_FUNCTION.search(text))


def frame_source(engine: SparkEngine, frame: DataFrame) -> Source:
    refuse_clashes(frame.columns)
    kinds = {field.name: _arrow_type(field) for field in frame.schema}
    schema = pa.schema(
        pa.field(field.name, kinds[field.name] or pa.string(), metadata={SPARK_FIELD: json.dumps(field.jsonValue())})
        for field in frame.schema
    )
    sql = {name: f"c{i}" if kind else f"cast(c{i} AS string) AS c{i}" for i, (name, kind) in enumerate(kinds.items())}

    def read(columns: list[str]) -> Blocks[pa.Table]:
        wanted = pa.schema(map(schema.field, columns))

        def tables(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
            return (table.rename_columns(columns).cast(wanted) for table in in_blocks(batches, block_rows(len(schema))))

        return SparkBlocks.of_frame(engine, by_position(frame).selectExpr(*map(sql.__getitem__, columns)), tables)

    return Source(engine, schema, read, unusable={name: "date or time" for name, kind in kinds.items() if not kind})


def to_frame(tables: Blocks[pa.Table], schema: pa.Schema) -> DataFrame:
    """Returns Arrow batches as a lazy Spark DataFrame with this schema."""
    assert isinstance(tables, SparkBlocks)
    wanted = [StructField.fromJson(spark_field(field)) for field in schema]
    kinds = list(map(_arrow_type, wanted))
    sent = StructType()
    for i, (field, kind) in enumerate(zip(wanted, kinds, strict=True)):
        sent.add(f"c{i}", field.dataType if kind else "string", metadata=field.metadata)
    nearest = pa.schema((f"c{i}", for_spark(field.type)) for i, field in enumerate(schema))
    exact = pa.schema((f"c{i}", kind or pa.string()) for i, kind in enumerate(kinds))
    frame = tables.flat_map(
        lambda table: table.rename_columns(exact.names).cast(nearest).cast(exact).to_batches()
    ).to_frame(sent)
    if not all(kinds):
        frame = frame.select(*(functions.col(f"c{i}").cast(field.dataType) for i, field in enumerate(wanted)))
    return frame.toDF(*schema.names)


def _arrow_type(field: StructField) -> pa.DataType | None:
    """Returns a Spark field's Arrow type, or None for the intervals that Arrow lacks, which are sent as text."""
    try:
        return plainest(to_arrow_type(field.dataType, **_IN_UTC))
    except (PySparkException, TypeError):
        return pa.string() if "char" in field.dataType.simpleString() else None
