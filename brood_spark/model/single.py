"""Scores one row, given as a mapping, without building a table."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from brood_spark.errors import InputError
from brood_spark.model.batches import added_names, needed_by, refuse_missing
from brood_spark.model.pipeline import Pipeline, flagged, scores_of
from brood_spark.tables.description import bad_amounts
from brood_spark.tables.levels import MISSING_WORDS
from brood_spark.tables.schema import Features


def score_one(model: Pipeline, row: Mapping[str, object]) -> dict[str, object]:
    schema = model.schema
    values = {name: _plain(row[name]) for name in needed_by(model) if name in row}
    if len(values) < len(needed_by(model)):
        refuse_missing(model, list(row.keys()), needed_by(model))
    x = np.array([[_number(name, values[name]) for name in schema.numeric]], float)
    codes = [codes.code(values[name]) for name, codes in zip(schema.categorical, schema.level_codes, strict=True)]
    scores = scores_of(Features(x, np.array([codes], np.int32)), model.ensemble.margins_of_one, model.prudence)
    alert = flagged(scores.probability, model.threshold, _costs(model, values))[0]
    added: list[object] = [float(scores.probability[0]), model.outcome.positive if alert else model.outcome.negative]
    if model.prudence and (assessment := scores.assessment):
        strange = [schema.names[feature] for feature in model.prudence.strange_columns(assessment)[0] if feature >= 0]
        priority = model.prudence.guard.priority(assessment.novelty, scores.margins)
        added += [float(assessment.novelty[0]), bool(assessment.novel[0]), strange, float(priority[0])]
    return dict(zip(added_names(bool(model.prudence), False, model.prefix), added, strict=True))


def _plain(value: object) -> object:
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.generic) else value


def _number(name: str, value: object) -> float:
    """NaN for what is missing or infinite."""
    if value is None or (isinstance(value, str) and value.strip().lower() in MISSING_WORDS):
        return math.nan
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name!r} held numbers in training, and holds {value!r} here.") from error
    return number if math.isfinite(number) else math.nan


def _costs(model: Pipeline, values: Mapping[str, object]) -> np.ndarray | None:
    if model.cost.miss is None:
        return None
    costs = []
    for cost in (model.cost.miss, model.cost.alert):
        if isinstance(cost, str) and not _number(cost, values[cost]) >= 0:
            raise bad_amounts(cost, "costs")
        costs.append(_number(cost, values[cost]) if isinstance(cost, str) else cost)
    return np.array([costs], float)
