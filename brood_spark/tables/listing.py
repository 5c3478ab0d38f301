"""Finds the data files that a path or a pattern names, and the columns that their folders add."""

import contextlib
import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pyarrow as pa

from brood_spark.engines.base import Engine
from brood_spark.engines.files import Child, Files, contains, shown
from brood_spark.errors import InputError
from brood_spark.tables import table_logs
from brood_spark.tables.data_file import FORMATS, DataFile, is_hidden, with_member

_PATTERN = re.compile(r"[*?\[{]")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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

    @property
    def tasks_can_open(self) -> bool:
        return self.is_local or all(file.content is not None for file in self.files)

    def fetched(self) -> "Listing":
        """Reads the files on the driver, for the remote formats that Spark has no reader for."""
        return replace(self, files=[replace(file, content=self.system.read(file.uri)) for file in self.files])

    def partition_table(self) -> pa.Table:
        """Returns the partition columns' values, with a row for each file."""
        columns = [[dict(file.partition).get(name) for file in self.files] for name in self.partitions.names]
        return pa.table([pa.array(column, pa.string()) for column in columns], self.partitions.names).cast(
            self.partitions
        )

    def only(self, places: Sequence[int]) -> "Listing":
        return replace(self, files=[self.files[place] for place in places])


def listing_of(engine: Engine, path: str, given_format: str | None, numeric: Sequence[str] = ()) -> Listing:
    """Lists the data files that a path or pattern names, with their format and partition columns.

    Partitions such as `branch=007` stay text, unless they are among `numeric`.
    """
    system, uri = engine.locate(path)
    roots = [uri] if system.stat(uri) else list(_matches(system, uri)) if _PATTERN.search(uri) else []
    if not roots:
        raise InputError(f"The input {shown(uri)} does not exist. Check --input.")
    if roots == [uri] and uri.startswith("file:") and system.stat(f"{uri}/{table_logs.DELTA_LOG}"):
        return Listing(system, roots, [], "delta", pa.schema([]))
    sinks = _sinks_above(system, roots)
    files = [file for root in roots for file in _files_at(system, root)]
    for sink in sinks:
        committed = table_logs.committed_names(system, sink)
        files = [file for file in files if not contains(sink, file.uri) or _base_name(file) in committed]
    files = [with_member(system, file) for file in files]
    if not files:
        raise InputError(f"The input {shown(uri)} holds no data file, so it has no rows.")
    kind = FORMATS[given_format] if given_format else _format_of(files)
    files = [file for file in files if file.size] or files[:1]
    return Listing(system, roots, files, kind, _partition_schema(files, numeric))


def with_partition(table: pa.Table, file: DataFile, partitions: pa.Schema) -> pa.Table:
    """Adds the partition columns that the folders name. Where the file has such a column itself, that one is kept."""
    values = dict(file.partition)
    for field in partitions:
        if field.name not in table.column_names:
            value = pa.scalar(values.get(field.name), pa.string()).cast(field.type)
            table = table.append_column(field, pa.repeat(value, len(table)))
    return table


def _base_name(file: DataFile) -> str:
    return file.uri.rpartition("/")[2]


def _alternatives(pattern: str) -> list[str]:
    """Expands each `{a,b}` in a glob pattern, and returns the patterns that result."""
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if not braces:
        return [pattern]
    spelt = (pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in braces[1].split(","))
    return [alternative for one in spelt for alternative in _alternatives(one)]


def _matches(system: Files, pattern: str) -> Iterator[str]:
    for alternative in dict.fromkeys(_alternatives(pattern)):
        first = _PATTERN.search(alternative)
        cut = alternative.rindex("/", 0, first.start() if first else None)
        paths = [alternative[:cut]]
        for step in alternative[cut + 1 :].replace("[^", "[!").split("/"):
            paths = [
                f"{folder}/{name}"
                for folder in paths
                for name in system.listed(folder)
                if name == step or (fnmatch.fnmatchcase(name, step) and not is_hidden(name))
            ]
        yield from paths


def _sinks_above(system: Files, roots: list[str]) -> list[str]:
    """Returns the streaming sinks that the roots lie in. It refuses a root within any other table that has a log."""
    folders = set()
    for root in roots:
        folder = root.rpartition("/")[0]
        while not re.fullmatch(r"[^/]*:/?", folder):
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    sinks = []
    for folder in sorted(folders):
        with contextlib.suppress(OSError):  # it may not be ours to look into
            markers = [name for name in table_logs.MARKERS if system.stat(f"{folder}/{name}")]
            table_logs.refuse_logged_table(system, folder, markers)
            if table_logs.SINK_LOG in markers:
                sinks.append(folder)
    return sinks


def _files_at(system: Files, root: str) -> Iterator[DataFile]:
    entry = system.stat(root)
    if entry and entry.folder:
        yield from _walk(system, root, ())
    else:
        with system.open(root) as stream:
            yield DataFile(root, stream.size())


def _walk(system: Files, folder: str, partition: tuple[tuple[str, str | None], ...]) -> list[DataFile]:
    children: list[Child] = sorted(system.children(folder))
    names = {child.name for child in children}
    table_logs.refuse_logged_table(system, folder, names)
    if {"report.json", "report.html", "_SUCCESS"} <= names:
        raise InputError(f"{shown(folder)} is an output folder. Its table is {shown(folder)}/data.")
    files: list[DataFile] = []
    for name, is_folder, size in children:
        key, equals, value = map(unquote, name.partition("="))
        if is_folder and not is_hidden(name):
            added = [(key, None if value in ("", _NULL_PARTITION) else value)] if equals else []
            files += _walk(system, f"{folder}/{name}", (*partition, *added))
        elif not is_hidden(name):
            files.append(DataFile(f"{folder}/{name}", size, partition))
    return _committed(system, folder, files) if table_logs.SINK_LOG in names else files


def _committed(system: Files, sink: str, files: list[DataFile]) -> list[DataFile]:
    """Picks the files that a streaming sink's log names, out of all in its folder."""
    committed = table_logs.committed_names(system, sink)
    if lost := committed - set(map(_base_name, files)):
        raise InputError(
            f"The log of the streaming sink {shown(sink)} names {min(lost)}, which is gone. Restore it, or read what "
            "is left with a pattern such as */ or *.parquet."
        )
    return [file for file in files if _base_name(file) in committed]


def _format_of(files: list[DataFile]) -> str:
    first = next((file for file in files if file.format), None)
    if first is None or first.format is None:
        raise InputError(
            f"Cannot tell the format of {shown(files[0].uri)}. Save it as Parquet, ORC, Feather, CSV, JSON or Excel, "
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
    return pa.schema((name, _partition_type(distinct, name in numeric)) for name, distinct in values.items())


def _partition_type(values: set[str | None], numeric: bool) -> pa.DataType:
    """Returns the first type that gives back every partition value as written, or with `numeric`, that parses all."""
    text = pa.array(list(values), pa.string())
    for kind in (pa.int32(), pa.int64(), pa.float64(), pa.date32()):
        try:
            if text.cast(kind).cast(pa.string()).equals(text) or numeric:
                return kind
        except pa.ArrowInvalid:
            continue
    return pa.string()
