"""Looks at a table once, to find its classes and its features, and refuses what cannot work."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from brood_spark.core.settings import Settings, limits
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.sampling.table import positive_class
from brood_spark.tables import roles as rules
from brood_spark.tables.layout import Columns, Layout
from brood_spark.tables.profile import FLOATS, LevelCounts, digest, fingerprint_sql, is_number, number_aggregates
from brood_spark.tables.roles import CATEGORICAL, NUMERIC, Role
from brood_spark.tables.schema import Schema, level_text


class _Groups:
    """Aggregates for each label, apart for the rows that decide on roles: a split column's training rows."""

    def __init__(self, columns: Columns, settings: Settings, numbers: list[str]) -> None:
        label, single = columns.at[str(settings.label)], len(settings.split_column) == 1
        self.deciding = f"{columns.part(settings.split_column[0])} = 0" if single else "true"
        sql = {"rows": "count(*)", "hash": fingerprint_sql(columns.frame)}
        for name in numbers:
            sql |= number_aggregates(columns.at[name], columns.kinds[name])
        marked = {name: columns.part(name) for name in settings.split_column}
        for name, mark in (marked | ({settings.time: columns.moment(settings.time)} if settings.time else {})).items():
            value = f"coalesce(cast({columns.at[name]} AS string), 'null')"
            sql[f"unreadable_{columns.at[name]}"] = f"max(if({mark} IS NULL, {value}, NULL))"
        if columns.kinds[str(settings.label)] in FLOATS:
            label = f"nanvl({label}, NULL)"
        fields = ", ".join(f"{text} AS {name}" for name, text in sql.items())
        grouped = columns.frame.groupBy(expr(f"{label} AS label"), expr(f"{self.deciding} AS deciding"))
        found = grouped.agg(expr(f"struct({fields}) AS found")).limit(2 * limits.CLASSES + 3).collect()
        self.all = [{"label": row.label, "deciding": row.deciding, **row.found.asDict()} for row in found]

    def values(self, field: str, deciding: bool = False) -> list[Any]:
        return [own[field] for own in self.all if own.get(field) is not None and (own["deciding"] or not deciding)]

    def span(self, column: str) -> tuple[Any, Any]:
        lows, highs = (self.values(f"{end}_{column}", deciding=True) for end in ("low", "high"))
        return min(lows, default=None), max(highs, default=None)

    def counts(self, classes: list[Any], deciding: bool = False) -> np.ndarray:
        counts = dict.fromkeys([*classes, None], 0)
        for own in self.all:
            counts[own["label"]] += own["rows"] if own["deciding"] or not deciding else 0
        return np.array([counts[label] for label in classes], np.int64)


def describe(engine: Engine, frame: DataFrame, settings: Settings, hints: Mapping[str, str] | None = None) -> Layout:
    """`hints` name the columns that the reader knows are no features, with the reasons."""
    rules.refuse_clashes(frame.columns, ())
    columns = Columns(frame)
    roles = {name: role for name, kind in columns.kinds.items() if (role := rules.by_type(kind))}
    roles |= {name: Role("carried", reason) for name, reason in (hints or {}).items()}
    roles |= rules.named_roles(columns.kinds, settings)
    if (count := sum(roles.get(name, NUMERIC) in (NUMERIC, CATEGORICAL) for name in columns.names)) > limits.FEATURES:
        raise InputError(f"The input has {count:,} features, and the limit is {limits.FEATURES:,}. Use --exclude.")
    numbers = [name for name in columns.names if is_number(columns.kinds[name]) and roles.get(name, NUMERIC) == NUMERIC]
    groups = _Groups(columns, settings, numbers)
    _check_marks(groups, columns, settings)
    classes = _classes(groups, settings)
    counts, deciding = groups.counts(classes), groups.counts(classes, deciding=True)
    if np.count_nonzero(deciding) < 2:
        raise InputError(f"The train rows of {settings.split_column[0]!r} need two classes. Check the split column.")
    roles, schema = _features(engine, columns, groups, roles, numbers)

    kind = columns.kinds[str(settings.label)]
    texts = level_text(pa.array(classes, pa.float64() if kind in FLOATS else None)).to_pylist()
    labels = tuple((int(c) if c == int(c) else float(c)) if isinstance(c, Decimal) else c for c in classes)
    positive = positive_class(labels, deciding, settings.positive, "--positive", ask=True)
    infinite = {name: sum(groups.values(f"infinite_{columns.at[name]}")) for name in schema.numeric}
    rows = sum(groups.values("rows"))
    facts = {
        "label": settings.label,
        "positive": None if positive is None else labels[positive],
        "classes": {str(label): count for label, count in zip(labels, counts.tolist(), strict=True)},
        "null_labels": rows - int(counts.sum()),
        "infinite_values": {name: count for name, count in infinite.items() if count},
        "features": {name: role.name for name, role in roles.items()},
        "left_out": {name: role.reason for name, role in roles.items() if role.reason},
    }
    fingerprint = digest(frame.dtypes, rows, sum(map(int, groups.values("hash"))))
    return Layout(engine, columns, settings, roles, schema, labels, texts, counts, positive, fingerprint, facts)


