"""Reading on Spark. Its tasks open local files as one process would; all else goes through its own sources."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, functions
from pyspark.sql.types import LongType, StructField, StructType

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import unglobbed
from brood_spark.engines.spark.columns import by_position
from brood_spark.engines.spark.engine import SparkEngine
from brood_spark.errors import InputError
from brood_spark.tables.formats.columnar import Footer, Footers, columnar_source, too_fine
from brood_spark.tables.formats.lines import local_runs
from brood_spark.tables.formats.spark_times import in_legacy_calendar
from brood_spark.tables.listing import Listing, listing_of
from brood_spark.tables.profile import Wanted, profile_of
from brood_spark.tables.reader import Expected, is_path, source_of
from brood_spark.tables.roles import NOT_PLAIN
from brood_spark.tables.source import Source
from brood_spark.tables.spark.frames import frame_source, may_change, to_frame
from brood_spark.tables.spark.lines import remote_runs
from brood_spark.tables.text_types import TextTypes, converted, converted_schema
from brood_spark.tables.types import spark_field


def read_on_spark(engine: Engine, name: str, settings: Settings, expected: Expected) -> Source:
    assert isinstance(engine, SparkEngine)
    try:
        if is_path(name, settings):
            return _files(engine, listing_of(engine, name, settings.format, expected.numeric), settings, expected)
        if name.startswith("table:"):
            frame = engine.spark.table(name.removeprefix("table:"))
        else:
            frame = engine.spark.read.options(**settings.read).format(str(settings.format)).load(name)
        places = _places(engine, frame)
        frame = filtered(frame, settings.where)
        return replace(frame_source(engine, frame), places=places, may_change=may_change(frame))
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(f"Cannot read {name}: {cause(error)}") from error


def cause(error: Exception) -> str:
    """Returns the message of a JVM failure's innermost cause, as one line."""
    lines = re.findall(r"^Caused by: (?:\S+: )?(.+)", str(error), re.MULTILINE)
    return (lines[-1] if lines else str(getattr(error, "java_exception", error)).strip().splitlines()[0])[:400]


def filtered(frame: DataFrame, where: str | None) -> DataFrame:
    with _as_condition():
        frame = frame.where(where) if where else frame
        frame.columns  # noqa: B018 - Spark Connect analyses lazily
    return frame


@contextmanager
def _as_condition() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        raise InputError(f"--where is not a condition on this input: {cause(error)}") from error


def _places(engine: SparkEngine, frame: DataFrame) -> list[str]:
    """Returns the folders of a table's files. A Hive SerDe table lists its folder, and not the files."""
    places = set()
    for folder, path in {path.rpartition("/")[0]: path for path in map(unquote, frame.inputFiles())}.items():
        system, uri = engine.locate(path)
        entry = system.stat(uri)
        places.add(uri if entry and entry.folder else engine.locate(re.sub(r"(/[^/]+=[^/]*)+$", "", folder))[1])
    return sorted(places)


def _files(engine: SparkEngine, listing: Listing, settings: Settings, expected: Expected) -> Source:
    where = settings.where
    if where and (pruned := _pruned(engine, listing, where)):
        listing = pruned
        where = None
    if not listing.is_local and (listing.format == "feather" or any(file.member for file in listing.files)):
        listing = listing.fetched()
    elif listing.format != "excel":
        engine.check_shared({file.uri: file.size for file in listing.files} or dict.fromkeys(listing.roots))
    footers = Footers.of(listing) if listing.format in ("parquet", "orc") else None
    beyond_arrow = listing.format == "orc" or where or settings.read or not listing.is_local
    if footers and (beyond_arrow or any(map(in_legacy_calendar, footers.each))):
        source = frame_source(engine, filtered(_columnar_frame(engine, listing, footers, settings), where))
        special = [field.name for field in footers.schema if isinstance(field.type, pa.BaseExtensionType)]
        source = replace(source, unusable=dict.fromkeys(special, NOT_PLAIN.reason))  # Spark takes JSON for text
        return replace(source, places=listing.roots, categoricals=footers.categoricals, lacking=footers.lacking)
    if footers:  # Spark's cache lies in the JVM; text, though, would be encoded on every pass
        source = columnar_source(engine, listing, footers)
        return replace(source, quicker_than_cache=all(map(pa.types.is_primitive, source.schema.types)))
    if listing.format == "json" and settings.read:
        reader = engine.spark.read.options(**{"mode": "FAILFAST", **settings.read})
        frame = filtered(reader.json(list(map(unglobbed, listing.roots))), where)
        return replace(frame_source(engine, frame), places=listing.roots, text_file=True)
    runs = local_runs(engine) if listing.tasks_can_open else remote_runs(engine)
    source = source_of(engine, listing, runs, settings, expected)
    return _filtered_text(engine, source, where, settings) if where else source


