"""A paired Poisson bootstrap of two models' AP and ROC-AUC. It draws from binned scores, so no rows are collected."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.evaluation.metrics import BINS, Metrics, Scored, average_precision, bin_of, roc_auc

METRICS = ("ap", "roc_auc")
RESAMPLES = 600
INTERVAL = (0.025, 0.975)
FEWEST_POSITIVES = 10  # rows or groups; below this, a bootstrap interval is too narrow to trust
GROUP_LOTS = 1 << 13  # groups are drawn in lots, by their hash, so that memory is bounded


class Paired(NamedTuple):
    """Two models' scores of the same rows."""

    first: Scored
    second: Scored
    groups: np.ndarray | None = None  # (n,), int64


class _Cells(NamedTuple):
    """Rows that have the same lot, bins and label, and about the same weight."""

    keys: np.ndarray
    rows: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(keys: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> "_Cells":
        keys, places = np.unique(keys, return_inverse=True)
        return _Cells(keys, np.bincount(places, rows, len(keys)), np.bincount(places, weights, len(keys)))

    @staticmethod
    def of_pair(pair: Paired, seed: int) -> "_Cells":
        weights = pair.first.weights
        if pair.groups is not None:
            lots = mix(seed, pair.groups) % GROUP_LOTS
        else:
            lots = np.rint(2 * np.log2(np.maximum(weights, 1e-300))).astype(np.int64) % GROUP_LOTS
        keys = ((lots * BINS + bin_of(pair.first.score)) * BINS + bin_of(pair.second.score)) * 2 + pair.first.positive
        return _Cells.of(keys, np.ones(len(keys)), weights)

    def merged(self, other: "_Cells") -> "_Cells":
        return _Cells.of(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Bootstrap:
    """Two models' metrics on resamples of the same rows."""

    resampled: dict[str, np.ndarray]  # by metric, (resamples, 2)
    binned: dict[str, np.ndarray]  # by metric, (2,): on the rows as they are. Binning moves it off the exact value
    positive_share: float
    enough_positives: bool
    basis: str

    @staticmethod
    def of(pairs: Blocks[Paired], seed: int, grouped: bool = False) -> "Bootstrap":
        """Resamples whole groups, or else single rows. The rows must have both classes."""
        cells = pairs.map(lambda pair: _Cells.of_pair(pair, seed)).reduce(_Cells.merged)
        lots, first, second, positive = np.unravel_index(cells.keys, (GROUP_LOTS, BINS, BINS, 2))
        # A unit is what one draw brings: a lot of groups, or an average row of a cell, of which there are several.
        units = np.unique(lots, return_inverse=True)[1] if grouped else np.arange(len(lots))
        copies = np.ones(units.max() + 1) if grouped else cells.rows
        unit_weights = cells.weights / copies[units]

        def table_of(bins: np.ndarray) -> sparse.csr_matrix:
            """Tabulates what each unit adds to each class of the bins that hold any row."""
            held, places = np.unique(bins, return_inverse=True)
            return sparse.csr_matrix((unit_weights, (places * 2 + positive, units)), (2 * len(held), len(copies)))

        tables = [table_of(first), table_of(second)]

        def metrics_of(drawn: np.ndarray) -> np.ndarray:
            return np.transpose([_metrics((table @ drawn).reshape(-1, 2)) for table in tables])

        random = np.random.default_rng(seed)
        resampled = np.stack([metrics_of(random.poisson(copies)) for _ in range(RESAMPLES)], axis=1)
        rows = f"{cells.rows.sum():,.0f} rows, {cells.rows @ positive:,.0f} of them positive"
        return Bootstrap(
            resampled=dict(zip(METRICS, resampled, strict=True)),
            binned=dict(zip(METRICS, metrics_of(copies), strict=True)),
            positive_share=float(cells.weights @ positive / cells.weights.sum()),
            enough_positives=bool(copies[np.unique(units[positive == 1])].sum() >= FEWEST_POSITIVES),
            basis=f"a paired bootstrap of {rows}{', resampled in whole groups' if grouped else ''}",
        )

    def with_intervals(self, model: int, metrics: Metrics) -> Metrics:
        """Adds 95% intervals to the exact metrics of model 0 or 1, unless the positives are too few."""
        if not self.enough_positives:
            return metrics
        ap_low, ap_high = self._interval("ap", model, metrics.ap)
        roc_auc_low, roc_auc_high = self._interval("roc_auc", model, metrics.roc_auc)
        return replace(metrics, ap_low=ap_low, ap_high=ap_high, roc_auc_low=roc_auc_low, roc_auc_high=roc_auc_high)

    def gain_interval(self, metric: str, gain: float) -> list[float]:
        """Finds the 95% interval around the first model's exact `gain` over the second."""
        errors = self.resampled[metric] - self.binned[metric]
        return (gain + np.quantile(errors[:, 0] - errors[:, 1], INTERVAL)).tolist()

    def beats_guessing(self, metric: str) -> bool:
        """Tells whether either model is clearly better than random scores."""
        guessing = self.positive_share if metric == "ap" else 0.5
        return bool(np.quantile(self.resampled[metric], 0.005, axis=0).max() > guessing)

    def _interval(self, metric: str, model: int, exact: float) -> list[float]:
        errors = self.resampled[metric][:, model] - self.binned[metric][model]
        return (exact + np.quantile(errors, INTERVAL)).clip(0, 1).tolist()


def _metrics(counts: np.ndarray) -> tuple[float, float]:
    """Computes `METRICS` from the negatives and positives in each bin. A resample may lack a class."""
    totals = counts.sum(axis=0)
    none_above = np.zeros(2)
    ap = average_precision(counts, none_above, totals[1] or 1.0)
    return ap, roc_auc(counts, none_above, totals) if totals.all() else 0.5
