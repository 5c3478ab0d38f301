"""Exact metrics in two passes, without collecting the scores. Tied scores share their gain.

The first pass counts rows in bins of the score. That tells each range of bins how many rows rank above it,
so the second pass can work on the ranges apart.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import Tally, add_tallies

BINS_PER_LOGIT, HIGHEST_LOGIT, BINS = 32, 17, 32 * 50
RANGE_ROWS = 2_000_000


class Scored(NamedTuple):
    positive: np.ndarray  # (n,), bool
    score: np.ndarray  # (n,): probabilities


def bin_of(score: np.ndarray) -> np.ndarray:
    """Bin 0 holds the highest scores."""
    place = (HIGHEST_LOGIT - special.logit(score.astype(np.float64))) * BINS_PER_LOGIT
    return np.clip(place, 0, BINS - 1).astype(np.int64)


def average_precision(counts: np.ndarray, above: np.ndarray, positives: float) -> float:
    """The part of AP due to tie groups `counts` (g, 2), highest first, that have `above` (2,) before them."""
    seen = above + np.cumsum(counts, axis=0)
    return float(counts[:, 1] @ (seen[:, 1] / np.maximum(seen.sum(axis=1), 1)) / positives)


@dataclass(frozen=True)
class Measured:
    metrics: dict[str, float]
    threshold: float  # these rows' own choice: rows that score at least this are flagged
    bins: np.ndarray  # (BINS, 3): negatives, positives and the sum of scores, for plots


def measure(scored: Blocks[Scored], threshold: float | None = None, alert_budget: float | None = None) -> Measured:
    """Both classes are present. F1 and MCC are at `threshold`, or else at the rows' own choice."""

    def binned(block: Scored) -> np.ndarray:
        bins = bin_of(block.score)
        return np.column_stack([np.bincount(bins, w, BINS) for w in (~block.positive, block.positive, block.score)])

    bins = scored.map(binned).reduce(np.add)
    counts = bins[:, :2].astype(np.int64)
    above, totals = np.cumsum(counts, axis=0) - counts, counts.sum(axis=0)
    _, firsts, range_of = np.unique(above.sum(axis=1) // RANGE_ROWS, return_index=True, return_inverse=True)

    def send(block: Scored) -> Iterator[tuple[int, int, Tally]]:
        values, which = np.unique(block.score, return_inverse=True)
        own = np.bincount(2 * which + block.positive, minlength=2 * len(values)).reshape(-1, 2)
        ranges = range_of[bin_of(values)]
        return ((int(r), 0, (values[ranges == r], own[ranges == r])) for r in np.unique(ranges))

    def part(index: int, tallies: Iterator[Tally]) -> list[tuple[int, _Range]]:
        values, own = reduce(add_tallies, tallies)
        return [
            (
                index,
                _range(values[::-1].astype(float), own[::-1], above[firsts[index]], totals, threshold, alert_budget),
            )
        ]

    ranges = [own for _, own in sorted(scored.flat_map(send).shuffle(len(firsts), part).collect(), key=lambda r: r[0])]
    best = max(ranges, key=lambda own: own.merit)
    flagged = best.flagged if threshold is None else np.sum([own.at_threshold for own in ranges], axis=0)
    metrics = {name: math.fsum(own.sums[name] for own in ranges) for name in ranges[0].sums}
    return Measured(metrics | _at_cut(*map(float, flagged), *map(float, totals)), best.threshold, bins)


class _Range(NamedTuple):
    sums: dict[str, float]
    at_threshold: np.ndarray  # (2,): its rows at or above the given threshold
    merit: float  # of its best cut
    threshold: float
    flagged: np.ndarray  # (2,): all rows above that cut


def _range(
    scores: np.ndarray,
    counts: np.ndarray,
    above: np.ndarray,
    totals: np.ndarray,
    cut: float | None,
    budget: float | None,
) -> _Range:
    """Of distinct scores (g,), highest first."""
    (negatives, positives), n = totals.tolist(), int(totals.sum())
    seen = above + np.cumsum(counts, axis=0)
    ranks, share = np.concatenate([[above.sum()], seen.sum(axis=1)]), counts[:, 1] / counts.sum(axis=1)
    top = np.minimum(ranks, positives)
    discounts = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(top[0], top[-1]) + 2))])
    k = positives if budget is None else max(1, int(budget * n))
    clipped = np.clip(scores, 1e-15, 1 - 1e-15)
    sums = {
        "roc_auc": counts[:, 0] @ (seen[:, 1] - counts[:, 1] / 2) / negatives / positives,
        "ap": average_precision(counts, above, positives),
        "dcg": share @ np.diff(discounts[top - top[0]]),
        "precision_at_k": share @ np.diff(np.minimum(ranks, k)) / k,
        "log_loss": -(counts[:, 1] @ np.log(clipped) + counts[:, 0] @ np.log1p(-clipped)) / n,
        "brier": (counts[:, 1] @ (1 - scores) ** 2 + counts[:, 0] @ scores**2) / n,
    }
    # Cuts lie midway between scores. The first flags none of this range.
    cuts = np.concatenate([[np.nextafter(scores[0], 2)], (scores[:-1] + scores[1:]) / 2, scores[-1:]])
    flagged = np.vstack([above, seen])
    merit = _f1(flagged[:, 0], flagged[:, 1], positives) if budget is None else np.where(ranks <= budget * n, ranks, -1)
    best = int(merit.argmax())
    return _Range(sums, counts[scores >= (cut or 0)].sum(axis=0), merit[best], float(cuts[best]), flagged[best])


def _f1(false: np.ndarray | float, true: np.ndarray | float, positives: float) -> np.ndarray:
    return np.asarray(2 * true / (false + true + positives))


def _at_cut(false: float, true: float, negatives: float, positives: float) -> dict[str, float]:
    flagged = false + true
    scale = math.sqrt(flagged * (negatives + positives - flagged) * negatives * positives)
    return {
        "f1": float(_f1(false, true, positives)),
        "mcc": (true * negatives - false * positives) / scale if scale else 0.0,
        "precision": true / flagged if flagged else 0.0,
        "recall": true / positives,
    }
