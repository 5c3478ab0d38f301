"""What one pass learns about a table: class sizes, exact moments and bounded samples."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.moments import Moments
from brood_spark.core.ranks import quantiles
from brood_spark.core.rows import BLOCK_VALUES, Rows, distinct

SAMPLE_ROWS = 8192
PIVOT_ROWS = 1024  # of the sample, from which the search for a quantile starts

Hash = Callable[[Rows], np.ndarray]
by_key: Hash = operator.attrgetter("key")


def lowest(rows: Rows, hashes: Hash, size: int) -> Rows:
    """Returns one row for each of the `size` lowest distinct hashes, sorted by hash (a bottom-k sample).

    Samples merge by sampling again.
    """
    values = hashes(rows)
    few = np.arange(len(rows))
    if len(rows) > 2 * size:
        near = np.flatnonzero(values <= np.partition(values, size)[size])
        few = near if len(distinct(values[near])) >= size else few
    return rows[few[np.unique(values[few], return_index=True)[1][:size]]]


def sample(rows: Blocks[Rows], hashes: Hash, size: int) -> Rows:
    samples = rows.map(lambda block: lowest(block, hashes, size))
    return samples.reduce(lambda a, b: lowest(Rows.concat([a, b]), hashes, size))


def sample_rows(width: int) -> int:
    return min(SAMPLE_ROWS, BLOCK_VALUES // max(width, 1))


@dataclass(frozen=True)
class Survey:
    counts: np.ndarray  # (classes,)
    moments: dict[int, Moments]  # of each class that has rows
    keyed: Rows  # a sample by row key
    distinct: Rows  # a sample by identity

    @staticmethod
    def of(rows: Blocks[Rows], classes: int, sampled: bool = True) -> "Survey":
        """Computes the survey in one pass over rows that are all labelled.

        Without `sampled`, the samples are left empty.
        """

        def size(block: Rows) -> int:
            return sample_rows(block.x.shape[1])

        def one(block: Rows) -> Survey:
            counts = np.bincount(block.label, minlength=classes)
            moments = {
                int(label): Moments.of(block.x, np.flatnonzero(block.label == label))
                for label in np.flatnonzero(counts)
            }
            pool = block if sampled else block[np.arange(0)]
            return Survey(counts, moments, lowest(pool, by_key, size(pool)), lowest(pool, Rows.identity, size(pool)))

        def merge(a: Survey, b: Survey) -> Survey:
            shared = {label: a.moments[label] + b.moments[label] for label in a.moments.keys() & b.moments}
            return Survey(
                a.counts + b.counts,
                a.moments | b.moments | shared,
                lowest(Rows.concat([a.keyed, b.keyed]), by_key, size(a.keyed)),
                lowest(Rows.concat([a.distinct, b.distinct]), Rows.identity, size(a.keyed)),
            )

        return rows.map(one).reduce(merge)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @functools.cached_property
    def overall(self) -> Moments:
        return functools.reduce(operator.add, self.moments.values())

    def quantiles(self, rows: Blocks[Rows], columns: np.ndarray, shares: list[float]) -> np.ndarray:
        """Returns exact quantiles (columns, shares) of the non-missing values. Every column must have some."""

        def present(block: Rows) -> list[np.ndarray]:
            return [values[~np.isnan(values)] for values in block.x.T[columns]]

        sampled = present(self.keyed[:PIVOT_ROWS]) if self.size > SAMPLE_ROWS and len(self.keyed) else None
        return quantiles(rows, present, self.overall.count[columns].tolist(), shares, sampled)

    def fill_values(self, rows: Blocks[Rows]) -> np.ndarray:
        """Returns the values (p,) that impute nulls: a column's median, or 0 if it is complete or empty."""
        fill = np.zeros(len(self.overall.count))
        present = self.overall.count
        if len(gapped := np.flatnonzero((present > 0) & (present < self.size))):
            fill[gapped] = self.quantiles(rows, gapped, [0.5])[:, 0]
        return fill
