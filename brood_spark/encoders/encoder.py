"""A fitted encoding: the columns that it adds to the geometry, and the matrix that it gives a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows, row_key
from brood_spark.tables.schema import Features

FOLDS = 5
LARGEST = float(np.finfo(np.float32).max) / 4  # in a matrix; XGBoost pads its outermost cuts
DEVIATION_STEP = 2.0**-16  # or trees split on the rounding of a logarithm, which differs between runtimes

Kind = Literal["woe", "code", "count", "deviation", "gap"]


def inner_fold(rows: Rows) -> np.ndarray:
    """By the features alone, so that equal rows cannot tell each other their labels."""
    return mix(rows.content, FOLDS) % FOLDS


@dataclass(frozen=True)
class Logs:
    """The logarithm of one number, or of the ratio of two. asinh stands in for it, as numbers may be 0 or less."""

    numbers: tuple[int, ...]  # places among the numeric features
    units: tuple[float, ...]  # small sizes, above which asinh is a logarithm

    def __call__(self, x: np.ndarray) -> np.ndarray:
        first, *others = (
            np.arcsinh(x[:, number] / unit) for number, unit in zip(self.numbers, self.units, strict=True)
        )
        return first - others[0] if others else first


@dataclass(frozen=True)
class Lookup:
    """A number for each level of a categorical; or, of kind `gap`, for whether a numeric column is null.

    A `deviation` is `logs` less the number for the row's level, which is what is usual there.
    """

    name: str
    kind: Kind
    column: int
    values: np.ndarray  # by code, so the first is for null; the last is for -1 and every code beyond
    out_of_fold: np.ndarray | None = None  # (FOLDS, ·): for training rows; not stored
    logs: Logs | None = None

    def of(self, features: Features, folds: np.ndarray | None = None) -> np.ndarray:
        """`folds` (n,) are the training rows' inner folds, and -1 for other rows."""
        if self.kind == "gap":
            codes = np.isnan(features.x[:, self.column]).astype(int)
        else:
            codes = np.minimum(features.levels[:, self.column], len(self.values) - 1)
        found = self.values[codes]
        if self.out_of_fold is not None and folds is not None:
            found = np.where(folds >= 0, self.out_of_fold[folds, codes], found)
        if self.logs is None:
            return found
        return np.rint((self.logs(features.x) - found) / DEVIATION_STEP) * DEVIATION_STEP


@dataclass(frozen=True)
class Encoder:
    kind: str
    active: np.ndarray  # (p + added,): the columns that the geometry and the model use
    added: tuple[Lookup, ...] = ()  # join the numeric features
    late: tuple[Lookup, ...] = ()  # are the model's alone
    fill: np.ndarray | None = None  # (p,): what the model sees for a null, under `paper`
    offset: np.ndarray | None = None  # (p,): taken off before the rounding to float32

    @property
    def numeric_count(self) -> int:
        return len(self.active) - len(self.added)

    def encode(self, rows: Rows, training: np.ndarray | bool = False) -> Rows:
        """Real rows with the added columns. `training` is one flag, or one for each row."""
        rows = rows.but(marks=None, costs=None)
        if not self.added:
            return rows
        x = self._extended(Features(rows.x, rows.levels), np.where(training, inner_fold(rows), -1))
        key = row_key(x, rows.label)
        return rows.but(x=x, key=key, parent=key)

    def matrix(self, rows: Rows, training: bool = False) -> np.ndarray:
        """float32, of encoded rows."""
        return self._matrix(Features(rows.x, rows.levels), inner_fold(rows) if training and self.late else None)

    def matrix_of(self, features: Features) -> np.ndarray:
        """float32, of rows that no fitted step has seen."""
        return self._matrix(Features(self._extended(features, None), features.levels), None)

    def _extended(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        if not self.added:
            return features.x
        return np.column_stack([features.x, *(lookup.of(features, folds) for lookup in self.added)])

    def _matrix(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        x = features.x
        if self.fill is not None or self.offset is not None:
            x = x.copy()
            numeric = x[:, : self.numeric_count]
            if self.fill is not None:
                np.copyto(numeric, self.fill, where=np.isnan(numeric))
            if self.offset is not None:
                numeric -= self.offset
        x = x if self.active.all() else x[:, self.active]
        matrix = np.empty((len(x), x.shape[1] + len(self.late)), np.float32)
        matrix[:, : x.shape[1]] = x.clip(-LARGEST, LARGEST)
        for place, lookup in enumerate(self.late, x.shape[1]):
            matrix[:, place] = lookup.of(features, folds)
        return matrix

    def matrix_features(self) -> list[int]:
        """The feature that each column of the matrix counts toward, by its place in `Schema.names`."""
        p = self.numeric_count

        def feature(lookup: Lookup) -> int:
            return lookup.logs.numbers[0] if lookup.logs else lookup.column + p * (lookup.kind != "gap")

        geometry = [*range(p), *map(feature, self.added)]
        return [geometry[column] for column in np.flatnonzero(self.active)] + list(map(feature, self.late))

    def matrix_types(self) -> list[str]:
        """As XGBoost names them."""
        return ["q"] * int(self.active.sum()) + ["c" if lookup.kind == "code" else "q" for lookup in self.late]
