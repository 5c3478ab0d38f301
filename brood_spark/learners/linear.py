"""Logistic regression, and the linear member of `auto`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.records import Json
from brood_spark.engines.local import Local
from brood_spark.inputs.graph_values import Value
from brood_spark.learners.base import AutoLearner, Fit, StoredPredictor, Task
from brood_spark.learners.examples import Examples

REACH = 3.0  # the inputs are cut off here, so that the model does not extrapolate without end


@dataclass(frozen=True)
class Linear(StoredPredictor):
    """Logistic regression on asinh((x - centre) / scale), cut off at ±`REACH`. Arrays are (columns,)."""

    kind = "linear"

    centre: np.ndarray
    scale: np.ndarray
    slopes: np.ndarray
    if_null: np.ndarray  # what a null adds, in place of its slope's term
    means: np.ndarray  # of each column's term over the training rows
    intercept: float

    def squashed(self, matrix: np.ndarray) -> np.ndarray:
        return np.arcsinh((matrix - self.centre) / self.scale).clip(-REACH, REACH)

    def terms(self, matrix: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(matrix), self.if_null, self.squashed(matrix) * self.slopes)

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.terms(matrix).sum(axis=1) + self.intercept

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the Shapley values. The terms add up, so each one's is its distance from its mean."""
        base = np.full(len(matrix), self.intercept + self.means.sum())
        return np.column_stack([self.terms(matrix) - self.means, base])

    def onnx(self, matrix: Value) -> Value:
        squashed = ((matrix - self.centre) / self.scale).asinh().clip(-REACH, REACH)
        return (squashed * self.slopes).or_else(self.if_null).across("Sum") + self.intercept

    def stored(self) -> Json:
        terms = {
            "centre": self.centre,
            "scale": self.scale,
            "slopes": self.slopes,
            "if_null": self.if_null,
            "means": self.means,
            "intercept": self.intercept,
        }
        return {"linear": terms}

    @classmethod
    def restored(cls, stored: Json, columns: int) -> Self:
        terms = stored["linear"]
        names = ("centre", "scale", "slopes", "if_null", "means")
        centre, scale, slopes, if_null, means = (np.array(terms[name], float).reshape(columns) for name in names)
        return cls(centre, scale, slopes, if_null, means, terms["intercept"])


@dataclass(frozen=True)
class LinearModel(AutoLearner):
    """Its rows must fit in one task."""

    name = "linear"
    predictor = Linear

    l2: float = 10.0

    def describe(self) -> str:
        return f"logistic regression, L2 penalty {self.l2:g}"

    def fit(self, task: Task) -> Fit:
        return Fit(
            fit_linear(task.examples, self.l2, task.constraints.matrix_signs(task.encoder)), task.draw_shift, self
        )


def logistic_regression(
    examples: Blocks[Examples], design: Callable[[np.ndarray], np.ndarray], columns: int, l2: float
) -> np.ndarray:
    """Minimises the weighted log loss + l2·‖β‖²/2 by Newton's method. Returns the slopes, then the intercept."""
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
    """Fits the linear member. A slope against its column's sign (1, -1, or 0 for any) is held at 0."""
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
