"""`predict`: every input row, with its probability and prediction, and what the guard makes of it."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa

from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.pruning import read_history
from brood_spark.model.batch_scorer import BatchScorer, check_columns
from brood_spark.model.drift import Observed, refuse_broken_feed
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.storage import files_of
from brood_spark.publishing.results import Result
from brood_spark.report import Evidence
from brood_spark.tables.profile import Wanted, profiled
from brood_spark.tables.reader import Expected
from brood_spark.tables.source import Source
from brood_spark.tables.text_types import TextTypes, converted, converted_schema
from brood_spark.tables.writer import write_and_sum
from brood_spark.workflows.job import Job
from brood_spark.workflows.scoring_report import scoring_facts
from brood_spark.workflows.scoring_table import scoring_table


def stored_model(job: Job, path: str) -> tuple[Pipeline, str]:
    """Opens a model, and returns it with a hash of its files."""
    stored = Result.at(job.engine, path)
    job.output.keep_clear_of([stored.folder])
    model = stored.model()
    return model, hashlib.sha256(b"".join(files_of(model).values())).hexdigest()


def tables_to_score(job: Job, models: Sequence[Pipeline]) -> tuple[Source, Source]:
    """Reads the input, and returns it as it is and with the models' history columns."""
    settings = job.settings
    model = models[0]
    given = job.read(settings.input[0], Expected(model.raw_columns, model.schema.numeric))
    if settings.history.log and not any(each.history for each in models):
        raise InputError("This model was trained without --entity, so it has no use for --history. Drop it.")

    def history_for(plan: HistoryPlan) -> Source | None:
        history = read_history(job.engine, settings, plan, given)
        job.output.keep_clear_of(history.places if history else ())
        return history

    return given, scoring_table(models, given, history_for, settings)


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "predict", settings)
    model, model_fingerprint = stored_model(job, str(settings.model))
    model = model.under(settings)
    given, source = tables_to_score(job, [model])
    check_columns(model, source, model.needed_columns)
    csv = model.inputs.with_missing(settings.csv)
    carried = [name for name in given.names if name not in model.schema.numeric]
    with job.timings.step("describe"):
        profile = profiled(source, Wanted(csv.missing, verbatim=carried), settings.where)
    scorer = BatchScorer.of(model, source, settings, profile)
    scorer.refuse_clashes(source.names)

    types = TextTypes(source, profile, csv)
    typed = {name: types.as_carried(name) for name in carried}
    typed |= {name: scorer.reader.conversions.get(name) for name in model.schema.numeric if name in source.untyped}
    conversions = {name: conversion for name, conversion in typed.items() if conversion}
    schema = pa.schema([*converted_schema(given.schema, conversions), *scorer.added_schema])
    names = given.names  # tasks cannot carry a source

    def scored(table: pa.Table) -> tuple[pa.Table, Observed]:
        added, observed = scorer.added(table)
        own = converted(table.select(names), conversions)
        return pa.table([*own.columns, *added.columns], schema=schema), observed

    with job.writing(profile.fingerprint(source.schema), model_fingerprint):
        with job.timings.step("score"), job.output.staging_data() as folder:
            observed = write_and_sum(source.batches().map(scored), schema, folder)
        refuse_broken_feed(model, observed, settings.predict.accept_drift)
        return job.publish(scoring_facts(model, observed, source.names), Evidence())
