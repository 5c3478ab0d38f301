"""Rows as a learner takes them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.features.encoding import Encoder

VALIDATION = -1  # in place of an origin


class Examples(NamedTuple):
    matrix: np.ndarray  # (n, features), float32
    label: np.ndarray  # 1 is positive
    origin: np.ndarray
    order: np.ndarray  # a hash that sorts the rows the same way however they arrive

    @staticmethod
    def of(rows: Rows, encoder: Encoder, training: bool) -> "Examples":
        """Of encoded rows."""
        origin = rows.origin if training else np.full_like(rows.origin, VALIDATION)
        return Examples(encoder.matrix(rows, training), rows.label, origin, mix(rows.identity(), origin))

    @staticmethod
    def joined(parts: Iterable["Examples"]) -> "Examples":
        return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, which: Any) -> "Examples":
        return Examples(*(array[which] for array in self))
