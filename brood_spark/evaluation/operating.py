"""The tables from which a threshold is chosen."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.evaluation.metrics import BINS_PER_LOGIT, HIGHEST_LOGIT, Measured, Scored

ALERT_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5)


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
    positives: float
    lift: float
    recall: float  # down to this decile
    ks: float


def operating_points(scored: Blocks[Scored], measured: Measured, chosen: float | None) -> list[OperatingPoint]:
    """At round thresholds that span the useful numbers of alerts, and at the `chosen` one."""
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
    negatives, positives = measured.bins[:, :2].sum(axis=0).tolist()
    if not negatives or not positives:
        return []
    rows = (negatives + positives) / 10
    each = np.diff(measured.deciles, prepend=0).tolist()
    return [
        Decile(
            number,
            rows,
            found,
            10 * found / positives,
            so_far / positives,
            abs(so_far / positives - (number * rows - so_far) / negatives),
        )
        for number, (found, so_far) in enumerate(zip(each, measured.deciles.tolist(), strict=True), 1)
    ]
