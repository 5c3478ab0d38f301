"""Runs a method or a chain by its name, and says what to train its rows toward."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from brood_spark.core.blas import one_blas_thread
from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BROOD, Rows
from brood_spark.core.settings import CLEANERS, OVERSAMPLERS, Brood, Settings, steps_of
from brood_spark.core.settings.samplers import REPEATED_CLEANERS
from brood_spark.errors import InputError
from brood_spark.sampling.brood import brood
from brood_spark.sampling.cleaners import clean, cleaned_classes
from brood_spark.sampling.facts import BroodFacts, SamplerFacts
from brood_spark.sampling.made import Made, Seeds
from brood_spark.sampling.near_miss import near_miss
from brood_spark.sampling.oversample import oversample, shortfall
from brood_spark.sampling.quotas import ALL, Quotas, Tally, joined
from brood_spark.sampling.repeated import clean_in_rounds
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import Pilot, hard_negatives, instance_hardness, random_draw, wanted_sizes


class Added(NamedTuple):
    """The rows of one step that are still there."""

    method: str
    rows: Blocks[Rows]
    size: int
    seeds: Seeds | None = None


class Step(NamedTuple):
    """What a method was given, and the rows that it made or the quotas that it set."""

    method: str
    table: Table
    outcome: Made | Quotas


@dataclass(frozen=True)
class Resampled:
    class_weights: np.ndarray  # (classes,)
    oversampled: np.ndarray  # (classes,): the oversamplers' rows that stay
    dropped: np.ndarray  # (classes,): the real rows that go
    counts: dict[str, int] = field(default_factory=dict)  # of artificial rows, by `_origin`
    shift: float = 0.0  # added to the log-odds of class 1 against class 0, it undoes the random draws
    facts: SamplerFacts = field(default_factory=SamplerFacts)
    notes: tuple[str, ...] = ()
    added: tuple[Added, ...] = ()
    staying: Blocks[Rows] | None = None  # the real rows; None if they all stay
    steps: tuple[Step, ...] = ()

    @property
    def rows(self) -> Blocks[Rows] | None:
        """Returns the artificial rows, or None without any."""
        return joined([part.rows for part in self.added]) if self.added else None

    @property
    def quotas(self) -> "RealQuotas":
        return RealQuotas(tuple(step.outcome for step in self.steps if isinstance(step.outcome, Quotas)))

    def training_rows(self, table: Table) -> Blocks[Rows]:
        """Returns the real rows that stay, and the artificial ones."""
        return joined([self.staying or table.rows, *(part.rows for part in self.added)])

    def growth(self, table: Table) -> np.ndarray:
        """Returns the factor (classes,) by which rows added, dropped or weighted changed each class's size."""
        return self.class_weights * (1 + (self.oversampled - self.dropped) / np.maximum(table.survey.counts, 1))

    def cached(self) -> "Resampled":
        """Returns the result with its artificial rows cached, so that they are made once for all reads."""
        return replace(self, added=tuple(part._replace(rows=part.rows.keep()) for part in self.added))

    def summary(self) -> "Resampled":
        """Returns the result without any rows, so that it is small and can be pickled."""
        return replace(self, added=(), staying=None, steps=())


@dataclass(frozen=True)
class RealQuotas:
    """How many copies of a real training row stay after a whole chain."""

    steps: tuple[Quotas, ...]

    def of(self, rows: Rows) -> np.ndarray:
        return np.minimum.reduce([np.full(len(rows), ALL), *(quotas.of(rows) for quotas in self.steps)])

    @property
    def disputed(self) -> bool:
        return any(quotas.disputed for quotas in self.steps)

    @property
    def tasks(self) -> int:
        return sum(quotas.tasks for quotas in self.steps)


@one_blas_thread()
def resample(table: Table, settings: Settings, pilot: Pilot | None = None) -> Resampled:
    """Runs the steps of `settings.method` from left to right.

    `hard_negatives` and `instance_hardness` need the `pilot`.
    """
    classes = len(table.classes)
    result = Resampled(np.ones(classes), np.zeros(classes, np.int64), np.zeros(classes, np.int64))
    for method in steps_of(settings.method):
        if result.steps and isinstance(result.steps[-1].outcome, Made):
            result = result.cached()
        # Dropped rows are real, so BROOD's samples keep their distance from them too.
        given = _so_far(table, replace(result, staying=None) if method == "brood" else result)
        if method == "weights":
            growth = 1 + shortfall(given, settings.oversample) / np.maximum(given.survey.counts, 1)
            result = replace(result, class_weights=growth)
        elif method == "brood":
            result = _with_rows(result, Step(method, given, made := brood(given, settings)), made)
        elif method in OVERSAMPLERS:
            result = _with_rows(result, Step(method, given, made := oversample(given, method, settings)), made)
            result = replace(result, oversampled=result.oversampled + shortfall(given, settings.oversample))
        else:
            quotas = _quotas(given, method, settings, pilot, any(step.method in OVERSAMPLERS for step in result.steps))
            result = _without_rows(result, table, Step(method, given, quotas), quotas)
    return result


