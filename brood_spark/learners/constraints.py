"""Constraints, which users state on their own columns, and XGBoost needs on the matrix that an encoding gives it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.settings import Settings
from brood_spark.encoders.encoder import Encoder
from brood_spark.errors import InputError, nearest
from brood_spark.tables.schema import Schema


@dataclass(frozen=True)
class Constraints:
    """Monotone and interaction constraints. Features go by their places in `Schema.names`."""

    signs: Mapping[int, int]  # 1 where the probability may only rise, and -1 where it may only fall
    interactions: Sequence[Sequence[int]] | None = None  # the groups of features that may share a branch

    @staticmethod
    def of(settings: Settings, schema: Schema, order: Sequence[str]) -> "Constraints":
        """Reads the settings. `order` has the features as the input does, for constraints that go by position."""
        stated = [("features.increasing", name, 1) for name in settings.features.increasing]
        stated += [("features.decreasing", name, -1) for name in settings.features.decreasing]
        given = _monotone(settings.xgboost.get("monotone_constraints"), order)
        stated += [("xgboost.monotone_constraints", name, sign) for name, sign in given.items() if sign]
        signs: dict[int, int] = {}
        for setting, name, sign in stated:
            if name in schema.categorical:
                raise InputError(f"{setting} names {name!r}, a categorical, whose levels have no order. Leave it out.")
            if signs.setdefault(_place(setting, name, schema), sign) != sign:
                raise InputError(f"The probability cannot both only rise and only fall in {name!r}. Choose one.")
        groups = _interactions(settings.xgboost.get("interaction_constraints"), order)
        places = [[_place("xgboost.interaction_constraints", name, schema) for name in group] for group in groups]
        return Constraints(signs, places or None)

    def matrix_signs(self, encoder: Encoder) -> np.ndarray:
        """Gives the sign of each column of the matrix. A flag for nulls is free: a null is neither high nor low."""
        signs = np.zeros(len(encoder.matrix_types()), int)
        numeric = np.flatnonzero(encoder.active[: encoder.numeric_count])
        signs[: len(numeric)] = [self.signs.get(feature, 0) for feature in numeric.tolist()]
        return signs

    def matrix_groups(self, encoder: Encoder) -> list[list[int]]:
        """Lists the groups of the matrix's columns that may share a branch."""
        features = encoder.matrix_features()
        groups = [np.flatnonzero(np.isin(features, group)).tolist() for group in self.interactions or ()]
        return [group for group in groups if group] or [[0]]

    def underivable(self, schema: Schema) -> set[int]:
        """Lists the features that no derived column may transform or combine, since it could break a constraint."""
        return set(range(len(schema.names))) if self.interactions else set(self.signs)


def _place(setting: str, name: str, schema: Schema) -> int:
    if name not in schema.names:
        raise InputError(f"{setting} names {name!r}, which is not a feature. {nearest(name, schema.names)}")
    return schema.names.index(name)


def _parsed(setting: str, given: object) -> object:
    """Parses constraints that are given as text, which XGBoost also takes."""
    try:
        return (
            json.loads(given.replace("(", "[").replace(")", "]").replace(",]", "]"))
            if isinstance(given, str)
            else given
        )
    except ValueError as error:
        raise InputError(f"Setting {setting} cannot be {given!r}. Give a list.") from error


def _monotone(given: object, order: Sequence[str]) -> Mapping[str, int]:
    signs = _parsed("xgboost.monotone_constraints", given) or {}
    if isinstance(signs, list | tuple) and len(signs) == len(order):
        signs = dict(zip(order, signs, strict=True))
    if not isinstance(signs, Mapping) or any(sign not in (-1, 0, 1) for sign in signs.values()):
        raise InputError(
            f"xgboost.monotone_constraints needs 1, 0 or -1 for each of the {len(order)} features, in the input's "
            "order. It is safer to name them in features.increasing and features.decreasing."
        )
    return {name: int(sign) for name, sign in signs.items()}


def _interactions(given: object, order: Sequence[str]) -> list[list[str]]:
    groups = _parsed("xgboost.interaction_constraints", given) or []
    by_place = dict[object, str](enumerate(order))
    if not isinstance(groups, list | tuple) or not all(isinstance(group, list | tuple) for group in groups):
        raise InputError("xgboost.interaction_constraints needs lists of the features' names.")
    return [[by_place.get(feature, str(feature)) for feature in group] for group in groups]
