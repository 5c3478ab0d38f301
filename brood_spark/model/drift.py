"""How far a scored batch has moved from the rows that a model learnt from."""

import operator
from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.model.bins import binned, stability_index
from brood_spark.model.pipeline import Pipeline, Prediction

MODERATE_SHIFT = 0.1  # the customary readings of a stability index
LARGE_SHIFT = 0.25
SIGNIFICANCE = 1e-4  # strict, since every feature of every segment is tested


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
    def of(
        model: Pipeline, prediction: Prediction, alerts: np.ndarray, which: np.ndarray | slice = slice(None)
    ) -> "Observed":
        """Counts the scored rows, or only those that `which` selects."""
        features = prediction.features.take(which)
        probability = prediction.probability[which]
        beyond = (features.x < model.ranges[0]) | (features.x > model.ranges[1])
        outside = beyond.any(axis=1) | (features.levels == UNSEEN_LEVEL).any(axis=1)
        reference = model.reference
        return Observed(
            rows=len(probability),
            flagged=int(alerts[which].sum()),
            outside=int(outside.sum()),
            novel=int(prediction.findings.novel[which].sum()) if prediction.findings else 0,
            probability=float(probability.sum()),
            gaps=reference.feed.unexplained_gaps(features) if reference else np.empty(0),
            counts=reference.bins.counts(features) if reference else np.empty(0),
            score_counts=binned(probability, reference.score_edges) if reference else np.empty(0),
        )

    def __add__(self, other: "Observed") -> "Observed":
        return Observed(*map(operator.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Drift:
    features: dict[str, float]  # population stability indices, the highest first
    score: float
    novel_share: float | None  # None without a guard
    drifted: list[str]  # the features whose index is above `MODERATE_SHIFT`, and not by chance; the highest first
    score_drifted: bool

    @staticmethod
    def of(model: Pipeline, observed: Observed) -> "Drift | None":
        """Compares the counts with the model's reference. Returns None for a model of format 1, which has none."""
        if not (reference := model.reference):
            return None
        compared = {
            name: reference.comparable(feature, observed.counts[feature])
            for feature, name in enumerate(model.schema.names)
            if name not in model.schema.dates  # later dates are to be expected
        }
        indices = {name: stability_index(*counts) for name, counts in compared.items()}
        ranked = sorted(indices, key=lambda name: -indices[name])
        return Drift(
            features={name: indices[name] for name in ranked},
            score=stability_index(reference.score_counts, observed.score_counts),
            novel_share=observed.novel / observed.rows if model.guard else None,
            drifted=[name for name in ranked if has_drifted(*compared[name])],
            score_drifted=has_drifted(reference.score_counts, observed.score_counts),
        )


def has_drifted(expected: np.ndarray, observed: np.ndarray) -> bool:
    """Tells whether the index shows a shift that a G-test confirms. Few rows give a high index by chance alone."""
    if stability_index(expected, observed) <= MODERATE_SHIFT:
        return False
    table = np.array([expected, observed], float)[:, expected + observed > 0]
    if_alike = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = 2 * special.rel_entr(table, if_alike).sum()
    return bool(special.chdtrc(table.shape[1] - 1, statistic) < SIGNIFICANCE)


def refuse_broken_feed(model: Pipeline, observed: Observed, accept_drift: bool) -> None:
    """Refuses a batch in which a feature has gone missing, unless the caller or the model accepts drift."""
    if model.reference and not (accept_drift or model.accept_drift):
        model.reference.feed.refuse_broken(observed.gaps, observed.rows, model.schema.names)
