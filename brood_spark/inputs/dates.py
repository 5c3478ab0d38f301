"""Reads dates and durations as numbers of seconds, so that they can be features."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from brood_spark.errors import InputError
from brood_spark.tables import roles, times
from brood_spark.tables.date_text import CLOCK
from brood_spark.tables.description import Description
from brood_spark.tables.profile import ColumnProfile, Wanted, profile_of
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import Source
from brood_spark.tables.types import is_moment

MOST_DATES = 8
DAY = 86_400


def seconds_of(days: np.ndarray | float) -> np.ndarray:
    """Converts days to seconds, rounded to the millisecond so that every spelling of an instant gives one number."""
    return np.rint(np.multiply(days, DAY * 1000.0)) / 1000


@dataclass(frozen=True)
class DateSeconds:
    """Converts a column of dates to seconds since 1970 in UTC. A date without a zone is taken to be in UTC."""

    reading: str
    type = pa.float64()

    def __call__(self, column: pa.Array) -> pa.Array:
        if column.null_count == len(column):
            return pa.nulls(len(column), self.type)
        return pa.array(seconds_of(times.moments_in(column, self.reading)), from_pandas=True)

    @staticmethod
    def for_later(name: str, kind: pa.DataType, profile: ColumnProfile, trained: str) -> "DateSeconds":
        """Decides how a later table's dates are read: as in training where that fits, or else in their one reading."""
        if is_moment(kind) or profile.readings is None or trained in profile.readings:
            return DateSeconds(trained)
        if profile.readings <= {times.NUMBER}:
            raise InputError(
                f"The column {name!r} held dates in training, and not all of its values here are dates in one "
                f"spelling (one is {str(profile.example)[:40]!r}). Write them as 2024-01-31 or 2024-01-31 09:30:00."
            )
        return DateSeconds(times.chosen_reading(name, profile.readings, profile.example))


@dataclass(frozen=True)
class DurationSeconds:
    type = pa.float64()

    def __call__(self, column: pa.Array) -> pa.Array:
        return pa.array(doubles(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6, from_pandas=True)


def with_time_features(
    source: Source, description: Description, with_dates: bool, skipped: Collection[str] = ()
) -> Description:
    """Makes the durations numeric features, and with `with_dates` the dates too, but for those `skipped`."""
    settings = description.settings
    unwanted = {*settings.exclude, *skipped, *source.unusable, *source.lacking}
    names = [name for name, role in description.roles.items() if role == roles.DATES and name not in unwanted]
    durations = [name for name in names if pa.types.is_duration(source.schema.field(name).type)]
    dates = {}
    if with_dates:
        if settings.time and settings.time not in unwanted and description.time_reading != times.NUMBER:
            dates[settings.time] = str(description.time_reading)
        dates |= _readings(source, [name for name in names if name not in durations])
    dates = dict(list(dates.items())[:MOST_DATES])

    schema = description.schema
    facts = description.facts
    new_roles = dict.fromkeys(durations, "numeric") | {name: "date" for name in dates if name != settings.time}
    conversions = {name: DurationSeconds() for name in durations} | {
        name: DateSeconds(reading) for name, reading in dates.items()
    }
    return replace(
        description,
        schema=replace(schema, numeric=[*schema.numeric, *conversions], dates=dates),
        numbers={**description.numbers, **conversions},  # type: ignore[dict-item]
        facts=replace(
            facts,
            features=facts.features | new_roles,
            left_out={name: reason for name, reason in facts.left_out.items() if name not in new_roles},
        ),
    )


def _readings(source: Source, names: list[str]) -> dict[str, str]:
    """Finds the reading of each column of dates. One that has none, or several, is left out."""
    texts = [name for name in names if pa.types.is_string(source.schema.field(name).type)]
    profile = profile_of(source, Wanted(times=texts), texts) if texts else None
    readings = {}
    for name in names:
        if is_moment(source.schema.field(name).type):
            readings[name] = times.STORED
        elif pa.types.is_time(source.schema.field(name).type):
            readings[name] = CLOCK
        elif profile and name in texts:
            try:
                readings[name] = times.chosen_reading(name, profile.columns[name].readings, None)
            except InputError:
                continue
    return {name: reading for name, reading in readings.items() if reading != times.NUMBER}
