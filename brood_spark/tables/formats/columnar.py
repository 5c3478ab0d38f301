"""Parquet, ORC and Feather: one schema from all the files' footers, and their rows read by Arrow."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.core.threads import slices
from brood_spark.engines.base import Engine
from brood_spark.engines.files import shown
from brood_spark.errors import InputError
from brood_spark.tables.data_file import DataFile
from brood_spark.tables.listing import Listing, with_partition
from brood_spark.tables.source import Source, in_blocks, refuse_clashes
from brood_spark.tables.types import SPARK_FIELD, SPARK_SCHEMA, plainest, widest

TASK_VALUES = 1 << 23
FOOTER_THREADS = 16  # they mostly wait


@dataclass(frozen=True)
class Footer:
    file: DataFile
    schema: pa.Schema
    rows: int
    groups: int  # row groups, stripes or record batches
    legacy_calendar: bool = False  # whether Java wrote its dates, with the Julian calendar before 1582


@dataclass(frozen=True)
class Footers:
    each: list[Footer]
    schema: pa.Schema  # holds every file's values, and the partitions
    categoricals: frozenset[str]
    lacking: dict[str, str]

    @staticmethod
    def of(listing: Listing) -> "Footers":
        with ThreadPoolExecutor(FOOTER_THREADS) as pool:
            footers = list(pool.map(lambda file: _footer(listing, file), listing.files))
        footers = [footer for footer in footers if footer.rows] or footers[:1]
        schemas = {footer.schema: footer.file for footer in reversed(footers)}
        fields: dict[str, list[pa.Field]] = {}
        for schema in dict.fromkeys(footer.schema for footer in footers):
            refuse_clashes(schema.names)
            for field in schema:
                fields.setdefault(field.name, []).append(field)
        partitions = [field for field in listing.partitions if field.name not in fields]
        elsewhere = set(listing.partitions.names)
        return Footers(
            footers,
            pa.schema([*map(_merged, fields.values()), *partitions]),
            frozenset(name for name, versions in fields.items() if pa.types.is_dictionary(versions[0].type)),
            {name: file.name for schema, file in schemas.items() for name in fields.keys() - schema.names - elsewhere},
        )


def columnar_source(engine: Engine, listing: Listing, footers: Footers) -> Source:
    """Returns Parquet, ORC or Feather files as a `Source`. Each task opens the files itself."""
    schema = footers.schema
    kind = listing.format
    partitions = listing.partitions
    parts = []
    for footer in footers.each:
        together = max(1, TASK_VALUES * footer.groups // max(footer.rows * len(schema), 1))
        parts += [(footer.file, range(part.start, part.stop)) for part in slices(footer.groups, together)]

    def read(columns: list[str]) -> Blocks[pa.Table]:
        wanted = pa.schema(map(schema.field, columns))

        def tables(part: tuple[DataFile, range]) -> Iterator[pa.Table]:
            with _reading(part[0], kind):
                for table in in_blocks(_batches(*part, kind, columns), block_rows(len(schema))):
                    yield conformed(with_partition(table, part[0], partitions), wanted)

        return engine.spread(parts, tables)

    return Source(engine, schema, read, listing.roots, categoricals=footers.categoricals, lacking=footers.lacking)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Returns the table with just the schema's columns, cast to its types. Columns that the table lacks are null."""
    held = set(table.column_names)

    def column(field: pa.Field) -> pa.ChunkedArray | pa.Array:
        if field.name not in held:
            return pa.nulls(len(table), field.type)
        try:
            return table[field.name].cast(field.type)
        except pa.ArrowInvalid as error:
            if pa.types.is_timestamp(field.type):
                raise too_fine(field.name) from error
            raise InputError(f"The column {field.name!r} has types that differ between files: {error}.") from error

    return pa.table(list(map(column, schema)), schema=schema)


def too_fine(name: str) -> InputError:
    return InputError(
        f"The column {name!r} holds times finer than a microsecond, which Spark would cut. "
        "Round them, or save the column as integers."
    )


