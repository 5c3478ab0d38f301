"""Tells a broken feed, in which a feature has gone missing, from rows that never had that feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import NULL_LEVEL
from brood_spark.errors import InputError
from brood_spark.guard.summaries import FEWEST
from brood_spark.tables.schema import Features

SMALLEST_FEED = 200  # rows
BROKEN_SHARE = 0.5
USUAL_SHARE = 0.1
RULE_BINS = 64  # of a number that may explain another feature's gaps
MOST_RULES = 32  # for one feature


def gaps(features: Features) -> np.ndarray:
    """Flags the values that are null or unseen, (n, p + c)."""
    return np.concatenate([np.isnan(features.x), features.levels <= NULL_LEVEL], axis=1)


class UsualGap(NamedTuple):
    """Training rows mostly lacked `feature` where the value or the code of the feature `given` lay in a range."""

    feature: int
    given: int
    low: float
    high: float


@dataclass(frozen=True)
class FeedCheck:
    gap_shares: np.ndarray  # (p + c,): of the held-out rows
    usual_gaps: Sequence[UsualGap] = ()

    @staticmethod
    def fit(gap_shares: np.ndarray, sample: Features) -> "FeedCheck":
        """Learns from a sample of the training rows where the features that are rarely missing are so as a rule."""
        lacking = gaps(sample)
        rarely_missing = np.flatnonzero((gap_shares < USUAL_SHARE) & (lacking.sum(axis=0) >= FEWEST)).tolist()
        if not rarely_missing:
            return FeedCheck(gap_shares)
        ranges = [_Ranges.of(values, RULE_BINS) for values in sample.x.T]
        ranges += [_Ranges.of(np.where(codes > NULL_LEVEL, codes, np.nan), len(codes)) for codes in sample.levels.T]
        rules = [rule for feature in rarely_missing for rule in _usual_gaps(feature, lacking[:, feature], ranges)]
        return FeedCheck(gap_shares, rules)

    def unexplained_gaps(self, features: Features) -> np.ndarray:
        """Counts the rows in which each feature is null or unseen, but for those where that is usual, (p + c,)."""
        lacking = gaps(features)
        p = features.x.shape[1]
        for rule in self.usual_gaps:
            given = features.x[:, rule.given] if rule.given < p else features.levels[:, rule.given - p]
            lacking[:, rule.feature] &= ~((rule.low <= given) & (given <= rule.high))
        return lacking.sum(axis=0)

    def refuse_broken(self, unexplained_gaps: np.ndarray, rows: int, names: Sequence[str]) -> None:
        shares = unexplained_gaps / rows
        broken = np.flatnonzero((shares > BROKEN_SHARE) & (self.gap_shares < USUAL_SHARE))
        if rows < SMALLEST_FEED or not len(broken):
            return
        first, *rest = broken[:10]
        others = f" So is {', '.join(repr(names[feature]) for feature in rest)}." if rest else ""
        raise InputError(
            f"The feature {names[first]!r} is null or unseen in {shares[first]:.0%} of these rows, and was in "
            f"{self.gap_shares[first]:.0%} of the validation rows.{others} Mend the feed, or score anyway with "
            "--set predict.accept_drift=true."
        )

    def stored(self) -> Json:
        return {"gap_shares": self.gap_shares, "usual_gaps": [list(rule) for rule in self.usual_gaps]}

    @staticmethod
    def restored(stored: Json) -> "FeedCheck":
        return FeedCheck(np.array(stored["gap_shares"]), [UsualGap(*rule) for rule in stored["usual_gaps"]])


class _Ranges(NamedTuple):
    """One column's values in bins. Bin i holds those from `lows[i]` to `highs[i]`, and a last one holds the nulls."""

    bins: np.ndarray
    sizes: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @staticmethod
    def of(values: np.ndarray, most: int) -> "_Ranges":
        ordered = np.sort(values[~np.isnan(values)])
        highs = np.unique(ordered)
        if len(highs) > most:
            highs = np.unique(ordered[np.arange(1, most + 1) * len(ordered) // most - 1])
        lows = ordered[np.append(0, np.searchsorted(ordered, highs, side="right"))[:-1]]
        bins = np.searchsorted(highs, values)
        return _Ranges(bins, np.bincount(bins, minlength=len(highs) + 1), lows, highs)


def _usual_gaps(feature: int, lacking: np.ndarray, ranges: Sequence[_Ranges]) -> list[UsualGap]:
    """Finds the ranges of other features in which most rows lack this one, those with the most such rows first."""
    rows = np.flatnonzero(lacking)
    rules = []
    for given, column in enumerate(ranges):
        counts = np.bincount(column.bins[rows], minlength=len(column.sizes))[:-1]
        for place in np.flatnonzero((counts >= FEWEST) & (counts > BROKEN_SHARE * column.sizes[:-1])):
            rules.append((-counts[place], UsualGap(feature, given, column.lows[place], column.highs[place])))
    return [rule for _, rule in sorted(rules)[:MOST_RULES]]
