"""The history columns of one row at a time, for a service."""

import heapq
import itertools
import math
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from brood_spark.core.settings import Csv
from brood_spark.errors import InputError
from brood_spark.history.clock import LARGEST_TIME
from brood_spark.history.past import Period, reachable, refuse_missing_past, usable_history
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.reading import LogReader
from brood_spark.history.timeline import Timeline, timeline_of
from brood_spark.history.tracks import Event, Track, windows_of
from brood_spark.history.values import UNLABELLED, level_name, level_names, plain_value
from brood_spark.tables.source import Source

LATENESS = 0.25  # how much older than the others a row may be, as a share of the plan's reach
CLOCK_ROWS = 32  # the stream's time is the earliest among this many rows, so one wrong date cannot empty it
BUSY_TRACK = 1000  # rows. Such an entity is summed when the stream starts, and not during its first request


class HistoryStream:
    """Remembers the rows that a window can still reach. It is safe under threads.

    The log is checked against the first row, as a history is against a batch, unless `accept_drift`.
    """

    def __init__(
        self, plan: HistoryPlan, log: Source | None, csv: Csv | None = None, *, accept_drift: bool = False
    ) -> None:
        self.plan = plan
        self._accept_drift = accept_drift
        self._names = plan.names
        self._inputs = plan.inputs
        self._keys = plan.keys
        self._numbers = plan.numbers
        self._labels = plan.labels if plan.label else None
        self._reach = plan.reach
        self._retention = plan.reach + int(LATENESS * plan.reach)
        self._windows = [windows_of(plan, entity) for entity in plan.entities]
        self._tracks: list[dict[str, Track]] = [{} for _ in plan.entities]
        self._by_age: list[tuple[int, int, Event]] = []  # a heap
        self._arrivals = itertools.count()  # breaks its ties
        self._by_id: dict[object, Event] = {}
        self._logged: Counter[object] = Counter()  # the values of the log's rows without an id
        self._recent: list[int] = []
        self._horizon = -LARGEST_TIME  # earlier rows are forgotten
        self._unchecked: Timeline | None = None  # the log's times, until a row has passed the check
        self._lock = threading.Lock()
        if plan.columns and (log := usable_history(plan, log, accept_drift)):
            self._load(log, csv or Csv())

    def __len__(self) -> int:
        """Returns the number of rows that it remembers."""
        return len(self._by_age)

    def observe(self, row: Mapping[str, object], remember: bool = True) -> dict[str, float | None]:
        """Returns a row's history columns, by name and with None for null, and then remembers the row.

        A row whose id is already known replaces its earlier copy. A label in the row is remembered too.
        """
        event = self._event(row)
        columns: dict[str, float | None] = dict.fromkeys(self._names)
        with self._lock:
            self._check_past(event.time)
            copy = self._by_id.get(event.id)
            is_repeat = copy is not None and _values(copy) == _values(event)
            if copy and not is_repeat:
                self._withdraw(copy)
            self._fill(columns, event)
            if not remember:
                if copy and not is_repeat:
                    self._enter(copy)
            elif copy and is_repeat:
                self._relabel(copy, event.label if copy.label == UNLABELLED else copy.label)
            elif event.id is None and self._logged[_values(event)]:
                self._logged[_values(event)] -= 1
            else:
                event.label = copy.label if copy and copy.label != UNLABELLED else event.label
                self._remember(event)
                self._advance(event.time)
        return columns

    def set_label(self, id: object, label: object) -> bool:
        """Sets a remembered row's label, or clears it with None. Returns False if the row is unknown or forgotten."""
        plan = self.plan
        if plan.id is None:
            raise InputError("set_label finds a row by its id, and this model has none. Train it with --id.")
        if plan.id in self._keys:
            raise InputError(f"set_label needs an --id that names one row, and {plan.id!r} names an entity.")
        code = self._labels.code(plain_value(label), plan.missing) if self._labels else UNLABELLED
        with self._lock:
            event = self._by_id.get(level_name(plain_value(id), plan.missing))
            if event:
                self._relabel(event, code)
        return event is not None

    def _load(self, log: Source, csv: Csv) -> None:
        plan = self.plan
        timeline = timeline_of(log, plan.clock, "history")
        self._unchecked = timeline
        if not timeline.rows:
            if not self._accept_drift:
                refuse_missing_past(plan, timeline, timeline, plan.coverage.as_of)
            return
        now = timeline.without_strays().last
        self._horizon = now - self._retention
        period = Period(self._horizon + self._reach, timeline.last)
        reader = LogReader.of(plan, log, csv, "history")
        ids = [plan.id] if plan.id and plan.id in log.names else []
        batches = log.batches([*reader.columns, *ids]).map(lambda batch: reachable(plan, batch, period)).collect()
        events = [event for batch in batches if len(batch) for event in self._events_in(reader, batch)]
        for event in sorted(events, key=lambda event: event.time):
            self._remember(event)
            if event.id is None and event.time >= period.first:
                self._logged[_values(event)] += 1
        blank = Event(now, (None,) * len(self._keys), (None,) * len(self._numbers), UNLABELLED)
        for windows, tracks in zip(self._windows, self._tracks, strict=True):
            for track in tracks.values():
                if len(track.times) >= BUSY_TRACK:
                    track.fill({}, windows, blank, plan.clock.unit)

    def _events_in(self, reader: LogReader, batch: pa.Table) -> Iterator[Event]:
        missing = self.plan.missing
        times = reader.times(batch).tolist()
        keys = zip(*(level_names(reader.column(batch, name), missing) for name in self._keys), strict=True)
        values = reader.numbers(batch).T
        numbers = map(tuple, np.where(np.isnan(values), None, values).tolist())  # type: ignore[call-overload]
        ids = map(self._identity, level_names(reader.column(batch, self.plan.id), missing), times)
        return map(Event, times, keys, numbers, reader.labels(batch).tolist(), ids)

    def _event(self, row: Mapping[str, object]) -> Event:
        plan = self.plan
        for name in self._inputs:
            if name not in row:
                raise InputError(f"The row lacks the column {name!r}, from which the history columns are made.")
        time = plan.clock.tick(plain_value(row[plan.clock.column]))
        levels = (level_name(plain_value(row[name]), plan.missing) for name in self._keys)
        keys = tuple(level and sys.intern(level) for level in levels)
        numbers = tuple(self._number(name, plain_value(row[name])) for name in self._numbers)
        labels = self._labels
        label = labels.code(plain_value(row.get(labels.column)), plan.missing) if labels else UNLABELLED
        id = level_name(plain_value(row.get(plan.id)), plan.missing) if plan.id else None
        return Event(time, keys, numbers, label, self._identity(id, time))

    def _identity(self, id: str | None, time: int) -> object:
        """Returns what tells a row from all others. An id that names an entity does so only with the time."""
        return (id, time) if id is not None and self.plan.id in self._keys else id

    def _number(self, name: str, value: object) -> float | None:
        if value is None or (isinstance(value, str) and level_name(value, self.plan.missing) is None):
            return None
        try:
            number = float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The history columns need a number in {name!r}, and the row has {value!r}.") from error
        return number + 0.0 if math.isfinite(number) else None

    def _check_past(self, time: int) -> None:
        if self._accept_drift:
            return
        if time - self._reach < self._horizon:
            shown = self.plan.clock.shown
            raise InputError(
                f"This row, of {shown(time)}, is too old: the stream has forgotten the history of rows before "
                f"{shown(self._horizon + self._reach)}. Score it with `predict` and a history."
            )
        if self._unchecked:
            times = np.array([entry[0] for entry in self._by_age], np.int64)
            earlier = Timeline.of(times[(times >= time - self._reach) & (times < time)])
            refuse_missing_past(self.plan, self._unchecked, earlier, time)
            self._unchecked = None

    def _fill(self, columns: dict[str, float | None], event: Event) -> None:
        for key, windows, tracks in zip(event.keys, self._windows, self._tracks, strict=False):
            if key is not None:
                (tracks.get(key) or Track()).fill(columns, windows, event, self.plan.clock.unit)

    def _tracks_of(self, event: Event) -> Iterator[tuple[dict[str, Track], str]]:
        """Yields, for each entity that the row has, the tracks and the row's key. The entities are the first keys."""
        return ((tracks, key) for tracks, key in zip(self._tracks, event.keys, strict=False) if key is not None)

    def _remember(self, event: Event) -> None:
        if event.time >= self._horizon:
            heapq.heappush(self._by_age, (event.time, next(self._arrivals), event))
            self._enter(event)

    def _enter(self, event: Event) -> None:
        if event.id is not None:
            self._by_id[event.id] = event
        for tracks, key in self._tracks_of(event):
            if key not in tracks:
                tracks[key] = Track()
            tracks[key].add(event)

    def _withdraw(self, event: Event) -> None:
        del self._by_id[event.id]
        for tracks, key in self._tracks_of(event):
            tracks[key].remove(event)

    def _relabel(self, event: Event, label: int) -> None:
        for tracks, key in self._tracks_of(event):
            tracks[key].relabel(event.time, event.label, label)
        event.label = label

    def _advance(self, time: int) -> None:
        """Moves the stream's time on, and forgets the rows that no window can reach any more."""
        self._recent.append(time)
        if len(self._recent) < CLOCK_ROWS:
            return
        self._horizon = max(self._horizon, min(self._recent) - self._retention)
        self._recent.clear()
        while self._by_age and self._by_age[0][0] < self._horizon:
            event = heapq.heappop(self._by_age)[2]
            if self._by_id.get(event.id) is event:
                del self._by_id[event.id]
            self._logged.pop(_values(event), None)
            for tracks, key in self._tracks_of(event):
                if track := tracks.get(key):
                    track.forget(self._horizon)
                    if not track.times:
                        del tracks[key]


def _values(event: Event) -> object:
    return event.time, event.keys, event.numbers
