"""The bounded samples that the guard is fitted to. They are drawn by hash, so partitions and order play no part."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import BLOCK_VALUES, Rows, distinct, run_starts
from brood_spark.guard.summaries import nulls
from brood_spark.inputs.holdout import Holdout
from brood_spark.tables.schema import Features

NEGATIVES = 1 << 15
POSITIVES = 1 << 12
PERIOD_NEGATIVES = 1 << 13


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
        highest = distinct(np.concatenate([self.hashes, other.hashes]))[: self.size][-1]
        ours, theirs = (slice(sample.hashes.searchsorted(highest, "right")) for sample in (self, other))
        rows = Rows.concat([self.rows[ours], other.rows[theirs]])
        hashes = np.concatenate([self.hashes[ours], other.hashes[theirs]])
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
        """Each row's copies times its weight, where the mean weight is 1."""
        if not len(self):
            return np.empty(0)
        weights = self.rows.weights / self.rows.weights.max()
        return self.rows.copies * weights / np.average(weights, weights=self.rows.copies)


@dataclass(frozen=True)
class ClassSamples:
    negatives: Sample
    positives: Sample

    @staticmethod
    def of(rows: Rows, size: int, seed: int) -> "ClassSamples":
        negatives = Sample.of(rows[rows.label == 0], size, seed)
        return ClassSamples(negatives, Sample.of(rows[rows.label == 1], min(POSITIVES, size // 2), seed))

    def __add__(self, other: "ClassSamples") -> "ClassSamples":
        return ClassSamples(self.negatives + other.negatives, self.positives + other.positives)


@dataclass(frozen=True)
class GuardSamples:
    learnt: ClassSamples  # for the views
    held_out: ClassSamples  # for the scales
    periods: tuple[Sample, ...]  # the negatives of each, in time order
    nulls: np.ndarray  # (p + c,): exact counts, over the rows that the classifier learnt from

    def __add__(self, other: "GuardSamples") -> "GuardSamples":
        periods = tuple(map(operator.add, self.periods, other.periods))
        return GuardSamples(
            self.learnt + other.learnt, self.held_out + other.held_out, periods, self.nulls + other.nulls
        )


def draw_samples(
    rows: Blocks[Rows], holdout: Holdout, classifier_learnt: Callable[[Rows], np.ndarray], seed: int
) -> GuardSamples:
    """Draws all the samples in one pass. Rows of weight 0 count nowhere."""

    def of_block(block: Rows) -> GuardSamples:
        block = block if block.weight is None else block[block.weight > 0]
        size = min(NEGATIVES, BLOCK_VALUES // max(block.x.shape[1] + block.levels.shape[1], 1))
        held = holdout.holds(block)
        periods: tuple[Sample, ...] = ()
        if holdout.periods > 2:
            period = np.where(block.label == 0, holdout.period(block), -1)
            period_size = min(size, PERIOD_NEGATIVES)
            periods = tuple(Sample.of(block[period == number], period_size, seed) for number in range(holdout.periods))
        null_counts = np.count_nonzero(nulls(Features.of(block))[classifier_learnt(block)], axis=0)
        return GuardSamples(
            ClassSamples.of(block[~held & holdout.is_settled(block)], size, seed),
            ClassSamples.of(block[held], size, seed),
            periods,
            null_counts,
        )

    samples = rows.map(of_block).reduce(operator.add)
    return replace(samples, periods=samples.periods or (samples.learnt.negatives, samples.held_out.negatives))
