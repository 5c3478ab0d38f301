"""Reads CSV and its kin as text, and lets no row go missing or be misread on the way."""

import contextlib
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f
from pyspark.sql.types import StringType, StructField, StructType

from brood_spark.core.settings import Settings
from brood_spark.engines.files import shown, unglobbed
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.tables.dialect import Shape, shape_of, trimmed
from brood_spark.tables.roles import refuse_clashes
from brood_spark.tables.text_types import Expected, typed

HEAD_LINES = 200
JOINT = "\x1f"
NOT_UTF8 = (
    "The file is not UTF-8 text{}. Save it as UTF-8, or name its encoding: --set csv.encoding=windows-1252 "
    "for most spreadsheets, or UTF-16 for Excel's Unicode text."
)


def read_delimited(
    engine: Engine, pattern: str, example: str, folders: StructType, settings: Settings, expected: Expected
) -> tuple[DataFrame, dict[str, str]]:
    """The typed rows of the files that match, and the columns that are no features. `folders` adds partitions."""
    options = {"encoding": settings.csv.encoding or "UTF-8", "multiLine": True, "lineSep": "\n"}
    whole_lines = engine.spark.read.schema("line string").options(**options, sep="\ue000", quote="\ue001")
    lines = [row.line or "" for row in whole_lines.csv(unglobbed(example)).head(HEAD_LINES)]
    if len(lines) == 1 and "\r" in lines[0].strip():
        options["lineSep"], lines = "\r", lines[0].split("\r")[:HEAD_LINES]
    head = "\n".join(line.rstrip("\r") for line in lines).removeprefix("\ufeff") + "\n"
    if "\0" in head or ("\ufffd" in head and not settings.csv.encoding):
        raise InputError(NOT_UTF8.format(""))
    shape = shape_of(head.replace("\r", " "), settings.csv, expected.header)
    names = [name or f"_c{i}" for i, name in enumerate(shape.names)]
    refuse_clashes(names, ())

    cells = [f"_cell{i}" for i in range(shape.width)]
    schema = StructType([*(StructField(name, StringType()) for name in (*cells, "_ragged")), *folders])
    reader = engine.spark.read.schema(schema).options(
        **options,
        sep=shape.delimiter,
        quote=shape.quote,
        escape=shape.escape,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        unescapedQuoteHandling="RAISE_ERROR",
        columnNameOfCorruptRecord="_ragged",
    )
    raw = reader.csv(pattern)
    partitions = [name for name in raw.columns if name not in (*cells, "_ragged")]
    if partitions and settings.where:
        with contextlib.suppress(PySparkException):  # it names other columns too, so it waits for their types
            raw.drop(*cells).where(settings.where).columns  # noqa: B018
            raw = raw.where(settings.where)
    rows = _checked(engine, raw, cells, shape, settings)
    rows = rows.drop(*cells[len(names) :]).toDF(*names, *partitions)
    frame, hints = typed(rows, names, settings.csv, expected, shape.delimiter)
    return engine.cache(frame), hints | {
        own: "unnamed column" for own, name in zip(names, shape.names, strict=True) if not name
    }


def _checked(engine: Engine, raw: DataFrame, cells: list[str], shape: Shape, settings: Settings) -> DataFrame:
    """The data rows, cached, so that Spark parses every cell once and cannot prune a fault away."""
    tidy = [f"nullif(replace(btrim({c}, ' \\t\\r\\n\u00a0\ufeff'), '\\r\\n', '\\n'), '') AS {c}" for c in cells]
    others = [f.col(f"`{name.replace('`', '``')}`") for name in raw.columns if name not in cells]
    # The row without its trailing empty cells and its quotes.
    values = ", ".join(f"coalesce({cell}, '')" for cell in cells)
    line = f.replace(f.expr(f"trim(TRAILING '{JOINT}' FROM concat_ws('{JOINT}', {values}))"), f.lit(shape.quote))

    def spelt(row: list[str]) -> str:
        return JOINT.join(trimmed(row[: shape.width])).replace(shape.quote, "")

    rows = raw.select(*map(f.expr, tidy), *others, f.input_file_name().alias("_file")).withColumn("_line", line)
    joined = f.col("_line")
    header = joined == spelt(shape.header) if shape.header else f.lit(False)
    # A cached flag, because a filter over n cells gives Spark's optimiser 2ⁿ constraints once they are renamed.
    flags = {
        "_header": header,
        "_data": ~header & ~joined.isin(["", *map(spelt, shape.titles)]),
        "_undecoded": joined.contains("\ufffd"),
    }
    rows, is_header, is_data = engine.cache(rows.withColumns(flags).drop("_line")), f.col("_header"), f.col("_data")
    spare = f.coalesce(f.lit(None), *cells[len(shape.names) :]).isNotNull()
    # A quote that never closes swallows the rows after it into one cell.
    separators = f"([^\\n{shape.delimiter}]*[{shape.delimiter}]){{{max(len(shape.names) - 1, 1)},}}[^\\n]*"
    swallowed = f.col(cells[len(shape.names) - 1]).rlike(
        f"\\n{separators}" + (f"\\n{separators}" if len(cells) < 4 else "")
    )

    def example(fault: Column, text: Any = line) -> Column:
        return f.min(f.when(fault, f.substring(f.translate(text, JOINT, shape.delimiter), 1, 120)))

    checks = [
        example(f.col("_undecoded")),
        example(is_data & (f.col("_ragged").isNotNull() | spare), f.coalesce("_ragged", line)),
        example(swallowed),
        f.count_if(is_header),
        f.count_if(is_data),
    ]
    try:
        found = rows.groupBy("_file").agg(*checks).collect()
    except (PySparkException, Py4JJavaError) as error:
        if "nescaped quote" not in str(error):
            raise
        raise InputError(
            'A quoted cell holds a lone quote, or is never closed. Write a quote in a cell as "".'
        ) from error
    for file, undecoded, ragged, unclosed, headers, _ in found:
        name = shown(file).rpartition("/")[2]
        if undecoded and not settings.csv.encoding:
            raise InputError(NOT_UTF8.format(f" (in {name}: {undecoded!r})"))
        if unclosed:
            raise InputError(f"A quote in {name} is never closed, in the row {unclosed!r}. Close it.")
        if shape.header and not headers:
            raise InputError(
                f"{name} does not have the header {shape.names}. All files need the same columns in order."
            )
        if ragged:
            raise InputError(
                f"The rows of {name} are ragged: {ragged.strip()!r} does not have {len(shape.names)} cells as the "
                "others do. Mend that row, or quote the cells that hold the delimiter."
            )
    return rows.where(is_data).drop("_ragged", "_file", *flags)
