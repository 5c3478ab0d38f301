"""`evaluate`: a stored model on later rows. Its metrics, by segment too, its drift, and its standing beside another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import hash_values
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.core.settings.fields import Label
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.evaluation.operating import deciles, operating_points
from brood_spark.evaluation.segments import Segmented, Segmenter, by_segment
from brood_spark.evaluation.splits import groups_of
from brood_spark.evaluation.verdict import Paired, paired_bootstrap
from brood_spark.model.batches import Scorer, check_columns, conversions_for, needed_by
from brood_spark.model.drift import Observed
from brood_spark.model.pipeline import Outcome, Pipeline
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
from brood_spark.tables.text_types import TextTypes, converted
from brood_spark.workflows.job import Job
from brood_spark.workflows.predict import scoring_facts, stored_model


class _Block(NamedTuple):
    observed: Observed  # of all rows
    scores: list[Scored]  # of the labelled rows, by each model
    groups: np.ndarray | None
    segments: Segmented


def with_models_columns(settings: Settings, model: Pipeline, source: Source) -> Settings:
    """The label, group and weight that the model was trained with, unless others are given."""
    return replace(
        settings,
        label=settings.label or model.outcome.column,
        group=settings.group or (model.group if model.group in source.names else None),
        weight=settings.weight or (model.weight if model.weight in source.names else None),
    )


def profile_for(source: Source, models: Sequence[Pipeline], settings: Settings) -> Profile:
    """Refuses what cannot be evaluated."""
    if len({plain_spelling(model.outcome.positive) for model in models}) > 1:
        labels = " and ".join(repr(model.outcome.positive) for model in models)
        raise InputError(f"The two models look for different labels: {labels}.")
    for model in models:
        check_columns(model, source, needed_by(model))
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
    profile = profiled(source, Wanted(settings.csv.missing, tallied=tallied, times=settings.segment), settings.where)
    for name in {name for model in models for name in model.cost.columns}:
        check_amounts(name, "costs", profile)
    if settings.weight:
        check_amounts(settings.weight, "weights", profile)
    return profile


def evaluate(
    source: Source, profile: Profile, models: Sequence[Pipeline], settings: Settings, timings: Timings
) -> tuple[EvaluationFacts, Evidence]:
    """The first model, against the second if there is one."""
    model = models[0]
    types = TextTypes(source, profile, settings.csv)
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
        measured = [measure(_scores(blocks, place), found.threshold) for place, found in enumerate(models)]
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
                column: {name: SegmentFacts(*found) for name, found in values.items()}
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
            facts = replace(facts, verdict=paired_bootstrap(pairs, gain, settings.seed, bool(settings.group)))
    return facts, Evidence(
        curves={name: found.bins for name, found in zip(("This model", "The other model"), measured, strict=False)}
    )


def _scores(blocks: Blocks[_Block], model: int) -> Blocks[Scored]:
    return blocks.map(lambda block: block.scores[model])


def _is_positive(label: Label, outcome: Outcome) -> bool:
    spelt = plain_spelling(label)
    against_any = outcome.negative == f"not {outcome.positive}" and not outcome.others  # format 1 lists no others
    known = [outcome.positive, *(outcome.others or [outcome.negative])]
    if not against_any and spelt not in map(plain_spelling, [*known, outcome.negative]):
        raise InputError(
            f"The label holds {label!r}, which the model does not know. It knows {', '.join(map(repr, known[:10]))}."
        )
    return spelt == plain_spelling(outcome.positive)


def _scored(
    source: Source,
    profile: Profile,
    models: Sequence[Pipeline],
    classes: Classes,
    segmenters: list[Segmenter],
    settings: Settings,
) -> Blocks[_Block]:
    positive = np.array([_is_positive(label, models[0].outcome) for label in classes.labels], bool)
    scorers = [Scorer.of(model, source, settings, profile) for model in models]
    weight = settings.weight
    group = settings.group
    conversions = conversions_for([weight] if weight else [], source, settings.csv, profile)

    def block(table: pa.Table) -> _Block:
        numbers = classes.numbers_in(column_of(table, classes.name))
        known = numbers >= 0
        weights = amounts_in(converted(table, conversions), weight, "weights")[known] if weight else None
        batches = [scorer.scored(table) for scorer in scorers]
        scores = [
            Scored(
                positive[numbers[known]],
                batch.scores.probability[known],
                weights,
                None if batch.costs is None else batch.costs[known],
            )
            for batch in batches
        ]
        groups = (
            groups_of(groups_in(table, group), hash_values(np.hstack(batches[0].features)))[known] if group else None
        )
        segments = [(names, places[known]) for names, places in (segmenter(table) for segmenter in segmenters)]
        return _Block(batches[0].observed, scores, groups, segments)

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
