"""Rows as a learner takes them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows

VALIDATION = -1  # in place of an origin


def log_losses(margins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Computes each row's log loss from its log-odds and its label or soft target."""
    return np.logaddexp(0, margins) - target * margins


class Examples(NamedTuple):
    matrix: np.ndarray  # (n, columns), float32
    target: np.ndarray  # float32: the label, or BROOD's soft target
    weight: np.ndarray  # float32
    origin: np.ndarray
    order: np.ndarray  # a hash that sorts the rows the same way however they arrive

    @staticmethod
    def of(rows: Rows, matrix: np.ndarray, target: np.ndarray, weight: np.ndarray, origin: np.ndarray) -> "Examples":
        order = mix(rows.identity(), origin) + (0 if rows.fold is None else rows.fold)
        return Examples(matrix, target.astype("f4"), weight.astype("f4"), origin, order)

    @staticmethod
    def none(columns: int) -> "Examples":
        return Examples(
            np.empty((0, columns), "f4"), np.empty(0, "f4"), np.empty(0, "f4"), np.empty(0, "i1"), np.empty(0, "i8")
        )

    @staticmethod
    def joined(parts: Iterable["Examples"]) -> "Examples":
        return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> "Examples":
        return Examples(*(array[which] for array in self))

    def parted(self) -> tuple["Examples", "Examples"]:
        """Separates the training rows from the validation rows."""
        return self.take(self.origin != VALIDATION), self.take(self.origin == VALIDATION)

    def log_loss(self, margins: np.ndarray) -> float:
        """Sums the log loss of these log-odds over the rows, by their weights."""
        return float(self.weight @ log_losses(margins, self.target))

    def with_positives_weighted(self, factor: float) -> "Examples":
        """Multiplies the weights of the positive training rows, as XGBoost's `scale_pos_weight` does."""
        positive = (self.target == 1) & (self.origin != VALIDATION)
        return self._replace(weight=np.where(positive, self.weight * np.float32(factor), self.weight))

    def in_order(self) -> "Examples":
        return self.take(np.argsort(self.order))
