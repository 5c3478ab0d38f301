"""How far a scored batch has moved from the rows that a model learnt from."""

import operator
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.model.bins import binned, stability_index
from brood_spark.model.pipeline import Pipeline, Prediction


@dataclass(frozen=True)
class Observed:
    """Counts over scored rows. Those of several batches add up."""

    rows: int
    flagged: int
    outside: int  # rows with a number beyond the training range, or an unseen level
    novel: int
    probability: float  # the sum
    gaps: np.ndarray  # these three are as the model's reference counts them, and empty without one
    counts: np.ndarray
    score_counts: np.ndarray

    @staticmethod
    def of(model: Pipeline, prediction: Prediction, alerts: np.ndarray) -> "Observed":
        features = prediction.features
        beyond = (features.x < model.ranges[0]) | (features.x > model.ranges[1])
        outside = beyond.any(axis=1) | (features.levels == UNSEEN_LEVEL).any(axis=1)
        reference = model.reference
        return Observed(
            rows=len(alerts),
            flagged=int(alerts.sum()),
            outside=int(outside.sum()),
            novel=int(prediction.findings.novel.sum()) if prediction.findings else 0,
            probability=float(prediction.probability.sum()),
            gaps=reference.feed.unexplained_gaps(features) if reference else np.empty(0),
            counts=reference.bins.counts(features) if reference else np.empty(0),
            score_counts=binned(prediction.probability, reference.score_edges) if reference else np.empty(0),
        )

    def __add__(self, other: "Observed") -> "Observed":
        return Observed(*map(operator.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Drift:
    features: dict[str, float]  # population stability indices, the highest first
    score: float
    novel_share: float | None  # None without a guard

    @staticmethod
    def of(model: Pipeline, observed: Observed) -> "Drift | None":
        """Compares the counts with the model's reference. Returns None for a model of format 1, which has none."""
        if not (reference := model.reference):
            return None
        indices = zip(model.schema.names, map(stability_index, reference.counts, observed.counts), strict=True)
        return Drift(
            dict(sorted(indices, key=lambda item: -item[1])),
            stability_index(reference.score_counts, observed.score_counts),
            observed.novel / observed.rows if model.guard else None,
        )


def refuse_broken_feed(model: Pipeline, observed: Observed, accept_drift: bool) -> None:
    """Refuses a batch in which a feature has gone missing, unless the caller or the model accepts drift."""
    if model.reference and not (accept_drift or model.accept_drift):
        model.reference.feed.refuse_broken(observed.gaps, observed.rows, model.schema.names)
