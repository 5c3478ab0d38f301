"""Adds the history columns to a log, or to a batch with its history, as a new `Source`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.core.settings import Csv
from brood_spark.core.threads import in_threads, slices
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError, nearest
from brood_spark.history.clock import Clock
from brood_spark.history.events import Events, Piece, by_role
from brood_spark.history.exchange import Exchange
from brood_spark.history.overlap import Identity, without_overlap
from brood_spark.history.past import Period, reachable, refuse_missing_past, usable_history
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.reading import LogReader
from brood_spark.history.timeline import Timeline, timeline_of
from brood_spark.history.windows import entity_columns
from brood_spark.tables.profile import total
from brood_spark.tables.source import Source, column_of, refuse_clashes


def log_with_history(
    plan: HistoryPlan, log: Source, csv: Csv | None = None, *, hide_young_labels: bool = False, keep: bool = True
) -> Source:
    """Returns the log with the plan's columns, which are made from the log itself.

    With `hide_young_labels`, a label becomes null if its row is less than the delay older than `history.as_of`.
    With `keep`, Spark caches the result until the engine's scope ends; without it, each pass shuffles again.
    In memory the columns are computed at once, and the rows keep their order.
    """
    if hide_young_labels:
        log = _without_young_labels(plan, log)
    if not plan.columns:
        return log
    _check_rows(plan, log)
    reader = LogReader.of(plan, log, csv or Csv())
    pieces = log.batches().map(lambda batch: Piece(Events.of(reader, batch), batch))
    if isinstance(log.engine, LocalEngine):
        return _in_memory(plan, log, pieces.collect())
    exchange = Exchange.of(plan, timeline_of(log, plan.clock).rows, _width(plan, log), pieces.slots)
    return _as_source(plan, log, exchange.with_columns(pieces), keep)


def batch_with_history(
    plan: HistoryPlan,
    batch: Source,
    history: Source | None,
    csv: Csv | None = None,
    *,
    accept_drift: bool = False,
    keep: bool = True,
) -> Source:
    """Returns the batch with the plan's columns, which are made from the history and the batch's own older rows.

    A missing past is refused, unless `accept_drift`. `keep` and the order of rows are as for `log_with_history`.
    """
    if not plan.columns:
        return batch
    _check_rows(plan, batch)
    history = usable_history(plan, history, accept_drift)
    timeline = timeline_of(batch, plan.clock)
    if history is None or not timeline.rows:
        return log_with_history(plan, batch, csv, keep=keep)
    in_memory = isinstance(batch.engine, LocalEngine)
    if not in_memory and isinstance(history.engine, LocalEngine):
        raise InputError("The rows are a Spark DataFrame, so the history must be one too.")
    period = Period(timeline.first, timeline.last)
    survey = _Survey.of(plan, history, period)
    if not accept_drift:
        refuse_missing_past(plan, survey.whole, survey.earlier, period.first)

    identity = Identity.of(plan, batch, history)
    batch_reader = LogReader.of(plan, batch, csv or Csv())
    history_reader = LogReader.of(plan, history, csv or Csv(), "history")

    def of_batch(table: pa.Table) -> Piece:
        events = Events.of(batch_reader, table)
        return Piece(events, table, identity.hashes(table, events))

    def of_history(table: pa.Table) -> Iterator[Piece]:
        if len(table := reachable(plan, table, period)):
            events = Events.of(history_reader, table)
            yield Piece(events, None, identity.hashes(table, events))

    own = batch.batches().map(of_batch)
    past = history.batches([*history_reader.columns, *identity.columns]).flat_map(of_history)
    if in_memory:
        return _in_memory(plan, batch, without_overlap(own.collect() + past.collect()))
    exchange = Exchange.of(plan, timeline.rows + survey.reachable_rows, _width(plan, batch), own.slots)
    return _as_source(plan, batch, exchange.with_columns(exchange.without_overlap(own.union(past))), keep)


@dataclass(frozen=True)
class _Survey:
    """What a pass over a history's times finds."""

    whole: Timeline
    earlier: Timeline  # of the rows within reach before the batch
    reachable_rows: int

    @staticmethod
    def of(plan: HistoryPlan, history: Source, period: Period) -> "_Survey":
        def of_times(times: np.ndarray) -> _Survey:
            near = times[(times >= period.first - plan.reach) & (times <= period.last)]
            return _Survey(Timeline.of(times), Timeline.of(near[near < period.first]), len(near))

        name = plan.clock.column
        surveys = history.batches([name]).map(lambda own: of_times(plan.clock.ticks(column_of(own, name), "history")))
        return total(surveys) or of_times(np.empty(0, np.int64))

    def __add__(self, other: "_Survey") -> "_Survey":
        return _Survey(
            self.whole + other.whole, self.earlier + other.earlier, self.reachable_rows + other.reachable_rows
        )


