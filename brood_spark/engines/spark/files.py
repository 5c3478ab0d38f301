"""Paths through Hadoop's file systems, which Spark's connectors provide."""

import io
import os
import re
from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa
from py4j.java_gateway import JavaObject
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from brood_spark.engines.files import URI, Child, Entry, Files, reaching, resolved

T = TypeVar("T")


def _call(action: Callable[[], T]) -> T:
    try:
        return action()
    except Py4JJavaError as error:
        raise OSError(str(error.java_exception.getMessage())) from error
    except PySparkException as error:
        raise OSError(str(error).splitlines()[0]) from error


class _Reader(io.RawIOBase):
    """A Hadoop input stream as a Python file."""

    def __init__(self, stream: JavaObject, length: int) -> None:
        self.stream = stream
        self.length = length
        self.position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.length)[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        left = self.length - self.position
        size = left if size < 0 else min(size, left)
        if size <= 0:
            return b""
        _call(lambda: self.stream.seek(self.position))
        self.position += size
        return bytes(_call(lambda: self.stream.readNBytes(size)))

    def close(self) -> None:
        if not self.closed:
            self.stream.close()
        super().close()


class HadoopFiles(Files):
    def __init__(self, spark: SparkSession, path: str) -> None:
        self.jvm: JavaObject = spark._jvm
        self.system = _call(lambda: self.path(path).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()))
        if self.system.getUri().getScheme() == "file":
            self.system = self.system.getRawFileSystem()  # writes no .crc files

    def path(self, text: str) -> JavaObject:
        """Returns a Hadoop `Path`, with the slash that Hadoop needs after a bucket's name."""
        return self.jvm.org.apache.hadoop.fs.Path(re.sub(r"^([\w+.-]+://[^/]+)$", r"\1/", text))

    def stat(self, path: str) -> Entry | None:
        if not _call(lambda: self.system.exists(self.path(path))):
            return None
        status = _call(lambda: self.system.getFileStatus(self.path(path)))
        return Entry(status.isDirectory(), status.getModificationTime() / 1000)

    def children(self, folder: str) -> list[Child]:
        statuses = _call(lambda: self.system.listStatus(self.path(folder)))
        return [Child(status.getPath().getName(), status.isDirectory(), status.getLen()) for status in statuses]

    def open(self, path: str) -> pa.NativeFile:
        size = _call(lambda: self.system.getFileStatus(self.path(path)).getLen())
        return pa.PythonFile(_Reader(_call(lambda: self.system.open(self.path(path))), size), mode="r")

    def write(self, path: str, data: bytes) -> None:
        stream = _call(lambda: self.system.create(self.path(path), True))
        try:
            _call(lambda: stream.write(bytearray(data)))
        finally:
            _call(stream.close)

    def move(self, path: str, target: str) -> None:
        if not _call(lambda: self.system.rename(self.path(path), self.path(target))):
            raise OSError(f"Cannot move {path} to {target}")

    def remove(self, path: str) -> None:
        _call(lambda: self.system.delete(self.path(path), True))

    def remove_if_empty(self, folder: str) -> None:
        _call(lambda: self.system.delete(self.path(folder), False))


def locate_with_hadoop(spark: SparkSession, given: str) -> tuple[Files, str]:
    path = os.path.expanduser(given)
    path = path if URI.match(path) else os.path.join(".", path)  # or Hadoop takes `a:b` for a scheme
    with reaching(given):
        files = HadoopFiles(spark, path)
        if files.system.getUri().getScheme() == "file" and not URI.match(path):
            path = os.path.realpath(path)  # Hadoop would drop `link/..` without following the link
        return files, resolved(files.system.makeQualified(files.path(path)).toString())