def _so_far(table: Table, result: Resampled) -> Table:
    if result.staying is None and not result.added:
        return table
    return replace(table, rows=result.training_rows(table), real_counts=table.survey.counts)


def _quotas(table: Table, method: str, settings: Settings, pilot: Pilot | None, after_oversampler: bool) -> Quotas:
    if method in CLEANERS:
        cleaned = cleaned_classes(table, settings.undersample, after_oversampler)
        if method in REPEATED_CLEANERS:
            return clean_in_rounds(table, method, lambda counts: cleaned, settings)
        return clean(table, method, cleaned, settings)
    sizes = wanted_sizes(table, settings.undersample)
    if (sizes == table.survey.counts).all():
        return Quotas.without(Tally.concat([]), len(sizes))
    if method == "undersample":
        return random_draw(table, sizes, settings.seed)
    if method == "near_miss":
        return near_miss(table, sizes, settings)
    if pilot is None:
        raise InputError(f"{method} needs a pilot model's scores. Use it through `resample` or `train`.")
    if method == "instance_hardness":
        return instance_hardness(table, sizes, settings.seed, pilot.confidence)
    return hard_negatives(table, sizes, settings.seed, pilot)


def _with_rows(result: Resampled, step: Step, made: Made) -> Resampled:
    method = step.method
    if isinstance(made.facts, BroodFacts):
        facts = replace(result.facts, brood=made.facts)
    else:
        facts = replace(result.facts, oversample=made.facts)
    return replace(
        result,
        counts=result.counts | {method: result.counts.get(method, 0) + made.count},
        facts=facts,
        notes=(*result.notes, *made.notes),
        added=(*result.added, Added(method, made.rows, made.count, made.seeds)) if made.count else result.added,
        steps=(*result.steps, step),
    )


def _without_rows(result: Resampled, table: Table, step: Step, quotas: Quotas) -> Resampled:
    before = step.table.survey.counts
    result = _noted(result, step, quotas)
    if not quotas.dropped.any():
        return result
    for label in np.flatnonzero((quotas.dropped == before) & (before > 0)):
        raise InputError(
            f"{step.method} drops every training row of the class {table.classes[label]!r}. "
            "Choose another method, or change the undersample settings."
        )
    staying, *artificial = quotas.applied([result.staying or table.rows, *(part.rows for part in result.added)])
    oversampled = np.zeros_like(before)
    counts = dict.fromkeys(result.counts, 0)
    added = []
    for part, rows in zip(result.added, artificial, strict=True):
        by_class = sum(rows.map(lambda block: np.bincount(block.label, minlength=len(before))).collect())
        oversampled += by_class
        counts[part.method] += int(np.sum(by_class))
        added.append(part._replace(rows=rows, size=int(np.sum(by_class))))
    return replace(
        result,
        oversampled=oversampled,
        dropped=result.dropped + quotas.dropped - (result.oversampled - oversampled),
        counts=counts,
        added=tuple(part for part in added if part.size),
        staying=staying,
    )


def _noted(result: Resampled, step: Step, quotas: Quotas) -> Resampled:
    """Adds an undersampling step to the report: its dropped rows by class, and the shift that undoes a random draw."""
    earlier = result.facts.dropped or {}
    by_class = Counter(earlier.get(step.method, {}))
    by_class.update({str(name): int(count) for name, count in zip(step.table.classes, quotas.dropped, strict=True)})
    shift = result.shift
    if step.method == "undersample" and len(quotas.dropped) == 2:
        shares = 1 - quotas.dropped / np.maximum(step.table.survey.counts, 1)
        shift += float(np.log(shares[0] / shares[1])) if shares.all() else 0.0
    return replace(
        result,
        shift=shift,
        facts=replace(result.facts, dropped={**earlier, step.method: dict(by_class)}),
        notes=result.notes if quotas.dropped.any() else (*result.notes, f"{step.method} found no row to drop."),
        steps=(*result.steps, step),
    )


@dataclass(frozen=True)
class Targets:
    """BROOD's loss as soft labels and weights for the logistic loss."""

    positive: int | list[int] | None  # the positive class's number, or several
    share: float  # α: of the real training rows
    class_weights: np.ndarray
    settings: Brood

    @staticmethod
    def of(
        counts: np.ndarray, positive: int | list[int] | None, class_weights: np.ndarray, settings: Brood
    ) -> "Targets":
        return Targets(
            positive, 0.0 if positive is None else counts[positive].sum() / counts.sum(), class_weights, settings
        )

    def targets(self, label: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Returns each row's training target: 0 or 1, or a soft label for a BROOD sample.

        It is NaN without a label or a positive class.
        """
        positive = np.isin(label, [] if self.positive is None else self.positive)
        soft = np.minimum(1, np.where(positive, self.settings.c_ood_1, self.settings.c_ood_0) * self.share)
        return np.where((label < 0) | (self.positive is None), np.nan, np.where(origin == BROOD, soft, positive))

    def weights(self, label: np.ndarray, origin: np.ndarray) -> np.ndarray:
        return np.where(origin == BROOD, self.settings.beta_t, np.where(label < 0, 1.0, self.class_weights[label]))
