"""Paths on any file system: Hadoop's where there is a JVM, pyarrow's under Spark Connect and without Java."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from brood_spark.errors import InputError

URI = re.compile(r"[A-Za-z][\w+.-]+:/")


class Entry(NamedTuple):
    folder: bool
    modified: float  # seconds, by the file system's own clock


class Child(NamedTuple):
    name: str
    folder: bool
    size: int  # bytes


class Files(ABC):
    """A file system. It takes paths as `Engine.locate` returns them, and raises OSError on failure."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None: ...

    @abstractmethod
    def children(self, folder: str) -> list[Child]: ...

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile:
        """Opens a file for reading at any position."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Writes a file, and creates the folders above it."""

    @abstractmethod
    def move(self, path: str, target: str) -> None:
        """Moves a file or folder to `target`, which must not exist."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Removes a file, or a folder with all that it holds. Nothing happens if it is not there."""

    @abstractmethod
    def remove_if_empty(self, folder: str) -> None: ...

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            return stream.read()

    def listed(self, folder: str) -> list[str]:
        entry = self.stat(folder)
        return sorted(child.name for child in self.children(folder)) if entry and entry.folder else []


class ArrowFiles(Files):
    def __init__(self, path: str) -> None:
        if path.startswith("file:"):
            self.system, self.prefix = fs.LocalFileSystem(), "file:"
            return
        scheme, authority = re.split(r":/+", path, maxsplit=1)[0], path.split("/")[2]
        try:
            self.system, root = fs.FileSystem.from_uri(f"{'s3' if scheme == 's3a' else scheme}://{authority}/")
        except ValueError as error:
            raise OSError(str(error)) from error
        self.prefix = f"{scheme}://{'' if root.strip('/') else authority}"

    def _own(self, path: str) -> str:
        return path.removeprefix(self.prefix)

    def stat(self, path: str) -> Entry | None:
        info = self.system.get_file_info(self._own(path))
        exists = info.type != fs.FileType.NotFound
        return Entry(info.type == fs.FileType.Directory, (info.mtime_ns or 0) / 1e9) if exists else None

    def children(self, folder: str) -> list[Child]:
        infos = self.system.get_file_info(fs.FileSelector(self._own(folder)))
        return [Child(info.base_name, info.type == fs.FileType.Directory, info.size or 0) for info in infos]

    def open(self, path: str) -> pa.NativeFile:
        return self.system.open_input_file(self._own(path))

    def write(self, path: str, data: bytes) -> None:
        self.system.create_dir(posixpath.dirname(self._own(path)))
        with self.system.open_output_stream(self._own(path), compression=None) as stream:
            stream.write(data)

    def move(self, path: str, target: str) -> None:
        if self.system.type_name in ("local", "hdfs") or not (names := self.listed(path)):
            self.system.move(self._own(path), self._own(target))
            return
        for name in names:  # an object store moves objects, not folders
            self.move(f"{path}/{name}", f"{target}/{name}")
        self.remove(path)

    def remove(self, path: str) -> None:
        if entry := self.stat(path):
            (self.system.delete_dir if entry.folder else self.system.delete_file)(self._own(path))

    def remove_if_empty(self, folder: str) -> None:
        if self.system.type_name == "local":
            os.rmdir(self._own(folder))


def locate_with_arrow(path: str) -> tuple[Files, str]:
    uri = resolved(path) if URI.match(path) or path.startswith("file:") else local_uri(os.path.expanduser(path))
    with reaching(path):
        return ArrowFiles(uri), uri


@contextmanager
def reaching(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot reach {path}: {error}. Check the path, and Spark's connector for it.") from error


def resolved(uri: str) -> str:
    """Returns the URI in one spelling, with the links and dots of a local path resolved."""
    if not uri.startswith("file:"):
        return uri.rstrip("/")
    path = shown(uri)
    for spelling in (path, path.lstrip("/")):
        if os.path.splitdrive(spelling)[0] and not spelling.startswith("///"):  # a Windows share or drive
            return local_uri(spelling)
    return local_uri("/" + path.lstrip("/"))


def local_uri(path: str) -> str:
    """Returns a local path as a URI. It has forward slashes on Windows too, as in `file:C:/data`."""
    return "file:" + os.path.realpath(path).replace(os.path.sep, "/")


def not_shared(uri: str, size: int | None, seen_size: int | None) -> InputError:
    """Returns the error for a local path that differs between the driver and a task.

    `seen_size` is the size that the task sees, or None if the path is absent there.
    """
    if seen_size is None:
        cause = f"The driver has {shown(uri)}, and an executor does not"
    else:
        cause = f"{shown(uri)} has {size:,} bytes on the driver, and {seen_size:,} where a task reads it"
    return InputError(f"{cause}. Use storage that all machines share, and files that do not change during the run.")


def shown(uri: str) -> str:
    return uri.removeprefix("file:")


def contains(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def unglobbed(uri: str) -> str:
    """Escapes the wildcard characters in a URI, since Spark reads every path as a glob pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
