"""The papers' other learners, for `compare`. They get standardised features with medians for nulls."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from brood_spark.learners.base import Fit, Learner, Predictor, Task
from brood_spark.learners.examples import Examples
from brood_spark.learners.linear import logistic_regression

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _Function(Predictor):
    function: Transform

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.function(matrix) if len(matrix) else np.empty(0)


@dataclass(frozen=True)
class LogisticRegression(Learner):
    l2: float

    def fit(self, task: Task) -> Fit:
        scaled = _standardiser(task)
        beta = logistic_regression(task.examples, scaled, max(task.table.space.d, 1), self.l2)
        return Fit(_Function(lambda matrix: scaled(matrix) @ beta[:-1] + beta[-1]), task.draw_shift, self)


@dataclass(frozen=True)
class NearestNeighbours(Learner):
    """The weighted mean target of the k nearest rows. The model is its rows, so they must fit in one task."""

    k: int

    def fit(self, task: Task) -> Fit:
        from sklearn.neighbors import NearestNeighbors

        scaled = _standardiser(task)
        known = Examples.joined(task.examples.collect()).in_order()
        index = NearestNeighbors(n_neighbors=min(self.k, len(known.target))).fit(scaled(known.matrix))

        def margins(matrix: np.ndarray) -> np.ndarray:
            near = index.kneighbors(scaled(matrix), return_distance=False)
            weights = known.weight[near].astype(float) + 1e-300
            return special.logit(np.average(known.target[near], axis=1, weights=weights))

        return Fit(_Function(margins), task.draw_shift, self)


def _standardiser(task: Task) -> Transform:
    """Moves the samplers' standardisation onto the matrix, which lacks inactive columns and has offsets taken off."""
    encoder = task.encoder
    space = task.table.space
    offset = np.zeros(len(encoder.active))
    offset[: encoder.numeric_count] = 0 if encoder.offset is None else encoder.offset
    places = np.cumsum(encoder.active) - 1
    moved = replace(
        space,
        columns=places[space.columns],
        fill=(space.fill - offset)[encoder.active],
        mean=space.mean - offset[space.columns],
    )
    return moved.standardise
