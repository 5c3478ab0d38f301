"""Whether one model is better than another, with a 95% interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.evaluation.metrics import BINS, Scored, average_precision, bin_of

RESAMPLES = 600
FEWEST_POSITIVES = 10  # rows or groups; below this, a bootstrap interval is too narrow to trust
GROUP_LOTS = 1 << 13  # groups are drawn in lots, by their hash, so that memory is bounded


@dataclass(frozen=True)
class Verdict:
    outcome: str  # "better", "worse" or "no clear difference"
    metric: str
    gain: float
    low: float | None
    high: float | None
    basis: str

    @staticmethod
    def of(metric: str, gain: float, low: float, high: float, basis: str, trusted: bool = True) -> "Verdict":
        outcome = "better" if trusted and low > 0 else "worse" if trusted and high < 0 else "no clear difference"
        return Verdict(outcome, metric, float(gain), float(low), float(high), basis)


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

    def merged(self, other: "_Cells") -> "_Cells":
        return _Cells.of(*map(np.concatenate, zip(self, other, strict=True)))


def paired_bootstrap(pairs: Blocks[Paired], gain: float, seed: int, grouped: bool = False) -> Verdict:
    """On the `gain` in AP of the first model over the second. It draws whole groups, or else single rows."""

    def cells_of(pair: Paired) -> _Cells:
        weights = pair.first.weights
        if pair.groups is not None:
            lots = mix(seed, pair.groups) % GROUP_LOTS
        else:
            lots = np.rint(2 * np.log2(np.maximum(weights, 1e-300))).astype(np.int64) % GROUP_LOTS
        keys = ((lots * BINS + bin_of(pair.first.score)) * BINS + bin_of(pair.second.score)) * 2 + pair.first.positive
        return _Cells.of(keys, np.ones(len(keys)), weights)

    cells = pairs.map(cells_of).reduce(_Cells.merged)
    lots, first, second, positive = np.unravel_index(cells.keys, (GROUP_LOTS, BINS, BINS, 2))
    # A unit is what one draw brings: a lot of groups, or an average row of a cell, of which there are several.
    units = np.unique(lots, return_inverse=True)[1] if grouped else np.arange(len(lots))
    copies = np.ones(units.max() + 1) if grouped else cells.rows
    each = cells.weights / copies[units]

    def table_of(bins: np.ndarray) -> sparse.csr_matrix:
        """What each unit adds to each class of the bins that hold any row."""
        held, places = np.unique(bins, return_inverse=True)
        return sparse.csr_matrix((each, (places * 2 + positive, units)), (2 * len(held), len(copies)))

    tables = [table_of(first), table_of(second)]

    def precisions(drawn: np.ndarray) -> list[float]:
        counts = [(table @ drawn).reshape(-1, 2) for table in tables]
        return [average_precision(by_bin, np.zeros(2), by_bin[:, 1].sum() or 1.0) for by_bin in counts]

    random = np.random.default_rng(seed)
    drawn = np.array([precisions(random.poisson(copies)) for _ in range(RESAMPLES)])
    low, high = np.quantile(drawn[:, 0] - drawn[:, 1], [0.025, 0.975]) + gain + np.diff(precisions(copies))
    positives = int(cells.rows @ positive)
    # Where neither model beats guessing, their difference is luck.
    skilled = np.quantile(drawn, 0.005, axis=0).max() > cells.weights @ positive / cells.weights.sum()
    enough = copies[np.unique(units[positive == 1])].sum() >= FEWEST_POSITIVES
    what = f"{'the groups of ' * grouped}{cells.rows.sum():,.0f} rows"
    basis = f"a paired bootstrap of {what}, {positives:,} of them positive"
    return Verdict.of("ap", gain, low, high, basis, skilled and enough)


def paired_t(metric: str, gains: np.ndarray, test_over_train: float, unit: str, rivals: int = 1) -> Verdict:
    """Folds share training rows, so the variance takes Nadeau and Bengio's correction; tables need none.

    The intervals of all `rivals` hold together (Bonferroni), so it is fair to look at the best of them.
    """
    if len(gains) < 2:
        return Verdict("no clear difference", metric, float(gains.mean()), None, None, "a single fold")
    error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + test_over_train))
    half = special.stdtrit(len(gains) - 1, 1 - 0.025 / rivals) * error
    basis = f"a t-test over {len(gains)} {unit}" + f", corrected for the choice among {rivals} methods" * (rivals > 1)
    return Verdict.of(metric, gains.mean(), gains.mean() - half, gains.mean() + half, basis)
