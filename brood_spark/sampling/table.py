"""What a sampler is given: labelled rows, their classes and their standardised space."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import limits
from brood_spark.core.survey import Survey
from brood_spark.errors import InputError

BOOKKEEPING_VALUES = 8  # the hashes, the label and the like


@dataclass(frozen=True)
class Space:
    """The d features that vary, with medians for nulls, standardised."""

    columns: np.ndarray  # (d,): places among the p numeric features
    fill: np.ndarray  # (p,)
    mean: np.ndarray  # (d,)
    scale: np.ndarray  # (d,)
    spreads: np.ndarray  # (classes, d): each class's standard deviation, standardised

    @staticmethod
    def of(survey: Survey, fill: np.ndarray, active: np.ndarray, units: np.ndarray | None = None) -> "Space":
        moments = survey.overall.filled(survey.size, fill)
        columns = np.flatnonzero((moments.low < moments.high) & active)
        deviation = moments.deviation()
        scale = np.where(deviation > 0, deviation, moments.high - moments.low)[columns]  # squares can underflow
        mean = moments.mean()[columns]
        if units is not None:
            scale = units[columns]
            mean = np.zeros(len(columns))
        spreads = np.zeros((len(survey.counts), len(columns)))
        for label, of_class in survey.moments.items():
            spreads[label] = of_class.filled(int(survey.counts[label]), fill).deviation()[columns] / scale
        return Space(columns, fill, mean, scale, spreads)

    @property
    def d(self) -> int:
        return len(self.columns)

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """Returns the rows as standardised points (n, d), with nulls imputed.

        Without any feature that varies, all rows lie on one point of a line.
        """
        if not self.d:
            return np.zeros((len(x), 1))
        points = (x if self.d == x.shape[1] else x.take(self.columns, axis=1)) - self.mean
        np.copyto(points, self.fill[self.columns] - self.mean, where=np.isnan(points))
        points /= self.scale
        return points

    def restore(self, points: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """Converts standardised points (n, d) back to their own units, with the other columns of `parents` (n, p)."""
        x = np.where(np.isnan(parents), self.fill, parents)
        x[:, self.columns] = points * self.scale + self.mean
        return x


@dataclass(frozen=True)
class Table:
    rows: Blocks[Rows]  # all labelled
    classes: tuple[Any, ...]  # the labels, by their number in `Rows.label`
    active: np.ndarray  # (p,): the numeric features that may join the geometry
    whole: np.ndarray  # (p, 2): the range of an integer feature's type; NaN for the others
    sampled: bool = True  # whether the survey draws its samples, which oversamplers can do without
    names: tuple[str, ...] = ()  # of the numeric features, where they have any
    categorical_names: tuple[str, ...] = ()
    units: np.ndarray | None = None  # (p,): what distances are measured in. Unset: standard deviations
    real_counts: np.ndarray | None = None  # (classes,): the sizes before earlier steps of a chain changed them

    @staticmethod
    def of_floats(rows: Blocks[Rows], classes: Sequence[Any], p: int) -> "Table":
        return Table(rows, tuple(classes), np.ones(p, bool), np.full((p, 2), np.nan))

    @functools.cached_property
    def survey(self) -> Survey:
        survey = Survey.of(self.rows, len(self.classes), self.sampled)
        if max(survey.overall.high.max(initial=0), -survey.overall.low.min(initial=0)) > limits.MAGNITUDE:
            raise InputError(f"A feature holds values beyond ±{limits.MAGNITUDE:g}. Rescale it or exclude it.")
        return survey

    @functools.cached_property
    def space(self) -> Space:
        return Space.of(self.survey, self.survey.fill_values(self.rows), self.active, self.units)

    def narrowed(self, rows: Blocks[Rows]) -> "Table":
        """Returns the table with only some of its rows, which stay in the space of all."""
        table = replace(self, rows=rows)
        vars(table)["space"] = self.space
        return table

    @property
    def width(self) -> int:
        """About how many numbers `Rows` hold for each row."""
        return len(self.active) + len(self.categorical_names) + BOOKKEEPING_VALUES

    @property
    def largest(self) -> int:
        """Returns the class with the most real rows."""
        return int((self.survey.counts if self.real_counts is None else self.real_counts).argmax())

    @property
    def smallest(self) -> int:
        """Returns the class with the fewest rows, among those with any.

        Of equal ones, it is that with the fewest real rows.
        """
        counts = self.survey.counts
        return int(np.lexsort((counts if self.real_counts is None else self.real_counts, counts, counts == 0))[0])
