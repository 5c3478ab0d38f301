"""One file of an input, and how a task opens it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import pyarrow as pa

from brood_spark.core.settings import limits
from brood_spark.engines.files import Files, not_shared, shown
from brood_spark.errors import InputError

FORMATS = {"parquet": "parquet", "pq": "parquet", "orc": "orc", "json": "json", "jsonl": "json", "ndjson": "json"}
FORMATS |= dict.fromkeys(("csv", "tsv", "txt", "psv", "tab"), "csv")
FORMATS |= dict.fromkeys(("feather", "arrow"), "feather")
FORMATS |= dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls"), "excel")
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "zip": "zip"}


@dataclass(frozen=True)
class DataFile:
    uri: str
    size: int
    partition: tuple[tuple[str, str | None], ...] = ()  # from folders named as `day=2026-01-31`
    member: str | None = None  # the data file within a zip archive
    content: bytes | None = field(default=None, compare=False, repr=False)  # where the driver fetched it for the tasks

    @property
    def name(self) -> str:
        """Returns the file's name with its partition folders, which tell it from other files of that name."""
        return "/".join(self.uri.split("/")[-1 - len(self.partition) :])

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.uri.lower().rpartition(".")[2])

    @property
    def format(self) -> str | None:
        path = self.uri.rpartition(".")[0] if self.compression else self.uri
        return _format_named(self.member or "") or _format_named(path)

    def open(self) -> pa.NativeFile:
        """Opens a local or fetched file in a task. It refuses a copy that differs in size from the driver's."""
        if self.content is not None:
            return pa.BufferReader(self.content)
        try:
            stream = pa.OSFile(shown(self.uri))
        except FileNotFoundError as error:
            raise not_shared(self.uri, self.size, None) from error
        if (size := stream.size()) != self.size:
            stream.close()
            raise not_shared(self.uri, self.size, size)
        return stream

    def unpacked(self, stream: pa.NativeFile) -> pa.NativeFile | BinaryIO:
        """Wraps this file's open stream so that it gives the uncompressed bytes."""
        return zipfile.ZipFile(stream).open(self.member) if self.member else pa.input_stream(stream, self.compression)


def _format_named(path: str) -> str | None:
    return FORMATS.get(path.lower().rpartition(".")[2])


def is_hidden(name: str) -> bool:
    """Tells whether a file or folder is one that tools leave beside the data. `~$` marks Excel's lock files."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


@contextmanager
def undamaged(file: DataFile) -> Iterator[None]:
    """Turns a failure to read or unpack the file into an InputError."""
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if file.compression:
            raise InputError(
                f"The file {file.name} is cut off or damaged: it does not unpack. Copy or export it again."
            ) from error
        raise InputError(f"Cannot read {shown(file.uri)}: {error}") from error


def with_member(system: Files, file: DataFile) -> DataFile:
    """Finds the one text file in a zip archive. Any other file comes back as it is."""
    if file.compression != "zip":
        return file
    with undamaged(file), system.open(file.uri) as stream, zipfile.ZipFile(stream) as archive:
        check_unpacked_size(file, archive)
        members = [entry for entry in archive.infolist() if not entry.is_dir()]
        names = [entry.filename for entry in members if not any(map(is_hidden, entry.filename.split("/")))]
        tables = [name for name in names if _format_named(name)] or names
        if len(tables) != 1 or _format_named(tables[0]) not in ("csv", "json", None):
            raise InputError(
                f"The archive {file.name} holds {', '.join(tables[:5]) or 'nothing'}, and not one CSV or JSON file. "
                "Unpack it, and name the file or the folder."
            )
        try:
            archive.open(tables[0]).close()
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"Cannot unpack {file.name}: {error}. Unpack it yourself.") from error
    return replace(file, member=tables[0])


def check_unpacked_size(file: DataFile, archive: zipfile.ZipFile) -> None:
    if (size := sum(entry.file_size for entry in archive.infolist())) > limits.UNPACKED_BYTES:
        raise InputError(
            f"The file {file.name} unpacks to {size:,} bytes, and the limit is {limits.UNPACKED_BYTES:,}. "
            "Save its table as a plain CSV or Parquet file."
        )
