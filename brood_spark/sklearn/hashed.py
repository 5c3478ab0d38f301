"""Rows that carry their hashes and no features, which is all that a random draw reads.

They are hashed straight from the caller's array or columns, so no copy of the table is made.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from brood_spark.core.blocks import Blocks
from brood_spark.core.hash_kernels import hash_columns, look_up_levels
from brood_spark.core.hashing import hash_values, mix
from brood_spark.core.rows import Rows, row_key
from brood_spark.core.threads import slices
from brood_spark.engines.local import Local
from brood_spark.sklearn.columns import Column
from brood_spark.sklearn.containers import Matrix, as_float_array, is_sparse
from brood_spark.tables.levels import LevelCodes, levels_of
from brood_spark.tables.roles import CATEGORICAL, NUMERIC
from brood_spark.tables.schema import finite

BLOCK_ROWS = 1 << 15  # a block's hashes stay in the cache
PIECE_VALUES = 1 << 16  # and so does a piece of an array


def hashed_rows(X: Matrix, label: np.ndarray) -> Blocks[Rows] | None:
    """Returns the rows that `Inputs.table` gives, without their numeric features.

    Returns None for sparse input, and for a frame without numbers, whose keys hash its weights of evidence.
    """
    if is_sparse(X):
        return None
    array = X if isinstance(X, np.ndarray) else as_float_array(X, only_by_rows=True)
    if array is not None:
        return _rows(label, lambda part: _hash_array(array[part]), [])
    columns = Column.all_of(X)
    numeric = [column for column in columns if column.role == NUMERIC]
    if not numeric:
        return None
    coded = [_Coded.of(column) for column in columns if column.role == CATEGORICAL]
    return _rows(label, lambda part: hash_columns([column.doubles(part) for column in numeric]), coded)


def _hash_array(array: np.ndarray) -> np.ndarray:
    if array.flags.c_contiguous or array.strides[0] > array.itemsize:
        pieces = slices(len(array), max(PIECE_VALUES // array.shape[1], 1))
        return np.concatenate([hash_values(finite(array[piece])) for piece in pieces])
    return hash_columns([np.ascontiguousarray(column, np.float64) for column in array.T])


class _Coded(NamedTuple):
    """A categorical column, with the codes and the text hashes that `Schema` gives its levels."""

    places: np.ndarray  # of each row, in the next two
    codes: np.ndarray
    text_hashes: np.ndarray

    @staticmethod
    def of(column: Column) -> "_Coded":
        values, value_places, rows = column.distinct_in_two_steps()
        levels = levels_of(values)
        codes = np.fromiter(map(LevelCodes(levels).code, values), np.int32, len(values))
        by_code = np.concatenate([[0], pd.util.hash_array(np.array(levels, object), categorize=False).view("i8"), [1]])
        if rows is not None:
            codes = codes[value_places]
        return _Coded(np.array(value_places) if rows is None else rows, codes, by_code[codes])


def _rows(label: np.ndarray, hash_numbers: Callable[[slice], np.ndarray], coded: list[_Coded]) -> Blocks[Rows]:
    def block(part: slice) -> Rows:
        n = part.stop - part.start
        x = np.empty((n, 0))
        levels = np.empty((n, len(coded)), np.int32, order="F")
        text_hash = np.zeros(n, np.int64)
        for place, column in enumerate(coded):
            look_up_levels(column.places[part], column.codes, column.text_hashes, levels[:, place], text_hash)
        hashed = hash_numbers(part)
        key = row_key(x, label[part], hashed)
        return Rows(
            x=x,
            levels=levels,
            label=label[part].astype(np.int32),
            key=key,
            content=mix(text_hash, hashed),
            parent=key,
            source=np.arange(part.start, part.stop),
            origin=np.zeros(n, np.int8),
            score=np.broadcast_to(np.nan, n),
            copies=np.broadcast_to(np.int64(1), n),
        )

    return Local(slices(len(label), BLOCK_ROWS)).map(block)
