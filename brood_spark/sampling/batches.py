"""Makes one class's new rows from seeds and their neighbours, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.hashing import Draws, mix
from brood_spark.core.rows import OVERSAMPLED, Rows, block_rows
from brood_spark.core.settings import Oversample
from brood_spark.core.threads import slices
from brood_spark.sampling import mixing
from brood_spark.sampling.allocation import Allocation
from brood_spark.sampling.exchange import Neighbourhood
from brood_spark.sampling.one_hot import OneHot
from brood_spark.sampling.table import Space


class Values(NamedTuple):
    """New rows' features, without the hashes that `Rows` have."""

    x: np.ndarray
    levels: np.ndarray
    source: np.ndarray


class Batch(NamedTuple):
    """Rows that are made on demand, so that threads can share the batches and Spark holds one at a time."""

    seeds: Rows
    size: int
    make: Callable[[slice, np.ndarray | None], tuple[np.ndarray, np.ndarray, np.ndarray]]  # x, levels, seeds' numbers
    first: int

    def values(self, part: slice, out: np.ndarray | None = None) -> Values:
        """Makes the features of a slice of the batch's rows.

        Their x is made in `out`, if that has its type and width.
        """
        fits = out is not None and out.dtype == self.seeds.x.dtype and out.shape[1] == self.seeds.x.shape[1]
        x, levels, parents = self.make(slice(self.first + part.start, self.first + part.stop), out if fits else None)
        return Values(x, levels, self.seeds.source[parents])

    def rows(self) -> Rows:
        x, levels, parents = self.make(slice(self.first, self.first + self.size), None)
        return self.seeds.children(parents, OVERSAMPLED, x, levels=levels)


def mixes_classes(method: str, settings: Oversample) -> bool:
    """Tells whether a seed's neighbours come from the whole table."""
    return method == "borderline_smote" and settings.borderline == 2


@dataclass(frozen=True)
class Maker:
    method: str
    settings: Oversample
    space: Space
    whole: np.ndarray
    one_hot: OneHot
    allocation: Allocation
    widths: np.ndarray  # ROSE's
    median: np.ndarray | None = None
    typical: Callable[[np.ndarray], np.ndarray] | None = None

    def batches(self, answer: tuple[Rows, Neighbourhood | None]) -> Iterator[Batch]:
        seeds, near = answer
        row, ids, counts = self.allocation.shares(seeds)
        ends = np.cumsum(counts)
        seed_codes = self.one_hot.codes(seeds.x, seeds.levels)
        others = near.rows if near else seeds[:0]
        other_codes = self.one_hot.codes(others.x, others.levels)
        foreign = ~np.isin(others.label, seeds.label[:1]) if mixes_classes(self.method, self.settings) else None
        distances = typical = np.empty(0)
        if self.median is not None:
            points = self.space.standardise(others.x)
            distances = np.linalg.norm(points - self.median, axis=1)
            typical = self.typical(points) if self.typical else typical

        def make(part: slice, out: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            numbers = np.arange(part.start, part.stop)
            first, last = np.searchsorted(ends, [part.start, part.stop - 1], side="right")
            shares = np.diff(np.minimum(ends[first : last + 1], part.stop), prepend=part.start)
            copy = np.repeat(np.arange(first, last + 1), shares)
            parents = row[copy]
            draws = Draws(mix(ids[copy], ends[copy] - numbers))
            x = seeds.x.take(parents, axis=0, out=out, mode="clip")  # in the default mode, NumPy would buffer `out`
            levels = seeds.levels.take(parents, axis=0)
            codes = seed_codes.take(parents, axis=0)
            if near is not None:
                index = near.index.take(parents, axis=0)
                mixed = mixing.Mix(draws, index, distances, typical, self.settings, foreign)
                weights = mixing.MIXERS[self.method](mixed)
                mixing.average(x, others.x, index, weights)
                mixing.vote(levels, others.levels, index, weights, self.method == "smoten")
                mixing.vote(codes, other_codes, index, weights, False)
            elif self.method == "rose":
                x[:, self.space.columns] += draws.normal(self.space.d) * (self.widths * self.space.scale)
            whole = ~np.isnan(self.whole[:, 0])
            x[:, whole] = np.clip(np.rint(x[:, whole]), *self.whole[whole].T)
            self.one_hot.write(codes, x, levels)
            return x, levels, parents

        size = block_rows(max(seeds.x.shape[1], self.settings.k, self.settings.customers))
        return (Batch(seeds, part.stop - part.start, make, part.start) for part in slices(int(counts.sum()), size))
