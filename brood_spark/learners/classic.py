"""The papers' other learners, on standardised features with medians for nulls."""

from collections.abc import Callable

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.learners.examples import Examples
from brood_spark.sampling.methods import Targets

Scorer = Callable[[np.ndarray], np.ndarray]


def logistic(examples: Blocks[Examples], scaled: Scorer, d: int, targets: Targets, l2: float) -> Scorer:
    """Minimises the weighted log loss + l2·‖β‖²/2 by Newton's method, one pass for each step."""
    penalty = np.append(np.full(d, max(l2, 1e-8)), 0.0)

    def design(matrix: np.ndarray) -> np.ndarray:
        return np.column_stack([scaled(matrix), np.ones(len(matrix))])

    def derivatives(beta: np.ndarray) -> list[np.ndarray]:
        def own(block: Examples) -> list[np.ndarray]:
            x, t = design(block.matrix), targets.targets(block.label, block.origin)
            weights, margins = targets.weights(block.label, block.origin), x @ beta
            p = special.expit(margins)
            loss = weights @ (np.logaddexp(0, margins) - t * margins)
            return [loss, x.T @ (weights * (p - t)), x.T * (weights * p * (1 - p)) @ x]

        loss, gradient, hessian = examples.map(own).reduce(lambda a, b: list(map(np.add, a, b)))
        return [loss + penalty @ beta**2 / 2, gradient + penalty * beta, hessian + np.diag(penalty + 1e-12)]

    beta, step, least = np.zeros(d + 1), np.zeros(d + 1), np.inf
    for _ in range(100):
        loss, gradient, hessian = derivatives(beta - step)
        if loss > least:
            step /= 2
            continue
        beta, least, step = beta - step, float(loss), np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-9 * (1 + least):
            break
    return lambda matrix: special.expit(design(matrix) @ beta)


def neighbours(examples: Blocks[Examples], scaled: Scorer, targets: Targets, k: int) -> Scorer:
    """The weighted mean target of the k nearest rows. The model is its rows, so they must fit in one task."""
    from sklearn.neighbors import NearestNeighbors

    known = Examples.joined(examples.collect())
    known = known.take(np.argsort(known.order))
    index = NearestNeighbors(n_neighbors=min(k, len(known.label))).fit(scaled(known.matrix))
    t, weights = targets.targets(known.label, known.origin), targets.weights(known.label, known.origin) + 1e-300

    def score(matrix: np.ndarray) -> np.ndarray:
        if not len(matrix):
            return np.empty(0)
        near = index.kneighbors(scaled(matrix), return_distance=False)
        return np.average(t[near], axis=1, weights=weights[near])

    return score
