"""Which columns are features, and how their values become arrays."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.tables.levels import LevelCodes
from brood_spark.tables.source import column_of

SPARE_VALUES = 8


class Features(NamedTuple):
    x: np.ndarray  # (n, p): NaN is missing
    levels: np.ndarray  # (n, c): level codes

    @staticmethod
    def of(rows: Rows) -> "Features":
        return Features(rows.x, rows.levels)

    def take(self, which: np.ndarray | slice) -> "Features":
        return Features(self.x[which], self.levels[which])


def finite(x: np.ndarray) -> np.ndarray:
    """Converts to float64, with ±inf as missing."""
    x = np.ascontiguousarray(x, np.float64)
    infinite = np.isinf(x)
    return np.where(infinite, np.nan, x) if infinite.any() else x


def doubles(column: pa.Array) -> np.ndarray:
    """Converts any type of number to float64, with NaN for a null."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # through text, it rounds to the nearest double
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Schema:
    numeric: Sequence[str]
    categorical: Sequence[str] = ()
    levels: Sequence[Sequence[str]] = ()  # a level's code is its index plus 1
    missing: Sequence[str] = ()  # more words that mean null, unless they are a level
    dates: Mapping[str, str] = field(default_factory=dict)  # the numeric features that are dates, and their formats

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Schema, (self.numeric, self.categorical, self.levels, self.missing, self.dates)  # without caches

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.categorical]

    @property
    def date_places(self) -> list[int]:
        """Returns the indices of dates among the numeric features.

        They hold seconds, which only derived columns read.
        """
        return [place for place, name in enumerate(self.numeric) if name in self.dates]

    @functools.cached_property
    def level_codes(self) -> list[LevelCodes]:
        return [LevelCodes(levels, self.missing) for levels in self.levels]

    @functools.cached_property
    def _level_hashes(self) -> list[np.ndarray]:
        """Returns each categorical feature's hashes by level code: null, the levels, and last an unseen level."""
        import pandas as pd

        hashes = (pd.util.hash_array(np.array(levels, object), categorize=False) for levels in self.levels)
        return [np.concatenate([[0], level_hashes.view(np.int64), [1]]) for level_hashes in hashes]

    def features(self, table: pa.Table) -> Features:
        """Turns a batch into arrays. Its numeric features must hold numbers, and not text."""
        # Without the spare values, the columns of a full block share cache lines and transpose ten times slower.
        x = np.empty((len(self.numeric), len(table) + SPARE_VALUES))[:, : len(table)]
        for i, name in enumerate(self.numeric):
            x[i] = doubles(column_of(table, name))
        levels = np.empty((len(table), len(self.categorical)), np.int32)
        for i, name in enumerate(self.categorical):
            levels[:, i] = self.level_codes[i].codes(column_of(table, name))
        return Features(finite(x.T), levels)

    def rows(self, table: pa.Table, label: np.ndarray | int = -1, source: np.ndarray | int = 0) -> Rows:
        return self.hashed(self.features(table), label, source)

    def hashed(self, features: Features, label: np.ndarray | int = -1, source: np.ndarray | int = 0) -> Rows:
        """Builds rows whose hashes follow from the levels' text, and not from their codes."""
        x, levels = features
        text_hash = np.zeros(1, np.int64)
        for hashes, codes in zip(self._level_hashes, levels.T, strict=True):
            text_hash = mix(text_hash, hashes[codes])
        return Rows.real(x, np.full(len(x), label), np.full(len(x), source, np.int64), levels, text_hash)
