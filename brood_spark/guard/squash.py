"""The transform that every view of the guard sees numbers through."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.guard.summaries import FEWEST, sorted_values
from brood_spark.inputs.graph_values import Value

FARTHEST = 1e150  # in widths; its square is still finite
STRAIGHT_RANGE = 3.0  # in interquartile ranges: where the squash turns into a logarithm


@dataclass(frozen=True)
class Squash:
    """asinh((x - centre) / width): straight among the usual values, and a logarithm far from them."""

    centres: np.ndarray  # (p,)
    widths: np.ndarray  # (p,)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            offsets = (x - self.centres) / self.widths
        return np.arcsinh(np.minimum(np.maximum(offsets, -FARTHEST), FARTHEST))

    def onnx(self, x: Value) -> Value:
        """Squashes in a graph, where a null becomes 0."""
        return ((x - self.centres) / self.widths).clip(-FARTHEST, FARTHEST).asinh().or_else(0)


def fit_squash(rows: Rows) -> Squash:
    centres = np.zeros(rows.x.shape[1])
    widths = np.ones(rows.x.shape[1])
    for column, values in enumerate(rows.x.T):
        values = np.clip(sorted_values(values, rows.copies), -FARTHEST, FARTHEST)
        if len(values) < FEWEST:
            continue
        low, centre, high = np.quantile(values, [0.25, 0.5, 0.75])
        unusual = np.abs(values[values != centre] - centre)
        if high > low:
            widths[column] = STRAIGHT_RANGE * (high - low)
        elif len(unusual) >= FEWEST:
            widths[column] = STRAIGHT_RANGE * np.median(unusual)
        else:  # all but constant: any change beyond rounding is far
            widths[column] = max(1e-6, 1e-9 * abs(centre))
        centres[column] = centre
    return Squash(centres, widths)
