"""A fitted encoding: the columns that it adds to the geometry, and the matrix that it gives a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows, row_key
from brood_spark.tables.schema import Schema

FOLDS = 5


def inner_fold(rows: Rows) -> np.ndarray:
    """By the features alone, so that equal rows cannot tell each other their labels."""
    return mix(rows.content, FOLDS) % FOLDS


@dataclass(frozen=True)
class Lookup:
    """A number for each level of a categorical, or for a numeric column's gap flag."""

    name: str
    kind: str  # "woe" and "code" read a categorical; "gap" reads a numeric column
    column: int
    values: np.ndarray  # by code, so the first is for null and the last for an unseen level
    out_of_fold: np.ndarray | None = None  # (FOLDS, ·): for training rows; not stored

    def of(self, rows: Rows, training: Any) -> np.ndarray:
        gap = self.kind == "gap"
        codes = np.isnan(rows.x[:, self.column]).astype(int) if gap else rows.levels[:, self.column]
        if self.out_of_fold is None or not np.any(training):
            return self.values[codes]
        return np.where(training, self.out_of_fold[inner_fold(rows), codes], self.values[codes])


@dataclass(frozen=True)
class Encoder:
    kind: str
    active: np.ndarray  # (p + added,): the columns that the geometry and the model use
    added: tuple[Lookup, ...] = ()  # join the numeric features
    late: tuple[Lookup, ...] = ()  # are the model's alone
    fill: np.ndarray | None = None  # (p,): what the model sees for a null, under `paper`

    def encode(self, rows: Rows, training: Any = False) -> Rows:
        """Real rows with the added columns. `training` is one flag, or one for each row."""
        rows = rows.but(marks=None, costs=None)
        if not self.added:
            return rows
        x = np.column_stack([rows.x, *(lookup.of(rows, training) for lookup in self.added)])
        key = row_key(x, rows.label)
        return rows.but(x=x, key=key, parent=key)

    def matrix(self, rows: Rows, training: bool = False) -> np.ndarray:
        """float32, of encoded rows."""
        x = rows.x
        if self.fill is not None:
            x = np.where(np.isnan(x), np.pad(self.fill, (0, len(self.added))), x)
        x = x if self.active.all() else x[:, self.active]
        if self.late:
            x = np.column_stack([x, *(lookup.of(rows, training) for lookup in self.late)])
        largest = float(np.finfo(np.float32).max) / 4  # XGBoost pads its outermost cuts
        return np.clip(x, -largest, largest).astype(np.float32)

    def geometry_names(self, schema: Schema) -> list[str]:
        return [*schema.numeric, *(lookup.name for lookup in self.added)]

    def matrix_sources(self, schema: Schema) -> list[str]:
        """The feature behind each column of the matrix."""
        derived = [
            (schema.numeric if x.kind == "gap" else schema.categorical)[x.column] for x in self.added + self.late
        ]
        used = np.append(self.active, np.ones(len(self.late), bool))
        return [name for name, active in zip([*schema.numeric, *derived], used, strict=True) if active]

    def matrix_types(self) -> list[str]:
        """As XGBoost names them."""
        return ["q"] * int(self.active.sum()) + ["c" if lookup.kind == "code" else "q" for lookup in self.late]
