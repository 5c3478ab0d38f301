"""The bins in which drift is measured, and the population stability index."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL
from brood_spark.tables.schema import Features

BINS = 22  # the most for one feature; the last holds the nulls
SMALLEST_SHARE = 1e-4  # stands in for an empty bin's, whose logarithm has no end


def stability_index(expected: np.ndarray, observed: np.ndarray) -> float:
    """Computes the population stability index of two sets of counts or shares, by bin."""
    before, now = (np.maximum(counts / counts.sum(), SMALLEST_SHARE) for counts in (expected, observed))
    return float((now - before) @ np.log(now / before))


def decile_edges(values: np.ndarray) -> np.ndarray:
    """Finds the edges between the deciles of the values that are present."""
    present = values[~np.isnan(values)]
    return np.unique(np.quantile(present, np.arange(1, 10) / 10)) if len(present) else present


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Counts the values in each bin, (BINS,). A value on an edge goes to the bin below."""
    return np.bincount(np.where(np.isnan(values), BINS - 1, np.searchsorted(edges, values)), minlength=BINS)


@dataclass(frozen=True)
class Bins:
    edges: Sequence[np.ndarray]  # for each numeric feature
    common: Sequence[np.ndarray]  # for each categorical, the sorted codes that have a bin; the rest share one

    @staticmethod
    def fit(sample: Features) -> "Bins":
        return Bins(list(map(decile_edges, sample.x.T)), list(map(_commonest, sample.levels.T)))

    def counts(self, features: Features) -> np.ndarray:
        """Counts the rows in each feature's bins, (p + c, BINS)."""
        counts = list(map(binned, features.x.T, self.edges))
        for codes, common in zip(features.levels.T, self.common, strict=True):
            places = np.where(np.isin(codes, common), np.searchsorted(common, codes), BINS - 2)
            counts.append(np.bincount(np.where(codes == NULL_LEVEL, BINS - 1, places), minlength=BINS))
        return np.array(counts)


def _commonest(codes: np.ndarray) -> np.ndarray:
    """Lists the levels of at least a hundredth of the rows, since the share of a rarer one is mostly noise."""
    levels, counts = np.unique(codes[codes > 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")[: BINS - 2]
    return np.sort(levels[order[counts[order] >= len(codes) / 100]])
