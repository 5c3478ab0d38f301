"""`evaluate`: a stored model on later rows. Its metrics and drift, by segment too, and its standing beside another."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.labels import plain_spelling
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.core.settings.fields import Label
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation.bootstrap import Bootstrap, Paired
from brood_spark.evaluation.classes import ClassMetrics, ClassScores
from brood_spark.evaluation.metrics import Measured, Scored, measure
from brood_spark.evaluation.operating import deciles, operating_points, queue_depths
from brood_spark.evaluation.score_column import ScoreColumn, check_score_column
from brood_spark.evaluation.segments import Piece, Segmenter, by_segment, pieces_of
from brood_spark.evaluation.verdict import paired_verdict
from brood_spark.model.batch_scorer import BatchScorer, check_columns
from brood_spark.model.drift import Observed
from brood_spark.model.learnt_rows import Patterns
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.target import Target
from brood_spark.publishing.results import Result, stored_report
from brood_spark.report import Evidence, overview
from brood_spark.report.contents import EvaluationFacts
from brood_spark.tables.describe import check_amounts
from brood_spark.tables.description import amounts_in, groups_in
from brood_spark.tables.label import Classes
from brood_spark.tables.profile import Profile, Wanted, profiled
from brood_spark.tables.roles import check_holds_numbers
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import TextTypes
from brood_spark.workflows.job import Job
from brood_spark.workflows.predict import stored_model, tables_to_score
from brood_spark.workflows.scoring_report import scoring_facts

MODEL_NAMES = ("This model", "The other model")


class _Block(NamedTuple):
    """A scored batch. All but `observed` and `segments` are of its labelled rows."""

    observed: Observed
    segments: list[Piece]
    scores: list[Scored]  # by the model, and by its rival if it has one
    priority: np.ndarray | None
    groups: np.ndarray | None
    patterns: list[Patterns]  # as each model reads the rows, if there is a rival
    by_class: ClassScores | None


def with_models_columns(settings: Settings, model: Pipeline, source: Source) -> Settings:
    """Fills in the label, group and weight that the model was trained with, unless others are given."""
    return replace(
        settings,
        label=settings.label or model.target.column,
        group=settings.group or (model.group if model.group in source.names else None),
        weight=settings.weight or (model.weight if model.weight in source.names else None),
    )


def profile_for(source: Source, models: Sequence[Pipeline], settings: Settings) -> Profile:
    """Profiles the table, and refuses what cannot be evaluated."""
    if settings.against_column:
        if len(models) > 1:
            raise InputError("Give --against or --against-column, not both: the verdict is on one other model.")
        check_score_column(settings.against_column, source, str(settings.label))
    if len({plain_spelling(model.target.positive) for model in models}) > 1:
        labels = " and ".join(repr(model.target.positive) for model in models)
        raise InputError(f"The two models look for different labels: {labels}.")
    for model in models:
        check_columns(model, source, model.needed_columns)
    named = {
        "--label": [settings.label],
        "--group": [settings.group],
        "--weight": [settings.weight],
        "--segment": settings.segment,
    }
    for option, names in named.items():
        source.require(filter(None, names), option)
    if settings.weight:
        check_holds_numbers("--weight", settings.weight, source.schema.field(settings.weight).type)
    tallied = [str(settings.label), *settings.segment]
    csv = models[0].inputs.with_missing(settings.csv)
    profile = profiled(source, Wanted(csv.missing, tallied=tallied, times=settings.segment), settings.where)
    for name in {name for model in models for name in model.cost.columns}:
        check_amounts(name, "costs", profile)
    if settings.weight:
        check_amounts(settings.weight, "weights", profile)
    return profile


def evaluate(
    source: Source, profile: Profile, models: Sequence[Pipeline], settings: Settings, timings: Timings
) -> tuple[EvaluationFacts, Evidence]:
    """Evaluates the first model, against the second or against `settings.against_column` if there is one."""
    model = models[0]
    types = TextTypes(source, profile, model.inputs.with_missing(settings.csv))
    classes = Classes.of(str(settings.label), types)
    labelled = int(classes.counts_in(profile.columns[classes.name]).sum())
    segmenters = [Segmenter.of(name, source, types) for name in dict.fromkeys(settings.segment)]
    column = None
    if settings.against_column and labelled:
        reader = model.inputs.reader(source, [settings.against_column], settings.csv, profile)
        column = ScoreColumn.of(settings.against_column, source, reader, classes)
    with timings.step("score"):
        blocks = _scored(source, profile, models, column, classes, segmenters, settings)
        observed = blocks.map(lambda block: block.observed).reduce(Observed.__add__)
    with timings.step("measure"):
        pieces = blocks.flat_map(lambda block: block.segments)
        facts = EvaluationFacts(
            scoring=scoring_facts(model, observed, source.names),
            null_labels=profile.rows - labelled,
            metrics=None,
            segments=by_segment(pieces, model, settings.segment) if segmenters else {},
            periods={segmenter.column: segmenter.period for segmenter in segmenters if segmenter.reading},
        )
        return _with_metrics(facts, blocks, models, column, settings) if labelled else (facts, Evidence())


def _with_metrics(
    facts: EvaluationFacts,
    blocks: Blocks[_Block],
    models: Sequence[Pipeline],
    column: ScoreColumn | None,
    settings: Settings,
) -> tuple[EvaluationFacts, Evidence]:
    """Adds all that needs labels: the metrics with their intervals, the operating tables and the verdict."""
    model = models[0]
    own = measure(_scores(blocks, 0), model.threshold)
    rival: Measured | None = None
    if column:
        rival = column.measured(_scores(blocks, 1))
    elif len(models) > 1:
        rival = measure(_scores(blocks, 1), models[1].threshold)
    facts = replace(
        facts,
        metrics={"all": own.metrics},
        thresholds=operating_points(_scores(blocks, 0), own, facts.scoring.threshold),
        deciles=deciles(own),
        against={"all": rival.metrics} if rival else None,
    )
    if model.target.classes:
        by_class = ClassMetrics.of(blocks.map(lambda block: block.by_class), model.target.classes)
        facts = replace(facts, class_metrics={"all": by_class})
    if not facts.deciles:  # one class only
        return facts, Evidence()

    pairs = blocks.map(lambda block: Paired(block.scores[0], block.scores[-1], block.groups))
    bootstrap = Bootstrap.of(pairs, settings.seed, bool(settings.group))
    facts = replace(
        facts,
        metrics={"all": bootstrap.with_intervals(0, own.metrics)},
        queue=queue_depths(blocks.map(lambda block: (block.scores[0], block.priority)), own)
        if model.queues_positives
        else [],
    )
    if model.group and not settings.group:
        facts = _noted(facts, [f"The input lacks {model.group!r}, so the intervals take the rows as independent."])
    if not rival:
        return facts, Evidence(curves={MODEL_NAMES[0]: own.bins})

    rival_metrics = bootstrap.with_intervals(1, rival.metrics)
    if column:
        column.refuse_reversed(rival_metrics)
    verdict = paired_verdict(bootstrap, own.metrics, rival.metrics)
    leaks = _learnt_row_notes(models, blocks)
    facts = replace(facts, against={"all": rival_metrics}, verdict=verdict.without_winner() if leaks else verdict)
    curves = dict(zip(MODEL_NAMES, (own.bins, rival.bins), strict=True))
    return _noted(facts, leaks), Evidence(curves=curves, only_ranking=MODEL_NAMES[1:] if column else ())


def _learnt_row_notes(models: Sequence[Pipeline], blocks: Blocks[_Block]) -> list[str]:
    """Writes a note for each model that is known to have learnt from some of the rows."""
    by_model = blocks.map(lambda block: block.patterns).reduce(lambda a, b: list(map(operator.add, a, b)))
    return [
        f"{name} learnt from some of these rows, which flatters it, so there is no winner. Evaluate on later rows."
        for name, model, patterns in zip(MODEL_NAMES, models, by_model, strict=False)
        if model.learnt_rows and model.learnt_rows.recognises(patterns)
    ]


def _noted(facts: EvaluationFacts, notes: list[str]) -> EvaluationFacts:
    return replace(facts, scoring=replace(facts.scoring, notes=[*facts.scoring.notes, *notes]))


def _scores(blocks: Blocks[_Block], model: int) -> Blocks[Scored]:
    return blocks.map(lambda block: block.scores[model])


def _is_positive(label: Label, target: Target) -> bool:
    spelt = plain_spelling(label)
    against_any = target.negative == f"not {target.positive}" and not target.others  # format 1 lists no others
    positives = target.positives or [target.positive]
    known = [*positives, *(target.others or [target.negative])]
    if not against_any and spelt not in map(plain_spelling, [*known, target.negative]):
        raise InputError(
            f"The label holds {label!r}, which the model does not know. It knows {', '.join(map(repr, known[:10]))}."
        )
    return spelt in map(plain_spelling, positives)


def _class_places(labels: Sequence[Label], target: Target) -> np.ndarray:
    """Gives each label's place among the model's classes, and then -1 for the rows without a label."""
    places = {plain_spelling(label): place for place, label in enumerate(target.classes)}
    return np.array([*(places.get(plain_spelling(label), -1) for label in labels), -1])


def _scored(
    source: Source,
    profile: Profile,
    models: Sequence[Pipeline],
    column: ScoreColumn | None,
    classes: Classes,
    segmenters: list[Segmenter],
    settings: Settings,
) -> Blocks[_Block]:
    """Scores every batch with the model and its rival, and keeps what the figures need."""
    # The last entry serves the rows without a label, whose class is -1.
    positive = np.array([*(_is_positive(label, models[0].target) for label in classes.labels), False])
    class_places = _class_places(classes.labels, models[0].target)
    scorers = [BatchScorer.of(model, source, settings, profile) for model in models]
    weight = settings.weight
    group = settings.group
    weight_reader = models[0].inputs.reader(source, [weight] if weight else [], settings.csv, profile)
    has_rival = bool(column) or len(models) > 1

    def block(table: pa.Table) -> _Block:
        numbers = classes.numbers_in(column_of(table, classes.name))
        known = numbers >= 0
        weights = amounts_in(weight_reader(table), weight, "weights") if weight else None
        batches = [scorer.scored(table) for scorer in scorers]
        scores = [Scored(positive[numbers], batch.prediction.probability, weights, batch.costs) for batch in batches]
        if column:
            scores.append(Scored(positive[numbers], column(table), weights))
        hashed = [
            scorer.model.schema.hashed(batch.prediction.features)[known]
            for scorer, batch in zip(scorers, batches, strict=True)
            if has_rival or group
        ]
        model = scorers[0].model
        priority = model.priority(batches[0].prediction)
        return _Block(
            observed=batches[0].observed,
            segments=list(pieces_of(table, segmenters, model, batches[0], scores[0], known)),
            scores=[scored.take(known) for scored in scores],
            priority=None if priority is None else priority[known],
            groups=hashed[0].but(group=groups_in(table, group)[known]).groups if group else None,
            patterns=list(map(Patterns.of, hashed)) if has_rival else [],
            by_class=ClassScores.of(model, batches[0].prediction, class_places[numbers], scores[0].weights),
        )

    return source.batches().map(block).keep()


def run(engine: Engine, settings: Settings) -> Json:
    """Runs the `evaluate` command, and returns its report."""
    job = Job(engine, "evaluate", settings)
    stored = [stored_model(job, path) for path in (settings.model, settings.against) if path]
    models = [model for model, _ in stored]
    models[0] = models[0].under(settings)
    models[1:] = [rival.under(Settings(cost=settings.cost)) for rival in models[1:]]
    _, source = tables_to_score(job, models)
    settings = with_models_columns(settings, models[0], source)
    with job.timings.step("describe"):
        profile = profile_for(source, models, settings)
    with job.writing(profile.fingerprint(source.schema), *(fingerprint for _, fingerprint in stored)):
        facts, evidence = evaluate(source, profile, models, settings, job.timings)
        trained = Result.at(engine, str(settings.model))
        training_report = stored_report(trained.files, trained.folder)
        constraints = overview.constraints(training_report) if training_report else None
        return job.publish(replace(facts, constraints=constraints), evidence)
