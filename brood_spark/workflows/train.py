"""`train`: split, choose and fit, guard, test beside plain XGBoost, and train again on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation import insight
from brood_spark.evaluation.operating import deciles
from brood_spark.evaluation.splits import TEST, TRAIN, UNUSED, VALID
from brood_spark.evaluation.suspects import drawn_by_class, find_suspects
from brood_spark.evaluation.testing import tested
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.holdout import Holdout
from brood_spark.inputs.reading import Inputs
from brood_spark.inputs.records import with_records
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.trees.parameters import check_parameters, require_device
from brood_spark.model.batch_scorer import CLASH_REMEDY
from brood_spark.model.pipeline import Pipeline, added_names
from brood_spark.model.storage import files_of, model_from
from brood_spark.model.target import Target
from brood_spark.report import MODEL_NAMES, Evidence
from brood_spark.report.contents import Figures, GuardFacts, TrainFacts
from brood_spark.search.assembly import Assembler
from brood_spark.search.choosing import choose, last_learnt_part
from brood_spark.search.refit import Refit, refitted
from brood_spark.search.trials import Runner
from brood_spark.tables.description import Description
from brood_spark.tables.source import Source, refuse_clashes
from brood_spark.tables.types import sql_name
from brood_spark.workflows.describing import binary_dataset, described
from brood_spark.workflows.job import Job, refuse_several_splits
from brood_spark.workflows.splitting import TrainSplit


@dataclass(frozen=True)
class Training:
    model: Pipeline
    files: dict[str, bytes]  # by their paths within an output folder
    facts: TrainFacts
    evidence: Evidence


def checked(engine: Engine, settings: Settings) -> Settings:
    """Refuses settings that XGBoost or the engine cannot follow, and fills in the default method."""
    check_parameters(settings.xgboost)
    if engine.name == "local":  # a cluster's workers check their own
        require_device(settings.xgboost)
    return engine.with_workers_checked(replace(settings, method=settings.method or "auto"))


def constraints_of(description: Description, settings: Settings) -> Constraints:
    features = [name for name, role in description.roles.items() if role.is_feature]
    return Constraints.of(settings, description.schema, features)


def fit(source: Source, description: Description, timings: Timings) -> Training:
    """Chooses a plan, tests it beside plain XGBoost, and fits the model that is stored."""
    settings = description.settings
    constraints = constraints_of(description, settings)
    _refuse_early(description, constraints)
    everything = binary_dataset(source, description)
    capacity = Capacity.of(source.engine, everything.rows.slots)
    _refuse_too_large(everything, capacity, settings)

    with timings.step("split"):
        everything = with_records(everything)
        split = TrainSplit.of(everything, description)
        fold = split.fold
        last_learnt = last_learnt_part(everything, split.counts, settings)
        data = split.order.dataset(everything, last_learnt)
        drawn = drawn_by_class(data.rows, fold, len(data.schema.names))
    with timings.step("train"):
        choice = choose(data, fold, split.counts, settings, constraints, capacity)
        explained = _explained(drawn[fold.parts(drawn) == VALID], split.positive_share)
        importances = insight.importances(choice.model.ensemble, data.schema, explained)

    def assembler_for(seen: Dataset, learnt: Callable[[Rows], np.ndarray]) -> Assembler:
        by_part = Holdout.of_part(lambda rows: fold.parts(rows) == VALID)
        return Assembler(
            data=seen,
            learnt=learnt,
            validation=by_part.holds,
            holdout=Holdout.of_latest(seen.rows, settings.seed) if settings.time else by_part,
            inputs=Inputs.of(description, seen.schema),
            target=_target(description, seen),
            settings=settings,
            prudence=settings.guard.prudence or ("off" if constraints.signs else "floor"),
            importance=np.array([importances.importance[name] for name in seen.schema.names]),
        )

    with timings.step("guard"):
        known = data.where(lambda rows: fold.parts(rows) <= VALID, split.counts[TRAIN] + split.counts[VALID])
        assembler = assembler_for(known, lambda rows: fold.parts(rows) <= last_learnt)
        assembled = assembler.pipeline(choice.model, settings.guard.enabled)
        baseline = assembler.pipeline(choice.baseline, guarded=False)
    with timings.step("evaluate"):
        results = tested(
            fold.only(data.rows, TEST), assembled.pipeline, baseline.pipeline, choice.unresampled, settings
        )
        ordinary = drawn[(fold.parts(drawn) == TEST) & (drawn.label == 0)]
        pushes = insight.pushes(assembled.pipeline, baseline.pipeline, list(importances.importance), ordinary)

    refits = not settings.split_column if settings.train.refit is None else settings.train.refit
    with timings.step("refit" if refits else "finish"):
        refit = Refit(None, [])
        if refits:
            all_rows = split.order.dataset(everything, UNUSED)
            on_all_rows = assembler_for(all_rows, lambda rows: np.ones(len(rows), bool))
            refit = refitted(choice, assembled.pipeline, Runner(all_rows, settings, capacity), on_all_rows)
        model = refit.pipeline or assembler.monitored(assembled)

    resampled = choice.shown.resampled
    assert resampled
    workers = choice.shown.fit().workers
    training_rows = split.facts.train.rows
    facts = TrainFacts(
        suspects=find_suspects(drawn, fold, data.schema, split.level_counts, training_rows, bool(settings.group)),
        verdict=results.verdict,
        method=str(settings.method),
        metrics=Figures(results.model.metrics, assembled.validation_metrics(settings.train.alert_budget)),
        baseline=Figures(results.baseline.metrics, baseline.validation_metrics(settings.train.alert_budget)),
        gain=results.gain,
        refit=refit.pipeline is not None,
        threshold=model.threshold,
        thresholds=results.thresholds,
        deciles=deciles(results.model),
        split=split.facts,
        positive_share=split.positive_share,
        guard=_guard_facts(model, results.novel_negatives, settings),
        pushes=pushes,
        importances=importances,
        table=description.facts,
        sampler=resampled.facts,
        rows={"real": sum(worker.real for worker in workers) or training_rows, **resampled.counts},
        workers=workers,
        trials=choice.trials,
        notes=[*choice.notes, *resampled.notes, *refit.notes],
    )
    files = files_of(model)
    curves = dict(zip(MODEL_NAMES, (results.model.bins, results.baseline.bins), strict=True))
    evidence = Evidence(choice.shown.picture, data.classes, curves)
    return Training(
        model_from(files.__getitem__), {f"model/{name}": content for name, content in files.items()}, facts, evidence
    )


def _refuse_early(description: Description, constraints: Constraints) -> None:
    settings = description.settings
    refuse_several_splits(settings)
    needed = dict.fromkeys([*description.schema.names, *settings.cost.columns])
    refuse_clashes(needed, added_names(settings.guard.enabled, True, settings.predict.prefix), CLASH_REMEDY)
    if constraints.signs and settings.guard.enabled and settings.guard.prudence in ("floor", "both"):
        raise InputError(
            f"guard.prudence = {settings.guard.prudence} would break the monotone constraints. Leave it unset."
        )


def _refuse_too_large(data: Dataset, capacity: Capacity, settings: Settings) -> None:
    """Refuses a table that the workers cannot hold, unless the method drops most negatives."""
    if {"undersample", "hard_negatives", "near_miss"} & set(steps_of(settings.method)):
        return
    held = min(data.size, settings.train.max_rows) if settings.method == "auto" else data.size
    capacity.refuse_too_large(
        int(held * (1 - settings.split.test)), len(data.schema.names), data.rows.slots, settings.engine.workers
    )


def _explained(valid: Rows, share: float) -> Rows:
    """Takes a few rows with the classes in their true shares, though never fewer than a tenth positive."""
    positives = round(insight.EXPLAINED_ROWS * max(share, 0.1))
    return Rows.concat(
        [valid[valid.label == 1][:positives], valid[valid.label == 0][: insight.EXPLAINED_ROWS - positives]]
    )


def _guard_facts(model: Pipeline, novel: float | None, settings: Settings) -> GuardFacts | None:
    if not (guard := model.guard):
        return None
    left_out = [model.schema.names[feature] for feature in guard.detector.left_out]
    return GuardFacts(settings.guard.rate, guard.prudence, guard.floor, novel, left_out)


def _target(description: Description, data: Dataset) -> Target:
    classes = description.classes
    negative, positive = data.classes
    if len(classes.labels) == 2:
        return Target(classes.name, sql_name(classes.values.type), negative, positive)
    return Target(
        classes.name, "string", negative, str(positive), [name for name in classes.labels if name != positive]
    )


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "train", checked(engine, settings))
    source = job.read(settings.input[0])
    description = described(source, job.settings, job.timings)
    with job.writing(description.fingerprint):
        result = fit(source, description, job.timings)
        return job.publish(result.facts, result.evidence, result.files)
