"""The one reader: any path, URI, connector or table, to a typed DataFrame."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, StringType, StructField, StructType

from brood_spark.core.settings import Settings
from brood_spark.engines.files import Files, shown, unglobbed
from brood_spark.engines.spark.columns import by_position
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.publishing.results import stored_report
from brood_spark.tables.delimited import read_delimited
from brood_spark.tables.nanoseconds import with_timestamps_restored
from brood_spark.tables.text_types import Expected, typed

FORMATS = {"parquet": "parquet", "pq": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "ndjson": "json"}
FORMATS |= dict.fromkeys(("csv", "tsv", "txt", "psv", "tab"), "csv")


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    places: list[str]  # the URIs that an output must keep clear of
    hints: dict[str, str] = field(default_factory=dict)  # columns that are no features, and why


def read(engine: Engine, name: str, settings: Settings, expected: Expected) -> Source:
    try:
        source = _table(engine, name) if name.startswith("table:") else _path(engine, name, settings, expected)
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(f"Cannot read {name}: {cause(error)}") from error
    try:
        frame = source.frame.where(settings.where) if settings.where else source.frame
        frame.columns  # noqa: B018 - Spark Connect analyses lazily
    except PySparkException as error:
        raise InputError(f"--where is not a condition on this input: {cause(error)}") from error
    return Source(frame, source.places, source.hints)


def cause(error: Exception) -> str:
    """The innermost line of a JVM failure."""
    lines = re.findall(r"^Caused by: (?:\S+: )?(.+)", str(error), re.MULTILINE)
    return (lines[-1] if lines else str(getattr(error, "java_exception", error)).strip().splitlines()[0])[:400]


def _table(engine: Engine, name: str) -> Source:
    frame = engine.spark.table(name.removeprefix("table:"))
    folders = {re.sub(r"(/[^/]+=[^/]*)+$", "", posixpath.dirname(unquote(path))) for path in frame.inputFiles()}
    return Source(frame, [engine.locate(folder)[1] for folder in folders])


def _path(engine: Engine, name: str, settings: Settings, expected: Expected) -> Source:
    reader, kind = engine.spark.read.options(**settings.read), settings.format
    if kind and kind not in FORMATS:  # a connector may take a name that is no path
        frame = reader.format(kind).load(name)
        return Source(frame, [engine.locate(name)[1]] if frame.inputFiles() else [])
    files, uri = engine.locate(name)
    if files.stat(uri):
        pattern, places, example = unglobbed(uri), [uri], _first_file(files, uri)
    elif re.search(r"[*?\[{]", uri):
        matched = engine.spark.read.format("binaryFile").load(uri).inputFiles()
        pattern, places, example = (
            uri,
            [engine.locate(unquote(path))[1] for path in matched],
            min(matched, default=uri),
        )
    else:
        raise InputError(f"The input {shown(uri)} does not exist. Check --input.")
    extension = re.sub(r"\.(gz|bz2|zst)$", "", example.lower()).rpartition(".")[2]
    if (kind := FORMATS.get(kind or extension)) is None:
        raise InputError(
            f"Cannot tell the format of {shown(example)}. Save it as Parquet, ORC, CSV or JSON Lines, "
            "or name its format with --format."
        )
    if re.search(r"/[_.][^/]*$|^file:.*:[^/]*$", example):
        raise InputError(
            f"Spark cannot open {shown(example)}: its name starts with _ or a dot, or holds a colon. Rename it."
        )
    partitions = _partitions(engine, pattern, expected) if "=" in example.removeprefix(uri) else StructType()
    if kind == "csv":
        text, hints = read_delimited(engine, pattern, example, partitions, settings, expected)
        return Source(text, places, hints)
    if kind == "json":
        return Source(_json(engine, pattern, partitions, settings, expected), places)
    frame = _loaded(reader.format(kind).option("mergeSchema", True), pattern, partitions)
    return Source(with_timestamps_restored(engine, frame) if kind == "parquet" else frame, places)


def _partitions(engine: Engine, pattern: str, expected: Expected) -> StructType:
    """The columns that folders name, as Spark types them, except that `branch=007` stays text."""
    listing = engine.spark.read.format("binaryFile").schema("content binary").load(pattern)
    paths = (unquote(unquote(path)) for path in listing.inputFiles())  # URIs, of names that Hive escaped
    named = (dict(re.findall(r"([^/=]+)=([^/]*)/", path)) for path in paths)
    codes = {name for own in named for name in own if re.fullmatch(r"0\d+", own[name])} - set(expected.numbers)
    fields = listing.schema.fields[1:]
    return StructType([StructField(own.name, StringType()) if own.name in codes else own for own in fields])


def _loaded(reader: Any, pattern: str, partitions: StructType) -> DataFrame:
    frame = reader.load(pattern)
    schema = StructType([partitions[own.name] if own.name in partitions.names else own for own in frame.schema])
    return frame if schema == frame.schema else reader.schema(schema).load(pattern)


def _first_file(files: Files, path: str) -> str:
    """A file that Spark would read: it skips names that start with a dot or an underscore."""
    entry, names = files.stat(path), files.listed(path)
    if "_delta_log" in names:
        raise InputError(f"{shown(path)} is a Delta table, whose files include deleted rows. Add --format delta.")
    if "report.json" in names and stored_report(files, path):
        raise InputError(f"{shown(path)} is an output folder. Its table is {shown(path)}/data.")
    if entry and not entry.folder:
        return path
    for name in names:
        if (not name.startswith((".", "_")) or "=" in name) and files.listed(f"{path}/{name}") != ["_SUCCESS"]:
            own = files.stat(f"{path}/{name}")
            if own and (not own.folder or files.listed(f"{path}/{name}")):
                return _first_file(files, f"{path}/{name}")
    raise InputError(f"The input {shown(path)} holds no data file, so it has no rows.")


def _json(engine: Engine, pattern: str, partitions: StructType, settings: Settings, expected: Expected) -> DataFrame:
    """Spark reads a field of nulls, or of numbers and words, as text. Those fields are typed as a CSV's are."""
    try:
        reader = engine.spark.read.format("json").options(**{"mode": "FAILFAST", **settings.read})
        frame = _loaded(reader, pattern, partitions)
        texts = [name for name, kind in frame.dtypes if kind == "string" and name not in partitions.names]
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(
            f"Cannot read {shown(pattern)} as JSON Lines. If its records span lines, add --set read.multiLine=true. "
            f"Spark says: {cause(error)}"
        ) from error
    if not texts:
        return frame
    as_numbers = StructType([StructField(name, DoubleType()) for name in texts])
    numbers = by_position(engine.spark.read.options(**settings.read).schema(as_numbers).json(pattern))
    counts = numbers.selectExpr(*(f"count(c{i})" for i in range(len(texts)))).collect()[0]
    mixed = [name for name, count in zip(texts, counts, strict=True) if count or name in expected.numbers]
    return typed(frame, mixed, settings.csv, expected, ",")[0] if mixed else frame
