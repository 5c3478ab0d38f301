"""Writes Arrow batches as a folder of Parquet files."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from brood_spark.core.blocks import Blocks
from brood_spark.engines.files import shown
from brood_spark.tables.types import SPARK_FIELD, SPARK_SCHEMA, spark_field

S = TypeVar("S")

GROUP_BYTES = 1 << 25


def write(tables: Blocks[pa.Table], schema: pa.Schema, folder: str) -> None:
    """Writes tables as Parquet to the URI `folder`."""
    if folder.startswith("file:"):
        write_and_sum(tables.map(lambda table: (table, 0)), schema, folder)
    else:
        from brood_spark.tables.spark.frames import to_frame

        to_frame(tables, schema).write.parquet(folder)


def write_and_sum(tables: Blocks[tuple[pa.Table, S]], schema: pa.Schema, folder: str) -> S:
    """Writes tables as Parquet to the URI `folder`, and returns the sum of the statistics that are paired with them."""
    if not folder.startswith("file:"):
        with tables.scope():
            tables = tables.keep()
            write(tables.map(lambda pair: pair[0]), schema, folder)
            return tables.map(lambda pair: pair[1]).reduce(_added)
    path = Path(shown(folder))
    path.mkdir(parents=True, exist_ok=True)
    findings = tables.drain(lambda name, pairs: _write_part(path / f"part-{name}.parquet", pairs, schema))
    for unfinished in path.glob(".part-*"):  # of tasks that died and were run again
        unfinished.unlink()
    return sum(findings[1:], findings[0])  # type: ignore[call-overload]


def _added(a: S, b: S) -> S:
    return a + b  # type: ignore[operator]


def _write_part(path: Path, pairs: Iterator[tuple[pa.Table, S]], schema: pa.Schema) -> list[S]:
    """Writes one task's Parquet file, and returns its summed statistics in a list, which is empty without tables.

    The file has a hidden name until it is complete, so that a task can run twice.
    """
    hidden = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    findings: list[S] = []
    held: list[pa.Table] = []
    with contextlib.ExitStack() as stack:
        writer = None
        for table, finding in pairs:
            writer = writer or stack.enter_context(_writer(hidden, schema))
            findings = [_added(findings[0], finding) if findings else finding]
            held.append(pa.table(table.columns, schema=schema))
            if sum(part.nbytes for part in held) >= GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held = []
        if writer and held:
            writer.write_table(pa.concat_tables(held))
    if findings:
        os.replace(hidden, path)
    return findings


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    if any(SPARK_FIELD in (field.metadata or {}) for field in schema):  # so that Spark gets its Vectors back
        schema = schema.with_metadata(
            {SPARK_SCHEMA: json.dumps({"type": "struct", "fields": list(map(spark_field, schema))})}
        )
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(str(path), schema, use_dictionary=repetitive)
