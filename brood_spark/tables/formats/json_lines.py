"""Reads JSON Lines. A field whose values differ in type becomes text, and is then typed as a CSV column is."""

import json
from collections.abc import Iterator

import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.tables.formats.lines import Run, RunReader, whole_lines
from brood_spark.tables.listing import DataFile, Listing, with_partition
from brood_spark.tables.source import Source
from brood_spark.tables.types import widest

Fields = dict[str, list[object]]


def json_source(engine: Engine, listing: Listing, runs: RunReader) -> Source:
    blocks = runs(listing.files, (), _blocks)
    kinds: dict[str, list[pa.DataType]] = {}
    held: dict[DataFile, set[str]] = {}
    for file, types in blocks.map(lambda block: (block[0], _types(_fields(*block)))).collect():
        for name, kind in types.items():
            kinds.setdefault(name, []).append(kind)
            held.setdefault(file, set()).add(name)
    if not kinds:
        raise InputError("The input is empty: it has no rows.")
    stored = {name: widest(found) or pa.string() for name, found in kinds.items()}
    partitions = pa.schema(field for field in listing.partitions if field.name not in stored)

    def read(columns: list[str]) -> Blocks[pa.Table]:
        def tables(block: tuple[DataFile, bytes]) -> list[pa.Table]:
            if not (fields := _fields(*block)):
                return []
            nulls: list[object] = [None] * len(next(iter(fields.values())))
            table = pa.table({name: _array(fields.get(name, nulls), kind) for name, kind in stored.items()})
            return [with_partition(table, block[0], partitions).select(columns)]

        return blocks.flat_map(tables)

    lacking = {name: file.name for file, names in held.items() for name in stored.keys() - names}
    return Source(
        engine, pa.schema([*stored.items(), *partitions]), read, listing.roots, text_file=True, lacking=lacking
    )


def _blocks(run: Run) -> Iterator[tuple[DataFile, bytes]]:
    return ((run.file, block) for block in whole_lines(run))


def _fields(file: DataFile, block: bytes) -> Fields:
    try:
        parsed = [json.loads(line) for line in block.splitlines() if line.strip()]
        records = [record for line in parsed for record in (line if isinstance(line, list) else [line])]
        names = dict.fromkeys(name for record in records for name in dict.keys(record))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read {file.name} as JSON Lines ({error}). If its records span lines, add "
            "--set read.multiLine=true."
        ) from error
    return {name: [record.get(name) for record in records] for name in names}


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
