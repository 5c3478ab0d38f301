"""Paths on any file system: Hadoop's where there is a JVM, pyarrow's under Spark Connect and without Java."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pyarrow import fs

from brood_spark.distributed.engine import Engine
from brood_spark.errors import InputError

T = TypeVar("T")
_URI = re.compile(r"[A-Za-z][\w+.-]+:/")


class Entry(NamedTuple):
    folder: bool
    modified: float  # seconds, by the file system's own clock


class Files(ABC):
    """Paths are as `locate` returns them. Failures raise OSError."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def read(self, path: str, last: int | None = None) -> bytes:
        """The whole file, or its `last` bytes."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Makes the folders above it."""

    @abstractmethod
    def move(self, path: str, target: str) -> None:
        """The target does not exist."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """With all that it holds; nothing happens if it is not there."""

    @abstractmethod
    def remove_if_empty(self, folder: str) -> None: ...

    def listed(self, folder: str) -> list[str]:
        entry = self.stat(folder)
        return sorted(self.names(folder)) if entry and entry.folder else []


class HadoopFiles(Files):
    def __init__(self, spark: Any, path: str) -> None:
        self.jvm = spark._jvm
        self.system = self._call(
            lambda: self.path(path).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        )
        if self.system.getUri().getScheme() == "file":
            self.system = self.system.getRawFileSystem()  # writes no .crc files

    def path(self, text: str) -> Any:
        """Hadoop needs the slash after a bucket's name."""
        return self.jvm.org.apache.hadoop.fs.Path(re.sub(r"^([\w+.-]+://[^/]+)$", r"\1/", text))

    @staticmethod
    def _call(action: Callable[[], T]) -> T:
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        try:
            return action()
        except Py4JJavaError as error:
            raise OSError(str(error.java_exception.getMessage())) from error
        except PySparkException as error:
            raise OSError(str(error).splitlines()[0]) from error

    def stat(self, path: str) -> Entry | None:
        if not self._call(lambda: self.system.exists(self.path(path))):
            return None
        status = self._call(lambda: self.system.getFileStatus(self.path(path)))
        return Entry(status.isDirectory(), status.getModificationTime() / 1000)

    def names(self, folder: str) -> list[str]:
        return self._call(lambda: [status.getPath().getName() for status in self.system.listStatus(self.path(folder))])

    def read(self, path: str, last: int | None = None) -> bytes:
        stream = self._call(lambda: self.system.open(self.path(path)))
        try:
            if last:
                self._call(lambda: stream.seek(self.system.getFileStatus(self.path(path)).getLen() - last))
            return bytes(self._call(lambda: self.jvm.org.apache.commons.io.IOUtils.toByteArray(stream)))
        finally:
            stream.close()

    def write(self, path: str, data: bytes) -> None:
        stream = self._call(lambda: self.system.create(self.path(path), True))
        try:
            self._call(lambda: stream.write(bytearray(data)))
        finally:
            self._call(stream.close)

    def move(self, path: str, target: str) -> None:
        if not self._call(lambda: self.system.rename(self.path(path), self.path(target))):
            raise OSError(f"Cannot move {path} to {target}")

    def remove(self, path: str) -> None:
        self._call(lambda: self.system.delete(self.path(path), True))

    def remove_if_empty(self, folder: str) -> None:
        self._call(lambda: self.system.delete(self.path(folder), False))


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
        found = info.type != fs.FileType.NotFound
        return Entry(info.type == fs.FileType.Directory, (info.mtime_ns or 0) / 1e9) if found else None

    def names(self, folder: str) -> list[str]:
        return [info.base_name for info in self.system.get_file_info(fs.FileSelector(self._own(folder)))]

    def read(self, path: str, last: int | None = None) -> bytes:
        with self.system.open_input_file(self._own(path)) as stream:
            stream.seek(stream.size() - last if last else 0)
            return stream.read()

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


def locate(engine: Engine | None, path: str) -> tuple[Files, str]:
    """A path's file system, and the path as a full URI with links and dots resolved."""
    try:
        if engine is None or engine.connect:
            path = _resolved(path if _URI.match(path) else f"file:{os.path.abspath(os.path.expanduser(path))}")
            return ArrowFiles(path), path
        path = os.path.expanduser(path)
        path = path if _URI.match(path) else os.path.join(".", path)  # or Hadoop takes `a:b` for a scheme
        files = HadoopFiles(engine.spark, path)
        if files.system.getUri().getScheme() == "file" and not _URI.match(path):
            path = os.path.realpath(path)  # Hadoop would drop `link/..` without following the link
        return files, _resolved(files.system.makeQualified(files.path(path)).toString())
    except OSError as error:
        raise InputError(f"Cannot reach {path}: {error}. Check the path, and Spark's connector for it.") from error


def _resolved(uri: str) -> str:
    return f"file:{os.path.realpath('/' + uri[5:].lstrip('/'))}" if uri.startswith("file:") else uri.rstrip("/")


def shown(uri: str) -> str:
    return uri.removeprefix("file:")


def contains(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def unglobbed(uri: str) -> str:
    """Spark reads every path as a pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
