"""Metrics for each value of a column. Dates are cut into days, weeks or months."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Metrics, Scored, measure
from brood_spark.tables import times
from brood_spark.tables.levels import distinct_values, spelling
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import TextTypes
from brood_spark.tables.types import is_moment, is_plain

MOST_SEGMENTS = 500  # of one column
DAILY_SPAN = 31  # days, up to which each has a segment
WEEKLY_SPAN = 26 * 7
NULL = "null"

Segmented = list[tuple[list[str], np.ndarray]]  # for each column: its segments' names, and each row's place among them


@dataclass(frozen=True)
class Segmenter:
    column: str
    reading: str | None = None  # for dates
    period: str = "day"

    @staticmethod
    def of(name: str, source: Source, types: TextTypes) -> "Segmenter":
        profile = types.columns[name]
        kind = source.schema.field(name).type
        if is_moment(kind) or types.holds_dates(name):
            reading = times.chosen_reading(name, profile.readings, profile.example) if profile.present else times.STORED

            def ends(table: pa.Table) -> np.ndarray:
                return np.fmin.reduce(
                    np.outer(times.moments_in(column_of(table, name), reading), [1, -1]), initial=np.inf
                )

            span = -source.batches([name]).map(ends).reduce(np.minimum).sum()
            return Segmenter(name, reading, "day" if span <= DAILY_SPAN else "week" if span <= WEEKLY_SPAN else "month")
        if not is_plain(kind) or profile.tally is None or len(profile.tally) > MOST_SEGMENTS:
            raise InputError(
                f"--segment names {name!r}, which needs dates, or at most {MOST_SEGMENTS} values. Group them first."
            )
        return Segmenter(name)

    def __call__(self, table: pa.Table) -> tuple[list[str], np.ndarray]:
        column = column_of(table, self.column)
        if self.reading is None:
            values, places = distinct_values(column)
            return [spelling(value) or NULL for value in values], places
        days = np.floor(times.moments_in(column, self.reading))
        if self.period == "week":
            days -= (days + 3) % 7  # to its Monday
        days, places = np.unique(days, return_inverse=True)
        return [NULL if np.isnan(day) else self._name(np.datetime64(int(day), "D")) for day in days], places

    def _name(self, day: np.datetime64) -> str:
        return {"day": str(day), "week": f"week of {day}", "month": str(day.astype("M8[M]"))}[self.period]


def by_segment(
    blocks: Blocks[tuple[Scored, Segmented]], threshold: float, columns: list[str]
) -> dict[str, dict[str, tuple[int, Metrics]]]:
    """By column and segment: its labelled rows, and their metrics."""
    parts = 4 * blocks.slots

    def send(block: tuple[Scored, Segmented]) -> Iterator[tuple[int, int, tuple[int, str, Scored]]]:
        scored, segmented = block
        for column, (names, places) in enumerate(segmented):
            for place in np.unique(places).tolist():
                yield zlib.crc32(names[place].encode()) % parts, 0, (column, names[place], scored.take(places == place))

    def measured(_: int, arrivals: Iterator[tuple[int, str, Scored]]) -> Iterator[tuple[int, str, int, Metrics]]:
        gathered: dict[tuple[int, str], list[Scored]] = {}
        for column, name, scored in arrivals:
            gathered.setdefault((column, name), []).append(scored)
        for (column, name), pieces in gathered.items():
            yield column, name, sum(len(piece.score) for piece in pieces), measure(Local(pieces), threshold).metrics

    found: dict[str, dict[str, tuple[int, Metrics]]] = {column: {} for column in columns}
    for column, name, rows, metrics in sorted(blocks.flat_map(send).shuffle(parts, measured).collect(), key=_order):
        found[columns[column]][name] = (rows, metrics)
    return found


def _order(segment: tuple[int, str, int, Metrics]) -> tuple[int, str]:
    """So that 9 comes before 10."""
    name = segment[1]
    return len(name) if name.isdigit() else 99, name
