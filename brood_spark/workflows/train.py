"""`train`: split, choose and fit, guard, test beside plain XGBoost, and train again on all rows."""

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
from brood_spark.guard.fitting import fit_guard
from brood_spark.guard.policy import Prudence, known_levels
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.parameters import check_parameters
from brood_spark.model.batches import CLASH_REMEDY, added_names
from brood_spark.model.drift import Reference
from brood_spark.model.ensemble import Ensemble
from brood_spark.model.pipeline import Outcome, Pipeline
from brood_spark.model.reference import spread_of
from brood_spark.model.storage import files_of, model_from
from brood_spark.report import MODEL_NAMES, Evidence
from brood_spark.report.contents import Figures, GuardFacts, TrainFacts
from brood_spark.search.choice import Choice
from brood_spark.search.choosing import choose, last_learnt_part
from brood_spark.search.testing import Tuned, tested, tune
from brood_spark.search.trials import Runner
from brood_spark.tables.description import Description
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source, refuse_clashes
from brood_spark.tables.types import sql_name
from brood_spark.workflows.describing import binary_dataset, described
from brood_spark.workflows.job import Job, refuse_several_splits
from brood_spark.workflows.splitting import Split


@dataclass(frozen=True)
class Training:
    model: Pipeline
    files: dict[str, bytes]  # by their paths within an output folder
    facts: TrainFacts
    evidence: Evidence


def checked(engine: Engine, settings: Settings) -> Settings:
    check_parameters(settings.xgboost)
    return engine.with_workers_checked(replace(settings, method=settings.method or "auto"))


def constraints_of(description: Description, settings: Settings) -> Constraints:
    features = [name for name, role in description.roles.items() if role.is_feature]
    return Constraints.of(settings, description.schema, features)


