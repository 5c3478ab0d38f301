"""Exact metrics in two passes, without collecting the scores. Tied scores share their gain.

The first pass adds up the rows in bins of the score. That tells each range of bins how much ranks above it,
so the second pass can work on the ranges apart. A row of weight w counts as w rows.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.records import OPTIONAL
from brood_spark.core.rows import Rows
from brood_spark.evaluation.bands import Bands, bands_of, sums_within
from brood_spark.model.pipeline import flagged

BINS_PER_LOGIT = 32
HIGHEST_LOGIT = 17
BINS = 32 * 50
RANGE_ROWS = 2_000_000
SUMMED_RANKS = 1_000_000  # DCG's discounts past this rank are integrated, which is exact to 1e-12


class Scored(NamedTuple):
    """Labelled rows with a model's scores."""

    positive: np.ndarray  # (n,), bool
    score: np.ndarray  # (n,): probabilities
    weight: np.ndarray | None = None
    costs: np.ndarray | None = None  # (n, 2): of a miss and of an alert

    @staticmethod
    def of(rows: Rows, score: np.ndarray) -> "Scored":
        return Scored(rows.label == 1, score, rows.weight, rows.costs)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.score)) if self.weight is None else self.weight

    def take(self, which: np.ndarray) -> "Scored":
        return Scored(*(None if array is None else array[which] for array in self))  # type: ignore[arg-type]

    def sums(self, places: np.ndarray, count: int) -> np.ndarray:
        """Sums the negatives, the positives and what alerts on them all would save, by each row's place, (count, 3)."""
        saved = self.positive * self.costs[:, 0] - self.costs[:, 1] if self.costs is not None else 0.0
        return np.column_stack(
            [np.bincount(places, self.weights * part, count) for part in (~self.positive, self.positive, saved)]
        )


@dataclass(frozen=True)
class Metrics:
    """A model's metrics. Those that need both classes are NaN without them, which a report writes as null."""

    roc_auc: float
    ap: float
    dcg: float
    precision_at_k: float
    k: float  # the alert budget in rows, or else the number of positives
    log_loss: float
    brier: float
    ks: float
    gini: float
    f1: float
    mcc: float
    precision: float
    recall: float
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float
    money_saved: float | None = None  # against no model, which raises no alert
    cost_without_model: float | None = None
    ap_low: float | None = field(default=None, metadata=OPTIONAL)  # these four are 95% intervals, from a bootstrap
    ap_high: float | None = field(default=None, metadata=OPTIONAL)
    roc_auc_low: float | None = field(default=None, metadata=OPTIONAL)
    roc_auc_high: float | None = field(default=None, metadata=OPTIONAL)

    @staticmethod
    def unknown(**known: float | None) -> "Metrics":
        """Makes metrics that are all NaN, but for those given."""
        required = {each.name: math.nan for each in fields(Metrics) if each.default is not None}
        return Metrics(**(required | known))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Measured:
    metrics: Metrics
    threshold: float  # these rows' own choice: rows that score at least this are flagged
    bins: np.ndarray  # (BINS, 3): negatives, positives and the sum of scores, for plots
    bands: Bands
    caught: np.ndarray  # the positives among the top rows, for each of the `depths` that `measure` was given
    positive_rows: int  # whatever they weigh


def score_deciles(measured: Measured) -> np.ndarray:
    """Finds the edges between the deciles of the scores, to the nearest bin."""
    sizes = np.cumsum(measured.bins[:, :2].sum(axis=1))
    bins = np.searchsorted(sizes, sizes[-1] * np.arange(1, 10) / 10)
    return np.unique(special.expit(HIGHEST_LOGIT - (bins + 1) / BINS_PER_LOGIT))


def bin_of(score: np.ndarray) -> np.ndarray:
    """Finds each score's bin. Bin 0 holds the highest scores."""
    place = (HIGHEST_LOGIT - special.logit(score.astype(np.float64))) * BINS_PER_LOGIT
    return np.clip(place, 0, BINS - 1).astype(np.int64)


