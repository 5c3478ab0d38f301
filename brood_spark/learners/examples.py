"""Rows as a learner takes them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.encoders.encoder import Encoder
from brood_spark.sampling.methods import Targets

VALIDATION = -1  # in place of an origin


class Examples(NamedTuple):
    matrix: np.ndarray  # (n, columns), float32
    target: np.ndarray  # float32: the label, or BROOD's soft target
    weight: np.ndarray  # float32
    origin: np.ndarray
    order: np.ndarray  # a hash that sorts the rows the same way however they arrive

    @staticmethod
    def for_training(rows: Rows, encoder: Encoder, targets: Targets, mean_weight: float) -> "Examples":
        """Of encoded rows. Weights average 1, so that their unit does not change how strongly trees are damped."""
        weight = targets.weights(rows.label, rows.origin) * rows.weights / mean_weight
        target = targets.targets(rows.label, rows.origin)
        order = mix(rows.identity(), rows.origin)
        return Examples(
            encoder.matrix(rows, training=True), target.astype("f4"), weight.astype("f4"), rows.origin, order
        )

    @staticmethod
    def for_validation(rows: Rows, encoder: Encoder, mean_weight: float) -> "Examples":
        rows = encoder.encode(rows)
        origin = np.full_like(rows.origin, VALIDATION)
        weight = (rows.weights / mean_weight).astype("f4")
        return Examples(encoder.matrix(rows), rows.label.astype("f4"), weight, origin, mix(rows.identity(), origin))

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
        """The training rows and the validation rows."""
        return self.take(self.origin != VALIDATION), self.take(self.origin == VALIDATION)

    def log_loss(self, margins: np.ndarray) -> float:
        """Summed over the rows, by their weights."""
        return float(self.weight @ (np.logaddexp(0, margins) - self.target * margins))

    def in_order(self) -> "Examples":
        return self.take(np.argsort(self.order))
