"""Computes one entity's history columns from arrays of events."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.history import kernels
from brood_spark.history.columns import KINDS, Column
from brood_spark.history.events import NULL_KEY, Events
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.values import NEGATIVE, POSITIVE, SUM_SCALE


def entity_columns(plan: HistoryPlan, entity: str, events: Events, wanted: int) -> dict[str, pa.Array]:
    """Returns an entity's columns, by name, for the first `wanted` events. All the events count as their past."""
    windows = _Windows(plan, entity, events, wanted)
    columns = {}
    for column in plan.columns:
        if column.entity == entity:
            with np.errstate(all="ignore"):
                values = windows.in_given_order(_FORMULAS[column.kind](windows, column))
            present = pa.py_buffer(np.packbits(np.isfinite(values), bitorder="little"))
            columns[column.name] = pa.Array.from_buffers(pa.float64(), wanted, [present, pa.py_buffer(values)])
    return columns


def _codes(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Numbers the different keys from 0, with -1 for null, and also returns how many numbers there are."""
    codes, distinct = pd.factorize(keys)
    codes[keys == NULL_KEY] = -1
    return codes, len(distinct)


class _Windows:
    """The events in order of entity and time, in which a window is a range of rows.

    Each formula returns a value for every asked row, in that order, and one that is not finite stands for null.
    """

    def __init__(self, plan: HistoryPlan, entity: str, events: Events, wanted: int) -> None:
        self.plan = plan
        self.events = events
        groups, group_count = _codes(events.keys[plan.keys.index(entity)])
        times = events.times
        by_time = np.arange(len(times)) if (times[1:] >= times[:-1]).all() else np.argsort(times)
        sizes = np.bincount(groups + 1, minlength=group_count + 1)
        self.has_nulls = bool(sizes[0])
        if self.has_nulls:
            by_time = by_time[groups[by_time] >= 0]
        sizes = sizes[1:]
        self.order = np.empty(len(by_time), np.int64)
        kernels.order_by_group(groups, by_time, np.cumsum(sizes) - sizes, self.order)
        self.groups = np.repeat(np.arange(group_count), sizes)
        self.times = times[self.order]
        self.asked = np.flatnonzero(self.order < wanted)
        self.places = np.full(wanted, -1)  # of each wanted event among the asked rows
        self.places[self.order[self.asked]] = np.arange(len(self.asked))
        self._edges: dict[int, np.ndarray] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._latest: tuple[object, np.ndarray] = (None, np.empty(0))

    def in_given_order(self, values: np.ndarray) -> np.ndarray:
        """Puts a formula's values in the order of the wanted events, with NaN where the entity is null."""
        values = np.append(values, np.nan) if self.has_nulls else values
        return values.astype(np.float64, copy=False).take(self.places)

    def count(self, column: Column) -> np.ndarray:
        starts, stops = self._window(column)
        return stops - starts

    def mean(self, column: Column) -> np.ndarray:
        def compute() -> np.ndarray:
            means = np.empty(len(self.asked))
            values = self._number(column.other) * SUM_SCALE
            kernels.window_means(values, *self._window(column), np.empty(kernels.MOST_PARTS), means)
            means /= SUM_SCALE
            return means

        return self._shared(("mean", column.other, column.window), compute)

    def over_mean(self, column: Column) -> np.ndarray:
        return self._number(column.other)[self.asked] / self.mean(column)

    def max(self, column: Column) -> np.ndarray:
        maxima = np.empty(len(self.asked))
        kernels.window_maxima(self._number(column.other), *self._window(column), np.empty_like(self.order), maxima)
        return maxima

    def since_last(self, column: Column) -> np.ndarray:
        starts, stops = self._window(column)
        return self._since(self.times, stops - 1, stops > starts)

    def since_first(self, column: Column) -> np.ndarray:
        starts, stops = self._window(column)
        return self._since(self.times, starts, stops > starts)

    def same(self, column: Column) -> np.ndarray:
        return self._level_counts(column)[0]

    def distinct(self, column: Column) -> np.ndarray:
        return self._level_counts(column)[1]

    def positives(self, column: Column) -> np.ndarray:
        starts, stops = self._among(POSITIVE, column)
        return stops - starts

    def positive_share(self, column: Column) -> np.ndarray:
        positives = self.positives(column)
        starts, stops = self._among(NEGATIVE, column)
        return positives / (positives + stops - starts)

    def since_last_positive(self, column: Column) -> np.ndarray:
        starts, stops = self._among(POSITIVE, column)
        return self._since(self._times_of(POSITIVE), stops - 1, stops > starts)

    def since_first_positive(self, column: Column) -> np.ndarray:
        starts, stops = self._among(POSITIVE, column)
        return self._since(self._times_of(POSITIVE), starts, stops > starts)

    def since_last_negative(self, column: Column) -> np.ndarray:
        starts, stops = self._among(NEGATIVE, column)
        return self._since(self._times_of(NEGATIVE), stops - 1, stops > starts)

    def positive_streak(self, column: Column) -> np.ndarray:
        starts, stops = self._window(column)
        is_last_of_instant = np.ones(len(self.times), bool)
        is_last_of_instant[:-1] = (np.diff(self.times) != 0) | (np.diff(self.groups) != 0)
        instant_stops = np.flatnonzero(is_last_of_instant) + 1
        instant_stops = np.repeat(instant_stops, np.diff(instant_stops, prepend=0))
        after_negative = np.append(0, instant_stops[self._labels == NEGATIVE])
        starts = np.maximum(starts, after_negative[self._running[NEGATIVE][stops]])
        return self._running[POSITIVE][stops] - self._running[POSITIVE][starts]

    def _window(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Returns where each asked row's window starts and stops."""
        oldest = self.plan.reach_of(column)
        return self._edge(oldest), self._edge(oldest - column.window.ticks)

    def _edge(self, age: int) -> np.ndarray:
        if age not in self._edges:
            self._edges[age] = np.empty_like(self.asked)
            kernels.first_within(self.groups, self.times, self.asked, age, self._edges[age])
        return self._edges[age]

    def _number(self, name: str) -> np.ndarray:
        if name not in self._numbers:
            self._numbers[name] = self.events.numbers[self.plan.numbers.index(name)][self.order]
        return self._numbers[name]

    def _shared(self, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Keeps the latest result, which the next column often needs too."""
        if self._latest[0] != key:
            self._latest = (key, compute())
        return self._latest[1]

    def _level_counts(self, column: Column) -> np.ndarray:
        def compute() -> np.ndarray:
            levels, count = _codes(self.events.keys[self.plan.keys.index(column.other)][self.order])
            counts = np.empty((2, len(self.asked)))
            kernels.window_levels(levels, self.asked, *self._window(column), np.zeros(count, np.int64), counts)
            return counts

        return self._shared(("levels", column.other, column.window), compute)

    @functools.cached_property
    def _labels(self) -> np.ndarray:
        return self.events.labels[self.order]

    @functools.cached_property
    def _running(self) -> dict[int, np.ndarray]:
        """Counts each class's rows before each place, (n + 1,)."""
        return {label: np.append(0, np.cumsum(self._labels == label)) for label in (NEGATIVE, POSITIVE)}

    def _times_of(self, label: int) -> np.ndarray:
        return self.times[self._labels == label]

    def _among(self, label: int, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Returns where each window starts and stops among the rows of one class."""
        starts, stops = self._window(column)
        return self._running[label][starts], self._running[label][stops]

    def _since(self, times: np.ndarray, places: np.ndarray, exists: np.ndarray) -> np.ndarray:
        """Returns the seconds from `times[places]` to each asked row, where `exists`."""
        if not len(times):
            return np.full(len(places), np.nan)
        ages = self.times[self.asked] - times.take(places, mode="clip")
        return np.where(exists, ages / self.plan.clock.unit, np.nan)


_FORMULAS: dict[str, Callable[[_Windows, Column], np.ndarray]] = {kind: getattr(_Windows, kind) for kind in KINDS}
