"""A log's rows as the few arrays that the windows need."""

import contextlib
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.hashing import hash_values, mix
from brood_spark.history.kernels import mark_unusual_text
from brood_spark.history.reading import LogReader
from brood_spark.history.values import level_names
from brood_spark.tables.hashes import hash_rows

NULL_KEY = 0


@dataclass(frozen=True)
class Events:
    times: np.ndarray  # (n,) ticks
    keys: np.ndarray  # (plan.keys, n): hashes of levels, or NULL_KEY
    numbers: np.ndarray  # (plan.numbers, n)
    labels: np.ndarray  # (n,)

    @staticmethod
    def of(reader: LogReader, batch: pa.Table) -> "Events":
        keys = np.empty((len(reader.plan.keys), len(batch)), np.int64)
        for place, name in enumerate(reader.plan.keys):
            keys[place] = level_keys(reader.column(batch, name), reader.plan.missing)
        return Events(reader.times(batch), keys, reader.numbers(batch), reader.labels(batch))

    @staticmethod
    def joined(parts: Sequence["Events"]) -> "Events":
        return Events(*(np.concatenate(arrays, axis=-1) for arrays in zip(*map(_arrays, parts), strict=True)))

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> "Events":
        return Events(*(array.take(rows, axis=-1) for array in _arrays(self)))

    def hashes(self) -> np.ndarray:
        """Returns a hash of each row without its label: (n,)."""
        hashes = mix(self.times, *self.keys)
        return hash_values(self.numbers.T, hashes) if len(self.numbers) else hashes


def _arrays(events: Events) -> tuple[np.ndarray, ...]:
    return events.times, events.keys, events.numbers, events.labels


@dataclass(frozen=True)
class Piece:
    """Some events, with the table's rows if these are to get columns. Without rows, they are only others' past."""

    events: Events
    rows: pa.Table | None = None
    identities: np.ndarray | None = None  # (n,): equal for a row that is in both a batch and its history

    @staticmethod
    def joined(pieces: Sequence["Piece"]) -> "Piece":
        """Concatenates at least one piece. All have rows or none has, and likewise identities."""
        tables = [piece.rows for piece in pieces if piece.rows is not None]
        identities = [piece.identities for piece in pieces if piece.identities is not None]
        return Piece(
            Events.joined([piece.events for piece in pieces]),
            pa.concat_tables(tables) if tables else None,
            np.concatenate(identities) if identities else None,
        )

    def __len__(self) -> int:
        return len(self.events)

    def take(self, places: np.ndarray) -> "Piece":
        return Piece(
            self.events.take(places),
            None if self.rows is None else self.rows.take(places),
            None if self.identities is None else self.identities[places],
        )

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        """Pickles the rows in Arrow's stream format. A pickled slice of a table would hold the whole table."""
        if self.rows is None:
            return Piece, (self.events, None, self.identities)
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, self.rows.schema) as writer:
            writer.write_table(self.rows)
        return _unpickled, (self.events, sink.getvalue(), self.identities)


def _unpickled(events: Events, rows: bytes, identities: np.ndarray | None) -> Piece:
    return Piece(events, pa.ipc.open_stream(rows).read_all(), identities)


def by_role(pieces: Sequence[Piece]) -> tuple[list[Piece], list[Piece]]:
    """Separates the pieces that have rows from those that are only a past."""
    return [piece for piece in pieces if piece.rows is not None], [piece for piece in pieces if piece.rows is None]


def level_keys(column: pa.Array, missing: Collection[str] = ()) -> np.ndarray:
    """Returns a 64-bit hash of each value's `level_name`, or NULL_KEY: (n,)."""
    if pa.types.is_floating(column.type):
        with contextlib.suppress(pa.ArrowInvalid):  # pandas stores whole numbers with gaps as floats
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
    if pa.types.is_integer(column.type):
        column = column.cast(pa.string())
    if pa.types.is_string(column.type):
        unusual = _unusual(column, missing)
        if unusual.any():
            names = pa.array(level_names(column.filter(unusual), missing), pa.string())
            column = pc.replace_with_mask(column, pa.array(unusual), names)
    else:
        column = pa.array(level_names(column, missing), pa.string())
    keys = hash_rows(pa.table({"name": column}), ["name"])
    return np.where(column.is_null().to_numpy(zero_copy_only=False), NULL_KEY, keys) if column.null_count else keys


def _unusual(text: pa.Array, missing: Collection[str]) -> np.ndarray:
    """Marks the values whose level may have another name. Only these take the slow way through Python."""
    unusual = np.zeros(len(text), bool)
    if len(text):
        _, offsets, data = text.buffers()
        ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
        mark_unusual_text(np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]].copy(), ends - ends[0], unusual)
    if missing:
        unusual |= pc.is_in(pc.utf8_lower(text), pa.array(list(missing))).to_numpy(zero_copy_only=False)
    return unusual
