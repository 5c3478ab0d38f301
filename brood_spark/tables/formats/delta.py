"""Reads a local Delta table as its log says, with the `deltalake` package."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.engines.base import Engine
from brood_spark.engines.files import shown
from brood_spark.errors import InputError
from brood_spark.tables.source import Source, in_blocks, refuse_clashes
from brood_spark.tables.types import plainest

if TYPE_CHECKING:
    from deltalake import DeltaTable


def delta_source(engine: Engine, folder: str) -> Source:
    """Returns the table's current version, which every pass then reads, in one task."""
    with _opened(folder) as table:
        version = table.version()
        schema = _schema_of(table)
    refuse_clashes(schema.names)

    def read(columns: list[str]) -> Blocks[pa.Table]:
        wanted = pa.schema(map(schema.field, columns))

        def tables(version: int) -> Iterator[pa.Table]:
            with _opened(folder, version) as table:
                batches = pa.RecordBatchReader.from_stream(table.scan(columns))
                yield from (block.cast(wanted) for block in in_blocks(batches, block_rows(len(schema))))

        return engine.spread([version], tables)

    return Source(engine, schema, read, [folder])


def delta_values(folder: str) -> int:
    """Estimates the table's rows times its columns, from its log."""
    with _opened(folder) as table:
        return table.count() * len(_schema_of(table))


def _schema_of(table: "DeltaTable") -> pa.Schema:
    return pa.schema((field.name, plainest(field.type)) for field in pa.schema(table.schema().to_arrow()))


@contextmanager
def _opened(folder: str, version: int | None = None) -> Iterator["DeltaTable"]:
    try:
        import deltalake
    except ImportError as error:
        raise InputError(
            f'{shown(folder)} is a Delta table. Run `pip install "brood-spark[delta]"`, or add --format delta to read '
            "it with Spark's connector."
        ) from error
    try:
        yield deltalake.DeltaTable(shown(folder), version)
    except (deltalake.exceptions.DeltaError, pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read the Delta table {shown(folder)}: {error}. With --format delta, Spark's connector reads it."
        ) from error
