"""Metrics, alert rates and drift for each value of a column. Dates are cut into days, weeks or months."""

import functools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.records import FLAT
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Metrics, Scored, measure
from brood_spark.model.batch_scorer import ScoredBatch
from brood_spark.model.drift import LARGE_SHIFT, Drift, Observed
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables import times
from brood_spark.tables.levels import distinct_values, spelling
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import TextTypes
from brood_spark.tables.types import is_moment, is_plain

MOST_SEGMENTS = 500  # of one column
DAILY_SPAN = 31  # days, up to which each has a segment
WEEKLY_SPAN = 26 * 7
NULL = "null"


@dataclass(frozen=True)
class Segment:
    """The figures of the rows that share one value. Rates count rows by their weights, and drift does not."""

    rows: int  # with a label, which the metrics need
    scored_rows: int  # all of them
    alert_rate: float
    alert_rate_ratio: float  # over the alert rate of all the other rows
    mean_probability: float
    drift: Drift | None
    metrics: Metrics = field(metadata=FLAT)


@dataclass(frozen=True)
class Segmenter:
    """Assigns rows to the segments of one column."""

    column: str
    reading: str | None = None  # for dates
    period: str = "day"

    @staticmethod
    def of(name: str, source: Source, types: TextTypes) -> "Segmenter":
        """Chooses how to cut a column, or refuses one with too many values."""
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
        """Returns the names of a batch's segments, and each row's place among them."""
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


class Piece(NamedTuple):
    """One batch's rows of one segment."""

    column: str
    name: str
    labelled: Scored
    observed: Observed
    sums: np.ndarray  # (3,), by weight: of the rows, the alerts and the probabilities


def pieces_of(
    table: pa.Table,
    segmenters: Sequence[Segmenter],
    model: Pipeline,
    batch: ScoredBatch,
    scored: Scored,
    has_label: np.ndarray,
) -> Iterator[Piece]:
    """Cuts a scored batch into its segments. `scored` has all its rows, with a label or not."""
    amounts = np.column_stack([np.ones(len(table)), batch.alerts, scored.score])
    weights = scored.weights
    for segmenter in segmenters:
        names, places = segmenter(table)
        for place in np.unique(places).tolist():
            rows = np.flatnonzero(places == place)
            observed = Observed.of(model, batch.prediction, batch.alerts, rows)
            labelled = scored.take(rows[has_label[rows]])
            yield Piece(segmenter.column, names[place], labelled, observed, weights[rows] @ amounts[rows])


class _Totals(NamedTuple):
    column: str
    name: str
    labelled_rows: int
    metrics: Metrics
    observed: Observed
    sums: np.ndarray


def by_segment(pieces: Blocks[Piece], model: Pipeline, columns: Sequence[str]) -> dict[str, dict[str, Segment]]:
    """Computes the figures of every segment, by column and value."""
    parts = 4 * pieces.slots
    threshold = model.threshold

    def add_up(_: int, arrivals: Iterator[Piece]) -> Iterator[_Totals]:
        gathered: dict[tuple[str, str], list[Piece]] = {}
        for piece in arrivals:
            gathered.setdefault((piece.column, piece.name), []).append(piece)
        return (_totals(own, threshold) for own in gathered.values())

    addressed = pieces.map(lambda piece: (zlib.crc32(piece.name.encode()) % parts, 0, piece))
    totals = sorted(addressed.shuffle(parts, add_up).collect(), key=lambda segment: _natural_order(segment.name))
    return {column: _segments([own for own in totals if own.column == column], model) for column in columns}


def _totals(pieces: list[Piece], threshold: float) -> _Totals:
    labelled = [piece.labelled for piece in pieces if len(piece.labelled.score)]
    if labelled:
        metrics = measure(Local(labelled), threshold).metrics
    else:
        metrics = Metrics.unknown(true_positives=0, false_positives=0, false_negatives=0, true_negatives=0)
    return _Totals(
        column=pieces[0].column,
        name=pieces[0].name,
        labelled_rows=sum(len(scored.score) for scored in labelled),
        metrics=metrics,
        observed=functools.reduce(Observed.__add__, [piece.observed for piece in pieces]),
        sums=np.sum([piece.sums for piece in pieces], axis=0),
    )


def _segments(totals: list[_Totals], model: Pipeline) -> dict[str, Segment]:
    """Sets each segment of one column against the others, and against the model's training rows."""
    overall = np.sum([own.sums for own in totals], axis=0)
    segments = {}
    for own in totals:
        rows, alerts, probability = own.sums.tolist()
        other_rows, other_alerts, _ = (overall - own.sums).tolist()
        drift = Drift.of(model, own.observed)
        segments[own.name] = Segment(
            rows=own.labelled_rows,
            scored_rows=own.observed.rows,
            alert_rate=_ratio(alerts, rows),
            alert_rate_ratio=_ratio(_ratio(alerts, rows), _ratio(other_alerts, other_rows)),
            mean_probability=_ratio(probability, rows),
            drift=drift and _of_segment(drift, own.column),
            metrics=own.metrics,
        )
    return segments


def _of_segment(drift: Drift, column: str) -> Drift:
    """Takes back the alarms that a segment raises without any drift.

    A feature that defines the segment is bound to differ in it. And after a refit the score's reference comes from
    other models than the stored one, which together with a segment's noise can pass for a moderate shift.
    """
    drifted = [name for name in drift.drifted if name != column]
    score_drifted = drift.score_drifted and (bool(drifted) or drift.score > LARGE_SHIFT)
    return replace(drift, drifted=drifted, score_drifted=score_drifted)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def _natural_order(name: str) -> tuple[bool, str, str]:
    """Makes a key that sorts "m9" before "m10", and the nulls last."""
    return name == NULL, re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), name), name
