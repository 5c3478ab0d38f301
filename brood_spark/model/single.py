"""Scores one row, given as a mapping, without building a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from brood_spark.core.settings.definitions import Cost
from brood_spark.inputs.single_row import numbers_of, plain_value
from brood_spark.model.pipeline import Pipeline, added_names, flagged
from brood_spark.tables.description import bad_amounts
from brood_spark.tables.schema import Features


def score_one(model: Pipeline, row: Mapping[Any, object]) -> dict[str, object]:
    """Computes the columns that `predict` adds. As in a table, a key that is no string counts by its text."""
    schema = model.schema
    by_name = {str(key): value for key, value in row.items()}
    needed = model.needed_columns
    if not by_name.keys() >= set(needed):
        model.refuse_missing(list(by_name), needed)
    values = {name: plain_value(by_name[name]) for name in needed}
    numbers = numbers_of(model.inputs, values, model.number_columns)
    codes = [codes.code(values[name]) for name, codes in zip(schema.categorical, schema.level_codes, strict=True)]
    features = Features(np.array([[numbers[name] for name in schema.numeric]], float), np.array([codes], np.int32))

    prediction = model.predict(features, one_row=True)
    alert = flagged(prediction.probability, model.threshold, _costs(model.cost, numbers))[0]
    added: list[object] = [float(prediction.probability[0]), model.target.positive if alert else model.target.negative]
    if guard_columns := model.guard_columns(prediction):
        novelty, novel, novel_features, priority = (column[0].tolist() for column in guard_columns)
        added += [novelty, novel, [schema.names[feature] for feature in novel_features if feature >= 0], priority]
    return dict(zip(added_names(bool(model.guard), False, model.prefix), added, strict=True))


def _costs(cost: Cost, numbers: Mapping[str, float]) -> np.ndarray | None:
    if cost.miss is None:
        return None
    for name in cost.columns:
        if not numbers[name] >= 0:
            raise bad_amounts(name, "costs")
    return np.array([[numbers[given] if isinstance(given, str) else given for given in (cost.miss, cost.alert)]], float)
