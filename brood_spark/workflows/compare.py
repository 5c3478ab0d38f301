"""`compare`: methods × folds × a grid, on one table or several."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from brood_spark.core.progress import Timings, log
from brood_spark.core.records import Json
from brood_spark.core.secrets import harmless
from brood_spark.core.settings import OVERSAMPLERS, UNDERSAMPLERS, Settings, changed, steps_of
from brood_spark.core.settings.loading import FIELDS, value_of
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Measured, Metrics, measure
from brood_spark.evaluation.splits import TEST, TRAIN, UNUSED, VALID, Fold, cross_validation, part_counts
from brood_spark.evaluation.standings import FoldScores, standings
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.dates import with_time_features
from brood_spark.inputs.level_order import LevelOrder
from brood_spark.inputs.records import with_records
from brood_spark.learners.base import Learner
from brood_spark.learners.boosting import BoostedTrees
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.classic import LogisticRegression, NearestNeighbours
from brood_spark.learners.trees.parameters import check_parameters
from brood_spark.report import Evidence
from brood_spark.report.contents import ComparisonFacts, InputFacts
from brood_spark.search.choosing import choose, last_learnt_part
from brood_spark.search.recipe import Recipe
from brood_spark.search.trials import Runner, Trial, TrialResult, margins_of, scored
from brood_spark.tables.description import Description
from brood_spark.workflows.describing import binary_dataset
from brood_spark.workflows.event_log import LearningTable, learning_table
from brood_spark.workflows.fitting import constraints_of
from brood_spark.workflows.job import Job, with_directions_read
from brood_spark.workflows.train import checked

LEARNER_KEYS = {"xgboost.": "xgboost", "compare.l2": "logistic", "compare.neighbours": "knn"}
# What may differ between the compared methods. All of them share one table, its roles and its folds.
VARIABLE = (
    *("method", "seed", "brood.", "oversample.", "undersample.", "xgboost", "engine.cell_rows"),
    *("features.encoding", "features.increasing", "features.decreasing", "compare.l2", "compare.neighbours"),
    *("train.calibrate", "train.trials", "train.time_limit", "train.alert_budget"),
)


class _Result(NamedTuple):
    """The result of one trial on one fold."""

    name: str
    choices: Mapping[str, object]
    refusal: str | None = None
    valid: Metrics | None = None
    test: Measured | None = None  # only for the best of those that shared their rows
    rows: Mapping[str, int] = {}


def varied(settings: Settings, changes: Mapping[str, object], by: str) -> Settings:
    result = changed(settings, changes)
    for key in FIELDS:
        fixed = key == "brood.score_column" or not key.startswith(VARIABLE)
        if fixed and value_of(result, key) != value_of(settings, key):
            raise InputError(
                f"{by} changes {key}, which is the same for all methods of one comparison. "
                "Run `compare` once for each value."
            )
    return result


def entrants(settings: Settings) -> dict[str, Settings]:
    """Gives the settings of each compared method, by its name. `none` is always among them."""
    variants = settings.compare.variants
    named = {
        name: varied(settings, {"method": name, **variants.get(name, {})}, f"The variant {name!r}")
        for name in ("none", *settings.methods)
    }
    has_auto = any(entrant.method == "auto" for entrant in named.values())
    if (settings.compare.grid or has_auto) and not settings.compare.validation:
        raise InputError("A grid and `auto` choose on validation rows. Drop them, or set compare.validation = true.")
    if has_auto and "xgboost" not in settings.compare.learners:
        raise InputError("`auto` trains XGBoost. Add xgboost to compare.learners, or drop `auto`.")
    return named


def grid_trials(name: str, settings: Settings) -> Iterator[Trial]:
    """Yields a method's trial at each grid point, over those keys of the grid that can change its result."""
    steps = set(steps_of(settings.method))
    sections = {"brood.": {"brood"}, "oversample.": {"weights", *OVERSAMPLERS}, "undersample.": set(UNDERSAMPLERS)}
    for learner in settings.compare.learners:
        unused = [key for key, needed in LEARNER_KEYS.items() if needed != learner]
        unused += [section for section, methods in sections.items() if not steps & methods]
        grid = {key: values for key, values in settings.compare.grid.items() if not key.startswith(tuple(unused))}
        for values in itertools.product(*grid.values()):
            choices = dict(zip(grid, values, strict=True))
            point = varied(settings, choices, "compare.grid")
            if point.brood.c_ood_1 >= point.brood.c_ood_0 or not {"brood.c_ood_0", "brood.c_ood_1"} & grid.keys():
                yield Trial(f"{learner}/{name}", Recipe(point, learner_named(learner, point)), choices)


def learner_named(name: str, settings: Settings) -> Learner:
    learners = {
        "xgboost": BoostedTrees(settings.xgboost),
        "logistic": LogisticRegression(settings.compare.l2),
        "knn": NearestNeighbours(settings.compare.neighbours),
    }
    return learners[name]


def _merit(result: _Result, settings: Settings) -> float:
    return getattr(result.valid, settings.compare.tune_by) if result.valid else 0.0


