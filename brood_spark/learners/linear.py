"""Logistic regression, and the linear member of `auto`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.engines.local import Local
from brood_spark.learners.examples import Examples
from brood_spark.model.ensemble import Linear


def logistic_regression(
    examples: Blocks[Examples], design: Callable[[np.ndarray], np.ndarray], columns: int, l2: float
) -> np.ndarray:
    """The slopes, then the intercept. Minimises the weighted log loss + l2·‖β‖²/2 by Newton's method."""
    penalty = np.append(np.full(columns, max(l2, 1e-8)), 0.0)

    def derivatives(beta: np.ndarray) -> list[np.ndarray]:
        def of_block(block: Examples) -> list[np.ndarray]:
            x = np.column_stack([design(block.matrix), np.ones(len(block.matrix))])
            margins = x @ beta
            p = special.expit(margins)
            loss = np.array(block.log_loss(margins))
            return [loss, x.T @ (block.weight * (p - block.target)), x.T * (block.weight * p * (1 - p)) @ x]

        loss, gradient, hessian = examples.map(of_block).reduce(lambda a, b: list(map(np.add, a, b)))
        return [loss + penalty @ beta**2 / 2, gradient + penalty * beta, hessian + np.diag(penalty + 1e-12)]

    beta = np.zeros(columns + 1)
    step = np.zeros(columns + 1)
    least = np.inf
    for _ in range(100):
        loss, gradient, hessian = derivatives(beta - step)
        if loss > least:
            step /= 2
            continue
        beta = beta - step
        least = float(loss)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-9 * (1 + least):
            break
    return beta


def fit_linear(examples: Blocks[Examples], l2: float, signs: np.ndarray) -> Linear:
    """The rows must fit in one task. A slope against its column's sign (1, -1, or 0 for any) is held at 0."""
    rows = Examples.joined(examples.collect()).in_order()
    columns = rows.matrix.shape[1]
    centre, scale = np.array(list(map(_centre_and_scale, rows.matrix.T.astype(float)))).T
    model = Linear(centre, scale, np.zeros(columns), np.zeros(columns), np.zeros(columns), 0.0)
    gapped = np.isnan(rows.matrix).any(axis=0)
    inputs = np.column_stack([np.nan_to_num(model.squashed(rows.matrix)), np.isnan(rows.matrix[:, gapped])])
    spread = np.maximum(inputs.std(axis=0), 0.3)  # so that the penalty is even, but does not excuse a rare flag
    free = np.ones(inputs.shape[1], bool)
    while True:
        design = Local([rows._replace(matrix=inputs[:, free] / spread[free])])
        beta = logistic_regression(design, lambda matrix: matrix, int(free.sum()), l2)
        slopes = np.zeros(len(free))
        slopes[free] = beta[:-1] / spread[free]
        against = slopes[:columns] * signs < 0
        if not against.any():
            break
        free[:columns] &= ~against
    if_null = np.zeros(columns)
    if_null[gapped] = slopes[columns:]
    model = replace(model, slopes=slopes[:columns], if_null=if_null, intercept=float(beta[-1]))
    return replace(model, means=np.average(model.terms(rows.matrix), axis=0, weights=rows.weight))


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 1.0
    low, centre, high = np.quantile(values, [0.25, 0.5, 0.75])
    differing = np.abs(values[values != centre] - centre)
    return centre, (high - low) / 1.35 or (float(np.median(differing)) if len(differing) else 1.0)
