"""A model as a pipeline of fitted steps. Every way of scoring, and the test in `train`, goes through it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from brood_spark.core.settings.definitions import Codes, Cost, Settings
from brood_spark.errors import InputError, nearest
from brood_spark.guard.policy import Novelty, NoveltyPolicy
from brood_spark.guard.queue import Queue
from brood_spark.history.plan import HistoryPlan
from brood_spark.inputs.reading import Inputs
from brood_spark.model.classes import ClassEnsembles, Members, class_probabilities
from brood_spark.model.learnt_rows import RowSketch
from brood_spark.model.reasons import Reasons, check_codes, leading_reasons
from brood_spark.model.reference import Reference
from brood_spark.model.target import Target
from brood_spark.tables.schema import Features, Schema
from brood_spark.tables.types import from_sql_name

SUREST = 1 - 1e-15
REASON = pa.struct({"feature": pa.string(), "reason": pa.string(), "value": pa.string(), "contribution": pa.float64()})
GUARD_COLUMNS = {
    "_novelty": pa.float64(),
    "_novel": pa.bool_(),
    "_novel_columns": pa.list_(pa.string()),
    "_priority": pa.float64(),
}


def added_names(target: Target, guarded: bool, reasons: bool, prefix: str) -> list[str]:
    """Names the columns that `predict` adds."""
    names = [
        "probability",
        "prediction",
        *target.class_columns,
        *(GUARD_COLUMNS if guarded else ()),
        *["_reasons"] * reasons,
    ]
    return [prefix + name for name in names]


def flagged(probability: np.ndarray, threshold: float, costs: np.ndarray | None) -> np.ndarray:
    """Flags the alerts. `costs` (n, 2), of a miss and of an alert, decide where there are any."""
    return probability >= threshold if costs is None else probability * costs[:, 0] > costs[:, 1]


class Prediction(NamedTuple):
    """What the steps make of some rows."""

    features: Features  # as they were read
    filled: Features  # as the members got them
    margins: np.ndarray  # the members' own log-odds
    probability: np.ndarray
    findings: Novelty | None  # None without a guard
    by_class: np.ndarray | None = None  # (n, classes): the probabilities of a model of many classes


@dataclass(frozen=True)
class Pipeline:
    """All its steps were fitted to the same rows."""

    inputs: Inputs
    ensemble: Members
    target: Target
    threshold: float
    ranges: np.ndarray  # (2, p): the lowest and highest training values
    guard: NoveltyPolicy | None = None
    queue: Queue | None = None  # with a guard
    reference: Reference | None = None  # format 1 has none
    learnt_rows: RowSketch | None = None  # formats 1 and 2 have none
    cost: Cost = Cost()  # noqa: RUF009 - it is frozen
    group: str | None = None  # the columns that `train` was given, which `evaluate` uses too
    weight: str | None = None
    prefix: str = ""
    accept_drift: bool = False
    absent_is_null: bool = False
    codes: Codes = field(default_factory=Codes)
    history: HistoryPlan | None = None  # makes some of the features from an event log, before all other steps

    @property
    def schema(self) -> Schema:
        return self.inputs.schema

    @functools.cached_property
    def needed_columns(self) -> list[str]:
        """The columns that scoring reads, with those that the history step makes."""
        return list(dict.fromkeys([*self.schema.names, *self.cost.columns]))

    @functools.cached_property
    def raw_columns(self) -> list[str]:
        """The columns that an input needs before the history step."""
        if not self.history:
            return self.needed_columns
        made = set(self.history.names)
        return list(dict.fromkeys([*self.history.inputs, *(name for name in self.needed_columns if name not in made)]))

    @functools.cached_property
    def number_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.schema.numeric, *self.cost.columns]))

    def added_schema(self, reasons: bool = False) -> pa.Schema:
        """Describes the columns that `predict` adds."""
        kinds = [pa.float64(), from_sql_name(self.target.type), *[pa.float64()] * len(self.target.classes)]
        kinds += GUARD_COLUMNS.values() if self.guard else ()
        kinds += [pa.list_(REASON)] * reasons
        return pa.schema(zip(added_names(self.target, bool(self.guard), reasons, self.prefix), kinds, strict=True))

    def under(self, settings: Settings) -> "Pipeline":
        """Returns the model with the costs, the threshold and the reasons' texts that a command's settings give."""
        check_codes(settings.codes, self.schema.names)
        hidden = tuple(dict.fromkeys([*self.codes.hidden, *settings.codes.hidden]))
        model = replace(self, codes=Codes(self.codes.names | settings.codes.names, hidden))
        model = model if settings.cost.miss is None else replace(model, cost=settings.cost)
        return model.with_threshold(settings.predict.threshold)

    def with_threshold(self, threshold: float | None) -> "Pipeline":
        """Returns the model with another threshold, if one is given. It then decides in place of any costs."""
        if threshold is None:
            return self
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold cannot be {threshold}. It is a probability, from 0 to 1.")
        return replace(self, threshold=threshold, cost=Cost(), target=replace(self.target, predicts_likeliest=False))

    def refuse_missing(self, names: Sequence[str], wanted: Sequence[str]) -> None:
        """Refuses an input whose columns `names` lack one of those `wanted`."""
        for name in wanted:
            if name not in names:
                what = "feature" if name in self.schema.names else "cost column"
                others = [other for other in names if other not in wanted]
                raise InputError(
                    f"The model needs the {what} {name!r}, and the input has none. {nearest(name, others)}"
                )

    def predict(self, features: Features, one_row: bool = False) -> Prediction:
        """Runs the guard and the members. `one_row` is quicker for a single row, and gives the same."""
        findings = self.guard.assess(features) if self.guard else None
        filled = self.guard.detector.gaps.filled(features) if self.guard else features
        if not isinstance(self.ensemble, ClassEnsembles):
            margins = self.ensemble.margins(filled, one_row)
            return Prediction(features, filled, margins, self.probability(margins, findings), findings)
        margins, shares = self.ensemble.margins_and_shares(filled, one_row)
        probability = self.probability(margins, findings)
        by_class = class_probabilities(probability, shares, self.ensemble.ordinary)
        return Prediction(features, filled, margins, probability, findings, by_class)

    def decide(self, prediction: Prediction, costs: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Flags the alerts, and gives each row's `prediction` as a place in `Target.predictions`."""
        alerts = flagged(prediction.probability, self.threshold, costs)
        if prediction.by_class is None or not isinstance(self.ensemble, ClassEnsembles):
            return alerts, alerts.astype(np.int8)
        ordinary = self.ensemble.ordinary
        if self.target.predicts_likeliest:
            alerts = prediction.by_class.argmax(axis=1) != ordinary
        is_ordinary = np.arange(len(self.target.classes)) == ordinary
        likeliest_rare = np.where(is_ordinary, -1, prediction.by_class).argmax(axis=1)
        return alerts, np.where(alerts, likeliest_rare, ordinary)

    def probability(self, margins: np.ndarray, findings: Novelty | None) -> np.ndarray:
        """Turns log-odds into probabilities, under the guard's floor."""
        return self.guard.probability(margins, findings) if self.guard and findings else special.expit(margins)

    def guard_columns(self, prediction: Prediction) -> list[np.ndarray]:
        """Computes the values of `GUARD_COLUMNS`, with the novel columns as feature numbers. Empty without a guard."""
        priority = self.priority(prediction)
        if not (self.guard and prediction.findings) or priority is None:
            return []
        novelty, novel, _ = prediction.findings
        novel_columns = self.guard.detector.novel_columns(prediction.features, novel)
        return [novelty, novel, novel_columns, priority]

    def priority(self, prediction: Prediction) -> np.ndarray | None:
        """Computes each row's place in the review queue. Returns None for a model without a guard."""
        if not (self.guard and self.queue and prediction.findings):
            return None
        return self.queue.priority(prediction.findings.novelty, self.guard.side * prediction.margins)

    @property
    def queues_positives(self) -> bool:
        """Whether it has a review queue that looks for the positive class."""
        return bool(self.guard and self.guard.side > 0)

    def contributions(self, prediction: Prediction) -> np.ndarray:
        """Splits the logit of `probability` among the features, the base value and the guard, (n, p + c + 2)."""
        self.require_log_odds()
        moved = prediction.probability != special.expit(prediction.margins)
        logit = special.logit(prediction.probability.clip(1 - SUREST, SUREST))
        guard = np.where(moved, logit - prediction.margins, 0.0)
        return np.column_stack([self.ensemble.contributions(prediction.filled), guard])

    def reasons(self, prediction: Prediction, most: int, one_row: bool = False) -> Reasons:
        """Picks up to `most` reasons for each row's score."""
        self.require_log_odds()
        names = self.schema.names
        contributions = self.ensemble.contributions(prediction.filled, one_row)
        return leading_reasons(contributions[:, : len(names)], self.codes, names, most)

    def require_log_odds(self) -> None:
        if not self.ensemble.in_log_odds:
            raise InputError("This model has format 1, whose scores cannot be explained exactly. Train it again.")
