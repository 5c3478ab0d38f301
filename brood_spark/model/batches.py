"""Scores Arrow batches: the columns that `predict` adds, and those of `explain`."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.settings import Csv, Settings
from brood_spark.errors import InputError, nearest
from brood_spark.model.drift import Observed
from brood_spark.model.pipeline import Pipeline, Scores, flagged
from brood_spark.tables import types
from brood_spark.tables.description import costs_in
from brood_spark.tables.levels import verbatim
from brood_spark.tables.profile import Profile, Wanted, profile_of
from brood_spark.tables.schema import Features
from brood_spark.tables.source import Source, column_of, refuse_clashes
from brood_spark.tables.text_types import Conversion, TextTypes, converted

REASON = pa.struct([("feature", pa.string()), ("value", pa.string()), ("contribution", pa.float64())])
GUARD_COLUMNS = {
    "_novelty": pa.float64(),
    "_novel": pa.bool_(),
    "_novel_columns": pa.list_(pa.string()),
    "_priority": pa.float64(),
}
CLASH_REMEDY = "Rename it, or have the added columns named otherwise with --set predict.prefix=new_"


def added_names(guarded: bool, reasons: bool, prefix: str) -> list[str]:
    names = ["probability", "prediction", *(GUARD_COLUMNS if guarded else ()), *["_reasons"] * reasons]
    return [prefix + name for name in names]


def needed_by(model: Pipeline) -> list[str]:
    return list(dict.fromkeys([*model.schema.names, *model.cost.columns]))


def refuse_missing(model: Pipeline, names: list[str], wanted: list[str]) -> None:
    for name in wanted:
        if name not in names:
            what = "feature" if name in model.schema.names else "cost column"
            others = [other for other in names if other not in wanted]
            raise InputError(f"The model needs the {what} {name!r}, and the input has none. {nearest(name, others)}")


def check_columns(model: Pipeline, source: Source, wanted: list[str]) -> None:
    refuse_missing(model, source.names, wanted)
    source.require_everywhere(wanted)
    for name in wanted:
        kind = source.schema.field(name).type
        numeric = name not in model.schema.categorical
        if not (types.is_plain(kind) or pa.types.is_null(kind) or (types.is_moment(kind) and not numeric)):
            held = "numbers" if numeric else "levels"
            raise InputError(f"The column {name!r} held {held} in training, and holds {kind} here. Cast it first.")


def conversions_for(
    numbers: list[str], source: Source, csv: Csv, profile: Profile | None = None
) -> dict[str, Conversion]:
    """For those of the columns `numbers` that are stored as text. Without a `profile`, that takes a pass."""
    texts = [name for name in dict.fromkeys(numbers) if pa.types.is_string(source.schema.field(name).type)]
    if not texts or not (profile := profile or profile_of(source, Wanted(csv.missing), texts)):
        return {}
    text_types = TextTypes(source, profile, csv)
    found = {name: text_types.as_feature(name, profile.columns[name].kinds.keys() != {"boolean"}) for name in texts}
    return {name: conversion for name, conversion in found.items() if conversion}


class ScoredBatch(NamedTuple):
    features: Features
    scores: Scores
    costs: np.ndarray | None
    alerts: np.ndarray
    observed: Observed


@dataclass(frozen=True)
class Scorer:
    """It holds no engine, so tasks can carry it."""

    model: Pipeline
    conversions: Mapping[str, Conversion]
    prefix: str = ""
    reasons: int = 0

    @staticmethod
    def of(model: Pipeline, source: Source, settings: Settings, profile: Profile | None = None) -> "Scorer":
        """Refuses a table that lacks what the model needs."""
        check_columns(model, source, needed_by(model))
        if settings.reasons:
            model.require_log_odds()
        conversions = conversions_for([*model.schema.numeric, *model.cost.columns], source, settings.csv, profile)
        return Scorer(model, conversions, settings.predict.prefix or model.prefix, settings.reasons)

    @functools.cached_property
    def added_schema(self) -> pa.Schema:
        kinds = [pa.float64(), types.from_sql_name(self.model.outcome.type)]
        kinds += GUARD_COLUMNS.values() if self.model.prudence else ()
        kinds += [pa.list_(REASON)] * bool(self.reasons)
        return pa.schema(
            zip(added_names(bool(self.model.prudence), bool(self.reasons), self.prefix), kinds, strict=True)
        )

    def refuse_clashes(self, names: list[str]) -> None:
        refuse_clashes(names, self.added_schema.names, CLASH_REMEDY)

    def scored(self, table: pa.Table) -> ScoredBatch:
        model = self.model
        numbers = converted(table, self.conversions)
        features = model.schema.features(numbers)
        scores = model.score(features)
        costs = costs_in(numbers, model.cost)
        alerts = flagged(scores.probability, model.threshold, costs)
        return ScoredBatch(features, scores, costs, alerts, model.observe(features, scores, alerts))

    def added(self, table: pa.Table) -> tuple[pa.Table, Observed]:
        model = self.model
        batch = self.scored(table)
        scores = batch.scores
        labels = pa.array([str(label) for label in (model.outcome.negative, model.outcome.positive)])
        columns = [scores.probability, labels.cast(self.added_schema.types[1]).take(batch.alerts.astype(np.int8))]
        if model.prudence and scores.assessment:
            strange = model.prudence.strange_columns(scores.assessment)
            names = pa.array(model.schema.names).take(strange[strange >= 0])
            priority = model.prudence.guard.priority(scores.assessment.novelty, scores.margins)
            columns += [scores.assessment.novelty, scores.assessment.novel, _lists(strange >= 0, names), priority]
        if self.reasons:
            columns.append(self._reasons(converted(table, self.conversions), scores))
        return pa.table(columns, schema=self.added_schema), batch.observed

    def _reasons(self, table: pa.Table, scores: Scores) -> pa.Array:
        names = self.model.schema.names
        contributions = self.model.contributions(scores)[:, : len(names)]
        leading = np.argsort(-contributions, axis=1, kind="stable")[:, : self.reasons]
        rows = np.arange(len(table)).repeat(leading.shape[1])
        features = leading.ravel()
        values = np.empty(len(features), object)
        for feature in np.unique(features):
            named = features == feature
            values[named] = list(map(verbatim, column_of(table, names[feature]).take(rows[named]).to_pylist()))
        fields = [
            pa.array(names).take(features),
            pa.array(values, pa.string()),
            pa.array(contributions[rows, features]),
        ]
        return _lists(leading >= 0, pa.StructArray.from_arrays(fields, fields=list(REASON)))


@dataclass(frozen=True)
class Explainer:
    model: Pipeline
    conversions: Mapping[str, Conversion]

    @staticmethod
    def of(model: Pipeline, source: Source, csv: Csv) -> "Explainer":
        model.require_log_odds()
        check_columns(model, source, model.schema.names)
        refuse_clashes(model.schema.names, ["_base", "_guard"], "Train again with another name for it")
        return Explainer(model, conversions_for(list(model.schema.numeric), source, csv))

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, pa.float64()) for name in (*self.model.schema.names, "_base", "_guard"))

    def __call__(self, table: pa.Table) -> pa.Table:
        scores = self.model.score(self.model.schema.features(converted(table, self.conversions)))
        return pa.table(list(self.model.contributions(scores).T), schema=self.schema)


def _lists(present: np.ndarray, values: pa.Array) -> pa.Array:
    """A list for each row of `present` (n, ·), which flags the places that `values` fill."""
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(present.sum(axis=1))).astype(np.int32), values)
