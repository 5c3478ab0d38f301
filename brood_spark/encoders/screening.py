"""Tests which candidate columns help: they must predict the errors that a quick model makes on held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import xgboost as xgb
from scipy import special

from brood_spark.core.hashing import hash_values, mix
from brood_spark.core.rows import BLOCK_VALUES, Rows
from brood_spark.core.survey import Hash, lowest
from brood_spark.encoders.column import TrainingRows, table_size
from brood_spark.encoders.folds import RandomFolds
from brood_spark.encoders.levels import shrunk_woe

T = TypeVar("T")

CLASS_ROWS = 30_000  # of the events at most, and as many others
FEWEST_CLASS_ROWS = 40  # with fewer, what passes the test is as likely to harm as to help
ROUNDS = 30
COLUMNS_PER_TREE = 32
QUICK_TREES = {"max_depth": 4, "learning_rate": 0.25, "reg_lambda": 10, "min_child_weight": 0, "max_bin": 32}
DAMPING = 1.0  # in Hessians: draws the correction for a small cell to 0
LEAST_Z = 3.3  # for the best of hundreds of candidates to be more than luck
LEAST_FURTHER_Z = 1.0  # for one more of a kind that has been shown to help
SELECTION_STEP = 0.15  # less than 1, since several noisy estimates of one effect beat a single one


@dataclass(frozen=True)
class Residuals:
    """The errors of a model on rows that it did not learn from. Arrays are (n,), and cells are numbered from 0."""

    errors: np.ndarray  # the label less the probability
    hessians: np.ndarray
    groups: np.ndarray | None = None  # numbered from 0; the rows of one do not vouch for each other

    def z_score(self, cells: np.ndarray) -> float:
        """Measures, in standard errors, how well the other rows of a row's cell predict its error.

        This is a leave-one-out score test. It is about 0 if the cells tell nothing new.
        """
        shrinkage = self._shrinkage(cells)
        errors = self.errors
        if self.groups is not None:
            _, firsts, merged = np.unique(self.groups * len(shrinkage) + cells, return_index=True, return_inverse=True)
            errors = np.bincount(merged, errors)
            cells = cells[firsts]
        squares = errors**2
        square_sums = np.bincount(cells, squares)
        agreement = (shrinkage * (np.bincount(cells, errors) ** 2 - square_sums)).sum()
        variances = 2 * shrinkage**2 * np.maximum(square_sums**2 - np.bincount(cells, squares**2), 0)
        variance = variances.sum()
        if variance < 1e-12:
            return 0.0
        # With few cells, the sum is skewed like a χ². Wilson and Hilferty's cube root makes it about normal.
        freedom = variance**3 / (variances * np.sqrt(variances)).sum() ** 2
        spread = 2 / (9 * freedom)
        return float((np.cbrt(1 + agreement * np.sqrt(2 / (freedom * variance))) - 1 + spread) / np.sqrt(spread))

    def without(self, cells: np.ndarray, share: float = 1.0) -> "Residuals":
        """Takes out a `share` of what these cells explain, by one step of Newton's method."""
        steps = share * np.bincount(cells, self.errors) * self._shrinkage(cells)
        return replace(self, errors=self.errors - self.hessians * steps[cells])

    def _shrinkage(self, cells: np.ndarray) -> np.ndarray:
        return 1 / (np.bincount(cells, self.hessians) + DAMPING)


def forward_selection(cells: Mapping[T, np.ndarray], residuals: Residuals, most: int) -> list[T]:
    """Picks candidates one by one, each for what the earlier ones left unexplained, so that they differ."""
    picked: list[T] = []
    while len(picked) < min(most, len(cells)):
        scores = {candidate: residuals.z_score(cells[candidate]) for candidate in cells if candidate not in picked}
        best = max(scores, key=scores.__getitem__)
        if scores[best] < LEAST_FURTHER_Z:
            break
        picked.append(best)
        residuals = residuals.without(cells[best], SELECTION_STEP)
    return picked