@contextmanager
def _reading(file: DataFile, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {shown(file.uri)} as {kind}. It may be cut off or damaged: {error}") from error


def _footer(listing: Listing, file: DataFile) -> Footer:
    with _reading(file, listing.format), listing.system.open(file.uri) as stream:
        if listing.format == "orc":
            from pyarrow import orc

            opened = orc.ORCFile(stream)
            schema = pa.schema(map(_orc_field, opened.schema))
            return Footer(file, schema, opened.nrows, opened.nstripes, opened.writer == "ORC_JAVA")
        if listing.format == "feather":
            opened = pa.ipc.open_file(stream)
            rows = sum(opened.get_batch(i).num_rows for i in range(opened.num_record_batches))
            return Footer(file, opened.schema.remove_metadata(), rows, opened.num_record_batches)
        opened = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        instants = {column.path for column in opened.schema if column.physical_type == "INT96"}
        metadata = opened.metadata.metadata or {}
        sparks = json.loads(metadata.get(SPARK_SCHEMA, "{}")).get("fields", ())
        special = {
            field["name"]: field for field in sparks if field["metadata"] or '"udt"' in json.dumps(field["type"])
        }
        fields = []
        for field in opened.schema_arrow:
            field = _instant(field) if field.name in instants else field
            fields.append(
                field.with_metadata({SPARK_FIELD: json.dumps(special[field.name])} if field.name in special else {})
            )
        return Footer(file, pa.schema(fields), opened.metadata.num_rows, opened.num_row_groups, _is_legacy(metadata))


def _is_legacy(metadata: dict[bytes, bytes]) -> bool:
    """Tells from a Parquet footer whether Spark wrote its legacy calendar, as it always did before 3.1."""
    marked = any(key.startswith(b"org.apache.spark.legacy") for key in metadata)
    return marked or metadata.get(b"org.apache.spark.version", b"").startswith((b"1.", b"2.", b"3.0."))


def _orc_field(field: pa.Field) -> pa.Field:
    """Restores the type of a time column. Spark stores a timestamp without a zone as an integer."""
    without_zone = (field.metadata or {}).get(b"spark.sql.catalyst.type") == b"timestamp_ntz"
    return field.with_type(pa.timestamp("us")) if without_zone else _instant(field)


def _instant(field: pa.Field) -> pa.Field:
    """Marks a timestamp field as microseconds in UTC, since Spark stores its timestamps without saying so."""
    return field.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(field.type) else field


def _merged(fields: list[pa.Field]) -> pa.Field:
    """Merges one column's fields from several files, and refuses types that no one type can hold.

    Timestamps become microseconds, so that Spark can read what we write.
    """
    kinds = [plainest(field.type) for field in fields]
    kinds = [pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else kind for kind in kinds]
    if all(pa.types.is_timestamp(kind) and kind.tz for kind in kinds):
        kinds = kinds[:1]
    if (kind := widest(kinds)) is None:
        shown_kinds = " and ".join(dict.fromkeys(map(str, kinds)))
        raise InputError(f"The column {fields[0].name!r} is {shown_kinds} in different files. Give it one type.")
    return pa.field(fields[0].name, kind, metadata=fields[0].metadata if kind == kinds[0] else None)


def _batches(file: DataFile, groups: range, kind: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with file.open() as stream:
        if kind == "feather":
            yield from map(pa.ipc.open_file(stream).get_batch, groups)
            return
        if kind == "orc":
            from pyarrow import orc

            opened = orc.ORCFile(stream)
            yield from (opened.read_stripe(stripe) for stripe in groups)
            return
        opened = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False)
        stored = opened.schema_arrow.names
        chosen = [name for name in columns if name in stored] or stored[:1]
        yield from opened.iter_batches(
            block_rows(len(stored)), list(groups), None if len(chosen) == len(stored) else chosen
        )
