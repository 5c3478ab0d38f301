"""Makes a row that is in both a batch and its history count once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.core.hashing import mix
from brood_spark.history.events import NULL_KEY, Events, Piece, by_role, level_keys
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.values import UNLABELLED
from brood_spark.tables.hashes import hash_rows
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.types import is_plain


@dataclass(frozen=True)
class Identity:
    """Tells rows apart by their id, or else by their values."""

    plan: HistoryPlan
    id: str | None  # if both tables have it
    typed_alike: Sequence[str] = ()  # without an id: more columns, which are compared as they are stored
    as_levels: Sequence[str] = ()  # and those that are compared as levels

    @staticmethod
    def of(plan: HistoryPlan, batch: Source, history: Source) -> "Identity":
        shared = [name for name in batch.names if name in history.names]
        if plan.id in shared and plan.id not in history.lacking:
            return Identity(plan, plan.id)
        skipped = {*plan.inputs, *batch.unusable, *history.unusable, *batch.lacking, *history.lacking}
        typed_alike = []
        as_levels = []
        for name in (name for name in shared if name not in skipped and name != plan.label_column):
            kinds = {batch.schema.field(name).type, history.schema.field(name).type}
            is_parsed = name in batch.untyped or name in history.untyped  # its text may be 1.50 in just one of them
            if len(kinds) == 1 and not is_parsed:
                typed_alike.append(name)
            elif all(map(is_plain, kinds)) and (len(kinds) == 1 or any(map(pa.types.is_integer, kinds))):
                as_levels.append(name)
        return Identity(plan, None, typed_alike, as_levels)

    @property
    def columns(self) -> list[str]:
        """The columns that it reads, beside those of the events."""
        return [self.id] if self.id else [*self.typed_alike, *self.as_levels]

    def hashes(self, batch: pa.Table, events: Events) -> np.ndarray:
        """Returns each row's identity (n,). A row without an id is known by its values."""
        if not self.id:
            levels = (level_keys(column_of(batch, name), self.plan.missing) for name in self.as_levels)
            return mix(events.hashes(), hash_rows(batch, self.typed_alike), *levels)
        ids = level_keys(column_of(batch, self.id), self.plan.missing)
        is_null = ids == NULL_KEY
        if self.id in self.plan.keys:  # it names an entity, which has many rows
            ids = mix(ids, events.times)
        return np.where(is_null, events.hashes(), ids) if is_null.any() else ids


def without_overlap(pieces: Sequence[Piece]) -> list[Piece]:
    """Drops the history's copy of each row of the batch. The batch's row takes the copy's label, if that has one.

    Equal rows are paired off one to one. The batch's rows keep their order.
    """
    batches, histories = by_role(pieces)
    if not batches or not histories:
        return [replace(piece, identities=None) for piece in pieces]
    batch = Piece.joined(batches)
    history = Piece.joined(histories)
    assert batch.identities is not None and history.identities is not None
    suspects = np.flatnonzero(pd.Series(history.identities).isin(batch.identities))
    copies = pd.Index(_numbered(history.take(suspects))).get_indexer(pd.Index(_numbered(batch)))
    copied = np.flatnonzero(copies >= 0)
    copies = suspects[copies[copied]]
    labels = batch.events.labels.copy()
    known = history.events.labels[copies]
    labels[copied] = np.where(known == UNLABELLED, labels[copied], known)
    kept = np.delete(np.arange(len(history)), copies)
    return [Piece(replace(batch.events, labels=labels), batch.rows), Piece(history.events.take(kept))]


def _numbered(piece: Piece) -> np.ndarray:
    """Makes the identities unique, by numbering equal ones in an order that follows from the rows' values."""
    identities = piece.identities
    assert identities is not None
    repeats = np.zeros(len(piece), np.int64)
    if not pd.Index(identities).is_unique:
        order = np.lexsort((-piece.events.labels, piece.events.hashes(), identities))
        ordered = identities[order]
        repeats[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return mix(identities, repeats)