def _check_rows(plan: HistoryPlan, source: Source) -> None:
    for name in plan.inputs:
        if name not in source.names:
            raise InputError(
                f"The input lacks the column {name!r}, from which the history columns are made. "
                f"{nearest(name, source.names)}"
            )
    source.require_everywhere(plan.inputs)
    refuse_clashes(source.names, plan.names)


def _without_young_labels(plan: HistoryPlan, log: Source) -> Source:
    if plan.labels is None:
        return log
    newest = plan.coverage.as_of - plan.delay_ticks
    return with_labels_hidden(log, plan.labels.column, plan.clock, lambda ticks: ticks > newest)


def with_labels_hidden(log: Source, label: str, clock: Clock, hides: Callable[[np.ndarray], np.ndarray]) -> Source:
    """Makes the label null in the rows whose times `hides` flags."""

    def hidden(batch: pa.Table) -> pa.Table:
        flags = hides(clock.ticks(column_of(batch, clock.column)))
        place = batch.column_names.index(label)
        return batch.set_column(place, batch.field(place), pc.if_else(flags, None, column_of(batch, label)))

    def read(columns: list[str]) -> Blocks[pa.Table]:
        if label not in columns:
            return log.read(columns)
        return log.batches([*columns, clock.column]).map(lambda batch: hidden(batch).select(columns))

    return replace(log, read=read)


def _width(plan: HistoryPlan, source: Source) -> int:
    return len(source.names) + len(plan.columns)


def _schema(plan: HistoryPlan, source: Source) -> pa.Schema:
    return pa.schema([*source.schema, *(pa.field(name, pa.float64()) for name in plan.names)])


def _in_blocks(table: pa.Table, width: int) -> Iterable[pa.Table]:
    return (table[run] for run in slices(len(table), block_rows(width)))


def _in_memory(plan: HistoryPlan, source: Source, pieces: list[Piece]) -> Source:
    """Computes the columns where the rows lie. One process holds all the events, so nothing is shuffled."""
    batches, histories = by_role(pieces)
    schema = _schema(plan, source)
    table = schema.empty_table()
    if batches:
        rows = pa.concat_tables(piece.rows for piece in batches)
        events = Events.joined([piece.events for piece in (*batches, *histories)])
        by_entity = in_threads(lambda entity: entity_columns(plan, entity, events, len(rows)), plan.entities)
        added = {name: column for columns in by_entity for name, column in columns.items()}
        table = pa.table([*rows.columns, *map(added.get, plan.names)], schema=schema)

    def read(columns: list[str]) -> Blocks[pa.Table]:
        return source.engine.spread([table.select(columns)], lambda chosen: _in_blocks(chosen, len(schema)))

    return replace(source, schema=schema, read=read)


def _as_source(plan: HistoryPlan, source: Source, tables: Blocks[pa.Table], keep: bool) -> Source:
    schema = _schema(plan, source)
    width = len(schema)
    # A copy of each block, since a slice would be cached with the whole table that it was cut from.
    blocks = tables.flat_map(lambda table: (own.take(np.arange(len(own))) for own in _in_blocks(table, width)))
    blocks = blocks.keep() if keep else blocks

    def read(columns: list[str]) -> Blocks[pa.Table]:
        if set(columns) <= set(source.names):
            return source.read(columns)
        return blocks.map(lambda table: table.select(columns))

    return replace(source, schema=schema, read=read, quicker_than_cache=False)
