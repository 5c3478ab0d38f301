"""The bins in which drift is measured, and the population stability index (PSI)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL
from brood_spark.guard.summaries import FEWEST
from brood_spark.tables.schema import Features

# A number's bins are numbered from its lowest values up. A categorical has a bin for each common level, then the
# groups of rare levels, then one bin for new levels. In both, the last bin holds the nulls.
COMMON_BINS = 20
RARE_BINS = 64
NEW_BIN = COMMON_BINS + RARE_BINS
NULL_BIN = NEW_BIN + 1
BINS = NULL_BIN + 1

SMALLEST_SHARE = 1e-4  # stands in for an empty bin's share, whose logarithm is infinite
DOMINANT_SHARE = 0.2  # a number that this share of the rows holds gets a bin of its own
BODY_BIN_SHARE = 0.02  # of all rows: the least for a bin of the other numbers
TAIL_SHARES = np.array([0.001, 0.01, 0.05])
COMMON_SHARE = 0.01
COMMON_ROWS = 20  # the share of a level with fewer rows is mostly noise
ID_SINGLETONS = 0.02  # a categorical is taken for an id if more of its rows than this have a level of their own


def stability_index(expected: np.ndarray, observed: np.ndarray) -> float:
    """Computes the population stability index of two sets of counts or shares, by bin."""
    before, now = (np.maximum(counts / counts.sum(), SMALLEST_SHARE) for counts in (expected, observed))
    return float((now - before) @ np.log(now / before))


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Counts the values in each bin, (BINS,). A value on an edge goes to the bin below."""
    ordered = np.sort(values)  # quicker than a search for each value. NaN comes last
    up_to = np.searchsorted(ordered, np.append(edges, np.inf), side="right")
    counts = np.zeros(BINS, np.int64)
    counts[: len(up_to)] = np.diff(up_to, prepend=0)
    counts[NULL_BIN] += len(values) - up_to[-1]
    return counts


def number_edges(values: np.ndarray) -> np.ndarray:
    """Finds a number's edges: around each dominant value, at quantiles of the other values, and in both tails."""
    present = values[~np.isnan(values)]
    if not len(present):
        return present
    distinct, counts = np.unique(present, return_counts=True)
    dominant = distinct[counts >= max(DOMINANT_SHARE * len(present), FEWEST)]
    others = present[~np.isin(present, dominant)]
    body_bins = min(int(len(others) / len(values) / BODY_BIN_SHARE), 10)
    body = np.quantile(others, np.arange(1, body_bins) / body_bins) if body_bins > 1 else np.empty(0)
    tail_shares = TAIL_SHARES[len(present) * TAIL_SHARES >= FEWEST]
    tails = np.quantile(present, np.concatenate([tail_shares, 1 - tail_shares]))
    return np.unique(np.concatenate([np.nextafter(dominant, -np.inf), dominant, body, tails]))


class RareGroups(NamedTuple):
    """Puts a categorical's rare levels into groups with about equal numbers of rows.

    A group is a range of codes, so that levels with like names (postcodes, merchant codes) move together. The codes
    of an id tell when it was first seen, so ids are dealt out in turn instead. Grouping by frequency would show
    drift where there is none: a level that was rare by luck is less so later.
    """

    cuts: Sequence[int]
    dealt: bool

    @staticmethod
    def fit(rare_codes: np.ndarray, rows: int) -> "RareGroups":
        if not len(rare_codes):
            return RareGroups([], False)
        singletons = (np.unique(rare_codes, return_counts=True)[1] == 1).sum()
        dealt = bool(singletons > ID_SINGLETONS * rows)
        groups = math.ceil(RARE_BINS * len(rare_codes) / rows)
        keys = rare_codes % RARE_BINS if dealt else rare_codes
        return RareGroups(np.unique(np.quantile(keys, np.arange(1, groups) / groups, method="lower")).tolist(), dealt)

    def group_of(self, codes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, codes % RARE_BINS if self.dealt else codes)


@dataclass(frozen=True)
class Bins:
    """The bins of every feature."""

    edges: Sequence[np.ndarray]  # for each numeric feature
    common: Sequence[np.ndarray]  # for each categorical, the sorted codes that have a bin of their own
    rare: Sequence[RareGroups]  # for each categorical
    new_bin: int = NEW_BIN  # format 2 counts new levels with the rare ones

    @staticmethod
    def fit(sample: Features) -> "Bins":
        """Chooses the bins from a sample of the training rows."""
        common = [_common_levels(codes) for codes in sample.levels.T]
        rare = [
            RareGroups.fit(codes[(codes > NULL_LEVEL) & ~np.isin(codes, own)], len(codes))
            for codes, own in zip(sample.levels.T, common, strict=True)
        ]
        return Bins([number_edges(values) for values in sample.x.T], common, rare)

    def counts(self, features: Features) -> np.ndarray:
        """Counts the rows in each feature's bins, (p + c, BINS)."""
        counts = list(map(binned, features.x.T, self.edges))
        for column, common, rare in zip(features.levels.T, self.common, self.rare, strict=True):
            codes, rows = np.unique(column, return_counts=True)
            places = np.select(
                [codes == NULL_LEVEL, codes == UNSEEN_LEVEL, np.isin(codes, common)],
                [NULL_BIN, self.new_bin, np.searchsorted(common, codes)],
                COMMON_BINS + rare.group_of(codes),
            )
            counts.append(np.bincount(places, rows, BINS).astype(np.int64))
        return np.array(counts)


def _common_levels(codes: np.ndarray) -> np.ndarray:
    """Lists the codes of the commonest levels, sorted."""
    levels, counts = np.unique(codes[codes > NULL_LEVEL], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:COMMON_BINS]
    return np.sort(levels[order[counts[order] >= max(COMMON_SHARE * len(codes), COMMON_ROWS)]])
