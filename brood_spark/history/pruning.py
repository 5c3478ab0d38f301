"""Opens a history so that files and partitions which no window reaches are not read."""

import contextlib
import datetime
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.history.clock import DAY, Clock
from brood_spark.history.past import Period
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.timeline import timeline_of
from brood_spark.tables import opening, reader
from brood_spark.tables.formats.columnar import FOOTER_THREADS, Footers, columnar_source
from brood_spark.tables.listing import Listing, listing_of
from brood_spark.tables.source import Source
from brood_spark.tables.times import NUMBER
from brood_spark.tables.types import is_moment, is_number


def read_history(engine: Engine, settings: Settings, plan: HistoryPlan, batch: Source) -> Source | None:
    """Opens `history.log` for scoring a batch, or returns None if it is unset.

    Local Parquet files are skipped by their partition or their statistics, and Spark's own sources get a condition
    on the time. `--where`, `--format` and the `read` settings belong to the input, and do not apply.
    """
    name = settings.history.log
    if not name:
        return None
    own = replace(settings, where=None, format=None, read={})
    period = None
    if plan.clock.column in batch.names and (timeline := timeline_of(batch, plan.clock)).rows:
        period = Period(timeline.first - max(plan.reach, plan.coverage.allowed_gap), timeline.last)
    try:
        return _opened(engine, name, own, plan, period)
    except InputError as error:
        cause = str(error).replace("--input", "--history").replace("The input", "The path")
        raise InputError(f"Cannot read the history. {cause}") from error


def _opened(engine: Engine, name: str, settings: Settings, plan: HistoryPlan, period: Period | None) -> Source:
    listing = listing_of(engine, name, None, plan.numbers) if reader.is_path(name, settings) else None
    if period and listing and listing.format == "parquet" and listing.is_local:
        listing = _overlapping(listing, plan.clock, period)
        return columnar_source(engine, listing, Footers.of(listing))
    expected = reader.Expected([plan.clock.column], plan.numbers)
    source = opening.read(engine, name, settings, expected)
    has_pushdown = not isinstance(engine, LocalEngine) and not source.text_file
    if period and has_pushdown and (condition := _condition(source, plan.clock, period)):
        return opening.read(engine, name, replace(settings, where=condition), expected)
    return source


def _overlapping(listing: Listing, clock: Clock, period: Period) -> Listing:
    """Keeps the files that may hold a time in the period, and the latest before it, for the message on a stale log."""
    with ThreadPoolExecutor(FOOTER_THREADS) as pool:
        spans = list(pool.map(lambda place: _span(listing, place, clock), range(len(listing.files))))
    kept = [i for i, span in enumerate(spans) if not span or (span.last >= period.first and span.first <= period.last)]
    earlier = [(span.last, i) for i, span in enumerate(spans) if span and span.last < period.first]
    if earlier:
        kept.append(max(earlier)[1])
    return listing.only(sorted(kept) or [0])


def _span(listing: Listing, place: int, clock: Clock) -> Period | None:
    """Returns a file's earliest and latest time, if its footer or its partition tells them."""
    file = listing.files[place]
    # A file that cannot be judged is kept, and the reader then says what is wrong with it.
    with contextlib.suppress(pa.ArrowException, OSError, ValueError), listing.system.open(file.uri) as stream:
        footer = pq.read_metadata(stream)
        paths = [footer.schema.column(i).path for i in range(footer.num_columns)]
        if clock.column in paths:
            groups = map(footer.row_group, range(footer.num_row_groups))
            statistics = [group.column(paths.index(clock.column)).statistics for group in groups]
            if not all(own is not None and own.has_min_max for own in statistics):
                return None
            ends = [end for own in statistics for end in (own.min, own.max)]
            if any(isinstance(end, str | bytes) for end in ends) or not _in_time_order(ends, clock):
                return None
        else:
            ends = [dict(file.partition).get(clock.column)]
        ticks = list(map(clock.tick, ends))
        return Period(min(ticks), max(ticks))
    return None


def _in_time_order(values: list[object], clock: Clock) -> bool:
    """Returns whether such values sort as their times do, which dates written as 31122024 do not."""
    return clock.reading == NUMBER or all(isinstance(value, datetime.date) for value in values)


def _condition(source: Source, clock: Clock, period: Period) -> str | None:
    """Returns Spark SQL that keeps the period, with a margin for the session's time zone and for rounding."""
    if clock.column not in source.names:
        return None
    kind = source.schema.field(clock.column).type
    column = "`" + clock.column.replace("`", "``") + "`"
    if clock.reading == NUMBER and is_number(kind):
        return f"{column} BETWEEN {period.first // clock.unit - 1} AND {period.last // clock.unit + 2}"
    if clock.reading != NUMBER and is_moment(kind):
        first, last = (f"date_from_unix_date({day})" for day in (period.first // DAY - 1, period.last // DAY + 2))
        return f"{column} BETWEEN {first} AND {last}"
    return None
