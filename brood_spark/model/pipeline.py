"""A trained model, and how it scores arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.core.settings.definitions import Cost
from brood_spark.core.settings.fields import Label
from brood_spark.errors import InputError
from brood_spark.guard.policy import Assessment, Prudence
from brood_spark.model.drift import Observed, Reference, binned, gap_counts
from brood_spark.model.ensemble import Ensemble
from brood_spark.tables.schema import Features, Schema

SUREST = 1 - 1e-15


@dataclass(frozen=True)
class Outcome:
    """What the model predicts."""

    column: str
    type: str  # as Spark's SQL names it
    negative: Label
    positive: Label
    others: Sequence[Label] = ()  # the classes behind the negative, for one against the rest


class Scores(NamedTuple):
    margins: np.ndarray  # the members' own log-odds
    probability: np.ndarray
    filled: Features  # what the members were given
    assessment: Assessment | None  # None without a guard


def scores_of(features: Features, margins_of: Callable[[Features], np.ndarray], prudence: Prudence | None) -> Scores:
    if prudence is None:
        margins = margins_of(features)
        return Scores(margins, special.expit(margins), features, None)
    assessment = prudence.assess(features)
    margins = margins_of(assessment.filled)
    return Scores(margins, prudence.probability(margins, assessment), assessment.filled, assessment)


def flagged(probability: np.ndarray, threshold: float, costs: np.ndarray | None) -> np.ndarray:
    """`costs` (n, 2), of a miss and of an alert, decide where there are any."""
    return probability >= threshold if costs is None else probability * costs[:, 0] > costs[:, 1]


@dataclass(frozen=True)
class Pipeline:
    schema: Schema
    ensemble: Ensemble
    outcome: Outcome
    threshold: float
    ranges: np.ndarray  # (2, p): the lowest and highest training values
    prudence: Prudence | None = None
    reference: Reference | None = None  # format 1 has none
    cost: Cost = Cost()  # noqa: RUF009 - it is frozen
    group: str | None = None  # the columns that `train` was given, which `evaluate` uses too
    weight: str | None = None
    prefix: str = ""
    accept_drift: bool = False

    @property
    def needed_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.schema.names, *self.cost.columns]))

    def added_schema(self) -> pa.Schema:
        from brood_spark.model.batches import Scorer

        return Scorer(self, {}, self.prefix).added_schema

    def priced(self, cost: Cost) -> "Pipeline":
        """With other costs, if any are given."""
        return self if cost.miss is None else replace(self, cost=cost)

    def score(self, features: Features) -> Scores:
        return scores_of(features, self.ensemble.margins, self.prudence)

    def contributions(self, scores: Scores) -> np.ndarray:
        """(n, p + c + 2): each feature's, the base value and the guard's. They add up to the logit of `probability`."""
        self.require_log_odds()
        moved = scores.probability != special.expit(scores.margins)
        guard = np.where(moved, special.logit(scores.probability.clip(1 - SUREST, SUREST)) - scores.margins, 0.0)
        return np.column_stack([self.ensemble.contributions(scores.filled), guard])

    def require_log_odds(self) -> None:
        if not self.ensemble.in_log_odds:
            raise InputError("This model has format 1, whose scores cannot be explained exactly. Train it again.")

    def observe(self, features: Features, scores: Scores, alerts: np.ndarray) -> Observed:
        beyond = (features.x < self.ranges[0]) | (features.x > self.ranges[1])
        outside = beyond.any(axis=1) | (features.levels == UNSEEN_LEVEL).any(axis=1)
        reference = self.reference
        return Observed(
            rows=len(alerts),
            flagged=int(alerts.sum()),
            outside=int(outside.sum()),
            novel=int(scores.assessment.novel.sum()) if scores.assessment else 0,
            probability=float(scores.probability.sum()),
            gaps=gap_counts(features),
            counts=reference.bins.counts(features) if reference else np.empty(0),
            score_counts=binned(scores.probability, reference.score_edges) if reference else np.empty(0),
        )
