"""The papers' other learners, on standardised features with medians for nulls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.learners.examples import Examples
from brood_spark.learners.linear import logistic_regression
from brood_spark.model.ensemble import Learner

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _Function:
    function: Transform

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.function(matrix) if len(matrix) else np.empty(0)


def logistic(examples: Blocks[Examples], scaled: Transform, columns: int, l2: float) -> Learner:
    beta = logistic_regression(examples, scaled, columns, l2)
    return _Function(lambda matrix: scaled(matrix) @ beta[:-1] + beta[-1])


def neighbours(examples: Blocks[Examples], scaled: Transform, k: int) -> Learner:
    """The weighted mean target of the k nearest rows. The model is its rows, so they must fit in one task."""
    from sklearn.neighbors import NearestNeighbors

    known = Examples.joined(examples.collect()).in_order()
    index = NearestNeighbors(n_neighbors=min(k, len(known.target))).fit(scaled(known.matrix))

    def margins(matrix: np.ndarray) -> np.ndarray:
        near = index.kneighbors(scaled(matrix), return_distance=False)
        return special.logit(np.average(known.target[near], axis=1, weights=known.weight[near].astype(float) + 1e-300))

    return _Function(margins)
