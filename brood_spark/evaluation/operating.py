"""The tables from which a threshold is chosen: operating points, score bands, and the review queue."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.evaluation.metrics import BINS_PER_LOGIT, HIGHEST_LOGIT, Measured, Scored, measure

ALERT_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5)
QUEUE_SHARES = (0.005, 0.01, 0.02, 0.05)


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    alerts: float
    alert_share: float
    precision: float
    recall: float
    money_saved: float | None
    chosen: bool


@dataclass(frozen=True)
class Decile:
    decile: int  # 1 has the highest scores
    rows: float
    lowest_score: float
    highest_score: float
    expected_positives: float  # the sum of the probabilities
    positives: float
    lift: float
    recall: float  # down to this decile
    ks: float


@dataclass(frozen=True)
class QueueDepth:
    """The positives that the same number of alerts catches, in the order of `probability` and of `_priority`."""

    alerts: float
    by_probability: float
    by_priority: float
    chosen: bool  # whether the model itself raises this many alerts


def operating_points(scored: Blocks[Scored], measured: Measured, chosen: float | None) -> list[OperatingPoint]:
    """Measures the alerts at round thresholds that span the useful numbers of alerts, and at the `chosen` one."""
    counts = measured.bins[:, :2]
    total = counts.sum()
    lower_edges = np.searchsorted(np.cumsum(counts.sum(axis=1)), np.multiply(ALERT_SHARES, total)) + 1
    round_ones = {float(f"{edge:.2g}") for edge in special.expit(HIGHEST_LOGIT - lower_edges / BINS_PER_LOGIT)}
    thresholds = np.array(sorted(round_ones | ({chosen} if chosen is not None else set())))

    def sums(block: Scored) -> np.ndarray:
        return block.sums(np.searchsorted(thresholds, block.score, side="right"), len(thresholds) + 1)

    from_the_top = np.cumsum(scored.map(sums).reduce(np.add)[:0:-1], axis=0)
    priced = measured.metrics.money_saved is not None
    return [
        OperatingPoint(
            threshold=threshold,
            alerts=false + true,
            alert_share=(false + true) / total,
            precision=true / (false + true) if false + true else 0.0,
            recall=true / (counts[:, 1].sum() or np.nan),
            money_saved=saved if priced else None,
            chosen=threshold == chosen,
        )
        for threshold, (false, true, saved) in zip(thresholds[::-1].tolist(), from_the_top.tolist(), strict=True)
        if false + true or threshold == chosen
    ]


def deciles(measured: Measured) -> list[Decile]:
    """Describes each tenth of the rows, the highest scores first. It is empty unless the rows have both classes."""
    negatives, positives = measured.bins[:, :2].sum(axis=0).tolist()
    if not negatives or not positives:
        return []
    rows = (negatives + positives) / 10
    bands = measured.bands
    return [
        Decile(
            decile=band + 1,
            rows=rows,
            lowest_score=float(bands.lowest[band]),
            highest_score=float(bands.highest[band]),
            expected_positives=float(bands.expected[band]),
            positives=float(bands.positives[band]),
            lift=float(10 * bands.positives[band] / positives),
            recall=so_far / positives,
            ks=abs(so_far / positives - ((band + 1) * rows - so_far) / negatives),
        )
        for band, so_far in enumerate(np.cumsum(bands.positives).tolist())
    ]


def queue_depths(blocks: Blocks[tuple[Scored, np.ndarray | None]], measured: Measured) -> list[QueueDepth]:
    """Counts the positives caught in both orders, at the model's own number of alerts and at `QUEUE_SHARES`.

    Each block holds the probabilities and the `_priority` of the same rows.
    """
    own_alerts = measured.metrics.true_positives + measured.metrics.false_positives
    total = measured.bins[:, :2].sum()
    depths = sorted({own_alerts, *(float(round(share * total)) for share in QUEUE_SHARES)} - {0})

    def by_priority(block: tuple[Scored, np.ndarray | None]) -> Scored:
        scored, priority = block
        assert priority is not None
        return scored._replace(score=priority / (1 + priority))  # the same order, between 0 and 1

    probability_caught = measure(blocks.map(lambda block: block[0]), depths=depths).caught.tolist()
    priority_caught = measure(blocks.map(by_priority), depths=depths).caught.tolist()
    return [
        QueueDepth(alerts, probability, priority, alerts == own_alerts)
        for alerts, probability, priority in zip(depths, probability_caught, priority_caught, strict=True)
    ]
