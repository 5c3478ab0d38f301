"""The bounded samples that the guard is fitted to. They are drawn by hash, so partitions and order play no part."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.reductions import Reduction
from brood_spark.core.rows import BLOCK_VALUES, Rows, distinct, run_starts
from brood_spark.guard.summaries import nulls
from brood_spark.inputs.holdout import Holdout
from brood_spark.tables.schema import Features

NEGATIVES = 1 << 15
POSITIVES = 1 << 12
PERIOD_NEGATIVES = 1 << 13


def _hashes(rows: Rows, seed: int) -> np.ndarray:
    return mix(rows.identity(), seed)


@dataclass(frozen=True)
class Sample:
    """The distinct rows with the lowest hashes, in that order. Each has the count of its copies."""

    rows: Rows
    hashes: np.ndarray
    size: int  # the most rows that it may hold
    population: int  # how many rows it was drawn from, copies included

    @staticmethod
    def of(rows: Rows, size: int, seed: int) -> "Sample":
        return Sample.among(rows, _hashes(rows, seed), np.ones(len(rows), bool), size)

    @staticmethod
    def among(rows: Rows, hashes: np.ndarray, flags: np.ndarray, size: int) -> "Sample":
        """Draws from the flagged rows. Only those that are drawn are copied."""
        members = np.flatnonzero(flags)
        order = members[np.argsort(hashes[members])]
        starts = np.flatnonzero(run_starts(hashes[order]))
        copies = np.add.reduceat(rows.copies[order], starts)
        kept = order[starts[:size]]
        return Sample(rows[kept].but(copies=copies[:size]), hashes[kept], size, int(copies.sum()))

    def __add__(self, other: "Sample") -> "Sample":
        if not other.population:
            return self
        if not self.population:
            return other
        highest = distinct(np.concatenate([self.hashes, other.hashes]))[: self.size][-1]
        ours, theirs = (slice(sample.hashes.searchsorted(highest, "right")) for sample in (self, other))
        rows = Rows.concat([self.rows[ours], other.rows[theirs]])
        hashes = np.concatenate([self.hashes[ours], other.hashes[theirs]])
        merged = Sample.among(rows, hashes, np.ones(len(rows), bool), self.size)
        return replace(merged, population=self.population + other.population)

    def __len__(self) -> int:
        return len(self.rows)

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
    def among(rows: Rows, hashes: np.ndarray, flags: np.ndarray, size: int) -> "ClassSamples":
        negatives = Sample.among(rows, hashes, flags & (rows.label == 0), size)
        return ClassSamples(negatives, Sample.among(rows, hashes, flags & (rows.label == 1), min(POSITIVES, size // 2)))

    def __add__(self, other: "ClassSamples") -> "ClassSamples":
        return ClassSamples(self.negatives + other.negatives, self.positives + other.positives)


@dataclass(frozen=True)
class GuardSamples:
    learnt: ClassSamples  # for the views
    held_out: ClassSamples  # for the scales
    in_time: tuple[Sample, ...]  # the negatives of each period, where there are more than two
    nulls: np.ndarray  # (p + c,): exact counts, over the rows that the classifier learnt from

    @property
    def periods(self) -> tuple[Sample, ...]:
        """The negatives of each period, in time order."""
        return self.in_time or (self.learnt.negatives, self.held_out.negatives)

    def __add__(self, other: "GuardSamples") -> "GuardSamples":
        periods = tuple(map(operator.add, self.in_time, other.in_time))
        return GuardSamples(
            self.learnt + other.learnt, self.held_out + other.held_out, periods, self.nulls + other.nulls
        )


def sample_drawing(
    holdout: Holdout, classifier_learnt: Callable[[Rows], np.ndarray], seed: int
) -> Reduction[Rows, GuardSamples]:
    """Returns the pass that draws all the samples. Rows of weight 0 count nowhere."""

    def of_block(block: Rows) -> GuardSamples:
        block = block if block.weight is None else block[block.weight > 0]
        size = min(NEGATIVES, BLOCK_VALUES // max(block.x.shape[1] + block.levels.shape[1], 1))
        held = holdout.holds(block)
        hashes = _hashes(block, seed)
        periods: tuple[Sample, ...] = ()
        if holdout.periods > 2:
            period = np.where(block.label == 0, holdout.period(block), -1)
            period_size = min(size, PERIOD_NEGATIVES)
            periods = tuple(
                Sample.among(block, hashes, period == number, period_size) for number in range(holdout.periods)
            )
        null_counts = np.count_nonzero(nulls(Features.of(block))[classifier_learnt(block)], axis=0)
        return GuardSamples(
            ClassSamples.among(block, hashes, ~held & holdout.is_settled(block), size),
            ClassSamples.among(block, hashes, held, size),
            periods,
            null_counts,
        )

    return Reduction(of_block, operator.add)