def fit(source: Source, description: Description, timings: Timings) -> Training:
    settings = description.settings
    constraints = constraints_of(description, settings)
    _refuse_early(description, constraints)
    everything = binary_dataset(source, description)
    capacity = Capacity.of(source.engine, everything.rows.slots)
    _refuse_too_large(everything, capacity, settings)

    with timings.step("split"):
        split = Split.of(everything, description)
        fold = split.fold
        learnt = last_learnt_part(everything, split.counts, settings)
        data = split.order.dataset(everything, learnt)
        drawn = drawn_by_class(data.rows, fold, len(data.schema.names))
    with timings.step("train"):
        choice = choose(data, fold, split.counts, settings, constraints, capacity)
        explained = _explained(drawn[fold.parts(drawn) == VALID], split.positive_share)
        leaning = insight.leaning(choice.ensemble, data.schema, explained)
    with timings.step("guard"):
        prudence = _guard(data, split, choice, constraints, leaning, settings) if settings.guard.enabled else None
    with timings.step("evaluate"):
        tuned = tune(fold, choice, prudence, split.level_counts, settings)
        results = tested(data.rows, fold, choice, prudence, tuned, settings)

    refit = not settings.split_column if settings.train.refit is None else settings.train.refit
    with timings.step("refit" if refit else "finish"):
        if refit:
            seen = split.order.dataset(everything, UNUSED)
            ensemble = choice.refitted(Runner(seen, settings, capacity))
        else:
            seen = replace(data, rows=fold.only(data.rows, *range(learnt + 1)))
            ensemble = choice.ensemble
        model = _model(description, seen, ensemble, prudence, tuned)
        tested_model = replace(model, schema=data.schema, ensemble=choice.ensemble)
        ordinary = drawn[(fold.parts(drawn) == TEST) & (drawn.label == 0)]
        pushes = insight.pushes(tested_model, choice.baseline, list(leaning.importance), ordinary)

    resampled = choice.shown.resampled
    assert resampled
    workers = choice.shown.fit().workers
    training_rows = split.facts.train.rows
    facts = TrainFacts(
        suspects=find_suspects(drawn, fold, data.schema, split.level_counts, training_rows, bool(settings.group)),
        verdict=results.verdict,
        method=str(settings.method),
        metrics=Figures(results.model.metrics, tuned.valid.metrics),
        baseline=Figures(results.baseline.metrics, tuned.baseline.metrics),
        gain=results.gain,
        refit=refit,
        threshold=tuned.threshold,
        thresholds=results.thresholds,
        deciles=deciles(results.model),
        split=split.facts,
        positive_share=split.positive_share,
        guard=_guard_facts(prudence, data.schema, results.novel_negatives, settings) if prudence else None,
        pushes=pushes,
        leaning=leaning,
        table=description.facts,
        sampler=resampled.facts,
        rows={"real": sum(worker.real for worker in workers) or training_rows, **resampled.counts},
        workers=workers,
        trials=choice.trials,
        notes=[*choice.notes, *resampled.notes],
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
    """A method that drops most negatives may fit where the table does not."""
    if {"undersample", "hard_negatives", "near_miss"} & set(steps_of(settings.method)):
        return
    held = min(data.size, settings.train.max_rows) if settings.method == "auto" else data.size
    capacity.refuse_too_large(int(held * (1 - settings.split.test)), len(data.schema.names), data.rows.slots, settings)


def _explained(valid: Rows, share: float) -> Rows:
    """A few rows with the classes in their true shares, though never fewer than a tenth positive."""
    positives = round(insight.EXPLAINED_ROWS * max(share, 0.1))
    return Rows.concat(
        [valid[valid.label == 1][:positives], valid[valid.label == 0][: insight.EXPLAINED_ROWS - positives]]
    )


def _guard(
    data: Dataset, split: Split, choice: Choice, constraints: Constraints, leaning: insight.Leaning, settings: Settings
) -> Prudence:
    fold = split.fold
    level_counts = split.level_counts
    valid = fold.only(data.rows, VALID).map(lambda rows: rows.but(levels=known_levels(rows.levels, level_counts)))
    importance = np.array([leaning.importance[name] for name in data.schema.names])
    training = fold.only(data.rows, TRAIN)
    guard = fit_guard(training, valid, level_counts, settings.guard.rate, settings.seed, choice.held_out, importance)
    mode = settings.guard.prudence or ("off" if constraints.signs else "floor")
    return Prudence(guard, level_counts, mode, min(1.0, settings.guard.c * split.positive_share))


def _guard_facts(prudence: Prudence, schema: Schema, novel: float | None, settings: Settings) -> GuardFacts:
    left_out = [schema.names[feature] for feature in prudence.guard.left_out]
    return GuardFacts(settings.guard.rate, prudence.mode, prudence.floor, novel, left_out)


def _model(
    description: Description, seen: Dataset, ensemble: Ensemble, prudence: Prudence | None, tuned: Tuned
) -> Pipeline:
    """`seen` has the rows that the ensemble learnt from."""
    settings = description.settings
    classes = description.classes
    outcome = Outcome(classes.name, sql_name(classes.values.type), seen.classes[0], seen.classes[1])
    if len(classes.labels) > 2:
        others = [label for label in classes.labels if label != outcome.positive]
        outcome = Outcome(classes.name, "string", outcome.negative, str(outcome.positive), others)
    spread = spread_of(seen.rows, seen.schema)
    return Pipeline(
        schema=seen.schema,
        ensemble=ensemble,
        outcome=outcome,
        threshold=tuned.threshold,
        ranges=spread.ranges,
        prudence=prudence,
        reference=Reference(spread.bins, spread.counts, tuned.score_edges, tuned.score_counts, tuned.gap_shares),
        cost=settings.cost,
        group=settings.group,
        weight=settings.weight,
        prefix=settings.predict.prefix,
        accept_drift=settings.predict.accept_drift,
    )


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "train", checked(engine, settings))
    source = job.read(settings.input[0])
    description = described(source, job.settings, job.timings)
    with job.writing(description.fingerprint):
        result = fit(source, description, job.timings)
        return job.publish(result.facts, result.evidence, result.files)
