"""Resamples a table whose features are in one Vector or array column."""

from collections.abc import Callable
from typing import Any

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f
from pyspark.sql.types import ArrayType, StructField

from brood_spark.core.settings import limits
from brood_spark.errors import InputError


def column(name: str) -> Column:
    return f.col(f"`{name.replace('`', '``')}`")


def _attributes(field: StructField) -> dict[str, list[dict[str, Any]]]:
    """Returns what pyspark.ml records of a Vector's slots, by their kind: each one's `idx` and `name`."""
    return field.metadata.get("ml_attr", {}).get("attrs", {})


def named_slots(field: StructField) -> dict[int, str]:
    slots = (slot for kind in _attributes(field).values() for slot in kind)
    return {slot["idx"]: slot["name"] for slot in slots if "name" in slot}


def reassembled(frame: DataFrame, changed: list[str]) -> DataFrame:
    """Updates the Vectors of artificial rows, so that slots assembled from a `changed` column take its value."""
    for field in frame.schema:
        sources = {place: name for place, name in named_slots(field).items() if name in changed}
        if not sources or field.dataType.simpleString() != "vector":
            continue
        values = vector_to_array(column(field.name))
        slots = (
            f.coalesce(column(sources[i]).cast("double"), f.lit(float("nan"))) if i in sources else values[i]
            for i in range(field.metadata["ml_attr"]["num_attrs"])
        )
        vector = f.when(f.col("_origin") == "real", column(field.name)).otherwise(array_to_vector(f.array(*slots)))
        fresh = vector.alias(field.name, metadata=field.metadata)
        frame = frame.select(*(fresh if name == field.name else column(name) for name in frame.columns))
    return frame


def through_columns(
    frame: DataFrame, name: str, resample: Callable[[DataFrame, list[str], list[str]], DataFrame]
) -> DataFrame:
    """Calls resample(frame, numeric, categorical) with a column for each slot, and packs the result again.

    Slots that the metadata calls nominal or binary, as StringIndexer's are, stay categories.
    """
    field = frame.schema[name]
    is_array = isinstance(field.dataType, ArrayType)
    if not is_array and field.dataType.simpleString() != "vector":
        raise InputError(f"featuresCol {name!r} holds {field.dataType.simpleString()}. It needs a Vector or an array.")
    values = column(name) if is_array else vector_to_array(column(name))
    sizes = [row[0] for row in frame.select(f.when(column(name).isNotNull(), f.size(values))).distinct().head(2)]
    if len(sizes) != 1 or not sizes[0] or sizes[0] > limits.FEATURES:
        raise InputError(
            f"featuresCol {name!r} needs one length, 1 to {limits.FEATURES:,}, in all rows, and has {sizes}."
        )
    slots = [f"[{i}]{name}" for i in range(sizes[0])]
    attributes = _attributes(field)
    for slot in attributes.get("binary", ()):  # so that an encoder's slots share a prefix, and stay one-hot
        slots[slot["idx"]] = f"{slot.get('name', '')}[{slot['idx']}]{name}"
    categorical = [slots[slot["idx"]] for kind in ("nominal", "binary") for slot in attributes.get(kind, ())]
    others = [column(other) for other in frame.columns if other != name]
    spread = frame.select(*others, values.alias(name)).select(
        *others, *(column(name)[i].alias(slot) for i, slot in enumerate(slots))
    )
    result = resample(spread, [slot for slot in slots if slot not in categorical], categorical)
    packed = f.array(*(column(slot) if is_array else f.coalesce(column(slot), f.lit(float("nan"))) for slot in slots))
    packed = (packed if is_array else array_to_vector(packed)).alias(name, metadata=field.metadata)
    added = [other for other in result.columns if other not in spread.columns]
    return result.select(*(packed if other == name else column(other) for other in frame.columns), *map(column, added))
