"""The guard as a step of a model: what a novel row's probability becomes."""

from collections.abc import Callable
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
    floor: float  # min(1, guard.c × α)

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
            probability[findings.novel] = np.maximum(probability[findings.novel], self.floor)
            probability[findings.pinned] = self.floor
        return probability

    def onnx(self, features: GraphFeatures, classify: Callable[[GraphFeatures], Value]) -> tuple[Value, Value]:
        """Computes the probability and the novelty in a graph. `classify` gives the classifier's own probability."""
        detector = self.detector
        novelty = detector.novelty_in_graph(features)
        probability = classify(detector.gaps.filled_in_graph(features))
        if self.prudence == "off":
            return probability, novelty
        prudent = probability.then("Max", self.floor)
        if self.prudence == "both":
            prudent = detector.unlike_positives_in_graph(features).choose(self.floor, prudent)
        return novelty.above(detector.cut).choose(prudent, probability), novelty

    def stored(self) -> Json:
        return {"prudence": self.prudence, "floor": self.floor, **self.detector.stored()}

    @staticmethod
    def restored(stored: Json) -> "NoveltyPolicy":
        return NoveltyPolicy(NoveltyDetector.restored(stored), stored["prudence"], stored["floor"])
