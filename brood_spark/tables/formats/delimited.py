"""Reads CSV and other delimited files as text, with Arrow's parser, and lets no row go missing or be misread."""

import codecs
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import Csv
from brood_spark.core.threads import in_threads
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.tables.data_file import DataFile
from brood_spark.tables.formats import lines
from brood_spark.tables.formats.header import HEAD_LINES, Header, header_of, trimmed
from brood_spark.tables.formats.lines import NOT_UTF8, Run, RunReader
from brood_spark.tables.listing import Listing, with_partition
from brood_spark.tables.source import Source, refuse_clashes

_PADDING = " \t\r\n\u00a0\ufeff"


def delimited_source(engine: Engine, listing: Listing, runs: RunReader, settings: Csv, known: Sequence[str]) -> Source:
    """Returns delimited files as a `Source` of text columns. `known` are names that the header should hold."""
    file_headers = in_threads(lambda file: _header(listing, file, settings, known), listing.files)
    headers = {file: header for file, header in zip(listing.files, file_headers, strict=True) if header}
    if not headers:
        raise InputError("The input is empty: it has no rows.")
    first = next(iter(headers.values()))
    for header in headers.values():
        refuse_clashes(_names(header))
    names = list(dict.fromkeys(name for header in headers.values() for name in _names(header)))
    partitions = [field for field in listing.partitions if field.name not in names]
    schema = pa.schema([*(pa.field(name, pa.string()) for name in names), *partitions])
    parser = _Parser(headers, settings.encoding, pa.schema(partitions))

    @functools.cache
    def whole() -> set[DataFile]:
        """Returns the files that one task must read whole, since they cannot be split at just any line end."""
        if "\n".encode(settings.encoding or "utf-8") != b"\n":
            return set(headers)
        large = [
            file for file in headers if not file.compression and (file.size > lines.RUN_BYTES or not listing.is_local)
        ]
        return set(runs(large, (), parser.cut_in_a_cell).collect()) if large else set()

    def read(columns: list[str]) -> Blocks[pa.Table]:
        return runs(list(headers), whole(), parser.records).flat_map(lambda block: parser.tables(*block, columns))

    return Source(
        engine,
        schema,
        read,
        listing.roots,
        text_file=True,
        untyped=frozenset(names),
        unusable={name: "unnamed column" for name, given in zip(_names(first), first.names, strict=True) if not given},
        lacking={name: file.name for file, header in headers.items() for name in set(names) - set(_names(header))},
        delimiter=first.quoting.delimiter,
    )


def _names(header: Header) -> list[str]:
    return [name or f"_c{i}" for i, name in enumerate(header.names)]


def _header(listing: Listing, file: DataFile, settings: Csv, known: Sequence[str]) -> Header | None:
    head = lines.head_of(listing.system, file, HEAD_LINES)
    try:
        decoder = codecs.getincrementaldecoder(settings.encoding or "utf-8")()
    except LookupError as error:
        raise InputError(f"csv.encoding names no known encoding: {settings.encoding!r}.") from error
    try:
        text = lines.decoded(decoder, head, file) if settings.encoding else decoder.decode(head)
    except UnicodeError as error:
        raise InputError(NOT_UTF8.format(file.name)) from error
    if "\0" in text:
        raise InputError(NOT_UTF8.format(file.name))
    return header_of(text.removeprefix("\ufeff"), settings, known)


@dataclass(frozen=True)
class _Parser:
    headers: dict[DataFile, Header]
    encoding: str | None
    partitions: pa.Schema

    def records(self, run: Run) -> Iterator[tuple[DataFile, bytes]]:
        header = self.headers[run.file]
        skipped = header.preamble if run.first else 0
        blocks = (block[skipped * (not i) :] for i, block in enumerate(lines.whole_lines(run, self.encoding)))
        return ((run.file, block) for block in header.quoting.records(blocks, run.file.name))

    def cut_in_a_cell(self, run: Run) -> list[DataFile]:
        """Returns the file in a list if this run of lines is badly quoted or ends within quotes, else an empty list.

        The first run starts outside quotes. So if every run ends outside them, every run starts so too.
        """
        try:
            for _ in self.records(run):
                pass
        except InputError:
            return [run.file]
        return []

    def tables(self, file: DataFile, records: bytes, columns: list[str]) -> list[pa.Table]:
        header = self.headers[file]
        if not records.strip():
            return []
        cells = _parsed(header.quoting.standard(records.replace(b"\r\n", b"\n")), header, file)
        cells = [pc.if_else(pc.equal(text, ""), None, text) for text in (pc.utf8_trim(c, _PADDING) for c in cells)]
        if any(spare.null_count < len(spare) for spare in cells[len(header.names) :]):
            raise _ragged(file, header, "a row with a cell beyond the last name")
        table = pa.table(cells[: len(header.names)], _names(header))
        table = with_partition(_data_rows(table, header), file, self.partitions)
        nulls = pa.nulls(len(table), pa.string())
        chosen = [table[name] if name in table.column_names else nulls for name in columns]
        return [pa.table(chosen, columns)] if len(table) else []


def _parsed(records: bytes, header: Header, file: DataFile) -> list[pa.ChunkedArray]:
    quoting = header.quoting
    faults = []

    def on_other_width(row: csv.InvalidRow) -> str:
        cells = trimmed([cell.strip(_PADDING + quoting.quote) for cell in row.text.split(quoting.delimiter)])
        if cells in ([], header.names):
            return "skip"
        faults.append(row.text.strip()[:120])
        return "error"

    places = list(map(str, range(header.width)))
    try:
        records.decode()
        return csv.read_csv(
            pa.BufferReader(records),
            csv.ReadOptions(use_threads=False, block_size=len(records) + 1, column_names=places),
            csv.ParseOptions(
                delimiter=quoting.delimiter,
                quote_char=quoting.quote,
                newlines_in_values=True,
                invalid_row_handler=on_other_width,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(places, pa.string())),
        ).columns
    except UnicodeError as error:
        raise InputError(NOT_UTF8.format(file.name)) from error
    except pa.ArrowInvalid as error:
        raise _ragged(file, header, repr(faults[0]) if faults else str(error)) from error


def _ragged(file: DataFile, header: Header, row: str) -> InputError:
    return InputError(
        f"The rows of {file.name} are ragged: {row} does not have {len(header.names)} cells as the others do. "
        "Mend that row, or quote the cells that hold the delimiter."
    )


def _data_rows(table: pa.Table, header: Header) -> pa.Table:
    """Drops blank rows, and the repeats of the header where files were concatenated."""
    others = []
    if all(column.null_count for column in table.columns):
        others.append(functools.reduce(pc.and_, (column.is_null() for column in table.columns)))
    named = [(column, name) for column, name in zip(table.columns, header.names, strict=True) if name]
    if header.written and pc.any(pc.equal(*named[0])).as_py():
        others.append(functools.reduce(pc.and_, (pc.equal(*pair).fill_null(False) for pair in named)))
    return table.filter(pc.invert(functools.reduce(pc.or_, others))) if others else table
