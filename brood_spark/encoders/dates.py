"""What trees can use of a date: its place in the day, the week, the month and the year, and the time to another."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from brood_spark.core.records import Json
from brood_spark.encoders.column import Column, TrainingRows
from brood_spark.inputs.dates import DAY
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features

Numbers = TypeVar("Numbers", np.ndarray, Value)

# The days that the rows must span for a part to be told from a trend: two weeks, three months, two years.
LEAST_SPANS = {"hour": 0, "weekday": 14, "day": 90, "month": 730}
SAMPLED_ROWS = 8192


def calendar_part(seconds: Numbers, part: str, floor: Callable[[Numbers], Numbers]) -> Numbers:
    """Computes the hour (with its fraction), the weekday (Monday is 0), the day or the month, in UTC.

    It uses arithmetic alone, so that a graph gives the same. Years run from March, which puts the leap day last.
    """
    days = floor(seconds / DAY)
    if part == "hour":
        return (seconds - days * DAY) / 3600
    if part == "weekday":
        return days + 3 - floor((days + 3) / 7) * 7
    since_year_0 = days + 719_468
    of_era = since_year_0 - floor(since_year_0 / 146_097) * 146_097  # an era has 400 years
    year = floor((of_era - floor(of_era / 1460) + floor(of_era / 36_524) - floor(of_era / 146_096)) / 365)
    of_year = of_era - (year * 365 + floor(year / 4) - floor(year / 100))
    since_march = floor((of_year * 5 + 2) / 153)
    if part == "day":
        return of_year - floor((since_march * 153 + 2) / 5) + 1
    return since_march + 3 - floor((since_march + 2) / 12) * 12


@dataclass(frozen=True)
class DatePart(Column):
    """A calendar part of a date, its own value, or the time since another date."""

    kind = "date"

    date: int  # a place among the numeric features
    part: str  # a key of `LEAST_SPANS`, `value` or `since`
    origin: float = 0.0  # for `value` the seconds that are taken off, and for `since` the other date's place

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence[Column]:
        from brood_spark.core.survey import sample  # it loads numba, which scoring does without

        dates = [date for date in training.schema.date_places if date not in training.constrained]
        if not dates:
            return ()
        drawn = Features.of(sample(training.rows, lambda rows: rows.content, SAMPLED_ROWS))
        candidates = cls._candidates(dates, drawn, training)
        return [column for column in candidates if len(np.unique(column.values(drawn, None))) > 1]

    @classmethod
    def _candidates(cls, dates: list[int], drawn: Features, training: TrainingRows) -> Iterator[Self]:
        names = training.schema.numeric
        for date in dates:
            seconds = drawn.x[~np.isnan(drawn.x[:, date]), date]
            if not len(seconds):
                continue
            first, middle, last = np.quantile(seconds, [0.01, 0.5, 0.99])
            for part, days in LEAST_SPANS.items():
                if last - first >= days * DAY:
                    yield cls(f"{part} of {names[date]}", date, part)
            if not training.in_time_order:  # else all later rows would lie past the last split
                yield cls(names[date], date, "value", float(middle))
        for date, other in itertools.combinations(dates, 2):
            yield cls(f"days from {names[date]} to {names[other]}", other, "since", date)

    def _computed(self, number: Callable[[int], Numbers], floor: Callable[[Numbers], Numbers]) -> Numbers:
        seconds = number(self.date)
        if self.part == "value":
            return (seconds - self.origin) / DAY
        if self.part == "since":
            return (seconds - number(int(self.origin))) / DAY
        return calendar_part(seconds, self.part, floor)

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        return self._computed(lambda place: features.x[:, place], np.floor)

    def onnx(self, features: GraphFeatures) -> Value:
        return self._computed(features.number, lambda value: value.then("Floor"))

    def feature(self, numeric_count: int) -> int:
        return self.date

    def stored(self) -> Json:
        return {"name": self.name, "column": self.date, "part": self.part, "origin": self.origin}

    @classmethod
    def restored(cls, stored: Json) -> Self:
        return cls(stored["name"], stored["column"], stored["part"], stored["origin"])
