"""The real rows of an augmented table as a Spark query, so that they never leave the JVM."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import DataType, StructField

from brood_spark.engines.spark.columns import unconstrained
from brood_spark.tables.augmented import RealRowLookup
from brood_spark.tables.types import spark_field

PLAIN_LABELS = {"boolean", "tinyint", "smallint", "int", "bigint", "string"}  # Spark and Arrow compare these alike


def real_rows(frame: DataFrame, lookup: RealRowLookup, schema: pa.Schema) -> DataFrame | None:
    """Returns the frame's rows with the output's columns, or None for a label that Spark may compare otherwise."""
    stored = {field.name: field.dataType for field in frame.schema}
    if stored[lookup.label].simpleString() not in PLAIN_LABELS:
        return None
    columns = {name: functions.col(f"c{place}") for place, name in enumerate(stored)}
    fields = {field.name: StructField.fromJson(spark_field(field)) for field in schema}
    for name, values in lookup.added.items():
        columns[name] = _by_label(columns[lookup.label], lookup.stored_labels, values, fields[name].dataType)
    columns["_parent"] = columns[lookup.id]
    if lookup.weight:
        columns["_weight"] *= columns[lookup.weight].cast("double")

    def written(field: StructField) -> Column:
        column = columns[field.name]
        retyped = stored.get(field.name, field.dataType) != field.dataType
        return (column.cast(field.dataType) if retyped else column).alias(field.name, metadata=field.metadata)

    return unconstrained(frame).select(*map(written, fields.values()))


def _by_label(label: Column, stored_labels: list[object], values: list[object], kind: DataType) -> Column:
    """Looks a value up by the label. The last of the `values` is for a null."""
    looked_up = functions.when(label.isNull(), functions.lit(values[-1]).cast(kind))
    for stored, value in zip(stored_labels, values, strict=False):
        looked_up = looked_up.when(label == functions.lit(stored), functions.lit(value).cast(kind))
    return looked_up
