"""`predict`: every input row, with its probability and prediction, and what the guard makes of it."""

import hashlib

import pyarrow as pa

from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.model.batch_scorer import BatchScorer, check_columns
from brood_spark.model.drift import Observed, refuse_broken_feed
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.storage import files_of
from brood_spark.publishing.results import Result
from brood_spark.report import Evidence
from brood_spark.tables.profile import Wanted, profiled
from brood_spark.tables.reader import Expected
from brood_spark.tables.text_types import TextTypes, converted, converted_schema
from brood_spark.tables.writer import write_and_sum
from brood_spark.workflows.job import Job
from brood_spark.workflows.scoring_report import scoring_facts


def stored_model(job: Job, path: str) -> tuple[Pipeline, str]:
    """Opens a model, and returns it with a hash of its files."""
    stored = Result.at(job.engine, path)
    job.output.keep_clear_of([stored.folder])
    model = stored.model()
    return model, hashlib.sha256(b"".join(files_of(model).values())).hexdigest()


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "predict", settings)
    model, model_fingerprint = stored_model(job, str(settings.model))
    model = model.priced(settings.cost)
    source = job.read(settings.input[0], Expected(model.schema.names, model.schema.numeric))
    check_columns(model, source, model.needed_columns)
    csv = model.inputs.with_missing(settings.csv)
    carried = [name for name in source.names if name not in model.schema.numeric]
    with job.timings.step("describe"):
        profile = profiled(source, Wanted(csv.missing, verbatim=carried), settings.where)
    scorer = BatchScorer.of(model, source, settings, profile)
    scorer.refuse_clashes(source.names)

    types = TextTypes(source, profile, csv)
    typed = {name: types.as_carried(name) for name in carried}
    typed |= {name: scorer.reader.conversions.get(name) for name in model.schema.numeric if name in source.untyped}
    conversions = {name: conversion for name, conversion in typed.items() if conversion}
    schema = pa.schema([*converted_schema(source.schema, conversions), *scorer.added_schema])

    def scored(table: pa.Table) -> tuple[pa.Table, Observed]:
        added, observed = scorer.added(table)
        return pa.table([*converted(table, conversions).columns, *added.columns], schema=schema), observed

    with job.writing(profile.fingerprint(source.schema), model_fingerprint):
        with job.timings.step("score"), job.output.staging_data() as folder:
            observed = write_and_sum(source.batches().map(scored), schema, folder)
        refuse_broken_feed(model, observed, settings.predict.accept_drift)
        return job.publish(scoring_facts(model, observed, source.names), Evidence())
