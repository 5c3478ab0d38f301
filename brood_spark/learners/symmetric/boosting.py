"""Boosted symmetric trees with noisy splits, the idea behind CatBoost's defaults. They suit a few dozen positives.

All branches of a level ask the same question, so a split has to help the whole table and not one corner of it. XGBoost
cannot grow such trees, so they are grown here and handed to it. From then on they are like any of its own.
"""

import math
import time
from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.learners.examples import Examples
from brood_spark.learners.symmetric.kernels import split_scores
from brood_spark.learners.symmetric.trees import SymmetricTree

DEPTH = 6
BINS = 254  # at most, so that with the nulls' a bin's number fits in a byte
COLUMNS = 32  # a level chooses among half of them, up to this many
NOISE = 2.0  # on a split's score, in root mean squares of the residuals
SPLIT_DAMPING = 5.0  # in rows
LEAF_DAMPING = 0.5  # in Hessians
NEWTON_STEPS = 3
LONGEST_STEP = 2.0
BELOW_ALL = np.finfo(np.float32).min  # the cut that sets the nulls apart


@dataclass(frozen=True)
class _Binned:
    cuts: list[np.ndarray]  # for each column
    bins: np.ndarray  # (columns, n), uint8: the number of cuts at or below the value; 0 for a null
    cut_counts: np.ndarray  # (columns,)

    @staticmethod
    def of(matrix: np.ndarray) -> "_Binned":
        cuts = [_cuts(values) for values in matrix.T]
        bins = np.empty(matrix.T.shape, np.uint8)
        for column, values in enumerate(matrix.T):
            bins[column] = np.where(np.isnan(values), 0, np.searchsorted(cuts[column], values, "right"))
        return _Binned(cuts, bins, np.array(list(map(len, cuts))))


def _cuts(values: np.ndarray) -> np.ndarray:
    """Places cuts halfway between neighbouring values: between all of them, or at evenly spaced ranks."""
    ordered = np.sort(values[~np.isnan(values)])
    distinct = np.unique(ordered).astype(float)
    above = np.arange(1, len(distinct))
    if len(distinct) > BINS:
        quantiles = ordered[np.arange(1, BINS) * len(ordered) // BINS]
        above = np.unique(np.searchsorted(distinct, quantiles, "right").clip(max=len(distinct) - 1))
    cuts = ((distinct[above - 1] + distinct[above]) / 2).astype(np.float32)
    return np.append(BELOW_ALL, cuts) if 0 < len(ordered) < len(values) else cuts


@dataclass(frozen=True)
class SymmetricBooster:
    rounds: int
    rate: float
    patience: int  # rounds without a gain on the validation rows; 0 never stops early
    seed: int
    deadline: float | None = None  # by `time.time`; no round but the first starts after it

    def fit(self, train: Examples, valid: Examples) -> list[SymmetricTree]:
        """Grows the trees. The margin starts at 0, so that the first ones look for the rare class's purest regions."""
        generator = np.random.default_rng(self.seed)
        binned = _Binned.of(train.matrix)
        margins = np.zeros(len(train.target))
        valid_margins = np.zeros(len(valid.target))
        stops_early = self.patience > 0 and len(valid.target) > 0
        trees = []
        losses = []
        for done in range(self.rounds):
            residuals = train.weight * (train.target - special.expit(margins))
            fading = special.expit(math.log(len(margins)) - done * self.rate)
            noise = NOISE * fading * np.sqrt(np.mean(residuals**2))
            columns, cuts, leaves = _splits(binned, residuals, train.weight, noise, generator)
            covers = np.bincount(leaves, train.weight, 2 ** len(columns))
            tree = SymmetricTree(columns, cuts, self.rate * _leaf_values(train, margins, leaves, len(covers)), covers)
            trees.append(tree)
            margins += tree.values[leaves]
            if stops_early:
                valid_margins += tree.values[tree.leaves(valid.matrix)]
                losses.append(valid.log_loss(valid_margins))
                if done - np.argmin(losses) >= self.patience:
                    break
            if self.deadline and time.time() > self.deadline:
                break
        return trees[: np.argmin(losses) + 1] if stops_early else trees


def _splits(
    binned: _Binned, residuals: np.ndarray, weights: np.ndarray, noise: float, generator: np.random.Generator
) -> tuple[list[int], list[float], np.ndarray]:
    """Chooses each level's column and cut, and returns them with each row's leaf."""
    varying = np.flatnonzero(binned.cut_counts)
    leaves = np.zeros(len(residuals), np.uint8)
    columns = []
    cuts = []
    for level in range(DEPTH if len(varying) else 0):
        offered = generator.permutation(varying)[: min(math.ceil(len(varying) / 2), COLUMNS)]
        scores = np.full((len(offered), binned.cut_counts[offered].max()), -np.inf)
        sums = np.empty((2**level, scores.shape[1] + 1, 2))
        split_scores(binned.bins, binned.cut_counts, offered, residuals, weights, leaves, SPLIT_DAMPING, sums, scores)
        # A column's cut is drawn first, and the column then with fresh noise, so that many cuts are no advantage.
        best_cuts = generator.normal(scores, noise).argmax(axis=1)
        best = generator.normal(scores[np.arange(len(offered)), best_cuts], noise).argmax()
        column = int(offered[best])
        columns.append(column)
        cuts.append(float(binned.cuts[column][best_cuts[best]]))
        leaves = 2 * leaves + (binned.bins[column] > best_cuts[best])
    return columns, cuts, leaves


def _leaf_values(train: Examples, margins: np.ndarray, leaves: np.ndarray, count: int) -> np.ndarray:
    """Fits the leaves' values by Newton's method. A leaf that no row reached stays at 0."""
    values = np.zeros(count)
    for _ in range(NEWTON_STEPS):
        probability = special.expit(margins + values[leaves])
        slope = np.bincount(leaves, train.weight * (train.target - probability), count)
        curvature = np.bincount(leaves, train.weight * probability * (1 - probability), count)
        values += (slope / (curvature + LEAF_DAMPING)).clip(-LONGEST_STEP, LONGEST_STEP)
    return values
