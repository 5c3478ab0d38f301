"""Reads Excel workbooks with python-calamine. A column keeps its cells' type if they have one, and else is text."""

import csv
import datetime
import io
import itertools
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.core.settings import Csv, Settings
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError, nearest
from brood_spark.tables.data_file import DataFile, check_unpacked_size, undamaged
from brood_spark.tables.formats.columnar import conformed
from brood_spark.tables.formats.header import HEAD_LINES, header_of
from brood_spark.tables.levels import verbatim
from brood_spark.tables.listing import Listing, with_partition
from brood_spark.tables.source import Source, in_blocks, refuse_clashes
from brood_spark.tables.types import EXACT_INTEGERS, widest

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Row = list[object]  # None is an empty cell


def excel_source(engine: Engine, listing: Listing, settings: Settings, known: Sequence[str]) -> Source:
    """Reads one sheet of each workbook, on the driver. `known` are names that the header should hold."""
    tables = {}
    unnamed: dict[str, str] = {}
    for file in listing.files:
        with undamaged(file):
            content = listing.system.read(file.uri)
        names, rows = _header_and_rows(_sheet_rows(file, content, settings.excel.sheet, known), settings.csv, known)
        unnamed |= {f"_c{i}": "unnamed column" for i, name in enumerate(names) if not name}
        names = [name or f"_c{i}" for i, name in enumerate(names)]
        refuse_clashes(names)
        table = pa.table([_column([row[i] for row in rows]) for i in range(len(names))], names)
        tables[file] = with_partition(table, file, listing.partitions)

    kinds: dict[str, list[pa.DataType]] = {}
    for field in itertools.chain.from_iterable(table.schema for table in tables.values()):
        kinds.setdefault(field.name, []).append(field.type)
    schema = pa.schema((name, widest(types) or pa.string()) for name, types in kinds.items())
    batches = (batch for table in tables.values() for batch in conformed(table, schema).to_batches())
    blocks = list(in_blocks(batches, block_rows(len(schema))))

    def read(columns: list[str]) -> Blocks[pa.Table]:
        return engine.spread(blocks, lambda block: [block.select(columns)])

    lacking = {name: file.name for file, table in tables.items() for name in kinds.keys() - table.column_names}
    return Source(engine, schema, read, listing.roots, text_file=True, unusable=unnamed, lacking=lacking)


def _sheet_rows(file: DataFile, content: bytes, sheet: str | None, known: Sequence[str]) -> list[Row]:
    """Returns the rows that are not blank, of the named sheet or of the one that holds the most `known` names."""
    try:
        import python_calamine
    except ImportError as error:
        raise InputError(f'{file.name} is a workbook. Run `pip install "brood-spark[excel]"` to read it.') from error
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            check_unpacked_size(file, zipfile.ZipFile(io.BytesIO(content)))
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet and sheet not in workbook.sheet_names:
            raise InputError(f"{file.name} has no sheet {sheet!r}. {nearest(sheet, workbook.sheet_names)}")
        names = [sheet] if sheet else workbook.sheet_names
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        heads = {name: cells.to_python(nrows=HEAD_LINES) for name, cells in sheets.items() if cells.height}
        rows = _unmerged(sheets[_chosen_sheet(file, heads, known)])
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {file.name} as a workbook: {error}. Save it again, without a password."
        ) from error
    cleaned = (list(map(_trimmed, row)) for row in rows)
    return [row for row in cleaned if any(cell is not None for cell in row)]


def _unmerged(sheet: "CalamineSheet") -> list[Row]:
    """Returns all rows. A cell that is merged downwards counts in each of its rows, as it looks on the screen."""
    rows: list[Row] = list(map(list, sheet.to_python()))
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top >= first_row and 0 <= (column := left - first_column) < sheet.width:
            for row in rows[top - first_row + 1 : bottom - first_row + 1]:
                row[column] = rows[top - first_row][column]
    return rows


def _trimmed(cell: object) -> object:
    return cell.strip() or None if isinstance(cell, str) else cell


def _chosen_sheet(file: DataFile, heads: dict[str, list], known: Sequence[str]) -> str:
    def names_held(row: Row) -> int:
        return len(set(known).intersection(verbatim(_trimmed(cell)) for cell in row))

    if not heads:
        raise InputError(f"The workbook {file.name} is empty: it has no rows.")
    held = {sheet: max(map(names_held, head), default=0) for sheet, head in heads.items()}
    best = [sheet for sheet, count in held.items() if count == max(held.values())]
    if len(best) > 1:
        cause = "each hold the needed columns" if held[best[0]] else f"all lack the column {''.join(known[:1])!r}"
        raise InputError(
            f"The sheets {', '.join(map(repr, best))} of {file.name} {cause}. Name one with --set excel.sheet=NAME."
        )
    return best[0]


def _header_and_rows(rows: list[Row], settings: Csv, known: Sequence[str]) -> tuple[list[str], list[Row]]:
    """Finds the header as in a CSV file, and returns its names, empty for an unnamed column, and the rows below it."""
    lines = list(map(_as_csv_line, rows[:HEAD_LINES]))
    header = header_of("".join(lines), replace(settings, delimiter=","), known)
    if header is None:
        raise InputError("The sheet is empty: it has no rows.")
    start = [0, *itertools.accumulate(len(line.encode()) for line in lines)].index(header.preamble)
    data = [row for row in rows[start:] if not (header.written and row == rows[start - 1])]
    width = len(header.names)
    if any(cell is not None for row in data for cell in row[width:]):
        width = len(rows[0])  # such as remarks beside the table
    return header.names + [""] * (width - len(header.names)), data


def _as_csv_line(row: Row) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(verbatim, row))
    return line.getvalue()


def _column(cells: Row) -> pa.Array:
    classes = set(map(type, cells)) - {type(None)}
    if classes and classes <= {int, float}:
        whole = all(cell % 1 == 0 and abs(cell) <= EXACT_INTEGERS for cell in cells if isinstance(cell, int | float))
        return pa.array(cells, pa.float64()).cast(pa.int64() if whole else pa.float64())
    if classes == {datetime.date, datetime.datetime}:  # a timestamp at midnight is read as a date
        midnight = datetime.time()
        return pa.array([datetime.datetime.combine(c, midnight) if type(c) is datetime.date else c for c in cells])
    if len(classes) == 1:
        return pa.array(cells)
    return pa.array(list(map(verbatim, cells)), pa.string())
