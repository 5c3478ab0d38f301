"""What a model does with its guard's findings: the floor on `probability`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.guard.detector import Guard
from brood_spark.tables.schema import Features

Mode = Literal["floor", "both", "off"]


class Assessment(NamedTuple):
    seen: Features  # as the guard knows them
    filled: Features  # as the members get them
    novelty: np.ndarray
    novel: np.ndarray


def known_levels(levels: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """With every code beyond `counts` (c,) unseen."""
    return np.where(levels > np.asarray(counts, np.int32), np.int32(UNSEEN_LEVEL), levels)


@dataclass(frozen=True)
class Prudence:
    guard: Guard
    level_counts: Sequence[int]  # the guard learnt from the training rows, whose levels come first in each list
    mode: Mode
    floor: float  # min(1, guard.c × α)

    def assess(self, features: Features) -> Assessment:
        seen = Features(features.x, known_levels(features.levels, self.level_counts))
        novelty = self.guard.novelty(*seen) if len(features.x) else np.empty(0)
        return Assessment(seen, Features(*self.guard.filled(*features)), novelty, novelty > self.guard.cut)

    def probability(self, margins: np.ndarray, assessment: Assessment) -> np.ndarray:
        probability = special.expit(margins)
        if self.mode == "off" or not assessment.novel.any():
            return probability
        novel = np.flatnonzero(assessment.novel)
        probability[novel] = np.maximum(probability[novel], self.floor)
        if self.mode == "both":
            x, levels = assessment.seen
            probability[novel[self.guard.unlike_positives(x[novel], levels[novel])]] = self.floor
        return probability

    def strange_columns(self, assessment: Assessment) -> np.ndarray:
        """(n, 3): feature numbers, the strongest first; -1 for none, and for a row that is not novel."""
        x, levels = assessment.seen
        columns = np.full((len(x), 3), -1)
        if assessment.novel.any():
            columns[assessment.novel] = self.guard.strange_columns(x[assessment.novel], levels[assessment.novel])
        return columns
