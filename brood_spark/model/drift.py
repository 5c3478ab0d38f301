"""How far a batch has moved from the rows that a model learnt from, and whether its feed is broken."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL
from brood_spark.errors import InputError
from brood_spark.tables.schema import Features

BINS = 22  # the most for one feature; the last holds the nulls
SMALLEST_SHARE = 1e-4  # stands in for an empty bin's, whose logarithm has no end
SMALLEST_FEED = 200  # rows
BROKEN_SHARE = 0.5
USUAL_SHARE = 0.1


def stability_index(expected: np.ndarray, found: np.ndarray) -> float:
    """The population stability index of two sets of counts or shares, by bin."""
    before, now = (np.maximum(counts / counts.sum(), SMALLEST_SHARE) for counts in (expected, found))
    return float((now - before) @ np.log(now / before))


def decile_edges(values: np.ndarray) -> np.ndarray:
    """A value on an edge goes to the bin below."""
    present = values[~np.isnan(values)]
    return np.unique(np.quantile(present, np.arange(1, 10) / 10)) if len(present) else present


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(BINS,)."""
    return np.bincount(np.where(np.isnan(values), BINS - 1, np.searchsorted(edges, values)), minlength=BINS)


@dataclass(frozen=True)
class Bins:
    edges: Sequence[np.ndarray]  # for each numeric feature
    common: Sequence[np.ndarray]  # for each categorical, the sorted codes that have a bin; the rest share one

    def counts(self, features: Features) -> np.ndarray:
        """(p + c, BINS)."""
        found = list(map(binned, features.x.T, self.edges))
        for codes, common in zip(features.levels.T, self.common, strict=True):
            places = np.where(np.isin(codes, common), np.searchsorted(common, codes), BINS - 2)
            found.append(np.bincount(np.where(codes == NULL_LEVEL, BINS - 1, places), minlength=BINS))
        return np.array(found)


def gap_counts(features: Features) -> np.ndarray:
    """(p + c,): the rows in which each feature is null or unseen."""
    return np.concatenate([np.isnan(features.x).sum(axis=0), (features.levels <= NULL_LEVEL).sum(axis=0)])


@dataclass(frozen=True)
class Reference:
    bins: Bins
    counts: np.ndarray  # (p + c, BINS): of the rows that the model learnt from
    score_edges: np.ndarray
    score_counts: np.ndarray  # (BINS,): of the validation rows
    gap_shares: np.ndarray  # (p + c,): of the validation rows


@dataclass(frozen=True)
class Observed:
    """Of scored rows. It adds up."""

    rows: int
    flagged: int
    outside: int
    novel: int
    probability: float  # the sum
    gaps: np.ndarray
    counts: np.ndarray  # in the reference's bins; empty without one
    score_counts: np.ndarray

    def __add__(self, other: "Observed") -> "Observed":
        return Observed(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class Drift:
    features: dict[str, float]  # population stability indices, the highest first
    score: float
    novel_share: float | None  # None without a guard

    @staticmethod
    def of(observed: Observed, reference: Reference, names: Sequence[str], guarded: bool) -> "Drift":
        indices = zip(names, map(stability_index, reference.counts, observed.counts), strict=True)
        return Drift(
            dict(sorted(indices, key=lambda item: -item[1])),
            stability_index(reference.score_counts, observed.score_counts),
            observed.novel / observed.rows if guarded else None,
        )


def refuse_broken_feed(observed: Observed, reference: Reference, names: Sequence[str]) -> None:
    if observed.rows < SMALLEST_FEED:
        return
    shares = observed.gaps / observed.rows
    broken = np.flatnonzero((shares > BROKEN_SHARE) & (reference.gap_shares < USUAL_SHARE))
    if len(broken):
        first = broken[0]
        others = f" So is {', '.join(repr(names[feature]) for feature in broken[1:10])}." if len(broken) > 1 else ""
        raise InputError(
            f"The feature {names[first]!r} is null or unseen in {shares[first]:.0%} of these rows, and was in "
            f"{reference.gap_shares[first]:.0%} of the validation rows.{others} Mend the feed, or score anyway with "
            "--set predict.accept_drift=true."
        )