def average_precision(counts: np.ndarray, above: np.ndarray, positives: float) -> float:
    """Computes the part of AP due to tie groups `counts` (g, 2), highest first, that have `above` (2,) before them."""
    seen = above + np.cumsum(counts, axis=0)
    return float(counts[:, 1] @ (seen[:, 1] / np.maximum(seen.sum(axis=1), 1e-300)) / positives)


def roc_auc(counts: np.ndarray, above: np.ndarray, totals: np.ndarray) -> float:
    """Computes the part of ROC-AUC due to tie groups, as `average_precision` does. `totals` (2,) are of all rows."""
    positives_seen = above[1] + np.cumsum(counts[:, 1])
    return float(counts[:, 0] @ (positives_seen - counts[:, 1] / 2) / totals[0] / totals[1])


def measure(
    scored: Blocks[Scored],
    threshold: float | None = None,
    alert_budget: float | None = None,
    depths: Sequence[float] = (),
) -> Measured:
    """Computes the metrics of one row or more. Alerts follow the costs, else `threshold`, else the rows' own best.

    `depths` are numbers of top rows, among which the positives are counted too.
    """
    first = scored.map(lambda block: _Binned.of(block, threshold)).reduce(_Binned.merged)
    counts = first.bins[:, :2]
    above = np.cumsum(counts, axis=0) - counts
    totals = counts.sum(axis=0)
    k = float(totals[1] if alert_budget is None else max(np.floor(alert_budget * totals.sum()), min(totals.sum(), 1)))
    rows_above = np.cumsum(first.rows) - first.rows
    _, firsts, range_of = np.unique(rows_above // RANGE_ROWS, return_index=True, return_inverse=True)

    def send(block: Scored) -> Iterator[tuple[int, int, np.ndarray]]:
        values, places = np.unique(block.score, return_inverse=True)
        tally = np.column_stack([values, block.sums(places, len(values))[:, :2]])
        ranges = range_of[bin_of(values)]
        return ((int(number), 0, tally[ranges == number]) for number in np.unique(ranges))

    def part(number: int, tallies: Iterator[np.ndarray]) -> list[tuple[int, _Range]]:
        tally = np.concatenate(list(tallies))
        lowness, places = np.unique(-tally[:, 0], return_inverse=True)
        merged = np.column_stack([np.bincount(places, weights) for weights in tally.T[1:]])
        with np.errstate(invalid="ignore", divide="ignore"):
            return [(number, _range(-lowness, merged, above[firsts[number]], totals, alert_budget, [k, *depths]))]

    by_number = dict(scored.flat_map(send).shuffle(len(firsts), part).collect())
    ranges = [by_number[number] for number in sorted(by_number)]
    best = max(ranges, key=lambda part: part.merit)
    sums = {name: math.fsum(part.sums[name] for part in ranges) for name in ranges[0].sums}
    alerts = best.flagged if threshold is None and first.missed is None else first.alerts[:2]
    ks = float(np.max([part.ks for part in ranges]))
    caught = np.sum([part.caught for part in ranges], axis=0)
    metrics = Metrics(
        **sums,
        precision_at_k=float(caught[0] / k) if k else math.nan,
        k=k,
        ks=ks,
        gini=2 * sums["roc_auc"] - 1,
        **_at_cut(*alerts.tolist(), *totals.tolist()),
    )
    if first.missed is not None:
        metrics = replace(metrics, money_saved=float(first.alerts[2]), cost_without_model=first.missed)
    bands = functools.reduce(Bands.merged, [part.bands for part in ranges])
    return Measured(metrics, best.threshold, first.bins, bands, caught[1:], first.positive_rows)


class _Binned(NamedTuple):
    bins: np.ndarray
    rows: np.ndarray  # (BINS,), whatever they weigh
    alerts: np.ndarray  # (3,): `Scored.sums` of the flagged rows
    missed: float | None  # the cost of all positives
    positive_rows: int

    @staticmethod
    def of(block: Scored, threshold: float | None) -> "_Binned":
        places = bin_of(block.score)
        bins = np.column_stack(
            [block.sums(places, BINS)[:, :2], np.bincount(places, block.weights * block.score, BINS)]
        )
        alerts = block.sums(flagged(block.score, threshold or 0.0, block.costs).astype(int), 2)[1]
        missed = None if block.costs is None else float(block.weights @ (block.positive * block.costs[:, 0]))
        return _Binned(bins, np.bincount(places, minlength=BINS), alerts, missed, int(block.positive.sum()))

    def merged(self, other: "_Binned") -> "_Binned":
        missed = None if self.missed is None else self.missed + (other.missed or 0.0)
        return _Binned(
            self.bins + other.bins,
            self.rows + other.rows,
            self.alerts + other.alerts,
            missed,
            self.positive_rows + other.positive_rows,
        )


class _Range(NamedTuple):
    sums: dict[str, float]
    ks: float
    bands: Bands
    caught: np.ndarray
    merit: float  # of its best cut
    threshold: float
    flagged: np.ndarray  # (2,): all rows above that cut


def _range(
    scores: np.ndarray,
    counts: np.ndarray,
    above: np.ndarray,
    totals: np.ndarray,
    budget: float | None,
    depths: list[float],
) -> _Range:
    """Computes the terms of the metrics for one range of distinct scores (g,), highest first."""
    negatives, positives = totals
    n = totals.sum()
    seen = above + np.cumsum(counts, axis=0)
    ranks = np.concatenate([[above.sum()], seen.sum(axis=1)])
    share = counts[:, 1] / np.maximum(counts.sum(axis=1), 1e-300)
    clipped = np.clip(scores, 1e-15, 1 - 1e-15)
    sums = {
        "roc_auc": roc_auc(counts, above, totals),
        "ap": average_precision(counts, above, positives),
        "dcg": share @ np.diff(_discounted(np.minimum(ranks, positives))),
        "log_loss": -(counts[:, 1] @ np.log(clipped) + counts[:, 0] @ np.log1p(-clipped)) / n,
        "brier": (counts[:, 1] @ (1 - scores) ** 2 + counts[:, 0] @ scores**2) / n,
    }
    ks = np.abs(seen[:, 1] / positives - seen[:, 0] / negatives).max()
    caught = sums_within(counts[:, 1], ranks, np.array(depths))
    bands = bands_of(scores, counts, ranks, n * np.arange(11) / 10)
    # Cuts lie midway between scores. The first flags none of this range.
    cuts = np.concatenate([[np.nextafter(scores[0], 2)], (scores[:-1] + scores[1:]) / 2, scores[-1:]])
    alerts = np.vstack([above, seen])
    merit = _f1(alerts[:, 0], alerts[:, 1], positives) if budget is None else np.where(ranks <= budget * n, ranks, -1)
    best = int(merit.argmax())
    return _Range(sums, ks, bands, caught, merit[best], float(cuts[best]), alerts[best])


def _discounted(ranks: np.ndarray) -> np.ndarray:
    """Sums 1 / log₂(i + 1) for i up to each rank; a fraction of a rank gets that fraction of its term."""
    last = min(math.ceil(ranks[-1]), SUMMED_RANKS)
    sums = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(last) + 2))])
    gains = np.interp(ranks, np.arange(last + 1), sums)
    beyond = ranks > last
    gains[beyond] += np.log(2) * (special.expi(np.log(ranks[beyond] + 1.5)) - special.expi(np.log(last + 1.5)))
    return gains


def _f1(false: np.ndarray | float, true: np.ndarray | float, positives: float) -> np.ndarray:
    return np.asarray(2 * true / np.maximum(false + true + positives, 1e-300))


def _at_cut(false: float, true: float, negatives: float, positives: float) -> dict[str, float]:
    alerts = false + true
    scale = math.sqrt(alerts * max(negatives + positives - alerts, 0) * negatives * positives)
    return {
        "f1": float(_f1(false, true, positives)),
        "mcc": (true * negatives - false * positives) / scale if scale else 0.0,
        "precision": true / alerts if alerts else 0.0,
        "recall": true / positives if positives else math.nan,
        "true_positives": true,
        "false_positives": false,
        "false_negatives": positives - true,
        "true_negatives": negatives - false,
    }
