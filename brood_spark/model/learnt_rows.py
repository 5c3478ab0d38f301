"""Recognises rows that a model learnt from, by short hashes of a sample of their features."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.hashing import mix, unit
from brood_spark.core.ranks import add_tallies
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows

PATTERNS = 4096
SPARSITY = 1024  # one in this many of the sampled other rows matches by accident
MOST_CHANCE_OF_COPIES = 0.5  # that a new row equals a training row, in a table whose equal rows count as copies
SIGNIFICANCE = 1e-4


@dataclass(frozen=True)
class Patterns:
    """The distinct rows with the lowest hashes of their features. Those of several batches add up."""

    hashes: np.ndarray  # sorted, between 0 and 1
    counts: np.ndarray

    @staticmethod
    def of(rows: Rows) -> "Patterns":
        hashes, counts = np.unique(unit(mix(rows.content, PATTERNS)), return_counts=True)
        return Patterns(hashes[:PATTERNS], counts[:PATTERNS])

    def __add__(self, other: "Patterns") -> "Patterns":
        hashes, counts = add_tallies((self.hashes, self.counts), (other.hashes, other.counts))
        return Patterns(hashes[:PATTERNS], counts[:PATTERNS])


@dataclass(frozen=True)
class RowSketch:
    bound: float  # it covers the rows whose hash is at most this
    keys: np.ndarray
    chance: float  # that a new row from the same source equals a training row

    @staticmethod
    def fit(patterns: Patterns, coarse: bool) -> "RowSketch":
        """Sketches the training rows. In a `coarse` table, equal rows are different records."""
        bound = float(patterns.hashes[-1]) if len(patterns.hashes) == PATTERNS else 1.0
        repeated = float(patterns.counts[patterns.counts > 1].sum() / patterns.counts.sum())  # Good and Turing's
        chance = repeated if coarse else min(repeated, MOST_CHANCE_OF_COPIES)
        return RowSketch(bound, np.unique(_keys(patterns.hashes, bound)), chance)

    def recognises(self, patterns: Patterns) -> bool:
        """Tells whether more of these rows are training rows than chance explains."""
        covered = patterns.hashes[patterns.hashes <= self.bound]
        matches = int(np.isin(_keys(covered, self.bound), self.keys).sum())
        margin = 5 * np.sqrt(self.chance * (1 - self.chance) / len(self.keys))  # `chance` is from a sample itself
        chance = min(self.chance + margin + 1 / SPARSITY, 1.0)
        return bool(matches and special.bdtrc(matches - 1, len(covered), chance) < SIGNIFICANCE)

    def stored(self) -> Json:
        return {"bound": self.bound, "keys": self.keys, "chance": self.chance}

    @staticmethod
    def restored(stored: Json) -> "RowSketch":
        return RowSketch(stored["bound"], np.array(stored["keys"], np.int64), stored["chance"])


def _keys(hashes: np.ndarray, bound: float) -> np.ndarray:
    return (hashes / bound * (PATTERNS * SPARSITY)).astype(np.int64)
