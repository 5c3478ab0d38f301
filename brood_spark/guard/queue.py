"""The order of a review queue, which shares the alerts between suspected rows and novel rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from brood_spark.core.records import Json
from brood_spark.guard.samples import Sample
from brood_spark.guard.scale import LN10, UNSCALED, Scale, fit_scale

MOST_HANDICAP = 100.0  # in decades; it leaves one side no alert
AGREEMENT = 2.0  # past this surprise on both counts, novelty and suspicion add up


@dataclass(frozen=True)
class Queue:
    suspicion: Scale  # of the classifier's log-odds
    handicap: float  # taken off the suspicion; 0 gives each side half of the false alerts
    overall: Scale

    @staticmethod
    def fit(negatives: Sample, novelty: np.ndarray, margins: np.ndarray, share: float) -> "Queue":
        """Sets the scales from held-out negatives' novelty and log-odds. Novelty gets `share` of the alerts."""
        handicap = np.clip(special.logit(share) / LN10, -MOST_HANDICAP, MOST_HANDICAP)
        queue = Queue(fit_scale(margins, negatives), float(handicap), UNSCALED)
        return replace(queue, overall=fit_scale(queue._unscaled(novelty, margins), negatives))

    def priority(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Computes each row's place in the queue, on novelty's scale. `margins` are the classifier's log-odds."""
        return self.overall(self._unscaled(novelty, margins))

    def _unscaled(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        suspicion = self.suspicion(margins)
        agreement = np.maximum(np.minimum(novelty, suspicion) - AGREEMENT, 0)
        # Less than half of the alerts leaves novelty less say in the rows that both sides flag, too.
        return np.maximum(novelty, suspicion - self.handicap) + agreement * min(10**self.handicap, 1)

    def stored(self) -> Json:
        return {"suspicion": self.suspicion.stored(), "handicap": self.handicap, "overall": self.overall.stored()}

    @staticmethod
    def restored(stored: Json) -> "Queue":
        return Queue(Scale.restored(stored["suspicion"]), stored["handicap"], Scale.restored(stored["overall"]))