def _pruned(engine: SparkEngine, listing: Listing, where: str) -> Listing | None:
    """Returns the files that meet a condition on the partition columns alone, or None for any other condition."""
    if not len(listing.partitions) or re.search(r"\brand", where, re.IGNORECASE):
        return None
    table = listing.partition_table()
    table = table.append_column("file number", pa.array(range(len(table))))
    try:
        kept = filtered(to_frame(engine.spread([table], lambda table: [table]), table.schema), where)
    except InputError:
        return None
    if not (places := sorted(row[0] for row in kept.select("file number").collect())):
        raise InputError("The input has no rows. Check --where.")
    return listing.only(places)


def _filtered_text(engine: SparkEngine, source: Source, where: str, settings: Settings) -> Source:
    """Filters a source that was read from text by the SQL condition `where`.

    The condition sees numbers as numbers, and the rows that meet it keep their text.
    """
    named = [name for name in source.names if name in source.untyped and name.casefold() in where.casefold()]
    conversions = {}
    if named and (profile := profile_of(source, Wanted(settings.csv.missing), named)):
        types = TextTypes(source, profile, settings.csv)
        for name in named:
            try:
                conversions[name] = types.as_feature(name)
            except InputError:
                continue
    typed = {name: conversion for name, conversion in conversions.items() if conversion}
    spare = {name: f"{name} as text" for name in typed}

    def with_both(table: pa.Table) -> pa.Table:
        return pa.table(
            [*converted(table, typed).columns, *map(table.column, typed)], [*table.column_names, *spare.values()]
        )

    schema = pa.schema([*converted_schema(source.schema, typed), *((name, pa.string()) for name in spare.values())])
    frame = by_position(filtered(to_frame(source.batches().map(with_both), schema), where))
    frame = frame.select(*(f"c{schema.names.index(spare.get(name, name))}" for name in source.names)).toDF(
        *source.names
    )
    kept = frame_source(engine, frame)
    return replace(source, schema=kept.schema, read=kept.read)


def _columnar_frame(engine: SparkEngine, listing: Listing, footers: Footers, settings: Settings) -> DataFrame:
    """Reads Parquet or ORC files with Spark's own readers.

    Files of one schema are read together, and cast to the merged schema of all.
    """
    alike: dict[pa.Schema, list[Footer]] = {}
    for footer in footers.each:
        alike.setdefault(footer.schema, []).append(footer)
    wanted = [StructField.fromJson(spark_field(field)) for field in footers.schema]
    reading = (
        {"basePath": listing.roots[0]}
        if len(listing.partitions) and len(listing.roots) == 1
        else {"recursiveFileLookup": "true"}
    )

    def frame_of(stored: pa.Schema, group: list[Footer]) -> DataFrame:
        nanos = [field for field in stored if pa.types.is_timestamp(field.type) and field.type.unit == "ns"]
        given = [*stored, *(field for field in listing.partitions if field.name not in stored.names)]
        fields = [
            StructField(field.name, LongType()) if field in nanos else StructField.fromJson(spark_field(field))
            for field in given
        ]
        reader = engine.spark.read.format(listing.format).schema(StructType(fields)).options(**reading | settings.read)
        frame = reader.load([unglobbed(footer.file.uri) for footer in group])
        sql = {name: f"c{i}" for i, name in enumerate(frame.columns)}
        frame = by_position(frame)
        for field in nanos:
            if frame.where(f"{sql[field.name]} % 1000 != 0").take(1):
                raise too_fine(field.name)
            micros = f"({sql[field.name]} DIV 1000)"
            naive = f"TIMESTAMP_NTZ'1970-01-01' + INTERVAL '0.000001' SECOND * {micros}"
            sql[field.name] = f"timestamp_micros({micros})" if field.type.tz else naive
        columns = (functions.expr(sql.get(field.name, "NULL")).cast(field.dataType) for field in wanted)
        return frame.select(
            *(column.alias(field.name, metadata=field.metadata) for column, field in zip(columns, wanted, strict=True))
        )

    return functools.reduce(lambda a, b: a.union(b), (frame_of(stored, group) for stored, group in alike.items()))
