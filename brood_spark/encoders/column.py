"""What every kind of derived column offers, and the table by level that most of them look up."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import add_tallies
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.encoders.folds import Folds
from brood_spark.inputs.graph_values import GraphFeatures, Value, code
from brood_spark.tables.schema import Features, Schema

T = TypeVar("T")

LARGEST = float(np.finfo(np.float32).max) / 4  # in a matrix; XGBoost pads its outermost cuts
NATIVE_LEVELS = 32  # trees overfit a categorical with more, so they get its weights of evidence instead
DERIVED_CATEGORICALS = 8  # those with the most levels


@dataclass(frozen=True)
class TrainingRows:
    """The rows that columns are fitted to."""

    rows: Blocks[Rows]
    schema: Schema
    folds: Folds
    events: np.ndarray  # (classes,): flags the classes that count as positive
    constrained: Collection[int] = ()  # the features that a constraint keeps from columns that could break it
    in_time_order: bool = False  # whether the model is for rows that come later
    coarse: bool = False  # whether the features are so few that equal rows are different records
    for_auto: bool = False  # whether the columns are for a recipe of `auto`, and not for a named method

    @property
    def free_numbers(self) -> list[int]:
        """The places of the numeric features that are neither dates nor constrained."""
        taken = {*self.constrained, *self.schema.date_places}
        return [number for number in range(len(self.schema.numeric)) if number not in taken]

    @functools.cached_property
    def _computed(self) -> dict[object, Any]:
        return {}

    def once(self, compute: Callable[["TrainingRows"], T]) -> T:
        """Computes something of these rows at the first call, and shares it among the kinds of column."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return self._computed[compute]

    def level_counts(self, codes: Callable[[Rows], np.ndarray], sizes: Sequence[int]) -> list[np.ndarray]:
        """Counts the non-events and events for each column of `codes`, as (folds, its size, 2)."""
        if not sizes:
            return []
        ends = np.cumsum(sizes)
        folds = self.folds
        events = self.events

        def tally(block: Rows) -> tuple[np.ndarray, np.ndarray]:
            places = codes(block) % sizes + (ends - sizes) + folds.counted_in(block)[:, None] * ends[-1]
            return np.unique(2 * places + events[block.label][:, None], return_counts=True)

        cells, counts = self.rows.map(tally).reduce(add_tallies)
        dense = np.zeros((folds.count, ends[-1], 2), np.int64)
        dense.flat[cells] = counts
        return np.split(dense, ends[:-1], axis=1)


def table_size(schema: Schema, categorical: int) -> int:
    """Counts the entries of a table by level: one for null, one for each level, and one for unseen levels."""
    return len(schema.levels[categorical]) + 2


def many_levelled(schema: Schema) -> list[int]:
    """Lists the categoricals that have too many levels for native splits, those with the most first."""
    columns = [column for column, levels in enumerate(schema.levels) if len(levels) > NATIVE_LEVELS]
    return sorted(columns, key=lambda column: -len(schema.levels[column]))[:DERIVED_CATEGORICALS]


def read_by_fold(
    table: np.ndarray, fold_tables: np.ndarray | None, entries: np.ndarray, folds: np.ndarray | None
) -> np.ndarray:
    """Looks entries up in their fold's table for training rows, and in `table` for all other rows."""
    if fold_tables is None or folds is None:
        return table[entries]
    return np.where(folds >= 0, fold_tables[folds, entries], table[entries])


@dataclass(frozen=True)
class Column(ABC):
    """One fitted column of a learner's matrix. A subclass is listed in `registry.py`."""

    kind: ClassVar[str]  # its name in a stored model
    is_categorical: ClassVar[bool] = False
    is_searched: ClassVar[bool] = False  # whether `derive` tests many candidates, which not every recipe pays for

    name: str

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence["Column"]:
        """Fits the columns of this kind that `auto` adds to an encoding. An encoding's own kinds add none."""
        return ()

    @abstractmethod
    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        """Computes the column, (n,). `folds` has the fold of each training row, and -1 for any other row."""

    def for_scoring(self) -> Self:
        """Drops what only training rows read."""
        return self

    @abstractmethod
    def feature(self, numeric_count: int) -> int:
        """Returns the place in `Schema.names` of the feature that this column's SHAP values count toward."""

    @abstractmethod
    def onnx(self, features: GraphFeatures) -> Value:
        """Computes the column in a graph, (n, 1)."""

    @abstractmethod
    def stored(self) -> Json: ...

    @classmethod
    @abstractmethod
    def restored(cls, stored: Json) -> Self: ...


@dataclass(frozen=True)
class LevelColumn(Column):
    """A number for each level of a categorical."""

    column: int
    table: np.ndarray  # by code, so the first entry is for null; the last is for -1 and every code beyond
    fold_tables: np.ndarray | None = None  # (folds, ·): what training rows read instead; not stored

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        codes = np.minimum(features.levels[:, self.column], len(self.table) - 1)
        return read_by_fold(self.table, self.fold_tables, codes, folds)

    def for_scoring(self) -> Self:
        return replace(self, fold_tables=None)

    def feature(self, numeric_count: int) -> int:
        return numeric_count + self.column

    def onnx(self, features: GraphFeatures) -> Value:
        return features.levels[self.column].then("Min", code(len(self.table) - 1)).look_up(self.table)

    def stored(self) -> Json:
        return {"name": self.name, "column": self.column, "values": self.table}

    @classmethod
    def restored(cls, stored: Json) -> Self:
        return cls(stored["name"], stored["column"], np.array(stored["values"], float))