@dataclass(frozen=True)
class Screening:
    """A sample of the training rows, one for each record, with the residuals of trees on the input's own columns."""

    rows: Rows  # in random order
    events: np.ndarray  # (n,): flags
    residuals: Residuals
    importance: np.ndarray  # (p + c,): the trees' gain from each feature

    @staticmethod
    def of(training: TrainingRows) -> "Screening | None":
        """Draws the sample and fits the trees. Returns None if a class has too few rows."""
        rows = _sample(training)
        events = training.events[rows.label]
        if np.bincount(events, minlength=2).min() < FEWEST_CLASS_ROWS:
            return None
        by_group = isinstance(training.folds, RandomFolds) and training.folds.by_group
        groups = np.unique(rows.groups, return_inverse=True)[1] if by_group else None
        first_half = (np.arange(len(rows)) if groups is None else groups) % 2 == 0
        if first_half.all():
            return None
        margins, importance = _cross_fitted(_matrix(rows, events, training), events, first_half)
        probability = special.expit(margins)
        residuals = Residuals(events - probability, probability * (1 - probability), groups)
        return Screening(rows, events, residuals.without(np.zeros(len(rows), int)), importance)

    def thinned(self, class_rows: int) -> "Screening":
        """Keeps so many rows of each class, and weights their residuals to stand for the others."""
        classes = [np.flatnonzero(self.events == side) for side in (False, True)]
        kept = np.concatenate([places[:class_rows] for places in classes])
        weights = np.array([max(len(places) / class_rows, 1) for places in classes])[self.events[kept].astype(int)]
        whole = self.residuals
        groups = None if whole.groups is None else whole.groups[kept]
        residuals = Residuals(weights * whole.errors[kept], weights * whole.hessians[kept], groups)
        return Screening(self.rows[kept], self.events[kept], residuals, self.importance)


def ranks(x: np.ndarray) -> np.ndarray:
    """Replaces each value by its place among its column's distinct values. A null stays null."""
    places = np.empty(x.shape)
    for column, values in enumerate(x.T):
        places[:, column] = np.unique(values, return_inverse=True)[1]
    return np.where(np.isnan(x), np.nan, places)


def _sample(training: TrainingRows) -> Rows:
    """Draws rows of each class by their hashes, so that no partitioning changes them or their order."""
    size = min(CLASS_ROWS, BLOCK_VALUES // len(training.schema.names))
    events = training.events

    def lots(rows: Rows) -> np.ndarray:
        return mix(rows.records, rows.groups, 0 if rows.time is None else hash_values(rows.time[:, None]))

    def drawn(rows: Rows, hashes: Hash = lots) -> Rows:
        return Rows.concat(lowest(rows[events[rows.label] == side], hashes, size) for side in (True, False))

    with_copies = training.rows.map(drawn).reduce(lambda a, b: drawn(Rows.concat([a, b])))
    return drawn(with_copies, lambda rows: mix(rows.records, size))


def _matrix(rows: Rows, events: np.ndarray, training: TrainingRows) -> np.ndarray:
    """Builds a matrix of the numbers' ranks and the categoricals' out-of-fold weights of evidence."""
    columns = [ranks(rows.x)]
    folds = training.folds
    counted_in = folds.counted_in(rows)
    read_from = folds.read_from(rows)
    for column, codes in enumerate(rows.levels.T):
        counts = np.zeros((folds.count, table_size(training.schema, column), 2), int)
        np.add.at(counts, (counted_in, codes, events.astype(int)), 1)
        columns.append(np.stack(list(map(shrunk_woe, folds.visible(counts))))[read_from, codes])
    return np.column_stack(columns).astype(np.float32)


def _cross_fitted(matrix: np.ndarray, events: np.ndarray, first_half: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores each half of the rows with trees of the other half. Returns the log-odds and each column's gain."""
    params = QUICK_TREES | {
        "objective": "binary:logistic",
        "base_score": events.mean(),
        "colsample_bytree": min(COLUMNS_PER_TREE / matrix.shape[1], 1),
        "nthread": 1,
    }
    margins = np.empty(len(matrix))
    importance = np.zeros(matrix.shape[1])
    for half in (first_half, ~first_half):
        booster = xgb.train(params, xgb.DMatrix(matrix[half], events[half], nthread=1), ROUNDS)
        margins[~half] = booster.inplace_predict(matrix[~half], predict_type="margin")
        for name, gain in booster.get_score(importance_type="total_gain").items():
            importance[int(name.removeprefix("f"))] += gain
    return margins, importance
