"""Exact sums over the top-ranked rows, and over bands of them, from groups of tied scores."""

from typing import NamedTuple

import numpy as np


class Bands(NamedTuple):
    """Ten bands of equal weight, the highest scores first. Each array is (10,)."""

    positives: np.ndarray
    expected: np.ndarray  # the sum of the scores
    lowest: np.ndarray  # score
    highest: np.ndarray

    def merged(self, other: "Bands") -> "Bands":
        return Bands(
            self.positives + other.positives,
            self.expected + other.expected,
            np.fmin(self.lowest, other.lowest),
            np.fmax(self.highest, other.highest),
        )


def sums_within(amounts: np.ndarray, ranks: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Sums the tie groups' `amounts` (g,) down to each depth. `ranks` (g + 1,) are the groups' ends.

    A group that a depth cuts through counts in proportion.
    """
    return np.interp(depths, ranks, np.append(0, np.cumsum(amounts)))


def bands_of(scores: np.ndarray, counts: np.ndarray, ranks: np.ndarray, cuts: np.ndarray) -> Bands:
    """Finds what one range of scores adds to the bands between the ranks `cuts` (11,)."""
    own_cuts = cuts.clip(ranks[0], ranks[-1])
    reached = np.diff(own_cuts) > 0
    first_groups = np.searchsorted(ranks[1:-1], own_cuts[:-1], side="right")
    last_groups = np.searchsorted(ranks[1:-1], own_cuts[1:], side="left")
    return Bands(
        positives=np.diff(sums_within(counts[:, 1], ranks, cuts)),
        expected=np.diff(sums_within(scores * counts.sum(axis=1), ranks, cuts)),
        lowest=np.where(reached, scores[last_groups], np.nan),
        highest=np.where(reached, scores[first_groups], np.nan),
    )
