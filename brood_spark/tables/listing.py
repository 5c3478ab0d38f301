"""Finds the data files that a path or a pattern names, and the columns that their folders add."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pyarrow as pa

from brood_spark.engines.base import Engine
from brood_spark.engines.files import Child, Files, shown
from brood_spark.errors import InputError

FORMATS = {"parquet": "parquet", "pq": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "ndjson": "json"}
FORMATS |= dict.fromkeys(("csv", "tsv", "txt", "psv", "tab"), "csv")
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_TABLE_LOGS = {"_delta_log": "delta", ".hoodie": "hudi"}
_PATTERN = re.compile(r"[*?\[{]")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class DataFile:
    uri: str
    size: int
    partition: tuple[tuple[str, str | None], ...] = ()  # from folders named as `day=2026-01-31`

    @property
    def name(self) -> str:
        """With its partition, which tells it from its namesakes."""
        return "/".join(self.uri.split("/")[-1 - len(self.partition) :])

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.uri.lower().rpartition(".")[2])

    @property
    def format(self) -> str | None:
        path = self.uri.lower().rpartition(".")[0] if self.compression else self.uri.lower()
        return FORMATS.get(path.rpartition(".")[2])


@dataclass(frozen=True)
class Listing:
    system: Files
    roots: list[str]  # what the input names or matches
    files: list[DataFile]
    format: str
    partitions: pa.Schema

    @property
    def is_local(self) -> bool:
        return self.roots[0].startswith("file:")

    def partition_table(self) -> pa.Table:
        """A row for each file."""
        columns = [[dict(file.partition).get(name) for file in self.files] for name in self.partitions.names]
        return pa.table([pa.array(column, pa.string()) for column in columns], self.partitions.names).cast(
            self.partitions
        )

    def only(self, places: Sequence[int]) -> "Listing":
        return replace(self, files=[self.files[place] for place in places])


def listing_of(engine: Engine, path: str, given_format: str | None, numeric: Sequence[str] = ()) -> Listing:
    """Partitions such as `branch=007` stay text, unless they are among `numeric`."""
    system, uri = engine.locate(path)
    roots = [uri] if system.stat(uri) else list(_matches(system, uri)) if _PATTERN.search(uri) else []
    if not roots:
        raise InputError(f"The input {shown(uri)} does not exist. Check --input.")
    _refuse_within_a_table(system, roots[0])
    files = [file for root in roots for file in _files_at(system, root)]
    if not files:
        raise InputError(f"The input {shown(uri)} holds no data file, so it has no rows.")
    kind = FORMATS[given_format] if given_format else _format_of(files)
    files = [file for file in files if file.size] or files[:1]
    return Listing(system, roots, files, kind, _partition_schema(files, numeric))


def with_partition(table: pa.Table, file: DataFile, partitions: pa.Schema) -> pa.Table:
    """Adds the folders' columns. Where the file has such a column itself, the file's stands."""
    values = dict(file.partition)
    for field in partitions:
        if field.name not in table.column_names:
            value = pa.scalar(values.get(field.name), pa.string()).cast(field.type)
            table = table.append_column(field, pa.repeat(value, len(table)))
    return table


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _alternatives(pattern: str) -> list[str]:
    """Of `{a,b}`."""
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if not braces:
        return [pattern]
    spelt = (pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in braces[1].split(","))
    return [alternative for one in spelt for alternative in _alternatives(one)]


def _matches(system: Files, pattern: str) -> Iterator[str]:
    for alternative in dict.fromkeys(_alternatives(pattern)):
        first = _PATTERN.search(alternative)
        cut = alternative.rindex("/", 0, first.start() if first else None)
        found = [alternative[:cut]]
        for step in alternative[cut + 1 :].replace("[^", "[!").split("/"):
            found = [
                f"{folder}/{name}"
                for folder in found
                for name in system.listed(folder)
                if name == step or (fnmatch.fnmatchcase(name, step) and not _is_hidden(name))
            ]
        yield from found


def _refuse_table_logs(system: Files, folder: str) -> None:
    for log, kind in _TABLE_LOGS.items():
        if system.stat(f"{folder}/{log}"):
            raise InputError(
                f"{shown(folder)} is a {kind.title()} table, whose files include deleted rows. "
                f"Name that folder with --format {kind}, and choose rows with --where."
            )


def _refuse_within_a_table(system: Files, path: str) -> None:
    folder = path.rpartition("/")[0]
    while not re.fullmatch(r"[^/]*:/?", folder):
        try:
            _refuse_table_logs(system, folder)
        except OSError:  # it may not be ours to look into
            return
        folder = folder.rpartition("/")[0]


def _files_at(system: Files, root: str) -> Iterator[DataFile]:
    entry = system.stat(root)
    if entry and entry.folder:
        yield from _walk(system, root, ())
    else:
        with system.open(root) as stream:
            yield DataFile(root, stream.size())


def _walk(system: Files, folder: str, partition: tuple[tuple[str, str | None], ...]) -> Iterator[DataFile]:
    children: list[Child] = sorted(system.children(folder))
    names = {child.name for child in children}
    if names & _TABLE_LOGS.keys():
        _refuse_table_logs(system, folder)
    if {"report.json", "report.html", "_SUCCESS"} <= names:
        raise InputError(f"{shown(folder)} is an output folder. Its table is {shown(folder)}/data.")
    for name, is_folder, size in children:
        key, equals, value = map(unquote, name.partition("="))
        if is_folder and not _is_hidden(name):
            added = [(key, None if value in ("", _NULL_PARTITION) else value)] if equals else []
            yield from _walk(system, f"{folder}/{name}", (*partition, *added))
        elif not _is_hidden(name):
            yield DataFile(f"{folder}/{name}", size, partition)


def _format_of(files: list[DataFile]) -> str:
    first = next((file for file in files if file.format), None)
    if first is None or first.format is None:
        raise InputError(
            f"Cannot tell the format of {shown(files[0].uri)}. Save it as Parquet, ORC, CSV or JSON Lines, "
            "or name its format with --format."
        )
    for file in files:
        if file.size and file.format not in (None, first.format):
            raise InputError(
                f"The input holds files of two formats, such as {first.name} and {file.name}. "
                f"Name one kind with a pattern, such as *.{first.format}."
            )
    return first.format


def _partition_schema(files: list[DataFile], numeric: Sequence[str]) -> pa.Schema:
    values: dict[str, set[str | None]] = {}
    for file in files:
        for name, value in file.partition:
            values.setdefault(name, set()).add(value)
    return pa.schema((name, _partition_type(found, name in numeric)) for name, found in values.items())


def _partition_type(values: set[str | None], numeric: bool) -> pa.DataType:
    """The first type from which every value comes back as it is."""
    text = pa.array(list(values), pa.string())
    for kind in (pa.int32(), pa.int64(), pa.float64(), pa.date32()):
        try:
            if text.cast(kind).cast(pa.string()).equals(text) or numeric:
                return kind
        except pa.ArrowInvalid:
            continue
    return pa.string()
