"""Text files as runs of whole lines, so that several tasks can read one file."""

import codecs
import io
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeVar

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import limits
from brood_spark.engines.base import Engine
from brood_spark.engines.files import Files
from brood_spark.errors import InputError
from brood_spark.tables.data_file import DataFile, undamaged

T = TypeVar("T")

RUN_BYTES = 1 << 25
PIECE_BYTES = 1 << 22
NOT_UTF8 = (
    "The file {} is not UTF-8 text. Save it as UTF-8, or name its encoding: --set csv.encoding=windows-1252 "
    "for most spreadsheets, or UTF-16 for Excel's Unicode text."
)


class Run(NamedTuple):
    """A run: consecutive lines of one file, which one task reads."""

    file: DataFile
    first: bool  # it starts the file
    pieces: Iterator[bytes]  # cut anywhere


class RunReader(Protocol):
    """How a back end reads files and passes each run of lines to `consume`. A file among `whole` is one run."""

    def __call__(
        self, files: list[DataFile], whole: Collection[DataFile], consume: Callable[[Run], Iterable[T]]
    ) -> Blocks[T]: ...


def local_runs(engine: Engine) -> RunReader:
    """Returns a `RunReader` whose tasks open the files themselves."""

    def read(files: list[DataFile], whole: Collection[DataFile], consume: Callable[[Run], Iterable[T]]) -> Blocks[T]:
        spans = []
        for file in files:
            step = max(file.size, 1) if file.compression or file in whole else RUN_BYTES
            spans += [(file, start, start + step) for start in range(0, file.size, step)]
        return engine.spread(spans, lambda span: consume(Run(span[0], not span[1], _pieces(*span))))

    return read


def _pieces(file: DataFile, start: int, stop: int) -> Iterator[bytes]:
    """Yields in pieces the lines that begin from byte `start` and before `stop`, or all of a compressed file."""
    with undamaged(file), file.open() as raw:
        if file.compression:
            unpacked = file.unpacked(raw)
            yield from iter(lambda: unpacked.read(PIECE_BYTES), b"")
            return
        stream = io.BufferedReader(raw)
        if start:
            stream.seek(start - 1)
            stream.readline()
        while (left := stop - stream.tell()) > 0 and (piece := stream.read(min(left, PIECE_BYTES))):
            yield piece if len(piece) < left or piece.endswith(b"\n") else piece + stream.readline()


def head_of(system: Files, file: DataFile, lines: int) -> bytes:
    """Returns about the first `lines` lines of a file, or fewer if they are long."""
    head = b""
    with undamaged(file), system.open(file.uri) as raw, file.unpacked(raw) as stream:
        while head.count(b"\n") < (lines if len(head) < 1 << 20 else 3) and len(head) < 1 << 24:
            if not (piece := stream.read(max(len(head), 1 << 15))):
                return head
            head += piece
    return head


def whole_lines(run: Run, encoding: str | None = None) -> Iterator[bytes]:
    """Yields a run's bytes in UTF-8 without a BOM, in blocks that each end at a line end."""
    pieces = run.pieces
    if encoding:
        decoder = codecs.getincrementaldecoder(encoding)()
        pieces = (decoded(decoder, piece, run.file).encode() for piece in pieces)
    held = bytearray()
    mark = codecs.BOM_UTF8 if run.first else b""
    for piece in pieces:
        held += piece
        if len(held) >= PIECE_BYTES and (end := held.rfind(b"\n") + 1 or held.rfind(b"\r") + 1):
            yield bytes(held[:end]).removeprefix(mark)
            del held[:end]
            mark = b""
        check_held_size(run.file, len(held))
    if held:
        yield bytes(held).removeprefix(mark).removesuffix(b"\n") + b"\n"


def check_held_size(file: DataFile, size: int) -> None:
    """Refuses a line or a JSON array that is too long to be held in one piece."""
    if size > limits.UNPACKED_BYTES:
        raise InputError(
            f"The file {file.name} holds a line or an array of over {limits.UNPACKED_BYTES:,} bytes, which is the "
            "limit. Write one record on each line."
        )


def decoded(decoder: codecs.IncrementalDecoder, piece: bytes, file: DataFile) -> str:
    try:
        return decoder.decode(piece)
    except UnicodeError as error:
        raise InputError(f"The file {file.name} is not in the encoding that csv.encoding names: {error}.") from error
