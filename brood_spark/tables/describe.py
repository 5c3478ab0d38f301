"""Looks at a table once, to find its classes and its features, and refuses what cannot work."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from brood_spark.core.labels import positive_class
from brood_spark.core.progress import log
from brood_spark.core.settings import Settings, limits
from brood_spark.errors import InputError
from brood_spark.tables import roles as rules
from brood_spark.tables import times
from brood_spark.tables.date_text import CLOCK
from brood_spark.tables.description import Description, TableFacts, bad_amounts
from brood_spark.tables.distinct import Distinct, distinct_in
from brood_spark.tables.label import Classes
from brood_spark.tables.levels import levels_of
from brood_spark.tables.old_scores import old_score_columns
from brood_spark.tables.profile import ColumnProfile, Profile, Wanted, parts_in, profiled
from brood_spark.tables.roles import CATEGORICAL, NUMERIC, Role
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source, column_of, refuse_clashes
from brood_spark.tables.stability import changed_columns, changing_column
from brood_spark.tables.text_types import Conversion, TextTypes, converted_schema
from brood_spark.tables.types import is_number

RESERVED = ("_origin", "_parent", "_class", "_target", "_weight", "_split")


def profile_to_describe(source: Source, settings: Settings) -> Profile:
    """Makes the pass that `describe` starts from."""
    return profiled(source, _wanted(source, settings, _known_roles(source, settings)), settings.where)


def describe(source: Source, settings: Settings, profile: Profile | None = None) -> Description:
    """Profiles a table, unless that is done, and returns its classes and each column's role and type.

    Types and roles are inferred from all rows, without their labels.
    """
    known = _known_roles(source, settings)
    profile = profile or profile_to_describe(source, settings)
    types = TextTypes(source, profile, settings.csv)
    label = str(settings.label)
    named = rules.named_roles(source, settings)
    known |= {name: rules.OLD_SCORE for name in old_score_columns(profile, label) if name not in named}
    _check_split_columns(profile, settings.split_column)
    classes = Classes.of(label, types)
    counts = classes.counts_in(profile.columns[label])
    positive = _positive(classes, counts, profile, settings)

    amounts = dict.fromkeys(settings.cost.columns, "costs") | ({settings.weight: "weights"} if settings.weight else {})
    required = [*settings.features.numeric, *amounts, *filter(None, [settings.brood.score_column])]
    open_columns = [name for name in source.names if name not in known and name not in source.categoricals]
    inferred = {name: types.as_feature(name, name in required) for name in (*open_columns, *required)}
    conversions = {name: conversion for name, conversion in inferred.items() if conversion}
    roles, distinct = _roles(types, profile, known, conversions)
    if source.may_change:
        roles |= _changing_roles(source, profile, roles)
    source.require_everywhere(name for name, role in roles.items() if role.name not in ("carried", "id"))
    for name, what in amounts.items():
        check_amounts(name, what, profile)
    schema = _schema(roles, distinct, conversions)
    _check_features(schema, roles, profile)
    for name in open_columns:
        if rules.may_be_serial_dates(name, profile.columns[name].numbers):
            log.warning("%r looks like a spreadsheet's serial dates. To use it as dates, format it so.", name)

    written = _written(types, roles, conversions)
    output_schema = converted_schema(source.schema, written)
    if source.text_file:
        output_schema = output_schema.set(source.names.index(label), pa.field(label, classes.values.type))
    infinite = {name: profile.columns[name].numbers.infinite for name in schema.numeric}
    return Description(
        settings=settings,
        roles=roles,
        schema=schema,
        classes=classes,
        counts=counts,
        positive=positive,
        numbers={name: conversions[name] for name in (*schema.names, *required) if name in conversions},
        written=written,
        written_label=source.text_file,
        output_schema=output_schema,
        time_reading=_time_reading(settings.time, profile) if settings.time else None,
        fingerprint=profile.fingerprint(source.schema),
        facts=TableFacts(
            label=label,
            positive=None if positive is None else classes.labels[positive],
            classes=dict(zip(map(str, classes.labels), counts.tolist(), strict=True)),
            null_labels=profile.rows - int(counts.sum()),
            infinite_values={name: count for name, count in infinite.items() if count},
            features={name: role.name for name, role in roles.items()},
            left_out={name: role.reason for name, role in roles.items() if role.reason},
        ),
    )


def check_amounts(name: str, what: str, profile: Profile) -> None:
    numbers = profile.columns[name].numbers
    if numbers.finite < profile.rows or numbers.low < 0:
        raise bad_amounts(name, what)


def _known_roles(source: Source, settings: Settings) -> dict[str, Role]:
    """Returns the column roles that follow from the schema and the settings, without reading any rows."""
    refuse_clashes(source.names, RESERVED)
    roles = {field.name: role for field in source.schema if (role := rules.by_type(field.type))}
    roles |= {name: Role("carried", reason) for name, reason in source.unusable.items()}
    roles |= rules.named_roles(source, settings)
    source.require(settings.cost.columns, "A cost setting")
    for name in settings.cost.columns:
        rules.check_holds_numbers("A cost setting", name, source.schema.field(name).type)
    if (count := sum(roles.get(name, NUMERIC).is_feature for name in source.names)) > limits.FEATURES:
        raise InputError(f"The input has {count:,} features, and the limit is {limits.FEATURES:,}. Use --exclude.")
    return roles


def _wanted(source: Source, settings: Settings, known: dict[str, Role]) -> Wanted:
    ids = [name for name in source.names if name not in known and rules.ID_NAME.search(name)]
    return Wanted(
        missing=settings.csv.missing,
        tallied={
            *(name for name in source.names if name.endswith("prediction")),  # its classes name the old scores
            str(settings.label),
            *settings.split_column,
            *settings.features.categorical,
            *source.categoricals,
            *ids,
        },
        verbatim={name for name, role in known.items() if not role.is_feature} | set(ids),
        times=[settings.time] if settings.time else [],
        label=settings.label,
        split_column=settings.split_column[0] if len(settings.split_column) == 1 else None,
    )


def _changing_roles(source: Source, profile: Profile, roles: dict[str, Role]) -> dict[str, Role]:
    """Returns the role `CHANGING` for each carried column that changes between passes, such as the time of loading.

    It refuses any other column that changes, since the job uses it.
    """
    changed = changed_columns(source, profile)
    for name in changed:
        if roles[name].name != "carried":
            raise changing_column(name)
    return dict.fromkeys(changed, rules.CHANGING)


def _check_split_columns(profile: Profile, names: Iterable[str]) -> None:
    for name in names:
        column = profile.columns[name]
        held = "many different values" if column.tally is None else "nulls" if column.present < profile.rows else None
        if column.tally is not None:
            values = column_of(column.tally, "values")
            held = max(map(repr, values.filter(parts_in(values) < 0).to_pylist()), default=held)
        if held:
            raise InputError(
                f"The column {name!r} sets the split, and holds {held}. Every row needs train, valid or test."
            )


def _time_reading(name: str, profile: Profile) -> str:
    column = profile.columns[name]
    reading = times.chosen_reading(name, column.readings, column.example)
    if reading == CLOCK:
        raise InputError(
            f"The column {name!r} holds times of day such as {column.example!r}. --time needs their dates."
        )
    present = sum(seen.cells for seen in column.kinds.values()) if column.kinds else column.present
    holds_numbers = reading == times.NUMBER or (column.numbers.finite and not column.kinds)
    if (column.numbers.finite if holds_numbers else present) < profile.rows:
        raise InputError(f"The column {name!r} sets the split, and holds nulls. Every row needs a number or a date.")
    return reading


def _positive(classes: Classes, counts: np.ndarray, profile: Profile, settings: Settings) -> int | None:
    """Returns the positive class's index, or None among more than two classes unless --positive names it.

    It refuses fewer than two classes. With a split column, its training rows decide.
    """
    if len(classes.labels) < 2:
        held = f"one class only, {classes.labels[0]!r}" if classes.labels else "nulls only"
        raise InputError(f"The label {classes.name!r} holds {held}. The input needs rows of two classes.")
    if len(settings.split_column) == 1:
        counts = classes.counts_in(profile.training_labels)
        if np.count_nonzero(counts) < 2:
            raise InputError(
                f"The train rows of {settings.split_column[0]!r} need two classes. Check the split column."
            )
    return positive_class(classes.labels, counts, settings.positive, "--positive", ask=True)


def _roles(
    types: TextTypes, profile: Profile, known: dict[str, Role], conversions: dict[str, Conversion]
) -> tuple[dict[str, Role], dict[str, Distinct]]:
    """Returns every column's role, and the distinct values of the columns that were inspected to decide it."""
    source = types.source
    roles = {name: rules.DATES if types.holds_dates(name) else CATEGORICAL for name in source.categoricals} | known
    numbers = {}
    for field in converted_schema(source.schema, conversions):
        name = field.name
        if is_number(field.type) and roles.get(name, NUMERIC) == NUMERIC:
            numbers[name] = profile.columns[name].numbers
            role = (
                NUMERIC if name in roles and numbers[name].finite else rules.by_range(name, numbers[name], profile.rows)
            )
            roles |= {name: role} if role else {}
        elif name not in roles and types.holds_dates(name):
            roles[name] = rules.DATES
        elif pa.types.is_null(field.type) and roles[name].is_feature:
            roles[name] = rules.ALL_NULL
    distinct = distinct_in(
        source, profile, [name for name in source.names if roles.get(name, CATEGORICAL) == CATEGORICAL]
    )
    for name, values in distinct.items():
        roles.setdefault(name, rules.by_values(name, numbers.get(name), values))
    return {name: roles[name] for name in source.names}, distinct


