"""Hashes of Arrow columns of any type: for groups, for finding a row's carried columns, and for fingerprints."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from brood_spark.core.hashing import mix
from brood_spark.core.rows import spread
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import column_of
from brood_spark.tables.types import is_list


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def hash_rows(table: pa.Table, columns: Iterable[str]) -> np.ndarray:
    """Hashes each row's values in `columns`, to (n,) int64."""
    return mix(np.zeros(len(table), np.int64), *(_hash_column(column_of(table, name)) for name in columns))


def column_hashes(table: pa.Table) -> list[np.ndarray]:
    """Hashes each column alone, to (n,) int64."""
    return [_hash_column(column_of(table, name)) for name in table.column_names]


def hash_sums(hashes: Iterable[np.ndarray]) -> np.ndarray:
    """Sums each column's hashes modulo 2⁶⁴, so that the order of the rows does not show."""
    return np.array([mix(column).sum() for column in hashes], np.int64)


def hash_groups(column: pa.Array) -> np.ndarray:
    """Hashes group keys to 53 bits, as floats, with NaN for a null.

    For text and longs, the bits are those of Spark's xxhash64(0, c, isnull(c)).
    """
    zeros = np.zeros(len(column), np.int32)
    state = _of_numbers(zeros, np.full(len(column), 42, np.int64))
    if types.is_string(column.type):
        state = _of_bytes(column, state)
    elif types.is_integer(column.type):
        state = _of_numbers(column.fill_null(0).to_numpy().astype(np.int64), state)
    elif types.is_floating(column.type):
        values = doubles(column)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        state = _of_numbers(np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64)), state)
    else:
        state = _of_numbers(_hash_column(column), state)
    return np.where(
        column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False), np.nan, _of_numbers(zeros, state) >> 11
    )


def _nulls(column: pa.Array) -> np.ndarray:
    return column.is_null().to_numpy(zero_copy_only=False)


def _hash_column(column: pa.Array) -> np.ndarray:
    hashes = _hash_present(column.storage if isinstance(column, pa.ExtensionArray) else column)
    return np.where(_nulls(column), 0x5EED5EED5EED, hashes) if column.null_count else hashes


def _hash_present(column: pa.Array) -> np.ndarray:
    kind = column.type
    zeros = np.zeros(len(column), np.int64)
    if types.is_null(kind):
        return zeros
    if types.is_dictionary(kind):
        return _hash_column(column.dictionary_decode())
    if types.is_struct(kind):
        return mix(zeros, *map(_hash_column, column.flatten()))
    if types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if is_list(column.type):
        rows, places = spread(pc.list_value_length(column).fill_null(0).to_numpy())
        np.add.at(zeros, rows, mix(_hash_column(column.flatten()), places))
        return zeros
    if types.is_boolean(kind):
        column = column.cast(pa.int8())
    if types.is_primitive(column.type) and column.type.bit_width <= 64:
        words = np.frombuffer(column.buffers()[1], f"i{column.type.bit_width // 8}", len(column) + column.offset)
        return words[column.offset :].astype(np.int64, copy=False)
    return _of_bytes(column.cast(pa.string()) if types.is_decimal(kind) else column, zeros)


def _of_bytes(column: pa.Array, seeds: np.ndarray) -> np.ndarray:
    column = column.cast(pa.large_binary())
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return _xxh64(np.frombuffer(data or b"", np.uint8), ends, seeds)


def _of_numbers(values: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    return _xxh64(np.ascontiguousarray(values).view(np.uint8), np.arange(len(values) + 1) * values.itemsize, seeds)


def _xxh64(data: np.ndarray, offsets: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    from brood_spark.core.hash_kernels import xxh64  # scoring imports this module, and must not load numba

    hashes = seeds.copy()
    xxh64(data.copy(), offsets.copy(), hashes.view(np.uint64))  # numba compiles again for read-only arrays
    return hashes
