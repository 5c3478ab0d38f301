"""Arrow's types as this product groups them, and as Spark names them."""

import json
from collections.abc import Iterable

import pyarrow as pa
from pyarrow import types

EXACT_INTEGERS = 2**53  # a double holds every whole number up to this
SPARK_FIELD = b"brood_spark.spark_field"  # a field's metadata: Spark's own JSON for it, where Spark made the column
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # the same for all columns, in a Parquet footer

_SPARK_NAMES = {
    pa.null(): "void",
    pa.bool_(): "boolean",
    pa.int8(): "byte",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
    pa.duration("us"): "interval day to second",
}
_SQL_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_PLAINER = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.float16(): pa.float32(),
}
_SIGNED = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20)}


def is_number(kind: pa.DataType) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def is_plain(kind: pa.DataType) -> bool:
    """Tells whether a type's values can be levels or classes: numbers, booleans or text."""
    return is_number(kind) or types.is_boolean(kind) or types.is_string(kind)


def is_moment(kind: pa.DataType) -> bool:
    return types.is_date(kind) or types.is_timestamp(kind)


def is_list(kind: pa.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def is_vector(kind: pa.DataType) -> bool:
    """Tells whether a type is the struct in which pyspark.ml stores a Vector."""
    return types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]


def plainest(kind: pa.DataType) -> pa.DataType:
    """Returns one canonical type for the ways in which Arrow can lay out the same values."""
    if getattr(kind, "extension_name", None) == "pandas.period":  # as Arrow reads it where pandas has not named it
        return pa.int64()
    return plainest(kind.value_type) if types.is_dictionary(kind) else _PLAINER.get(kind, kind)


def whole_range(kind: pa.DataType) -> tuple[float, float]:
    """Returns the range that both a type of whole numbers and a double hold exactly, or NaNs for other types."""
    if types.is_decimal(kind) and kind.scale == 0:
        size = min(10**kind.precision - 1, EXACT_INTEGERS)
        return -size, size
    if types.is_unsigned_integer(kind):
        return 0, min(2**kind.bit_width, EXACT_INTEGERS) - 1
    if types.is_integer(kind):
        size = min(2 ** (kind.bit_width - 1), EXACT_INTEGERS)
        return -size, size - 1
    return float("nan"), float("nan")


def widest(kinds: Iterable[pa.DataType]) -> pa.DataType | None:
    """Returns the type that holds the values of all these types, or None if there is none."""
    kinds = list(dict.fromkeys(kinds))
    if len(kinds) > 1 and pa.float32() in kinds:
        kinds.append(pa.float64())
    try:
        schemas = [pa.schema({"column": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string() if all(is_plain(kind) or types.is_null(kind) for kind in kinds) else None


def for_spark(kind: pa.DataType) -> pa.DataType:
    """Returns the nearest Arrow type that Spark supports."""
    kind = plainest(kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind)
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if types.is_duration(kind):
        return pa.duration("us")
    if types.is_map(kind):
        return pa.map_(for_spark(kind.key_type), for_spark(kind.item_type))
    if is_list(kind):
        return pa.list_(kind.value_field.with_type(for_spark(kind.value_type)))
    if types.is_struct(kind):
        return pa.struct([field.with_type(for_spark(field.type)) for field in kind])
    if types.is_fixed_size_binary(kind):
        return pa.binary()
    return pa.string() if types.is_time(kind) else _SIGNED.get(kind, kind)


def spark_field(field: pa.Field) -> dict[str, object]:
    """Describes a field in Spark's JSON. A column that came from Spark keeps its user-defined type and its metadata."""
    if stored := (field.metadata or {}).get(SPARK_FIELD):
        return json.loads(stored) | {"name": field.name, "nullable": True}
    return {"name": field.name, "type": _spark_type(for_spark(field.type)), "nullable": True, "metadata": {}}


def _spark_type(kind: pa.DataType) -> object:
    if types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    if types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if types.is_map(kind):
        entries = {"keyType": _spark_type(kind.key_type), "valueType": _spark_type(kind.item_type)}
        return {"type": "map", **entries, "valueContainsNull": True}
    if is_list(kind):
        return {"type": "array", "elementType": _spark_type(kind.value_type), "containsNull": True}
    if types.is_struct(kind):
        return {"type": "struct", "fields": list(map(spark_field, kind))}
    return _SPARK_NAMES[kind]


def sql_name(kind: pa.DataType) -> str:
    """Returns the Spark SQL name of a number, boolean or text type, as a stored model records its label's type."""
    name = str(_spark_type(for_spark(kind)))
    return _SQL_NAMES.get(name, name)


def from_sql_name(name: str) -> pa.DataType:
    if name.startswith("decimal"):
        return pa.decimal128(*map(int, name.removeprefix("decimal").strip("()").split(",")))
    return next((kind for kind, known in _SPARK_NAMES.items() if _SQL_NAMES.get(known, known) == name), pa.string())
