"""The bounded samples that the guard is fitted to. They are drawn by hash, so partitions and order play no part."""

import functools
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import BLOCK_VALUES, Rows, run_starts
from brood_spark.guard.detector import nulls

FEWEST = 5  # nothing that is stored summarises fewer rows
NEGATIVES = 1 << 15
POSITIVES = 1 << 12


@dataclass(frozen=True)
class Sample:
    """The distinct rows with the lowest hashes, in that order. Each has the count of its copies."""

    rows: Rows
    hashes: np.ndarray
    size: int  # the most rows that it may hold
    population: int  # how many rows it was drawn from, copies included

    @staticmethod
    def of(rows: Rows, size: int, seed: int) -> "Sample":
        return Sample(rows, mix(rows.identity(), seed), size, int(rows.copies.sum()))._lowest()

    def __add__(self, other: "Sample") -> "Sample":
        if not other.population:
            return self
        if not self.population:
            return other
        rows = Rows.concat([self.rows, other.rows])
        hashes = np.concatenate([self.hashes, other.hashes])
        return Sample(rows, hashes, self.size, self.population + other.population)._lowest()

    def __len__(self) -> int:
        return len(self.rows)

    def _lowest(self) -> "Sample":
        order = np.argsort(self.hashes)
        starts = np.flatnonzero(run_starts(self.hashes[order]))
        copies = np.add.reduceat(self.rows.copies[order], starts)[: self.size]
        kept = order[starts[: self.size]]
        return Sample(self.rows[kept].but(copies=copies), self.hashes[kept], self.size, self.population)

    @property
    def whole(self) -> bool:
        return int(self.rows.copies.sum()) == self.population

    @property
    def coverage(self) -> float:
        """Each row's chance of being drawn."""
        return 1.0 if self.whole else float(self.hashes[-1]) / 2.0**64 + 0.5

    @property
    def expected(self) -> float:
        """The rows, copies included, that such a sample holds on average.

        Shares are taken of this, not of the rows drawn: one row with very many copies is in or out by luck.
        """
        return self.population * self.coverage

    @functools.cached_property
    def masses(self) -> np.ndarray:
        """(n,): the copies times their weight, where the mean weight is 1."""
        if not len(self):
            return np.empty(0)
        weights = self.rows.weights / self.rows.weights.max()
        return self.rows.copies * weights / np.average(weights, weights=self.rows.copies)


@dataclass(frozen=True)
class Split:
    """What the guard keeps of the training rows, or of the validation rows."""

    negatives: Sample
    positives: Sample
    nulls: np.ndarray  # (p + c,): exact counts, over all rows

    @staticmethod
    def of(rows: Rows, seed: int) -> "Split":
        size = min(NEGATIVES, BLOCK_VALUES // max(rows.x.shape[1] + rows.levels.shape[1], 1))
        counted = rows.weights > 0
        negatives = Sample.of(rows[counted & (rows.label == 0)], size, seed)
        positives = Sample.of(rows[counted & (rows.label == 1)], min(POSITIVES, size // 2), seed)
        return Split(negatives, positives, np.count_nonzero(nulls(rows.x, rows.levels)[counted], axis=0))

    def __add__(self, other: "Split") -> "Split":
        return Split(self.negatives + other.negatives, self.positives + other.positives, self.nulls + other.nulls)


def draw(training: Blocks[Rows], validation: Blocks[Rows], seed: int) -> tuple[Split, Split]:
    """Both in one pass. There is at least one block of training rows."""
    learned = training.map(lambda rows: (Split.of(rows, seed), Split.of(rows[:0], seed)))
    held = validation.map(lambda rows: (Split.of(rows[:0], seed), Split.of(rows, seed)))
    return learned.union(held).reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]))
