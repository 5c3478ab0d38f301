"""Decides which columns are features, and says why the others are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.tables.distinct import Distinct
from brood_spark.tables.levels import levels_of
from brood_spark.tables.profile import PARTS, Numbers
from brood_spark.tables.source import Source
from brood_spark.tables.types import is_moment, is_number, is_plain, is_vector

_RECORD = (
    "(row|line|record|obs|sample|cust|customer|user|client|account|order|trans|transaction|loan|member|case|policy"
    "|contract|invoice|claim|patient)"
)
# `num`, `index` and `key` also occur in the names of amounts: num_bytes, price_index, key_length.
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|pk)([\W_]|$)|(^|[\W_])(idx|key|no|nr|num|number|row|serial)[\W_\d]*$|^unnamed"
    rf"|^[\W_]*(index|idx)([\W_]*(level[\W_]*)?\d*[\W_]*|[\W_](col|column|x|y))$|^(no|nr|num|number)[\W_]{_RECORD}$"
    rf"|(^|[\W_]){_RECORD}[\W_]?(id|num|number|no|index)$)"
    r"|[a-z](Id|ID|Key|No|Num|Number)$|^(ID|Id|id)[A-Z]"
)
ENTITY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uid)$)|[a-z0-9](Id|ID|Key|Uid|UID)$")
DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|day|timestamp)([\W_]|$)|_(at|on)$)|[a-z](Date|Day)$")
SERIAL_DATES = (32_874, 54_789)  # 1990 to 2050, in a spreadsheet's days
UNIQUE_SHARE = 0.99
FEWEST_COUNTED = 50  # rows; fewer whole numbers may all differ by chance


@dataclass(frozen=True)
class Role:
    name: str  # numeric, categorical, carried, or the option that named the column
    reason: str = ""  # why it is carried

    @property
    def is_feature(self) -> bool:
        return self in (NUMERIC, CATEGORICAL)


NUMERIC = Role("numeric")
CATEGORICAL = Role("categorical")
ALL_NULL = Role("carried", "all null")
DATES = Role("carried", "date or time")
EXCLUDED = Role("carried", "excluded")
OLD_SCORE = Role("carried", "added by predict")
CHANGING = Role("carried", "changes with every reading")
NOT_PLAIN = Role("carried", "nested or binary")
VECTOR = Role("carried", "a Vector")


def named_roles(source: Source, settings: Settings) -> dict[str, Role]:
    """Returns the roles that the settings give to columns, and refuses those that do not fit the table."""
    if not settings.label:
        raise InputError("Name the label column with --label.")
    options: list[tuple[str, Sequence[str] | str | None, Role]] = [
        ("--exclude", settings.exclude, EXCLUDED),
        ("brood.score_column", settings.brood.score_column, Role("score")),
        ("--weight", settings.weight, Role("weight")),
        ("--time", settings.time, Role("time")),
        ("--group", settings.group, Role("group")),
        ("--split-column", settings.split_column, Role("split")),
        ("--id", settings.id, Role("id")),
        ("--label", settings.label, Role("label")),
        ("features.categorical", settings.features.categorical, CATEGORICAL),
        ("features.numeric", settings.features.numeric, NUMERIC),
    ]
    roles: dict[str, Role] = {}
    for option, given, role in options:
        names = dict.fromkeys([given] if isinstance(given, str) else given or ())
        source.require(names, option)
        for name in names:
            if name in roles and (role.is_feature or role.name == "label"):
                raise InputError(f"{option} names {name!r}, which has the role {roles[name].name!r} too. Choose one.")
            _check_type(option, name, source.schema.field(name).type, role)
            roles[name] = role
    return roles


def check_holds_numbers(option: str, name: str, kind: pa.DataType) -> None:
    """Refuses a column whose type cannot hold numbers. Text passes, to be checked cell by cell."""
    if not (is_number(kind) or pa.types.is_string(kind) or pa.types.is_null(kind)):
        raise InputError(f"{option} names {name!r}, which holds {kind}, not numbers. Cast it first.")


def _check_type(option: str, name: str, kind: pa.DataType, role: Role) -> None:
    if role.name in ("numeric", "score", "weight"):
        check_holds_numbers(option, name, kind)
    has_levels = is_plain(kind) or pa.types.is_null(kind) or (role == CATEGORICAL and is_moment(kind))
    if role.name in ("label", "categorical", "split") and not has_levels:
        raise InputError(f"{option} names {name!r}, which holds {kind}. It needs text, numbers or booleans.")


def by_type(kind: pa.DataType) -> Role | None:
    """Returns the role that a column's type alone decides, or None if its values must decide."""
    if is_plain(kind):
        return None
    if pa.types.is_null(kind):
        return ALL_NULL
    if pa.types.is_temporal(kind):
        return DATES
    return VECTOR if is_vector(kind) else NOT_PLAIN


def by_range(name: str, numbers: Numbers, rows: int) -> Role | None:
    """Returns a numeric column's role from its name and range, or None if its distinct values must decide."""
    if not numbers.finite:
        return ALL_NULL
    if not numbers.whole:
        return NUMERIC
    doubtful = numbers.inexact or ID_NAME.search(name) or ENTITY_NAME.search(name) or _may_count(numbers, rows)
    return None if doubtful else NUMERIC


def may_be_serial_dates(name: str, numbers: Numbers) -> bool:
    """Tells whether a column's name and range fit dates that lost their format in a spreadsheet."""
    first, last = SERIAL_DATES
    return bool(DATE_NAME.search(name) and numbers.finite and first <= numbers.low and numbers.high <= last)


def _may_count(numbers: Numbers, rows: int) -> bool:
    """Tells whether a column's range fits a row counter, which may have lost half of its rows to a filter."""
    return FEWEST_COUNTED <= rows == numbers.finite and rows <= int(numbers.high) - int(numbers.low) + 1 <= 2 * rows


def by_values(name: str, numbers: Numbers | None, distinct: Distinct) -> Role:
    """Returns a role from the distinct values, for text, booleans, and the whole `numbers` that may be ids."""
    if not distinct.count:
        return ALL_NULL
    present = numbers.finite if numbers else distinct.present
    unique = distinct.count >= UNIQUE_SHARE * present and distinct.count > 2
    if numbers and not numbers.inexact:
        if unique:
            return Role("carried", "numbers the rows")
        return CATEGORICAL if ENTITY_NAME.search(name) else NUMERIC
    if distinct.words >= 5 * distinct.count and distinct.count > min(100, present / 2):
        return Role("carried", "free text")
    levels = levels_of(distinct.listed()) if distinct.count <= 10 else None
    if levels == []:
        return ALL_NULL
    if levels and set(levels) <= set(PARTS) and levels != ["valid"]:
        return Role("carried", "marks a split")
    return Role("carried", "unique per row") if unique else CATEGORICAL