def _contest(data: Dataset, fold: Fold, trials: list[Trial], settings: Settings, capacity: Capacity) -> list[_Result]:
    """Runs and measures the trials of one fold. The models stay where they were fitted."""

    def conclude(data: Dataset, runs: list[TrialResult]) -> list[_Result]:
        results = []
        thresholds = []
        for run in runs:
            result = _Result(run.trial.name, run.trial.choices, run.refusal)
            tuned = None
            if run.fitted and settings.compare.validation:
                with data.rows.scope():
                    validation = scored(fold.only(data.rows, VALID), margins_of(run.ensemble)).keep()
                    tuned = measure(validation, alert_budget=run.trial.recipe.settings.train.alert_budget)
            results.append(
                result._replace(
                    valid=tuned.metrics if tuned else None, rows=run.resampled.counts if run.resampled else {}
                )
            )
            thresholds.append(tuned.threshold if tuned else 0.5)
        for name in {result.name for result in results if not result.refusal}:
            best = max(
                (i for i, result in enumerate(results) if result.name == name),
                key=lambda i: _merit(results[i], settings),
            )
            test = scored(fold.only(data.rows, TEST), margins_of(runs[best].ensemble)).keep()
            results[best] = results[best]._replace(
                test=measure(test, thresholds[best], runs[best].trial.recipe.settings.train.alert_budget)
            )
        return results

    return Runner(data, settings, capacity).concluded([replace(trial, fold=fold) for trial in trials], conclude)


def _auto(
    name: str,
    data: Dataset,
    fold: Fold,
    counts: np.ndarray,
    description: Description,
    settings: Settings,
    capacity: Capacity,
) -> _Result:
    budget = settings.train.alert_budget
    with data.rows.scope():
        choice = choose(data, fold, counts, settings, constraints_of(description, settings), capacity)
        ensemble, stand_ins = choice.model
        tuned = measure(scored(stand_ins.held_out_rows, stand_ins.margins_for(ensemble)).keep(), alert_budget=budget)
        test = measure(scored(fold.only(data.rows, TEST), margins_of(ensemble)).keep(), tuned.threshold, budget)
    averaged = [record.choices for record in choice.trials if record.chosen]
    return _Result(f"xgboost/{name}", {"averaged": averaged}, None, tuned.metrics, test)


def scores_of(
    table: str,
    data: Dataset,
    description: Description,
    named: dict[str, Settings],
    trials: Iterable[Trial],
    capacity: Capacity,
) -> Iterator[tuple[FoldScores, Measured]]:
    """Yields, for each fold, learner and method, what was chosen and how it did on the test rows."""
    settings = description.settings
    folds = cross_validation(data, settings)
    counts = part_counts(data, folds, (TRAIN, VALID, TEST) if settings.compare.validation else (TRAIN, TEST))
    trials = [
        replace(trial, recipe=replace(trial.recipe, constraints=constraints_of(description, trial.recipe.settings)))
        for trial in trials
    ]
    for number, fold in enumerate(folds):
        order = LevelOrder.of(data, fold.parts, UNUSED + 1)
        results = _contest(order.dataset(data, TRAIN), fold, list(trials), settings, capacity)
        for name, entrant in named.items():
            if entrant.method == "auto":
                known = order.dataset(data, last_learnt_part(data, counts[number], entrant))
                results.append(_auto(name, known, fold, counts[number], description, entrant, capacity))
        for name, group in itertools.groupby(results, lambda result: result.name):
            rivals = list(group)
            learner, _, method = name.partition("/")
            best = max(rivals, key=lambda result: (result.test is not None, _merit(result, settings)))
            if best.test is None:
                raise InputError(f"{method} cannot run on fold {number}. {best.refusal}")
            train_rows, _, test_rows, _ = counts[number].sum(axis=1).tolist()
            yield (
                FoldScores(
                    table,
                    method,
                    learner,
                    number,
                    train_rows,
                    test_rows,
                    best.valid,
                    best.test.metrics,
                    best.choices,
                    best.rows,
                ),
                best.test,
            )


class Comparison:
    """The methods and grid points that the settings name. Making one refuses those that cannot run."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.settings = settings
        self.named = {name: with_directions_read(engine, entrant) for name, entrant in entrants(settings).items()}
        self.trials = [
            trial
            for name, entrant in self.named.items()
            if entrant.method != "auto"
            for trial in grid_trials(name, entrant)
        ]
        given = [*self.named.values(), *(trial.recipe.settings for trial in self.trials)]
        for params in {repr(entrant.xgboost): entrant.xgboost for entrant in given}.values():
            check_parameters(params)

    def on(self, tables: Mapping[str, LearningTable], timings: Timings) -> tuple[ComparisonFacts, Evidence]:
        """Cross-validates every method on every table."""
        scores = []
        pooled: dict[tuple[str, str], np.ndarray] = {}
        for name, table in tables.items():
            log.info("Comparing on %s", name)
            engine = table.source.engine
            with timings.step("trials"), engine.scope():
                description = with_time_features(table.source, table.description, with_dates=False)
                data = with_records(binary_dataset(table.source, description))
                capacity = Capacity.of(engine, data.rows.slots)
                for score, test in scores_of(name, data, description, self.named, self.trials, capacity):
                    scores.append(score)
                    pooled[score.learner, score.method] = pooled.get((score.learner, score.method), 0) + test.bins
        ranking = standings(scores, self.settings.compare)
        inputs = {
            name: InputFacts(table.description.facts, {"real": int(table.description.counts.sum())})
            for name, table in tables.items()
        }
        if len(inputs) > 1:
            return ComparisonFacts(ranking, None, inputs, scores), Evidence()
        curves = {method: pooled[ranking.verdict.learner, method] for method in (ranking.verdict.method, "none")}
        return ComparisonFacts(ranking, next(iter(inputs.values())), {}, scores), Evidence(curves=curves)


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "compare", checked(engine, settings))
    comparison = Comparison(engine, job.settings)
    sources = [job.read(name) for name in settings.input]
    tables = [learning_table(source, job.settings, job.timings) for source in sources]
    names = list(map(harmless, settings.input))
    names = [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    with job.writing(*(table.description.fingerprint for table in tables)):
        return job.publish(*comparison.on(dict(zip(names, tables, strict=True)), job.timings))