def _check_marks(groups: _Groups, columns: Columns, settings: Settings) -> None:
    for name in filter(None, (*settings.split_column, settings.time)):
        for value in groups.values(f"unreadable_{columns.at[name]}"):
            wanted = "a number or a date such as 2024-01-31" if name == settings.time else "train, valid or test"
            raise InputError(f"The column {name!r} sets the split, and holds {value!r}. Every row needs {wanted}.")


def _classes(groups: _Groups, settings: Settings) -> list[Any]:
    classes = sorted(set(groups.values("label")))
    if not groups.all:
        raise InputError(f"The input has no rows{'. Check --where' if settings.where else ''}.")
    if len(classes) > limits.CLASSES:
        raise InputError(f"The label {settings.label!r} has over {limits.CLASSES:,} classes. Is it the right column?")
    if len(classes) < 2:
        held = f"one class only, {classes[0]!r}" if classes else "nulls only"
        raise InputError(f"The label {settings.label!r} holds {held}. The input needs rows of two classes.")
    return classes


def _features(
    engine: Engine, columns: Columns, groups: _Groups, known: dict[str, Role], numbers: list[str]
) -> tuple[dict[str, Role], Schema]:
    roles, numeric, varying = dict(known), set(), set()
    for name in numbers:
        low, high = groups.span(columns.at[name])
        if low is None:
            roles[name] = Role("carried", "all null")
        elif name in known or not rules.is_code(columns.kinds[name], low, high):
            numeric.add(name)
            varying |= {name} if low < high else set()
            if not rules.ID_NAME.search(name):
                roles[name] = NUMERIC
    levels: dict[str, list[str]] = {}
    if looked_at := [name for name in columns.names if roles.get(name, CATEGORICAL) == CATEGORICAL]:
        with engine.scope():
            counts = LevelCounts(columns.frame.where(groups.deciding), [columns.at[n] for n in looked_at], engine.cache)
            summary = counts.summary()
            for name in looked_at:
                roles.setdefault(name, rules.by_values(name in numeric, summary.get(columns.at[name])))
            chosen = [name for name in looked_at if roles[name] == CATEGORICAL]
            sizes = {name: summary[columns.at[name]].distinct for name in chosen if columns.at[name] in summary}
            if sum(sizes.values()) > limits.LEVELS:
                raise InputError(
                    f"The categoricals have over {limits.LEVELS:,} levels in all, the most in "
                    f"{max(sizes, key=sizes.__getitem__)!r}. Group its levels, or use --exclude."
                )
            found = counts.of([columns.at[name] for name in chosen]) if chosen else {}
        for name in chosen:
            own = found[columns.at[name]]
            if name not in known and own and set(own) <= {"train", "valid", "test"} and own != ["valid"]:
                roles[name] = Role("carried", "marks a split")
            else:
                levels[name] = own
    schema = Schema([name for name in columns.names if roles[name] == NUMERIC], list(levels), list(levels.values()))
    _check_features(columns, groups, schema, varying)
    return {name: roles[name] for name in columns.names}, schema


def _check_features(columns: Columns, groups: _Groups, schema: Schema, varying: set[str]) -> None:
    if not varying.intersection(schema.numeric) and all(len(levels) < 2 for levels in schema.levels):
        raise InputError(
            "The input has no usable feature: every other column is constant, empty, an id, a date or free "
            "text. features.numeric or features.categorical makes a column a feature."
        )
    for name in schema.numeric:
        ends = groups.values(f"low_{columns.at[name]}") + groups.values(f"high_{columns.at[name]}")
        inexact = groups.values(f"inexact_{columns.at[name]}")
        if inexact or rules.is_code(columns.kinds[name], min(ends), max(ends)):
            raise InputError(
                f"The column {name!r} holds {max(inexact or ends, key=abs)}, which a double cannot give back. "
                "Cast it to double yourself, or use --exclude or features.categorical."
            )
        if max(map(abs, ends)) > limits.MAGNITUDE:
            raise InputError(f"The column {name!r} holds values beyond ±{limits.MAGNITUDE:g}. Rescale or exclude it.")
