"""Scores Arrow batches: the columns that `predict` adds, and those of `explain`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.settings import Csv, Settings
from brood_spark.inputs.reading import NumberReader
from brood_spark.model.drift import Observed
from brood_spark.model.pipeline import REASON, Pipeline, Prediction
from brood_spark.model.reasons import reason_texts
from brood_spark.tables.description import costs_in
from brood_spark.tables.levels import verbatim
from brood_spark.tables.profile import Profile
from brood_spark.tables.source import Source, column_of, refuse_clashes

CLASH_REMEDY = "Rename it, or have the added columns named otherwise with --set predict.prefix=new_"


def check_columns(model: Pipeline, source: Source, wanted: list[str]) -> None:
    """Refuses a table that lacks one of the `wanted` columns, or holds it in a type that cannot be read."""
    model.refuse_missing(source.names, wanted)
    model.inputs.check_types(source, wanted)


class ScoredBatch(NamedTuple):
    numbers: pa.Table  # the batch, with its numbers read
    prediction: Prediction
    costs: np.ndarray | None
    alerts: np.ndarray
    predicted: np.ndarray  # places in `Target.predictions`
    observed: Observed


@dataclass(frozen=True)
class BatchScorer:
    """A model with the reading of one table. It holds no engine, so tasks can carry it."""

    model: Pipeline
    reader: NumberReader
    reasons: int = 0

    @staticmethod
    def of(model: Pipeline, source: Source, settings: Settings, profile: Profile | None = None) -> "BatchScorer":
        """Prepares to score a table, or refuses one that lacks what the model needs."""
        check_columns(model, source, model.needed_columns)
        if settings.reasons:
            model.require_log_odds()
        reader = model.inputs.reader(source, model.number_columns, settings.csv, profile)
        return BatchScorer(replace(model, prefix=settings.predict.prefix or model.prefix), reader, settings.reasons)

    @property
    def added_schema(self) -> pa.Schema:
        return self.model.added_schema(bool(self.reasons))

    def refuse_clashes(self, names: list[str]) -> None:
        refuse_clashes(names, self.added_schema.names, CLASH_REMEDY)

    def scored(self, table: pa.Table) -> ScoredBatch:
        model = self.model
        numbers = self.reader(table)
        prediction = model.predict(model.schema.features(numbers))
        costs = costs_in(numbers, model.cost)
        alerts, predicted = model.decide(prediction, costs)
        return ScoredBatch(numbers, prediction, costs, alerts, predicted, Observed.of(model, prediction, alerts))

    def added(self, table: pa.Table) -> tuple[pa.Table, Observed]:
        """Computes the columns that `predict` adds to a batch, and the batch's counts for the drift figures."""
        model = self.model
        schema = self.added_schema
        batch = self.scored(table)
        labels = pa.array([str(label) for label in model.target.predictions])
        columns = [batch.prediction.probability, labels.cast(schema.types[1]).take(batch.predicted)]
        if batch.prediction.by_class is not None:
            columns += list(batch.prediction.by_class.T)
        if guard_columns := model.guard_columns(batch.prediction):
            novelty, novel, features, priority = guard_columns
            names = pa.array(model.schema.names).take(features[features >= 0])
            columns += [novelty, novel, _lists(features >= 0, names), priority]
        if self.reasons:
            columns.append(self._reasons(table, batch))
        return pa.table(columns, schema=schema), batch.observed

    def _reasons(self, table: pa.Table, batch: ScoredBatch) -> pa.Array:
        names = self.model.schema.names
        reasons = self.model.reasons(batch.prediction, self.reasons)
        rows = np.nonzero(reasons.given)[0]
        features = reasons.features[reasons.given]
        values = np.empty(len(features), object)
        for feature in np.unique(features):
            named = features == feature
            shown = table if names[feature] in self.reader.times else batch.numbers
            values[named] = list(map(verbatim, column_of(shown, names[feature]).take(rows[named]).to_pylist()))
        fields = [
            pa.array(names).take(features),
            pa.array(reason_texts(self.model.codes, names)).take(features),
            pa.array(values, pa.string()),
            pa.array(reasons.contributions[reasons.given]),
        ]
        return _lists(reasons.given, pa.StructArray.from_arrays(fields, fields=list(REASON)))


@dataclass(frozen=True)
class Explainer:
    """Turns a batch into its SHAP values."""

    model: Pipeline
    reader: NumberReader

    @staticmethod
    def of(model: Pipeline, source: Source, csv: Csv) -> "Explainer":
        model.require_log_odds()
        check_columns(model, source, model.schema.names)
        refuse_clashes(model.schema.names, ["_base", "_guard"], "Train again with another name for it")
        return Explainer(model, model.inputs.reader(source, model.schema.numeric, csv))

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, pa.float64()) for name in (*self.model.schema.names, "_base", "_guard"))

    def __call__(self, table: pa.Table) -> pa.Table:
        prediction = self.model.predict(self.model.schema.features(self.reader(table)))
        return pa.table(list(self.model.contributions(prediction).T), schema=self.schema)


def _lists(present: np.ndarray, values: pa.Array) -> pa.Array:
    """Builds a list for each row of `present` (n, ·), which flags the places that `values` fill."""
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(present.sum(axis=1))).astype(np.int32), values)
