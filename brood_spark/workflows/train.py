"""`train`: split, choose and fit, guard, test beside plain XGBoost, and train again on all rows."""

from dataclasses import dataclass, replace

from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.history.choosing import check_history_settings
from brood_spark.learners.trees.parameters import check_parameters, require_device
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.storage import files_of, model_from
from brood_spark.report import Evidence
from brood_spark.report.contents import TrainFacts
from brood_spark.workflows.event_log import LearningTable, learning_table
from brood_spark.workflows.fitting import Search
from brood_spark.workflows.job import Job
from brood_spark.workflows.train_report import TestFindings, train_report


@dataclass(frozen=True)
class Training:
    model: Pipeline
    files: dict[str, bytes]  # by their paths within an output folder
    facts: TrainFacts
    evidence: Evidence


def checked(engine: Engine, settings: Settings) -> Settings:
    """Refuses settings that XGBoost or the engine cannot follow, and fills in the default method."""
    check_history_settings(settings)
    check_parameters(settings.xgboost)
    if engine.name == "local":  # a cluster's workers check their own
        require_device(settings.xgboost)
    return engine.with_workers_checked(replace(settings, method=settings.method or "auto"))


def fit(table: LearningTable, timings: Timings) -> Training:
    """Chooses a plan, tests it beside plain XGBoost, and fits the model that is stored."""
    settings = table.description.settings
    search = Search.run(table, timings)
    with timings.step("guard"):
        models = search.tested_models()
    with timings.step("evaluate"):
        findings = TestFindings.of(search, models)
    refits = not settings.split_column if settings.train.refit is None else settings.train.refit
    with timings.step("refit" if refits else "finish"):
        stored = search.stored_model(models, refits)
    files = files_of(stored.pipeline)
    in_folder = {f"model/{name}": content for name, content in files.items()}
    return Training(model_from(files.__getitem__), in_folder, *train_report(search, findings, stored))


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "train", checked(engine, settings))
    source = job.read(settings.input[0])
    table = learning_table(source, job.settings, job.timings)
    with job.writing(table.description.fingerprint):
        result = fit(table, job.timings)
        return job.publish(result.facts, result.evidence, result.files)
