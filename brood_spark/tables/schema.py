"""Which columns are features, and how their values become arrays."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.tables.levels import LevelCodes
from brood_spark.tables.source import column_of


class Features(NamedTuple):
    x: np.ndarray  # (n, p): NaN is missing
    levels: np.ndarray  # (n, c): level codes


def finite(x: np.ndarray) -> np.ndarray:
    """As float64, with ±inf as missing."""
    x = np.ascontiguousarray(x, np.float64)
    infinite = np.isinf(x)
    return np.where(infinite, np.nan, x) if infinite.any() else x


def doubles(column: pa.Array) -> np.ndarray:
    """Of any type of number; NaN for a null."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # through text, it rounds to the nearest double
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Schema:
    numeric: Sequence[str]
    categorical: Sequence[str] = ()
    levels: Sequence[Sequence[str]] = ()  # a level's code is its place plus 1

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Schema, (self.numeric, self.categorical, self.levels)  # the rest is quicker to rebuild than to ship

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.categorical]

    @functools.cached_property
    def level_codes(self) -> list[LevelCodes]:
        return list(map(LevelCodes, self.levels))

    @functools.cached_property
    def _level_hashes(self) -> list[np.ndarray]:
        """By code: null, the levels, and last an unseen one."""
        import pandas as pd

        hashes = (pd.util.hash_array(np.array(levels, object), categorize=False) for levels in self.levels)
        return [np.concatenate([[0], level_hashes.view(np.int64), [1]]) for level_hashes in hashes]

    def features(self, table: pa.Table) -> Features:
        """The numeric features hold numbers by now."""
        x = np.empty((len(self.numeric), len(table)))
        for i, name in enumerate(self.numeric):
            x[i] = doubles(column_of(table, name))
        levels = np.empty((len(table), len(self.categorical)), np.int32)
        for i, name in enumerate(self.categorical):
            levels[:, i] = self.level_codes[i].codes(column_of(table, name))
        return Features(finite(x.T), levels)

    def rows(self, table: pa.Table, label: np.ndarray | int = -1, source: np.ndarray | int = 0) -> Rows:
        x, levels = self.features(table)
        text_hash = np.zeros(1, np.int64)
        for hashes, codes in zip(self._level_hashes, levels.T, strict=True):
            text_hash = mix(text_hash, hashes[codes])
        return Rows.real(x, np.full(len(x), label), np.full(len(x), source, np.int64), levels, text_hash)
