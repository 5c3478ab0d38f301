"""What every kind of derived column offers, and the table by level that most of them look up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import add_tallies
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.encoders.folds import Folds
from brood_spark.inputs.graph_values import GraphFeatures, Value, code
from brood_spark.tables.schema import Features, Schema

NATIVE_LEVELS = 32  # trees overfit a categorical with more, so they get its weights of evidence instead
DERIVED_CATEGORICALS = 8  # those with the most levels


@dataclass(frozen=True)
class TrainingRows:
    """The rows that columns are fitted to."""

    rows: Blocks[Rows]
    schema: Schema
    folds: Folds
    events: np.ndarray  # (classes,): flags the classes that count as positive
    constrained: Collection[int] = ()  # the numeric features that no derived column may read
    in_time_order: bool = False  # whether the model is for rows that come later
    coarse: bool = False  # whether the features are so few that equal rows are different records

    @property
    def free_numbers(self) -> list[int]:
        """The places of the numeric features that are neither dates nor constrained."""
        taken = {*self.constrained, *self.schema.date_places}
        return [number for number in range(len(self.schema.numeric)) if number not in taken]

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


@dataclass(frozen=True)
class Column(ABC):
    """One fitted column of a learner's matrix. A subclass is listed in `registry.py`."""

    kind: ClassVar[str]  # its name in a stored model
    is_categorical: ClassVar[bool] = False

    name: str

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence["Column"]:
        """Fits the columns of this kind that `auto` adds to an encoding. An encoding's own kinds add none."""
        return ()

    @abstractmethod
    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        """Computes the column, (n,). `folds` has the fold of each training row, and -1 for any other row."""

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
        return self._looked_up(np.minimum(features.levels[:, self.column], len(self.table) - 1), folds)

    def _looked_up(self, codes: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        if self.fold_tables is None or folds is None:
            return self.table[codes]
        return np.where(folds >= 0, self.fold_tables[folds, codes], self.table[codes])

    def feature(self, numeric_count: int) -> int:
        return numeric_count + self.column

    def onnx(self, features: GraphFeatures) -> Value:
        return features.levels[self.column].then("Min", code(len(self.table) - 1)).look_up(self.table)

    def stored(self) -> Json:
        return {"name": self.name, "column": self.column, "values": self.table}

    @classmethod
    def restored(cls, stored: Json) -> Self:
        return cls(stored["name"], stored["column"], np.array(stored["values"], float))
