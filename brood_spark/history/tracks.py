"""One entity's recent rows in a stream, and its history columns for one more row."""

import functools
import heapq
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brood_spark.history.columns import OF_LEVELS, OF_NUMBERS
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.values import NEGATIVE, POSITIVE, SUM_SCALE, UNLABELLED

_FRACTION_BITS = 1074  # every double is a whole multiple of 2^-1074
_ONE = 1 << _FRACTION_BITS
SHORT_TRACK = 24  # rows. Summing so few again for each row is quick, and spares most entities the memory of totals


@dataclass(slots=True, eq=False)
class Event:
    time: int
    keys: tuple[str | None, ...]  # by `plan.keys`
    numbers: tuple[float | None, ...]  # by `plan.numbers`
    label: int
    id: object = None


class Window(NamedTuple):
    """One window of one entity, and the columns that are read from it."""

    oldest: int  # the ages, in ticks, of its two ends
    newest: int
    numbers: Sequence[int]  # the places, in an event, of the numbers that it sums
    maxima: Sequence[int]  # of those whose maximum it needs
    keys: Sequence[int]  # of the keys whose values it counts
    columns: Sequence[tuple[str, str, int]]  # name, kind, and the place of the number or the key


def windows_of(plan: HistoryPlan, entity: str) -> list[Window]:
    """Groups an entity's columns by their window."""
    grouped: dict[tuple[int, int], list[tuple[str, str, int]]] = {}
    for column in plan.columns:
        if column.entity == entity:
            oldest = plan.reach_of(column)
            others = plan.numbers if column.kind in OF_NUMBERS else plan.keys
            place = others.index(column.other) if column.other else -1
            grouped.setdefault((oldest, oldest - column.window.ticks), []).append((column.name, column.kind, place))
    windows = []
    for ages, columns in grouped.items():
        numbers, maxima, keys = (
            sorted({place for _, kind, place in columns if kind in kinds})
            for kinds in (("mean", "over_mean"), ("max",), OF_LEVELS)
        )
        windows.append(Window(*ages, numbers, maxima, keys, columns))
    return windows


@functools.lru_cache(maxsize=1024)  # a row enters each of its entities' windows
def _exact(value: float) -> int:
    """Returns the scaled value as a whole number of 2^-1074, in which sums have no rounding."""
    numerator, denominator = (value * SUM_SCALE).as_integer_ratio()
    return numerator << (_FRACTION_BITS + 1 - denominator.bit_length())


class Totals:
    """The sums, maxima and level counts of a track's rows with a time in [since, until). Both ends can move."""

    __slots__ = ("counts", "heaps", "levels", "since", "sums", "until")

    def __init__(self, window: Window) -> None:
        self.since = self.until = 0
        self.sums = dict.fromkeys(window.numbers, 0)
        self.counts = dict.fromkeys(window.numbers, 0)
        # Of (-value, time). An entry stays until it comes to the top, or until the heap is rebuilt.
        self.heaps: dict[int, list[tuple[float, int]]] = {place: [] for place in window.maxima}
        self.levels: dict[int, dict[str, int]] = {place: {} for place in window.keys}

    def move(self, track: "Track", since: int, until: int) -> None:
        """Counts the rows that enter the range, and discounts those that leave it."""
        start, stop = track.places(since, until)
        old_start, old_stop = track.places(self.since, self.until)
        events = track.events
        self.since = since
        self.until = until
        if leaving := events[old_start : min(start, old_stop)] + events[max(stop, old_start) : old_stop]:
            self.count(leaving, -1)
        if entering := events[start : min(old_start, stop)] + events[max(old_stop, start) : stop]:
            self.count(entering, 1)
        if any(len(heap) > 2 * (stop - start) + SHORT_TRACK for heap in self.heaps.values()):
            self.rebuild_heaps(events[start:stop])

    def count(self, events: Sequence[Event], sign: int) -> None:
        """Adds rows to the totals, or with a `sign` of -1 takes them out of all but the heaps."""
        for place in self.sums:
            values = [_exact(value) for event in events if (value := event.numbers[place]) is not None]
            self.sums[place] += sign * sum(values)
            self.counts[place] += sign * len(values)
        for place, levels in self.levels.items():
            for event in events:
                if (level := event.keys[place]) is not None:
                    levels[level] = levels.get(level, 0) + sign
                    if not levels[level]:
                        del levels[level]
        if sign > 0:
            self._push(events)

    def rebuild_heaps(self, events: Sequence[Event]) -> None:
        """Starts the heaps again from the rows in the range."""
        self.heaps = {place: [] for place in self.heaps}
        self._push(events)

    def _push(self, events: Sequence[Event]) -> None:
        for place, heap in self.heaps.items():
            for event in events:
                if (value := event.numbers[place]) is not None:
                    heapq.heappush(heap, (-value, event.time))

    def mean(self, place: int) -> float | None:
        count = self.counts[place]
        return self.sums[place] / _ONE / count / SUM_SCALE if count else None

    def max(self, place: int) -> float | None:
        heap = self.heaps[place]
        while heap and not self.since <= heap[0][1] < self.until:
            heapq.heappop(heap)
        return -heap[0][0] if heap else None


