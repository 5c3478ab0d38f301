"""Gives columns of text their types. What could be read in two ways is refused, never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f

from brood_spark.core.settings import Csv, Settings, limits
from brood_spark.engines.spark.columns import by_position
from brood_spark.errors import InputError
from brood_spark.tables.cell_kinds import Seen, cell_kinds, missing_words

NUMBERS = {
    "whole",
    "dot_or_thousands",
    "dot",
    "long",
    "comma_or_thousands",
    "comma",
    "power",
    "grouped_dot",
    "grouped_comma",
}
SHOWS = {".": {"dot", "grouped_dot"}, ",": {"comma", "grouped_comma"}}  # the kinds that prove a decimal mark


@dataclass(frozen=True)
class Expected:
    """What the settings, or a model, say about the columns."""

    header: list[str]  # names that the header holds
    label: str | None = None
    text: Sequence[str] = ()  # keep their spelling
    numbers: Sequence[str] = ()  # must be numbers
    lenient: Sequence[str] | None = None  # no features, so never refused; None is all but `numbers`

    @staticmethod
    def of(settings: Settings) -> "Expected":
        carried = [name for name in (settings.id, settings.group, *settings.exclude, *settings.split_column) if name]
        numbers = [*settings.features.numeric, *filter(None, [settings.brood.score_column])]
        return Expected(
            [settings.label] if settings.label else [], settings.label, settings.features.categorical, numbers, carried
        )


def _cell(column: Column, settings: Csv) -> Column:
    """Lower case; null for a missing value."""
    text = f.lower(f.trim(column))
    return f.when(~text.isin(missing_words(settings)), text)


def typed(
    frame: DataFrame, names: list[str], settings: Csv, expected: Expected, delimiter: str
) -> tuple[DataFrame, dict[str, str]]:
    """Types the columns `names`. Also returns those that hold dates."""
    plain, at = by_position(frame), {name: f"c{i}" for i, name in enumerate(frame.columns)}
    names = [name for name in names if name not in expected.text]
    seen = cell_kinds(plain, [at[name] for name in names], settings) if names else {}
    numeric = [kinds for kinds in seen.values() if kinds.keys() <= NUMBERS]
    marks = {mark for mark, proof in SHOWS.items() if any(proof & kinds.keys() for kinds in numeric)}
    columns, hints = {name: f.col(own) for name, own in at.items()}, {}
    for name in names:
        kinds, text = seen[at[name]], columns[name]
        lenient = name not in expected.numbers and (expected.lenient is None or name in expected.lenient)
        try:
            if kinds.keys() == {"boolean"} and name not in expected.numbers:
                columns[name] = _cell(text, settings) == "true"
            elif lenient and not kinds:
                continue
            elif name == expected.label and not kinds.keys() <= NUMBERS:
                columns[name] = _one_spelling(plain, text, _cell(text, settings))
            elif _is_numeric(name, kinds, name in expected.numbers):
                number = _number(at[name], kinds, _decimal_mark(name, kinds, settings.decimal, marks, delimiter))
                columns[name] = f.when(_cell(text, settings).isNotNull(), number) if settings.missing else number
            elif "date" in kinds and 2 * kinds["date"].count > sum(own.count for own in kinds.values()):
                hints[name] = "date or time"
        except InputError:
            if not lenient:
                raise
    return plain.select(*columns.values()).toDF(*columns), hints


def _is_numeric(name: str, kinds: dict[str, Seen], required: bool) -> bool:
    numbers = [own for kind, own in kinds.items() if kind in NUMBERS]
    strange = {kind: own for kind, own in kinds.items() if kind not in NUMBERS | {"code"}}
    fractions = bool(kinds.keys() & NUMBERS - {"whole", "long"})
    too_long = "long" in kinds and (fractions or not kinds["long"].fits)
    if not required and (too_long or ("code" in kinds and not fractions)):
        return False
    if not strange:
        return True
    count, words = (
        sum(own.count for own in numbers),
        sum(own.count for kind, own in strange.items() if kind != "dressed"),
    )
    one_word = fractions and len(strange) == 1 and all(own.low == own.high for own in strange.values())
    if required or one_word or words < count + (kinds["dressed"].count if "dressed" in kinds else 0):
        raise InputError(
            f"The column {name!r} holds numbers, and text such as {next(iter(strange.values())).low[:40]!r}. Mend "
            "those cells, list the words that mean missing in csv.missing, or name the column in "
            "features.categorical or --exclude."
        )
    return False


def _decimal_mark(name: str, kinds: dict[str, Seen], given: str | None, in_file: set[str], delimiter: str) -> str:
    shown = {mark for mark, proof in SHOWS.items() if proof & kinds.keys()} | ({given} if given else set())
    if len(shown) == 1:
        return shown.pop()
    dotted, commas = "dot_or_thousands" in kinds, "comma_or_thousands" in kinds
    if not shown and commas and not dotted and in_file == {","}:
        return ","
    if not shown and not commas and (not dotted or in_file == {"."} or (not in_file and delimiter != ";")):
        return "."
    examples = " and ".join(
        sorted(repr(own.low) for kind, own in kinds.items() if kind not in ("whole", "long", "power"))
    )
    remedy = "Write one decimal mark throughout, the one in csv.decimal" if shown else "Set csv.decimal to '.' or ','"
    raise InputError(f"The column {name!r} holds {examples}, so its decimal mark is ambiguous. {remedy}.")


def _number(column: str, kinds: dict[str, Seen], mark: str) -> Column:
    """Every cell is known to be a number or a word for missing, and those words do not cast."""
    thousands = "comma_or_thousands" if mark == "." else "dot_or_thousands"
    digits = f"replace({column}, ',')" if mark == "." else f"replace(replace({column}, '.'), ',', '.')"
    whole = kinds and kinds.keys() <= {"whole", "long", "code", thousands} and all(own.fits for own in kinds.values())
    return f.expr(f"try_cast({digits} AS bigint)" if whole else f"nanvl(try_cast({digits} AS double), NULL)")


def _one_spelling(frame: DataFrame, column: Column, cell: Column) -> Column:
    """Labels that differ in case alone take their most common spelling."""
    counts = frame.groupBy(cell.alias("plain"), f.trim(column).alias("spelt")).count().where("plain IS NOT NULL")
    found = sorted(counts.limit(4 * limits.CLASSES).collect(), key=lambda row: (row["count"], row.spelt))
    common = {row.plain: row.spelt for row in found}
    changes = [
        f.when(cell == plain, spelt) for plain, spelt in common.items() if sum(row.plain == plain for row in found) > 1
    ]
    return f.coalesce(*changes, f.when(cell.isNotNull(), f.trim(column)))
