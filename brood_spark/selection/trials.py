"""Runs trials: as parallel tasks where the table fits in one, otherwise each across the workers."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import log, time_left
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, split_method
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.features.encoding import Encoder
from brood_spark.learners import classic
from brood_spark.learners.boosting import ROWS_PER_WORKER, Booster
from brood_spark.learners.examples import Examples
from brood_spark.sampling.methods import Resampled, Targets, resample
from brood_spark.sampling.picture import Picture, picture_of
from brood_spark.sampling.table import Table
from brood_spark.selection.metrics import Measured, Scored, measure
from brood_spark.selection.splits import TEST, TRAIN, VALID, Fold


@dataclass(frozen=True)
class Trial:
    name: str  # trials of one name and fold compete
    settings: Settings
    fold: int = 0
    learner: str = "xgboost"
    choices: dict[str, Any] = field(default_factory=dict)  # what sets it apart, for the report

    @property
    def encoding(self) -> str | None:
        """Only trees can use native categoricals."""
        chosen = self.settings.features.encoding
        return chosen if self.learner == "xgboost" or chosen == "paper" else "woe"

    def sampling(self) -> tuple[int, str, str]:
        """Equal for trials that can share their artificial rows: targets do not move a sample."""
        own, (first, then_brood) = self.settings, split_method(self.settings.method)
        brood = replace(own.brood, c_ood_0=1, c_ood_1=1, beta_t=1)
        return self.fold, str(self.encoding), repr((first, first and own.oversample, then_brood and brood, own.seed))


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    scorer: Any  # matrix → probabilities

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.scorer(self.encoder.matrix(self.encoder.encode(rows)))


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]

    @staticmethod
    def of(outcomes: list["Outcome"]) -> "Ensemble":
        return Ensemble(tuple(outcome.member for outcome in outcomes if outcome.member))

    def __call__(self, rows: Rows) -> np.ndarray:
        return sum((member(rows) for member in self.members), np.zeros(len(rows))) / len(self.members)


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    refusal: str | None = None  # why it could not run
    member: Member | None = None
    valid: dict[str, float] = field(default_factory=dict)
    test: Measured | None = None
    resampled: Resampled | None = None  # without its rows
    picture: Picture | None = None


def scored(rows: Blocks[Rows], model: Any) -> Blocks[Scored]:
    return rows.map(lambda block: Scored(block.label == 1, model(block)))


def fits_a_task(data: Dataset, settings: Settings) -> bool:
    return data.size * len(data.schema.names) <= settings.engine.task_values


def workers_for(rows: int, slots: int, settings: Settings) -> int:
    return settings.engine.workers or max(1, min(slots, rows // ROWS_PER_WORKER))


def run_trials(
    data: Dataset, folds: list[Fold], trials: list[Trial], settings: Settings, contest: bool
) -> list[Outcome]:
    """In a `contest` the models stay behind, and only the best of each name and sampling is tested."""
    numbered = sorted(enumerate(trials), key=lambda item: item[1].sampling())
    groups = [list(group) for _, group in itertools.groupby(numbered, lambda item: item[1].sampling())]
    many = len(trials) > 2 or workers_for(data.size, data.rows.slots, settings) == 1
    in_tasks = fits_a_task(data, settings) and many and (settings.engine.workers or 1) == 1
    if not in_tasks and any(trial.learner == "knn" for trial in trials):
        raise InputError("The knn learner needs a table within engine.task_values, and engine.workers unset.")
    if in_tasks:
        log.info("Running %d trials as parallel tasks", len(trials))
        tasks, bare = min(len(groups), 8 * data.rows.slots), replace(data, rows=Local([]))

        def work(task: int, blocks: Iterator[Rows]) -> Iterator[tuple[int, Outcome]]:
            own = groups[len(groups) * task // tasks : len(groups) * (task + 1) // tasks]
            return _run(replace(bare, rows=Local([Rows.concat(blocks)])), folds, own, contest)

        results = (
            data.rows.flat_map(lambda rows: ((task, 0, rows) for task in range(tasks))).shuffle(tasks, work).collect()
        )
    else:
        results, started = [], time.monotonic()
        for result in _run(data, folds, groups, contest):
            results.append(result)
            log.info(
                "Trial %d of %d done, %s", len(results), len(trials), time_left(started, len(results), len(trials))
            )
    return [outcome for _, outcome in sorted(results, key=lambda result: result[0])]


def _run(data: Dataset, folds: list[Fold], groups: list[list[tuple[int, Trial]]], contest: bool) -> Iterator[Any]:
    prepared: dict[Any, tuple[Encoder, Table]] = {}
    for group in groups:
        numbers, trials = zip(*group, strict=True)
        fold, preparation = folds[trials[0].fold], trials[0].sampling()[:2]
        with data.rows.scope():
            try:
                if preparation not in prepared:
                    prepared = {preparation: data.prepared(fold.only(data.rows, TRAIN), trials[0].encoding)}
                encoder, table = prepared[preparation]
                resampled = resample(table, trials[0].settings)
            except InputError as error:
                outcomes = [Outcome(trial, str(error)) for trial in trials]
            else:
                outcomes = _share_samples(data, fold, encoder, table, resampled, list(trials), contest)
        yield from zip(numbers, outcomes, strict=True)


def _share_samples(
    data: Dataset, fold: Fold, encoder: Encoder, table: Table, resampled: Resampled, trials: list[Trial], contest: bool
) -> list[Outcome]:
    resampled, valid = replace(resampled, rows=resampled.rows and resampled.rows.keep()), fold.only(data.rows, VALID)
    picture = None if contest else picture_of(table, resampled.rows)
    outcomes, best = list[Outcome](), dict[str, tuple[float, int, Member, float]]()
    for trial in trials:
        own = trial.settings
        member = fit_member(trial, encoder, table, resampled, valid)
        validation = Measured({}, 0.5, np.empty(0))
        if own.compare.validation or not contest:
            with valid.scope():
                validation = measure(scored(valid, member).keep(), alert_budget=own.train.alert_budget)
        merit = validation.metrics.get(own.compare.tune_by, 0.0)
        if trial.name not in best or merit > best[trial.name][0]:
            best[trial.name] = (merit, len(outcomes), member, validation.threshold)
        kept = None if contest else member
        outcomes.append(Outcome(trial, None, kept, validation.metrics, None, replace(resampled, rows=None), picture))
    for _, place, member, threshold in best.values() if contest else ():
        budget = trials[place].settings.train.alert_budget
        test = measure(scored(fold.only(data.rows, TEST), member).keep(), threshold, budget)
        outcomes[place] = replace(outcomes[place], test=test)
    return outcomes


def fit_member(
    trial: Trial, encoder: Encoder, table: Table, resampled: Resampled, valid: Blocks[Rows], positive: int = 1
) -> Member:
    """With validation rows, the positive class must be class 1."""
    own, counts = trial.settings, table.survey.counts
    rows = table.rows.union(resampled.rows) if resampled.rows else table.rows
    training = rows.map(lambda block: Examples.of(block, encoder, training=True))
    targets = Targets.of(counts, positive, resampled.class_weights, own.brood)
    if trial.learner == "xgboost":
        checking = valid.map(lambda block: Examples.of(encoder.encode(block), encoder, training=False))
        growth = resampled.class_weights * (1 + resampled.oversampled / counts)
        params, inflation = {"seed": own.seed} | own.xgboost, growth[1] / growth[0]
        booster = Booster(params, encoder.matrix_types(), targets, inflation, own.train.calibrate)
        size, workers = counts.sum() + sum(resampled.counts.values()), workers_for(counts.sum(), rows.slots, own)
        return Member(encoder, booster.fit(training.union(checking), int(size), int(workers)))
    space, places = table.space, np.cumsum(encoder.active) - 1
    scaled = replace(space, columns=places[space.columns], fill=space.fill[encoder.active]).standardise
    if trial.learner == "knn":
        return Member(encoder, classic.neighbours(training, scaled, targets, own.compare.neighbours))
    return Member(encoder, classic.logistic(training, scaled, max(space.d, 1), targets, own.compare.l2))
