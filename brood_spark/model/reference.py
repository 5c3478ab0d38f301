"""What a model remembers of its training rows, to measure later how far a batch has drifted."""

import math
from dataclasses import dataclass

import numpy as np

from brood_spark.core.records import Json
from brood_spark.model.bins import BINS, COMMON_BINS, NEW_BIN, NULL_BIN, RARE_BINS, Bins, RareGroups
from brood_spark.model.feed import FeedCheck

TURNOVER_SHARE = 0.05  # with a usual share of new levels above this, levels come and go
RECURRING_RATIO = 0.25  # with fewer rows of known rare levels than this for each new one, the two share a bin
RARE_NOISE = 0.015  # what the bins of rare levels may add to an index by chance
FEWEST_RARE_BINS = 4
ID_BINS = 8  # the most for an id, whose rows come in bursts
RARE = slice(COMMON_BINS, NEW_BIN)


@dataclass(frozen=True)
class Reference:
    bins: Bins
    counts: np.ndarray  # (p + c, BINS): of the rows that the model learnt from
    score_edges: np.ndarray
    score_counts: np.ndarray  # (BINS,): of the scores that it gives rows that it did not learn from
    feed: FeedCheck

    def comparable(self, feature: int, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns a feature's expected and observed counts by bin, as the stability index compares them.

        No training row has a new level, yet an id brings some in every batch. So new levels are expected, up to the
        share that the held-out rows had. The groups of rare levels are merged until the rows fill them.
        """
        counts = self.counts[feature]
        categorical = feature - len(self.bins.edges)
        if categorical < 0 or self.bins.new_bin != NEW_BIN:
            return counts, observed
        usual_share = max(self.feed.gap_shares[feature] - counts[NULL_BIN] / counts.sum(), 0.0)
        expected = _with_new_levels(counts, min(usual_share, observed[NEW_BIN] / observed.sum()))
        if expected[RARE].sum() < RECURRING_RATIO * expected[NEW_BIN]:
            starts = [COMMON_BINS]
        else:
            # By chance alone, each bin adds 1/m + 1/n to the index of m and n rows.
            rare_bins = max(RARE_NOISE / (1 / counts.sum() + 1 / observed.sum()), FEWEST_RARE_BINS)
            if self.bins.rare[categorical].dealt:
                rare_bins = min(rare_bins, ID_BINS)
            elif usual_share > TURNOVER_SHARE:
                rare_bins = 1  # only the latest levels recur, and they all lie in the last range of codes
            starts = [*range(COMMON_BINS, NEW_BIN, math.ceil(RARE_BINS / rare_bins)), NEW_BIN]
        starts = [*range(COMMON_BINS), *starts, NULL_BIN]
        return np.add.reduceat(expected, starts), np.add.reduceat(observed, starts)

    def stored(self) -> Json:
        return {
            "edges": self.bins.edges,
            "common": self.bins.common,
            "rare": [groups._asdict() for groups in self.bins.rare],
            "new_bin": self.bins.new_bin,
            "counts": self.counts,
            "score_edges": self.score_edges,
            "score_counts": self.score_counts,
            **self.feed.stored(),
        }

    @staticmethod
    def restored(stored: Json) -> "Reference":
        if "rare" not in stored:
            stored = _from_format_2(stored)
        edges = [np.array(edges, float) for edges in stored["edges"]]
        common = [np.array(codes, int) for codes in stored["common"]]
        return Reference(
            bins=Bins(edges, common, [RareGroups(**groups) for groups in stored["rare"]], stored["new_bin"]),
            counts=np.array(stored["counts"]),
            score_edges=np.array(stored["score_edges"]),
            score_counts=np.array(stored["score_counts"]),
            feed=FeedCheck.restored(stored),
        )


def _with_new_levels(counts: np.ndarray, share: float) -> np.ndarray:
    """Moves a share of the rows to the bin of new levels: from the rare levels first, and then from the common."""
    expected = counts.astype(float)
    for donors in (expected[RARE], expected[:COMMON_BINS]):
        moved = min(share * counts.sum() - expected[NEW_BIN], donors.sum())
        if moved > 0:
            donors *= 1 - moved / donors.sum()
            expected[NEW_BIN] += moved
    return expected


def _from_format_2(stored: Json) -> Json:
    """Pads format 2's 22 bins with empty ones, which change no index. Its rare and new levels share one bin."""

    def padded(counts: list[int]) -> list[int]:
        return [*counts[:-1], *[0] * (BINS - len(counts)), counts[-1]]

    return stored | {
        "rare": [{"cuts": [], "dealt": False} for _ in stored["common"]],
        "new_bin": COMMON_BINS,
        "counts": list(map(padded, stored["counts"])),
        "score_counts": padded(stored["score_counts"]),
    }
