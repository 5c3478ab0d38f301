"""`history`: an event log with the columns from each entity's past."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.history.adding import log_with_history
from brood_spark.history.choosing import check_history_settings
from brood_spark.history.plan import HistoryPlan
from brood_spark.publishing import tracking
from brood_spark.tables.profile import Wanted, profiled
from brood_spark.tables.reader import Expected
from brood_spark.tables.source import Source
from brood_spark.tables.text_types import TextTypes, converted, converted_schema
from brood_spark.tables.writer import write
from brood_spark.workflows.event_log import history_plan
from brood_spark.workflows.job import Job, report_of


@dataclass(frozen=True)
class HistoryFacts:
    rows: Mapping[str, int]
    history_columns: Mapping[str, str]  # a sentence for each
    history_plan: Json
    notes: Sequence[str]


def plan_for(source: Source, settings: Settings) -> HistoryPlan:
    """Chooses the plan, and refuses settings that would add no column."""
    plan = history_plan(source, settings) if settings.entity else None
    if plan is None:
        raise InputError("--entity is missing. Name the id whose past is used, such as a card or a shop.")
    return plan


def with_columns(plan: HistoryPlan, source: Source, settings: Settings) -> Source:
    """Returns the log with its columns, for one pass. Young labels become null only if `history.as_of` is set."""
    return log_with_history(plan, source, settings.csv, hide_young_labels=bool(settings.history.as_of), keep=False)


def run(engine: Engine, settings: Settings) -> Json:
    check_history_settings(settings)
    if settings.history.log:
        raise InputError("`history` takes its log from --input. Drop history.log.")
    job = Job(engine, "history", settings)
    source = job.read(settings.input[0], Expected([str(settings.time)], settings.history.numbers))
    with job.timings.step("describe"):
        plan = plan_for(source, settings)
        profile = profiled(source, Wanted(settings.csv.missing, verbatim=source.names), settings.where)
    types = TextTypes(source, profile, settings.csv)
    typed = {
        name: types.as_feature(name, True) if name in plan.numbers else types.as_carried(name)
        for name in source.untyped
    }
    conversions = {name: conversion for name, conversion in typed.items() if conversion}

    with job.writing(profile.fingerprint(source.schema)):
        with job.timings.step("write"), job.output.staging_data() as folder:
            result = with_columns(plan, source, settings)
            tables = result.batches().map(lambda table: converted(table, conversions))
            write(tables, converted_schema(result.schema, conversions), folder)
        facts = HistoryFacts({"real": profile.rows}, plan.sentences, plan.stored(), _notes(settings))
        report = report_of("history", engine, job.settings, facts, job.timings, job.output.fingerprint)
        files = {"report.json": json.dumps(report, indent=1).encode()}
        job.output.publish(files)
    tracking.log_run(settings.mlflow, report, files)
    return report


def _notes(settings: Settings) -> list[str]:
    if bool(settings.label) == bool(settings.label_delay):
        return []
    return ["No column is made from the labels. That needs both --label and --label-delay."]