class Track:
    """The rows of one entity, in order of time."""

    __slots__ = ("by_label", "events", "times", "totals")

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.times: list[int] = []
        self.by_label: tuple[list[int], list[int]] = ([], [])  # the times of the negatives, and of the positives
        self.totals: dict[int, Totals] = {}  # by the window's place

    def places(self, since: int, until: int) -> tuple[int, int]:
        """Returns where the rows with a time in [since, until) start and stop."""
        return bisect_left(self.times, since), bisect_left(self.times, until)

    def add(self, event: Event) -> None:
        place = bisect_right(self.times, event.time)
        self.times.insert(place, event.time)
        self.events.insert(place, event)
        self.relabel(event.time, UNLABELLED, event.label)
        for totals in self.totals.values():
            if totals.since <= event.time < totals.until:
                totals.count([event], 1)

    def remove(self, event: Event) -> None:
        """Takes out a row that has been sent again with other values."""
        place = self.events.index(event, bisect_left(self.times, event.time))
        del self.times[place], self.events[place]
        self.relabel(event.time, event.label, UNLABELLED)
        for totals in self.totals.values():
            if totals.since <= event.time < totals.until:
                totals.count([event], -1)
            totals.rebuild_heaps(self.events[slice(*self.places(totals.since, totals.until))])

    def relabel(self, time: int, old: int, new: int) -> None:
        if old != UNLABELLED:
            del self.by_label[old][bisect_right(self.by_label[old], time) - 1]
        if new != UNLABELLED:
            insort(self.by_label[new], time)

    def forget(self, horizon: int) -> None:
        """Drops the rows before `horizon` once they are a 32nd of the track, since each drop shifts the lists."""
        stale = bisect_left(self.times, horizon)
        if 32 * stale < len(self.times):
            return
        for totals in self.totals.values():
            if totals.since < horizon:
                totals.move(self, horizon, max(totals.until, horizon))
        del self.times[:stale], self.events[:stale]
        for times in self.by_label:
            del times[: bisect_left(times, horizon)]

    def fill(self, row: dict[str, float | None], windows: Sequence[Window], event: Event, unit: int) -> None:
        """Puts the entity's columns for an event into `row`. `unit` is the ticks in a second."""
        for number, window in enumerate(windows):
            since = event.time - window.oldest
            until = event.time - window.newest
            totals = None
            if window.numbers or window.maxima or window.keys:
                totals = self.totals.get(number) or Totals(window)
                totals.move(self, since, until)
                if len(self.times) > SHORT_TRACK:
                    self.totals[number] = totals
            for name, kind, place in window.columns:
                if totals and place >= 0:
                    row[name] = _from_totals(totals, kind, place, event)
                else:
                    row[name] = self._from_times(kind, since, until, event.time, unit)

    def _from_times(self, kind: str, since: int, until: int, now: int, unit: int) -> float | None:
        """Computes a column that needs only the times of the rows, or of the rows of one class."""
        negatives = self.by_label[NEGATIVE]
        times = self.by_label[POSITIVE] if "positive" in kind else negatives if "negative" in kind else self.times
        start = bisect_left(times, since)
        stop = bisect_left(times, until)
        if kind in ("count", "positives"):
            return float(stop - start)
        if kind == "positive_share":
            labelled = stop - start + bisect_left(negatives, until) - bisect_left(negatives, since)
            return (stop - start) / labelled if labelled else None
        if kind == "positive_streak":
            if earlier := bisect_left(negatives, until):
                start = max(start, bisect_right(times, negatives[earlier - 1]))
            return float(stop - start)
        if start == stop:
            return None
        return float(now - times[start if kind.startswith("since_first") else stop - 1]) / unit


def _from_totals(totals: Totals, kind: str, place: int, event: Event) -> float | None:
    """Computes a column of a number or of a key."""
    if kind == "mean":
        return totals.mean(place)
    if kind == "over_mean":
        value = event.numbers[place]
        mean = totals.mean(place)
        return value / mean if value is not None and mean and math.isfinite(value / mean) else None
    if kind == "max":
        return totals.max(place)
    levels = totals.levels[place]
    return float(len(levels) if kind == "distinct" else levels.get(event.keys[place] or "", 0))