def _schema(roles: dict[str, Role], distinct: dict[str, Distinct], conversions: dict[str, Conversion]) -> Schema:
    categorical = [name for name, role in roles.items() if role == CATEGORICAL]
    if sum(distinct[name].count for name in categorical) > limits.LEVELS:
        raise InputError(
            f"The categoricals have over {limits.LEVELS:,} levels in all, the most in "
            f"{max(categorical, key=lambda name: distinct[name].count)!r}. Group its levels, or use --exclude."
        )

    def levels(name: str) -> list[str]:
        values = distinct[name].listed()
        return levels_of(
            conversions[name](pa.array(values, pa.string())).to_pylist() if name in conversions else values
        )

    numeric = [name for name, role in roles.items() if role == NUMERIC]
    return Schema(numeric, categorical, list(map(levels, categorical)))


def _check_features(schema: Schema, roles: dict[str, Role], profile: Profile) -> None:
    columns: list[ColumnProfile] = [profile.columns[name] for name in schema.numeric]
    varies = any(column.numbers.low < column.numbers.high for column in columns)
    if not varies and all(len(levels) < 2 for levels in schema.levels):
        for name in (name for name, role in roles.items() if role == rules.VECTOR):
            raise InputError(
                f"The features seem to be in the Vector column {name!r}, and this takes a column for each. Pass the "
                "table as it was before the VectorAssembler, or use the stages of brood_spark.ml."
            )
        raise InputError(
            "The input has no usable feature: every other column is constant, empty, an id, a date or free "
            "text. features.numeric or features.categorical makes a column a feature."
        )
    for name, column in zip(schema.numeric, columns, strict=True):
        if column.numbers.inexact:
            raise InputError(
                f"The column {name!r} holds {column.numbers.inexact}, which a double cannot give back. "
                "Cast it to double yourself, or use --exclude or features.categorical."
            )
        if max(-column.numbers.low, column.numbers.high) > limits.MAGNITUDE:
            raise InputError(f"The column {name!r} holds values beyond ±{limits.MAGNITUDE:g}. Rescale or exclude it.")


def _written(types: TextTypes, roles: dict[str, Role], conversions: dict[str, Conversion]) -> dict[str, Conversion]:
    """Returns the conversions of the text columns that change type in the output.

    A numeric feature must hold its artificial values. Other text changes type only if its file format had no types.
    """
    written = {}
    for name, role in roles.items():
        if role == NUMERIC or (role == CATEGORICAL and name in types.source.untyped):
            written[name] = conversions.get(name)
        elif role.name != "label":
            written[name] = types.as_carried(name)
    return {name: conversion for name, conversion in written.items() if conversion}
