"""The order of a review queue, which shares the alerts between suspected rows and novel rows."""

from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.records import Json
from brood_spark.guard.samples import Sample
from brood_spark.guard.scale import UNSCALED, Scale, fit_scale

HANDICAP = 0.1  # in decades: the classifier gets 44% of the false alerts
AGREEMENT = 2.0  # past this surprise on both counts, novelty and suspicion add up


@dataclass(frozen=True)
class Queue:
    suspicion: Scale  # of the classifier's log-odds
    handicap: float  # taken off the suspicion; 0 gives each side half of the false alerts
    overall: Scale

    @staticmethod
    def fit(negatives: Sample, novelty: np.ndarray, margins: np.ndarray) -> "Queue":
        """Sets the scales from the novelty and the log-odds of held-out negatives."""
        queue = Queue(fit_scale(margins, negatives), HANDICAP, UNSCALED)
        return replace(queue, overall=fit_scale(queue._unscaled(novelty, margins), negatives))

    def priority(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Computes each row's place in the queue, on novelty's scale. `margins` are the classifier's log-odds."""
        return self.overall(self._unscaled(novelty, margins))

    def _unscaled(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        suspicion = self.suspicion(margins)
        agreement = np.maximum(np.minimum(novelty, suspicion) - AGREEMENT, 0)
        return np.maximum(novelty, suspicion - self.handicap) + agreement

    def stored(self) -> Json:
        return {"suspicion": self.suspicion.stored(), "handicap": self.handicap, "overall": self.overall.stored()}

    @staticmethod
    def restored(stored: Json) -> "Queue":
        return Queue(Scale.restored(stored["suspicion"]), stored["handicap"], Scale.restored(stored["overall"]))
