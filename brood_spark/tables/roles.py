"""Decides which columns are features, and says why the others are not."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError, nearest
from brood_spark.tables.profile import Levels, is_number, is_whole
from brood_spark.tables.schema import EXACT_INTEGERS

RESERVED = ("_origin", "_parent", "_class", "_target", "_weight", "_split")
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|no|nr|num|number|row|uid|pk|serial)([\W_]|$)|^unnamed|^__index"
    r"|^(row|cust|customer|user|client|account|record|order|trans|transaction|loan|member|case)(id|num|number|no)$)"
    r"|[a-z](Id|ID|Key|No|Num|Number|Index)$|^(ID|Id|id)[A-Z]"
)
UNIQUE_SHARE = 0.99


@dataclass(frozen=True)
class Role:
    name: str  # numeric, categorical, carried, or the option that named the column
    reason: str = ""  # why it is carried


NUMERIC, CATEGORICAL = Role("numeric"), Role("categorical")


def require(names: Sequence[str], wanted: Sequence[str], option: str) -> None:
    for name in wanted:
        if name not in names:
            raise InputError(f"{option} names the column {name!r}, and the input has none. {nearest(name, names)}")


def refuse_clashes(names: Sequence[str], added: Sequence[str]) -> None:
    """Spark and its file formats do not tell names apart by case."""
    seen = {name.casefold(): "the output adds a column of that name" for name in added}
    for name in names:
        if name.casefold() in seen:
            raise InputError(f"The column {name!r} clashes: {seen[name.casefold()]}. Rename or drop it.")
        seen[name.casefold()] = f"the input has that name twice, ignoring case (a duplicate of {name!r})"


def named_roles(kinds: Mapping[str, str], settings: Settings) -> dict[str, Role]:
    """The roles that the settings give, once they are checked against the columns."""
    names, own = list(kinds), settings.features
    refuse_clashes(names, RESERVED)
    if not settings.label:
        raise InputError("Name the label column with --label.")
    options: list[tuple[str, Any, Role]] = [
        ("--exclude", settings.exclude, Role("carried", "excluded")),
        ("brood.score_column", settings.brood.score_column, Role("score")),
        ("--time", settings.time, Role("time")),
        ("--group", settings.group, Role("group")),
        ("--split-column", settings.split_column, Role("split")),
        ("--id", settings.id, Role("id")),
        ("--label", settings.label, Role("label")),
        ("features.categorical", own.categorical, CATEGORICAL),
        ("features.numeric", own.numeric, NUMERIC),
    ]
    roles: dict[str, Role] = {}
    for option, given, role in options:
        wanted = dict.fromkeys([given] if isinstance(given, str) else given or ())
        require(names, list(wanted), option)
        for name in wanted:
            kind = kinds[name]
            if name in roles and role.name in ("label", "numeric", "categorical"):
                raise InputError(f"{option} names {name!r}, which has the role {roles[name].name!r} too. Choose one.")
            if role.name in ("numeric", "score") and not is_number(kind):
                raise InputError(f"{option} names {name!r}, which holds {kind}, not numbers. Cast it first.")
            if role.name in ("label", "categorical") and not (
                is_plain(kind) or (role == CATEGORICAL and kind == "date")
            ):
                raise InputError(f"{option} names {name!r}, which holds {kind}. It needs text, numbers or booleans.")
            roles[name] = role
    return roles


def is_plain(kind: str) -> bool:
    return is_number(kind) or kind == "boolean" or kind.startswith(("string", "varchar", "char"))


def by_type(kind: str) -> Role | None:
    """For the columns whose values need no look."""
    if is_plain(kind):
        return None
    reason = "date or time" if kind.startswith(("date", "time", "interval")) else "nested or binary"
    return Role("carried", "all null" if kind == "void" else reason)


def is_code(kind: str, low: Any, high: Any) -> bool:
    """Whole numbers that a double would change."""
    return is_whole(kind) and low is not None and max(-low, high) > EXACT_INTEGERS


def by_values(numeric: bool, levels: Levels | None) -> Role:
    """For text, codes, and numbers that are named like an id."""
    if levels is None:
        return Role("carried", "all null")
    unique = levels.distinct >= UNIQUE_SHARE * levels.present and levels.distinct > 2
    if numeric:
        return Role("carried", "numbers the rows") if unique and levels.whole else NUMERIC
    if levels.words >= 5 and levels.distinct > min(100, levels.present / 2):
        return Role("carried", "free text")
    return Role("carried", "unique per row") if unique else CATEGORICAL
