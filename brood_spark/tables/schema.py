"""Which columns are features, and how their values become arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.hashing import mix
from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL, Rows

EXACT_INTEGERS = 2**53  # a double holds every whole number up to this


def finite(x: np.ndarray) -> np.ndarray:
    """As float64, with ±inf as missing."""
    x = np.ascontiguousarray(x, np.float64)
    infinite = np.isinf(x)
    return np.where(infinite, np.nan, x) if infinite.any() else x


def level_text(column: Any) -> Any:
    """An Arrow column as text. 7 and 7.0 are one level, because pandas stores gapped integers as floats."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(pa.array(whole), digits, pa.array(values, from_pandas=True).cast(pa.string()))
    return column.cast(pa.string())


def places(text: Any, known: Sequence[str]) -> np.ndarray:
    """Each text's place among the `known`; -1 if it is null or not there."""
    return pc.index_in(text, pa.array(known, pa.string())).fill_null(-1).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Schema:
    numeric: Sequence[str]
    categorical: Sequence[str] = ()
    levels: Sequence[Sequence[str]] = ()  # sorted; a level's code is its place plus 1

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.categorical]

    def rows(self, table: pa.Table, label: Any = -1, source: Any = 0) -> Rows:
        """The table starts with the features, in the order of `names`."""
        n, p = len(table), len(self.numeric)
        x, codes = np.empty((p, n)), np.empty((n, len(self.levels)), np.int32)
        for i in range(p):
            x[i] = table.column(i).to_numpy()
        text_hash = np.zeros(1, np.int64)
        for i, known in enumerate(self.levels):
            text = level_text(table.column(p + i))
            distinct = pc.unique(text)
            which = pc.index_in(text, distinct).to_numpy(zero_copy_only=False)
            found, null = places(distinct, known), distinct.is_null().to_numpy(zero_copy_only=False)
            codes[:, i] = np.select([null, found < 0], [NULL_LEVEL, UNSEEN_LEVEL], found + 1)[which]
            hashes = pd.util.hash_array(distinct.fill_null("").to_numpy(zero_copy_only=False), categorize=False)
            text_hash = mix(text_hash, np.where(null, 0, hashes.view(np.int64))[which])
        return Rows.real(finite(x.T), np.full(n, label), np.full(n, source, np.int64), codes, text_hash)
