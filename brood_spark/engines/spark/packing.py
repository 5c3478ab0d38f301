"""Python objects as rows of binary pieces, which Spark moves far faster than columns of numbers.

The pieces are small because Spark batches by rows: 10,000 of them must fit in memory.
Only this run's own tasks write what is unpickled here.
"""

import collections
import io
import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

PIECE_BYTES = 1 << 14
BATCH_PIECES = 512
SCHEMA = "route int, part int, rank long, item long, pending int, piece binary"
_ARROW_SCHEMA = pa.schema(
    (name, {"int": pa.int32(), "long": pa.int64(), "binary": pa.binary()}[kind])
    for name, kind in map(str.split, SCHEMA.split(","))
)


def pack(items: Iterable[tuple[int, int, object]], routes: np.ndarray, first: int) -> Iterator[pa.RecordBatch]:
    """Pickles (part, rank, value) items, and yields them as Arrow batches with a row for each piece.

    Items are numbered from `first`. An item's last piece has `pending` 0, and the others less.
    """
    rows: list[tuple[int, int, int, int, int, memoryview]] = []

    def flush() -> pa.RecordBatch:
        *numbers, pieces = map(list, zip(*rows, strict=True))
        rows.clear()
        return pa.record_batch([*numbers, _binary(pieces)], schema=_ARROW_SCHEMA)

    for item, (part, rank, value) in enumerate(items, first):
        pieces = _pickled(value)
        for pending, piece in enumerate(pieces, 1 - len(pieces)):
            rows.append((int(routes[part]), part, rank, item, pending, piece))
            if len(rows) == BATCH_PIECES:
                yield flush()
    if rows:
        yield flush()


def _binary(pieces: list[memoryview]) -> pa.Array:
    """Builds a binary array from buffers, since `pa.array` never releases a memoryview that it has read."""
    offsets = np.cumsum([0, *map(len, pieces)], dtype=np.int32)
    return pa.Array.from_buffers(
        pa.binary(), len(pieces), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(pieces))]
    )


def _pickled(value: object) -> list[memoryview]:
    """Pickles a value, and returns it in pieces.

    Writing to a file, pickle hands over a large array as it is, where `dumps` would copy it.
    """
    written: list[bytes] = []
    pickle.dump(value, SimpleNamespace(write=written.append), protocol=5)
    views = (pickle.PickleBuffer(chunk).raw() for chunk in written)
    return [view[start : start + PIECE_BYTES] for view in views for start in range(0, len(view), PIECE_BYTES)]


class _Pieces(io.RawIOBase):
    """Reads pieces as one file, so that pickle copies a large array straight from them."""

    def __init__(self, pieces: list[memoryview]) -> None:
        self.pieces = collections.deque(pieces)

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self.pieces:
            return 0
        piece = self.pieces.popleft()
        count = min(len(piece), len(target))
        target[:count] = piece[:count]
        if count < len(piece):
            self.pieces.appendleft(piece[count:])
        return count


def unpack(rows: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Yields the unpickled (part, value) pairs, from rows of (part, pending, piece) in order."""
    pieces = []
    for part, pending, piece in rows:
        pieces.append(memoryview(piece).cast("B"))
        if not pending:
            stream = io.BufferedReader(_Pieces(pieces))
            pieces = []
            yield part, pickle.load(stream)


def rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, int, pa.Buffer]]:
    """Yields the (part, pending, piece) rows of Arrow batches, with an item's pieces in one batch joined."""
    for batch in filter(len, batches):
        pending = batch["pending"].to_numpy()
        pieces = batch["piece"].cast(pa.large_binary())
        _, offsets, data = pieces.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(pieces) + 1, 8 * pieces.offset)
        lasts = np.append(np.flatnonzero(pending[:-1] == 0), len(pending) - 1)
        spans = itertools.pairwise([int(bounds[0]), *bounds[lasts + 1].tolist()])
        joined = (data[start:stop] for start, stop in spans)
        yield from zip(batch["part"].to_numpy()[lasts].tolist(), pending[lasts].tolist(), joined, strict=True)


def pickled_to_file(value: object, folder: str) -> str:
    """Pickles a value to a new file in the folder, and returns its path."""
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        pickle.dump(value, file, protocol=5)
    return file.name


def unpickled_file(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


def routes_to(parts: int) -> np.ndarray:
    """Returns for each part a key that Spark's hash partitioning (Murmur3, seed 42) sends to that partition.

    Plain part numbers would collide, leaving some tasks two cells and others none.
    """
    from sklearn.utils import murmurhash3_32

    landings = murmurhash3_32(np.arange(40 * parts, dtype=np.int32), seed=42) % parts
    routes = np.arange(parts)
    partitions, first = np.unique(landings, return_index=True)
    routes[partitions] = first
    return routes
