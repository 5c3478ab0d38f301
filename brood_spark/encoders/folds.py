"""Which other rows a training row's encoding comes from, so that it does not show the row its own label."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows
from brood_spark.inputs.holdout import time_quantiles

RANDOM_FOLDS = 5
MOST_SLICES = 32
TABLE_VALUES = 2_000_000  # in the tables of all slices; tasks carry them


class Folds(Protocol):
    @property
    def count(self) -> int: ...

    def counted_in(self, rows: Rows) -> np.ndarray:
        """Returns the fold to whose sums each row adds."""

    def read_from(self, rows: Rows) -> np.ndarray:
        """Returns the table of `visible` that each row reads."""

    def visible(self, sums: np.ndarray) -> np.ndarray:
        """Turns sums by fold (count, …) into the sums that the rows of each fold may see."""


@dataclass(frozen=True)
class RandomFolds:
    """A row sees all folds but its own. Copies of a record share a fold, so they cannot tell each other their label."""

    count: int = RANDOM_FOLDS
    by_group: bool = False  # whether the rows of a group share a fold too

    def counted_in(self, rows: Rows) -> np.ndarray:
        return mix(rows.groups if self.by_group else rows.records, self.count) % self.count

    def read_from(self, rows: Rows) -> np.ndarray:
        return self.counted_in(rows)

    def visible(self, sums: np.ndarray) -> np.ndarray:
        return sums.sum(axis=0) - sums


@dataclass(frozen=True)
class TimeSlices:
    """A row sees the slices of time that had ended `delay` before it, up to one that its hash picks.

    A stored table ages while it is in use. Training rows that read tables of all ages teach the model to rely only on
    evidence that lasts.
    """

    ends: np.ndarray
    delay: float

    @staticmethod
    def of(rows: Blocks[Rows], levels: int, delay: float) -> "TimeSlices":
        """Cuts the rows into slices of equal size, as many as the tables for `levels` levels allow."""
        count = int(np.clip(TABLE_VALUES // max(levels, 1), RANDOM_FOLDS, MOST_SLICES))
        return TimeSlices(np.unique(time_quantiles(rows, np.arange(1, count) / count)), delay)

    @property
    def count(self) -> int:
        return len(self.ends) + 1

    def counted_in(self, rows: Rows) -> np.ndarray:
        assert rows.time is not None
        return np.searchsorted(self.ends, rows.time, side="right")

    def read_from(self, rows: Rows) -> np.ndarray:
        assert rows.time is not None
        ended = np.searchsorted(self.ends, rows.time - self.delay, side="right")
        return (unit(mix(rows.records, MOST_SLICES)) * (ended + 1)).astype(int)

    def visible(self, sums: np.ndarray) -> np.ndarray:
        return np.cumsum(sums, axis=0) - sums
