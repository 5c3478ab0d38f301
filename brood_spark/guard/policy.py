"""The guard as a step of a model: what a novel row's probability becomes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.records import Json
from brood_spark.guard.detector import NoveltyDetector
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features

Prudence = Literal["floor", "both", "off"]


class Novelty(NamedTuple):
    """The guard's findings on some rows, each (n,)."""

    novelty: np.ndarray
    novel: np.ndarray
    pinned: np.ndarray  # flags the rows whose probability is exactly the floor


@dataclass(frozen=True)
class NoveltyPolicy:
    detector: NoveltyDetector
    prudence: Prudence
    floor: float  # min(1, guard.c × the rare side's share)
    side: int = 1  # 1 where the positive class is the rare one, and -1 where it is the ordinary one

    @property
    def _limit(self) -> float:
        """The floor as a bound on the positive class's probability, which is a ceiling if that class is ordinary."""
        return self.floor if self.side > 0 else 1 - self.floor

    def assess(self, features: Features) -> Novelty:
        novelty = self.detector.novelty(features) if len(features.x) else np.empty(0)
        novel = novelty > self.detector.cut
        pinned = np.zeros(len(novel), bool)
        if self.prudence == "both" and novel.any():
            pinned[novel] = self.detector.unlike_positives(features.take(novel))
        return Novelty(novelty, novel, pinned)

    def probability(self, margins: np.ndarray, findings: Novelty) -> np.ndarray:
        probability = special.expit(margins)
        if self.prudence != "off" and findings.novel.any():
            bound = np.maximum if self.side > 0 else np.minimum
            probability[findings.novel] = bound(probability[findings.novel], self._limit)
            probability[findings.pinned] = self._limit
        return probability

    def onnx(self, features: GraphFeatures, probability: Value) -> tuple[Value, Value]:
        """Computes the probability and the novelty in a graph. `probability` is the classifier's own."""
        detector = self.detector
        novelty = detector.novelty_in_graph(features)
        if self.prudence == "off":
            return probability, novelty
        prudent = probability.then("Max" if self.side > 0 else "Min", self._limit)
        if self.prudence == "both":
            prudent = detector.unlike_positives_in_graph(features).choose(self._limit, prudent)
        return novelty.above(detector.cut).choose(prudent, probability), novelty

    def stored(self) -> Json:
        return {"prudence": self.prudence, "floor": self.floor, "side": self.side, **self.detector.stored()}

    @staticmethod
    def restored(stored: Json) -> "NoveltyPolicy":
        return NoveltyPolicy(NoveltyDetector.restored(stored), stored["prudence"], stored["floor"], stored["side"])
