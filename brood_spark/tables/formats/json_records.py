"""Reads JSON Lines and JSON arrays of records.

A key that a record or a whole file lacks is null there, since writers omit null keys. A field whose values differ in
type becomes text, and is then typed as a CSV column is.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.core.threads import in_threads
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.tables.data_file import DataFile
from brood_spark.tables.formats.lines import Run, RunReader, check_held_size, head_of, whole_lines
from brood_spark.tables.listing import Listing, with_partition
from brood_spark.tables.source import Source, in_blocks
from brood_spark.tables.types import widest

Fields = dict[str, list[object]]

_NOT_BLANK = re.compile(r"\S")


def json_source(engine: Engine, listing: Listing, runs: RunReader) -> Source:
    spanning = in_threads(lambda file: _spans_lines(listing, file), listing.files)
    whole = {file for file, spans in zip(listing.files, spanning, strict=True) if spans}
    blocks = runs(listing.files, whole, lambda run: _blocks(run, run.file in whole))
    kinds: dict[str, list[pa.DataType]] = {}
    for types in blocks.map(lambda block: _types(_fields(*block))).collect():
        for name, kind in types.items():
            kinds.setdefault(name, []).append(kind)
    if not kinds:
        raise InputError("The input is empty: it has no rows.")
    stored = {name: widest(block_types) or pa.string() for name, block_types in kinds.items()}
    partitions = pa.schema(field for field in listing.partitions if field.name not in stored)

    def read(columns: list[str]) -> Blocks[pa.Table]:
        def tables(block: tuple[DataFile, bytes]) -> list[pa.Table]:
            if not (fields := _fields(*block)):
                return []
            nulls: list[object] = [None] * len(next(iter(fields.values())))
            table = pa.table({name: _array(fields.get(name, nulls), kind) for name, kind in stored.items()})
            table = with_partition(table, block[0], partitions).select(columns)
            return list(in_blocks(table.to_batches(), block_rows(len(stored))))

        return blocks.flat_map(tables)

    return Source(engine, pa.schema([*stored.items(), *partitions]), read, listing.roots, text_file=True)


def _spans_lines(listing: Listing, file: DataFile) -> bool:
    """Tells whether the file's first value goes on past its first line, as in an indented array."""
    first_line = head_of(listing.system, file, 2).lstrip().partition(b"\n")[0]
    try:
        json.loads(first_line)
    except ValueError:
        return True
    return False


def _blocks(run: Run, in_one_piece: bool) -> Iterator[tuple[DataFile, bytes]]:
    if not in_one_piece:
        yield from ((run.file, block) for block in whole_lines(run))
        return
    content = bytearray()
    for block in whole_lines(run):
        content += block
        check_held_size(run.file, len(content))
    yield run.file, bytes(content)


def _fields(file: DataFile, block: bytes) -> Fields:
    try:
        values = _values(block.decode())
        records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {file.name} as JSON in UTF-8: {error}. It may be cut off.") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'Cannot read {file.name} as a table. Each row must be an object, such as {{"amount": 5}}.')
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _values(text: str) -> Iterator[Any]:
    """Parses the JSON values that follow each other in the text."""
    decoder = json.JSONDecoder()
    end = 0
    while start := _NOT_BLANK.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _types(fields: Fields) -> dict[str, pa.DataType]:
    def type_of(values: list[object]) -> pa.DataType:
        classes = set(map(type, values)) - {type(None)}
        try:
            return pa.string() if len(classes) > 1 and classes != {int, float} else pa.array(values).type
        except (pa.ArrowException, OverflowError):
            return pa.string()

    return {name: type_of(values) for name, values in fields.items()}


def _array(values: list[object], kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        values = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array(values, kind)
