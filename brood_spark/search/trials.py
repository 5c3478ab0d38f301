"""Runs trials: as parallel tasks where the table fits in one, otherwise each across the workers."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import log, time_left
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Scored
from brood_spark.evaluation.splits import TRAIN, VALID, Fold
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.classic import NearestNeighbours
from brood_spark.model.classes import Members
from brood_spark.model.ensemble import Ensemble
from brood_spark.sampling.methods import Resampled
from brood_spark.sampling.picture import Picture, picture_of
from brood_spark.search.recipe import Fitted, Prepared, Recipe, fit_member
from brood_spark.tables.schema import Features

T = TypeVar("T")
Margins = Callable[[Rows], np.ndarray]

OUT_OF_TIME = "train.time_limit had passed."


@dataclass(frozen=True)
class Trial:
    name: str
    recipe: Recipe
    choices: Mapping[str, object] = field(default_factory=dict)  # what sets it apart, for the report
    fold: Fold | None = None  # None trains on all rows, and has no validation rows
    deadline: float | None = None  # by `time.time`; it does not start after this
    pictured: bool = False

    @property
    def resamples(self) -> bool:
        return self.recipe.settings.method != "none"


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    refusal: str | None = None  # why it could not run
    fitted: Fitted | None = None
    resampled: Resampled | None = None  # without its rows
    picture: Picture | None = None

    def fit(self) -> Fitted:
        """Returns what was fitted, or raises the reason why the trial could not run."""
        if self.fitted is None:
            raise InputError(str(self.refusal))
        return self.fitted

    @property
    def ensemble(self) -> Ensemble:
        return Ensemble((self.fit().member,))


def margins_of(ensemble: Members) -> Margins:
    return lambda rows: ensemble.margins(Features.of(rows))


def scored(rows: Blocks[Rows], margins: Margins) -> Blocks[Scored]:
    return rows.map(lambda block: Scored.of(block, special.expit(margins(block))))


def fits_a_task(data: Dataset, settings: Settings) -> bool:
    return data.size * len(data.schema.names) <= settings.engine.task_values and (settings.engine.workers or 1) == 1


@dataclass(frozen=True)
class Runner:
    data: Dataset
    settings: Settings
    capacity: Capacity

    def results(self, trials: Sequence[Trial]) -> list[TrialResult]:
        return self.concluded(trials, lambda data, results: results)

    def concluded(self, trials: Sequence[Trial], conclude: Callable[[Dataset, list[TrialResult]], list[T]]) -> list[T]:
        """Runs the trials and returns a conclusion for each. `conclude` gets those that shared rows, where they ran."""
        groups: dict[tuple[int, str], list[int]] = {}
        for number, trial in enumerate(trials):
            groups.setdefault((id(trial.fold), trial.recipe.sampling), []).append(number)
        work = [(numbers, [trials[number] for number in numbers]) for numbers in groups.values()]
        if fits_a_task(self.data, self.settings):
            conclusions = self._in_tasks(work, conclude)
        elif any(isinstance(trial.recipe.learner, NearestNeighbours) for trial in trials):
            raise InputError("The knn learner needs a table within engine.task_values, and engine.workers unset.")
        else:
            conclusions = self._in_turn(work, conclude)
        return [conclusion for _, conclusion in sorted(conclusions, key=lambda pair: pair[0])]

    def _in_tasks(
        self, work: list[tuple[list[int], list[Trial]]], conclude: Callable[[Dataset, list[TrialResult]], list[T]]
    ) -> Iterable[tuple[int, T]]:
        bare = replace(self.data, rows=Local([]))
        slots = self.data.rows.slots
        tasks = len(work) if slots == 1 else min(len(work), 4 * slots)
        capacity = Capacity(threads=self.capacity.threads if tasks == 1 else None)

        def run(task: int, blocks: Iterator[Rows]) -> Iterator[tuple[int, T]]:
            data = replace(bare, rows=Local(blocks))
            for numbers, trials in work[task::tasks]:
                yield from zip(numbers, conclude(data, _share_rows(data, trials, capacity)), strict=True)

        copies = self.data.rows.flat_map(lambda rows: ((task, 0, rows) for task in range(tasks)))
        return copies.shuffle(tasks, run).collect()

    def _in_turn(
        self, work: list[tuple[list[int], list[Trial]]], conclude: Callable[[Dataset, list[TrialResult]], list[T]]
    ) -> Iterator[tuple[int, T]]:
        started = time.monotonic()
        for done, (numbers, trials) in enumerate(work, 1):
            with self.data.rows.scope():
                yield from zip(numbers, conclude(self.data, _share_rows(self.data, trials, self.capacity)), strict=True)
            if done < len(work):
                log.info("Model %d of %d done, %s", done, len(work), time_left(started, done, len(work)))


def _is_late(trial: Trial) -> bool:
    return trial.deadline is not None and time.time() > trial.deadline


def _share_rows(data: Dataset, trials: list[Trial], capacity: Capacity) -> list[TrialResult]:
    """Runs trials of one fold and one sampling, on rows that are prepared once."""
    first = trials[0]
    if all(map(_is_late, trials)):
        return [TrialResult(trial, OUT_OF_TIME) for trial in trials]
    valid = first.fold.only(data.rows, VALID) if first.fold else None
    try:
        prepared = Prepared.of(data, first.fold.only(data.rows, TRAIN) if first.fold else data.rows, first.recipe)
    except InputError as error:
        return [TrialResult(trial, str(error)) for trial in trials]

    def result(trial: Trial) -> TrialResult:
        if _is_late(trial):
            return TrialResult(trial, OUT_OF_TIME)
        fitted = fit_member(trial.recipe, prepared, valid, capacity, trial.deadline)
        picture = picture_of(prepared.table, prepared.resampled.rows) if trial.pictured else None
        return TrialResult(replace(trial, fold=None), None, fitted, prepared.resampled.summary(), picture)

    return list(map(result, trials))
