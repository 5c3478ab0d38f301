"""Scores one row, given as a mapping, without building a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from brood_spark.core.settings.definitions import Cost
from brood_spark.errors import InputError
from brood_spark.inputs.single_row import numbers_of, plain_value
from brood_spark.model.pipeline import Pipeline, Prediction, added_names
from brood_spark.model.reasons import reason_texts
from brood_spark.tables.description import bad_amounts
from brood_spark.tables.levels import verbatim
from brood_spark.tables.schema import Features


def checked_row(model: Pipeline, row: Mapping[Any, object], needed: Sequence[str]) -> dict[str, object]:
    """Refuses a row that lacks a needed key, unless the model reads those as null. A key counts by its text."""
    by_name = {str(key): value for key, value in row.items()}
    if all(map(by_name.__contains__, needed)):
        return by_name
    if model.history and not by_name.keys() & model.history.names and set(model.history.names) <= set(needed):
        raise InputError("This model needs each entity's history. Score rows with `model.stream(log).predict_one`.")
    if not model.absent_is_null:
        try:
            model.refuse_missing(list(by_name), needed)
        except InputError as error:
            raise InputError(f"{error} To read absent keys as null, train with predict.absent_is_null.") from None
    return dict.fromkeys(needed) | by_name


def score_one(model: Pipeline, row: Mapping[Any, object], reasons: int = 0) -> dict[str, object]:
    """Computes the columns that `predict` adds."""
    schema = model.schema
    by_name = checked_row(model, row, model.needed_columns)
    values = {name: plain_value(by_name[name]) for name in model.needed_columns}
    numbers = numbers_of(model.inputs, values, model.number_columns)
    codes = [codes.code(values[name]) for name, codes in zip(schema.categorical, schema.level_codes, strict=True)]
    features = Features(np.array([[numbers[name] for name in schema.numeric]], float), np.array([codes], np.int32))

    prediction = model.predict(features, one_row=True)
    _, predicted = model.decide(prediction, _costs(model.cost, numbers))
    added: list[object] = [float(prediction.probability[0]), model.target.predictions[predicted[0]]]
    if prediction.by_class is not None:
        added += prediction.by_class[0].tolist()
    if guard_columns := model.guard_columns(prediction):
        novelty, novel, novel_features, priority = (column[0].tolist() for column in guard_columns)
        added += [novelty, novel, [schema.names[feature] for feature in novel_features if feature >= 0], priority]
    if reasons:
        added.append(_reasons(model, prediction, reasons, values, numbers))
    return dict(zip(added_names(model.target, bool(model.guard), bool(reasons), model.prefix), added, strict=True))


def _reasons(
    model: Pipeline, prediction: Prediction, most: int, values: Mapping[str, object], numbers: Mapping[str, float]
) -> list[dict[str, object]]:
    if not isinstance(most, int) or most < 0:
        raise InputError(f"reasons cannot be {most!r}. Give the number of reasons.")
    names = model.schema.names
    texts = reason_texts(model.codes, names)
    given, features, contributions = (array[0] for array in model.reasons(prediction, most, one_row=True))

    def shown(name: str) -> str | None:
        is_number_as_text = isinstance(values[name], str) and name in numbers and name not in model.schema.dates
        return verbatim(numbers[name] if is_number_as_text else values[name])

    return [
        {"feature": names[place], "reason": texts[place], "value": shown(names[place]), "contribution": contribution}
        for place, contribution in zip(features[given].tolist(), contributions[given].tolist(), strict=True)
    ]


def _costs(cost: Cost, numbers: Mapping[str, float]) -> np.ndarray | None:
    if cost.miss is None:
        return None
    for name in cost.columns:
        if not numbers[name] >= 0:
            raise bad_amounts(name, "costs")
    return np.array([[numbers[given] if isinstance(given, str) else given for given in (cost.miss, cost.alert)]], float)
