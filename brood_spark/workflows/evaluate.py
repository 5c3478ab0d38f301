"""`evaluate`: a stored model on later rows. Its metrics, by segment too, its drift, and its standing beside another."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.core.settings.fields import Label
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.evaluation.operating import deciles, operating_points
from brood_spark.evaluation.segments import Segmented, Segmenter, by_segment
from brood_spark.evaluation.verdict import Paired, Verdict, paired_bootstrap
from brood_spark.model.batch_scorer import BatchScorer, check_columns
from brood_spark.model.drift import Observed
from brood_spark.model.learnt_rows import Patterns
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.target import Target
from brood_spark.report import Evidence
from brood_spark.report.contents import EvaluationFacts, SegmentFacts
from brood_spark.sampling.table import plain_spelling
from brood_spark.tables.describe import check_amounts
from brood_spark.tables.description import amounts_in, groups_in
from brood_spark.tables.label import Classes
from brood_spark.tables.profile import Profile, Wanted, profiled
from brood_spark.tables.reader import Expected
from brood_spark.tables.roles import check_holds_numbers
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import TextTypes
from brood_spark.workflows.job import Job
from brood_spark.workflows.predict import stored_model
from brood_spark.workflows.scoring_report import scoring_facts

MODEL_NAMES = ("This model", "The other model")


class _Block(NamedTuple):
    observed: Observed  # of all rows
    scores: list[Scored]  # of the labelled rows, by each model
    groups: np.ndarray | None
    segments: Segmented
    patterns: list[Patterns]  # of the labelled rows, as each of two models reads them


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
    """Evaluates the first model, against the second if there is one."""
    model = models[0]
    types = TextTypes(source, profile, model.inputs.with_missing(settings.csv))
    classes = Classes.of(str(settings.label), types)
    labelled = int(classes.counts_in(profile.columns[classes.name]).sum())
    with timings.step("score"):
        blocks = _scored(
            source, profile, models, classes, [Segmenter.of(name, source, types) for name in settings.segment], settings
        )
        scoring = scoring_facts(model, blocks.map(lambda block: block.observed).reduce(Observed.__add__), source.names)
    if model.group and not settings.group and len(models) > 1:
        scoring = replace(
            scoring,
            notes=[*scoring.notes, f"The input lacks {model.group!r}, so the interval takes the rows as independent."],
        )
    facts = EvaluationFacts(scoring, profile.rows - labelled, None, {})
    if not labelled:
        return facts, Evidence()
    with timings.step("measure"):
        measured = [measure(_scores(blocks, place), each.threshold) for place, each in enumerate(models)]
        segments = (
            by_segment(
                blocks.map(lambda block: (block.scores[0], block.segments)), model.threshold, list(settings.segment)
            )
            if settings.segment
            else {}
        )
        facts = replace(
            facts,
            metrics={"all": measured[0].metrics},
            segments={
                column: {name: SegmentFacts(*segment) for name, segment in values.items()}
                for column, values in segments.items()
            },
            thresholds=operating_points(_scores(blocks, 0), measured[0], scoring.threshold),
            deciles=deciles(measured[0]),
            against={"all": measured[1].metrics} if len(models) > 1 else None,
        )
        if not facts.deciles:  # one class only
            return facts, Evidence()
        if len(models) > 1:
            pairs = blocks.map(lambda block: Paired(block.scores[0], block.scores[1], block.groups))
            gain = measured[0].metrics.ap - measured[1].metrics.ap
            verdict = paired_bootstrap(pairs, gain, settings.seed, bool(settings.group))
            facts = _with_verdict(facts, verdict, models, blocks)
    return facts, Evidence(curves={name: each.bins for name, each in zip(MODEL_NAMES, measured, strict=False)})


def _with_verdict(
    facts: EvaluationFacts, verdict: Verdict, models: Sequence[Pipeline], blocks: Blocks[_Block]
) -> EvaluationFacts:
    """Adds the verdict, which names no winner on rows that either model learnt from."""
    by_model = blocks.map(lambda block: block.patterns).reduce(lambda a, b: list(map(operator.add, a, b)))
    notes = [
        f"{name} learnt from some of these rows, which flatters it, so there is no winner. Evaluate on later rows."
        for name, model, patterns in zip(MODEL_NAMES, models, by_model, strict=True)
        if model.learnt_rows and model.learnt_rows.recognises(patterns)
    ]
    return replace(
        facts,
        verdict=replace(verdict, outcome="no clear difference") if notes else verdict,
        scoring=replace(facts.scoring, notes=[*facts.scoring.notes, *notes]),
    )


def _scores(blocks: Blocks[_Block], model: int) -> Blocks[Scored]:
    return blocks.map(lambda block: block.scores[model])


def _is_positive(label: Label, target: Target) -> bool:
    spelt = plain_spelling(label)
    against_any = target.negative == f"not {target.positive}" and not target.others  # format 1 lists no others
    known = [target.positive, *(target.others or [target.negative])]
    if not against_any and spelt not in map(plain_spelling, [*known, target.negative]):
        raise InputError(
            f"The label holds {label!r}, which the model does not know. It knows {', '.join(map(repr, known[:10]))}."
        )
    return spelt == plain_spelling(target.positive)


def _scored(
    source: Source,
    profile: Profile,
    models: Sequence[Pipeline],
    classes: Classes,
    segmenters: list[Segmenter],
    settings: Settings,
) -> Blocks[_Block]:
    positive = np.array([_is_positive(label, models[0].target) for label in classes.labels], bool)
    scorers = [BatchScorer.of(model, source, settings, profile) for model in models]
    weight = settings.weight
    group = settings.group
    weight_reader = models[0].inputs.reader(source, [weight] if weight else [], settings.csv, profile)
    paired = len(models) > 1

    def block(table: pa.Table) -> _Block:
        numbers = classes.numbers_in(column_of(table, classes.name))
        known = numbers >= 0
        weights = amounts_in(weight_reader(table), weight, "weights")[known] if weight else None
        batches = [scorer.scored(table) for scorer in scorers]
        scores = [
            Scored(
                positive[numbers[known]],
                batch.prediction.probability[known],
                weights,
                None if batch.costs is None else batch.costs[known],
            )
            for batch in batches
        ]
        hashed = [
            scorer.model.schema.hashed(batch.prediction.features)[known]
            for scorer, batch in zip(scorers, batches, strict=True)
            if paired
        ]
        groups = hashed[0].but(group=groups_in(table, group)[known]).groups if group and paired else None
        segments = [(names, places[known]) for names, places in (segmenter(table) for segmenter in segmenters)]
        return _Block(batches[0].observed, scores, groups, segments, list(map(Patterns.of, hashed)))

    return source.batches().map(block).keep()


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "evaluate", settings)
    stored = [stored_model(job, path) for path in (settings.model, settings.against) if path]
    models = [model.priced(settings.cost) for model, _ in stored]
    source = job.read(settings.input[0], Expected(models[0].schema.names, models[0].schema.numeric))
    settings = with_models_columns(settings, models[0], source)
    with job.timings.step("describe"):
        profile = profile_for(source, models, settings)
    with job.writing(profile.fingerprint(source.schema), *(fingerprint for _, fingerprint in stored)):
        return job.publish(*evaluate(source, profile, models, settings, job.timings))
