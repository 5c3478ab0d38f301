"""A small summary of when a table's rows happened, which is the same however the table is cut."""

from dataclasses import dataclass

import numpy as np

from brood_spark.history.clock import Clock
from brood_spark.tables.profile import total
from brood_spark.tables.source import Source, column_of

CELLS = 1 << 13
STRAY_SHARE = 0.001  # of the rows at each end


@dataclass(frozen=True)
class Timeline:
    """The times in at most `CELLS` cells of equal width, a power of two. Only cells with rows are listed, in order."""

    firsts: np.ndarray  # (cells,): the earliest time in each
    lasts: np.ndarray
    counts: np.ndarray

    @staticmethod
    def of(times: np.ndarray) -> "Timeline":
        times = np.sort(times)
        return Timeline(times, times, np.ones(len(times), np.int64))._coarsened()

    def __add__(self, other: "Timeline") -> "Timeline":
        firsts = np.concatenate([self.firsts, other.firsts])
        order = np.argsort(firsts, kind="stable")
        lasts = np.concatenate([self.lasts, other.lasts])
        counts = np.concatenate([self.counts, other.counts])
        return Timeline(firsts[order], lasts[order], counts[order])._coarsened()

    def _coarsened(self) -> "Timeline":
        if not len(self.firsts):
            return self
        shift = 0
        while (self.last >> shift) - (self.first >> shift) >= CELLS:
            shift += 1
        cells = self.firsts >> shift
        starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        lasts = np.maximum.reduceat(self.lasts, starts)
        return Timeline(self.firsts[starts], lasts, np.add.reduceat(self.counts, starts))

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def first(self) -> int:
        return int(self.firsts[0])

    @property
    def last(self) -> int:
        return int(self.lasts.max())

    @property
    def gaps(self) -> np.ndarray:
        """The times without rows between neighbouring cells. Every gap that is wider than a cell is among them."""
        return self.firsts[1:] - self.lasts[:-1]

    def without_strays(self) -> "Timeline":
        """Drops the cells at each end that hold very few rows, such as one payment that is dated 1970."""
        running = np.cumsum(self.counts)
        strays = int(STRAY_SHARE * self.rows)
        kept = (running > strays) & (running - self.counts < self.rows - strays)
        return Timeline(self.firsts[kept], self.lasts[kept], self.counts[kept])


def timeline_of(source: Source, clock: Clock, table: str = "input") -> Timeline:
    """Reads the time column alone. `table` names the source in a refusal."""
    batches = source.batches([clock.column])
    timeline = total(batches.map(lambda batch: Timeline.of(clock.ticks(column_of(batch, clock.column), table))))
    return timeline or Timeline.of(np.empty(0, np.int64))
