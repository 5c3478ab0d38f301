"""Adds the history columns on a cluster, with one shuffle for each entity.

A shuffle brings each entity's rows to one task, in small pieces that are ordered by their earliest time. The task
works through them in waves. Between waves it keeps only the events that a window can still reach, without their rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.threads import slices
from brood_spark.history.events import NULL_KEY, Events, Piece, by_role
from brood_spark.history.overlap import without_overlap
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.windows import entity_columns

WAVE_VALUES = 1 << 25  # the rows of a wave, times their columns
PAST_OVER_WAVE = 8  # a wave grows with the past that it must sort again, which keeps the time linear

Letter = tuple[int, int, Piece]  # part, rank, value


@dataclass(frozen=True)
class Exchange:
    plan: HistoryPlan
    parts: int
    wave_rows: int

    @staticmethod
    def of(plan: HistoryPlan, rows: int, width: int, slots: int) -> "Exchange":
        """Sizes the shuffles for a result of `rows` by `width`, so that most parts are one wave."""
        wave_rows = max(1, WAVE_VALUES // width)
        return Exchange(plan, slots * max(1, math.ceil(1.25 * rows / wave_rows / slots)), wave_rows)

    def without_overlap(self, pieces: Blocks[Piece]) -> Blocks[Piece]:
        """Brings equal identities together, and drops the history's copies."""

        def homes(piece: Piece) -> np.ndarray:
            assert piece.identities is not None
            return piece.identities

        return self._sent(pieces, homes).shuffle(self.parts, lambda _, own: without_overlap(list(own)))

    def with_columns(self, pieces: Blocks[Piece]) -> Blocks[pa.Table]:
        """Returns the pieces' rows, with the plan's columns after their own."""
        for entity in self.plan.entities:
            pieces = self._with_entity(pieces, entity)
        return pieces.flat_map(lambda piece: [] if piece.rows is None else [piece.rows])

    def _with_entity(self, pieces: Blocks[Piece], entity: str) -> Blocks[Piece]:
        place = self.plan.keys.index(entity)

        def homes(piece: Piece) -> np.ndarray:
            keys = piece.events.keys[place]
            return np.where(keys == NULL_KEY, mix(piece.events.times), keys)

        return self._sent(pieces, homes).shuffle(self.parts, lambda _, own: self._waves(entity, own))

    def _sent(self, pieces: Blocks[Piece], homes: Callable[[Piece], np.ndarray]) -> Blocks[Letter]:
        """Addresses the rows to the parts that `homes` hashes them to."""

        def send(own: Iterable[Piece]) -> Iterator[Letter]:
            for pile in _piles(own, self.wave_rows // 2):
                for group in filter(None, by_role(pile)):
                    joined = Piece.joined(group)
                    yield from self._letters(joined, homes(joined) % self.parts)

        return pieces.by_task(send)

    def _letters(self, pile: Piece, parts: np.ndarray) -> Iterator[Letter]:
        """Cuts each part's rows into runs in time, of at most twice an even share of the pile.

        At any time, at most one run from each pile has begun and not ended. So the rows that wait in a task are at
        most twice an even share of the table, however many of them one entity has.
        """
        order = np.lexsort((pile.events.times, parts))
        rows = None if pile.rows is None else pile.rows.take(order)
        bare = replace(pile, rows=None)
        bounds = np.searchsorted(parts[order], np.arange(self.parts + 1))
        most = max(1, 2 * len(pile) // self.parts)
        for part in map(int, np.flatnonzero(np.diff(bounds))):
            for start in range(bounds[part], bounds[part + 1], most):
                run = slice(start, min(start + most, bounds[part + 1]))
                piece = replace(bare.take(order[run]), rows=None if rows is None else rows[run])
                yield part, int(piece.events.times[0]), piece

    def _waves(self, entity: str, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Adds an entity's columns to one part's pieces, which come in order of their first time."""
        past: list[Events] = []
        waiting: list[Piece] = []
        arrived = 0
        for piece in pieces:
            if arrived >= max(self.wave_rows, sum(map(len, past)) // PAST_OVER_WAVE):
                now = int(piece.events.times[0])  # every earlier row has arrived
                ready, waiting = _cut_at(waiting, now)
                yield from self._answered(entity, ready, past)
                past = self._reachable(entity, [*past, *(own.events for own in ready)], now)
                arrived = 0
            waiting.append(piece)
            arrived += len(piece)
        yield from self._answered(entity, waiting, past)

    def _answered(self, entity: str, ready: Sequence[Piece], past: Sequence[Events]) -> Iterator[Piece]:
        batches, histories = by_role(ready)
        if entity != self.plan.entities[-1]:
            yield from histories
        if not batches:
            return
        batch = Piece.joined(batches)
        assert batch.rows is not None
        events = Events.joined([batch.events, *(piece.events for piece in histories), *past])
        added = entity_columns(self.plan, entity, events, len(batch))
        fields = [*batch.rows.schema, *(pa.field(name, pa.float64()) for name in added)]
        rows = pa.table([*batch.rows.columns, *added.values()], schema=pa.schema(fields))
        for run in slices(len(batch), max(1, self.wave_rows // 4)):
            yield Piece(batch.events.take(np.arange(run.start, run.stop)), rows[run])

    def _reachable(self, entity: str, past: Sequence[Events], now: int) -> list[Events]:
        """Keeps the events that are in some window of a row at `now` or later."""
        place = self.plan.keys.index(entity)
        oldest = now - self.plan.reach
        kept = (own.take(np.flatnonzero((own.times >= oldest) & (own.keys[place] != NULL_KEY))) for own in past)
        return [own for own in kept if len(own)]


def _piles(pieces: Iterable[Piece], rows: int) -> Iterator[list[Piece]]:
    """Gathers pieces until they hold at least `rows`."""
    pile: list[Piece] = []
    held = 0
    for piece in pieces:
        pile.append(piece)
        held += len(piece)
        if held >= rows:
            yield pile
            pile = []
            held = 0
    yield pile


def _cut_at(pieces: Sequence[Piece], now: int) -> tuple[list[Piece], list[Piece]]:
    """Separates the rows up to and including `now` from the later ones."""
    ready = []
    later = []
    for group in filter(None, by_role(pieces)):
        joined = Piece.joined(group)
        is_ready = joined.events.times <= now
        ready.append(joined.take(np.flatnonzero(is_ready)))
        later.append(joined.take(np.flatnonzero(~is_ready)))
    return list(filter(len, ready)), list(filter(len, later))
