"""Resamples a table whose features are in one Vector or array column."""

from collections.abc import Callable

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f
from pyspark.sql.types import ArrayType

from brood_spark.core.settings import limits
from brood_spark.errors import InputError


def column(name: str) -> Column:
    return f.col(f"`{name.replace('`', '``')}`")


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
    slots = [f"{name} [{i}]" for i in range(sizes[0])]
    attributes = field.metadata.get("ml_attr", {}).get("attrs", {})
    categorical = [slots[own["idx"]] for kind in ("nominal", "binary") for own in attributes.get(kind, ())]
    others = [column(other) for other in frame.columns if other != name]
    spread = frame.select(*others, values.alias(name)).select(
        *others, *(column(name)[i].alias(slot) for i, slot in enumerate(slots))
    )
    result = resample(spread, [slot for slot in slots if slot not in categorical], categorical)
    packed = f.array(*(column(slot) if is_array else f.coalesce(column(slot), f.lit(float("nan"))) for slot in slots))
    packed = (packed if is_array else array_to_vector(packed)).alias(name, metadata=field.metadata)
    added = [other for other in result.columns if other not in spread.columns]
    return result.select(*(packed if own == name else column(own) for own in frame.columns), *map(column, added))
