"""Finds the columns of a log that could be its entities, its numbers and its categoricals."""

import re
from collections.abc import Sequence

import pyarrow as pa

from brood_spark.core.settings import Settings
from brood_spark.tables import roles
from brood_spark.tables.distinct import distinct_in
from brood_spark.tables.profile import Profile, Wanted, profile_of
from brood_spark.tables.source import Source
from brood_spark.tables.text_types import TextTypes
from brood_spark.tables.types import is_number, is_plain

_ACTOR_NAME = re.compile(
    r"card|shop|store|merchant|terminal|customer|client|user|account|device|patient|member|seller|buyer|sender|payee",
    re.IGNORECASE,
)
FEWEST_NAMED_ENTITIES = 10  # values, in a column that is named like an entity
FEWEST_ENTITIES = 100  # in any other column of text
MOST_ENTITIES_SHARE = 0.8  # of the rows: values must recur to have a past


def suggested_entities(source: Source, profile: Profile, settings: Settings) -> list[str]:
    """Returns the columns that look like entities: ids or text with many values, which recur."""

    def is_named_so(name: str) -> bool:
        return bool(roles.ENTITY_NAME.search(name) or _ACTOR_NAME.search(name))

    kinds = {name: source.schema.field(name).type for name in _open_columns(source, settings)}
    names = [name for name, kind in kinds.items() if pa.types.is_string(kind) or is_named_so(name)]
    types = TextTypes(source, profile, settings.csv)
    fewest = {}
    for name in names:
        column = profile.columns[name]
        holds_numbers = 2 * column.numbers.finite > column.present
        if is_named_so(name) and column.numbers.whole and not types.holds_dates(name):
            fewest[name] = FEWEST_NAMED_ENTITIES
        elif not holds_numbers and not types.holds_dates(name):
            fewest[name] = FEWEST_ENTITIES
    distinct = distinct_in(source, profile, list(fewest))
    return [
        name
        for name, least in fewest.items()
        if least <= distinct[name].count <= MOST_ENTITIES_SHARE * distinct[name].present
        and roles.by_values(name, None, distinct[name]) == roles.CATEGORICAL
    ]


def feature_candidates(source: Source, settings: Settings) -> tuple[list[str], list[str]]:
    """Returns the numbers and the categoricals that vary, in the table's order.

    A list that `settings.history` already gives is not searched for, and may come back incomplete.
    """
    declared = {*settings.features.categorical, *source.categoricals} - set(settings.features.numeric)
    names = [name for name in _open_columns(source, settings) if name not in settings.exclude]
    if settings.history.numbers:
        names = [name for name in names if name in declared or not is_number(source.schema.field(name).type)]
    profile = _profile(source, settings, names)
    if profile is None:
        return [], []
    types = TextTypes(source, profile, settings.csv)
    role_of = dict.fromkeys(declared, roles.CATEGORICAL) | dict.fromkeys(settings.features.numeric, roles.NUMERIC)
    numbers = {}
    for name in (name for name in names if name not in role_of):
        conversion = types.as_feature(name)
        if is_number(conversion.type if conversion else source.schema.field(name).type):
            numbers[name] = profile.columns[name].numbers
            if role := roles.by_range(name, numbers[name], profile.rows):
                role_of[name] = role
        elif types.holds_dates(name):
            role_of[name] = roles.DATES
    counted = [name for name in names if role_of.get(name, roles.CATEGORICAL) == roles.CATEGORICAL]
    distinct = distinct_in(source, profile, counted)
    for name in counted:
        role_of.setdefault(name, roles.by_values(name, numbers.get(name), distinct[name]))
    ranges = {name: profile.columns[name].numbers for name in names if role_of[name] == roles.NUMERIC}
    return (
        [name for name, values in ranges.items() if values.low < values.high],
        [name for name in counted if role_of[name] == roles.CATEGORICAL and distinct[name].count > 1],
    )


def _open_columns(source: Source, settings: Settings) -> list[str]:
    """Returns the columns of plain values to which the settings give no other role."""
    taken = {settings.label, settings.time, settings.id, settings.weight, settings.group, settings.brood.score_column}
    taken |= {*settings.entity, *settings.split_column, *source.unusable, *source.lacking}
    return [field.name for field in source.schema if is_plain(field.type) and field.name not in taken]


def _profile(source: Source, settings: Settings, names: Sequence[str]) -> Profile | None:
    return profile_of(source, Wanted(settings.csv.missing), names) if names else None
