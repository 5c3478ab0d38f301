"""Optional logging to the user's MLflow."""

import importlib.util
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from brood_spark.core.progress import log
from brood_spark.core.secrets import scrubbed
from brood_spark.core.settings import Mlflow, Settings
from brood_spark.errors import InputError
from brood_spark.model.storage import model_from
from brood_spark.publishing.results import StoredReport

if TYPE_CHECKING:
    from mlflow import MlflowClient

MEASURED = ("metrics", "baseline", "rows", "timings", "outside_training_range", "drift")
LONGEST_KEY = 250
LONGEST_VALUE = 500
FINGERPRINT_TAG = "brood_spark.fingerprint"
FILE_STORE_SWITCH = "MLFLOW_ALLOW_FILE_STORE"


def check(settings: Mlflow) -> None:
    if settings.tracking_uri and not importlib.util.find_spec("mlflow"):
        raise InputError("mlflow.tracking_uri is set, and MLflow is missing. Install the `mlflow` extra.")


def log_run(settings: Mlflow, report: StoredReport, files: Mapping[str, bytes]) -> None:
    """Logs a published result. Nothing that goes wrong here fails the job."""
    if settings.tracking_uri:
        with _failures_as_warnings(settings), _file_store_allowed():
            _log_run(*_client_and_experiment(settings), report, files)


def log_run_if_missing(settings: Mlflow, report: StoredReport, read_files: Callable[[], Mapping[str, bytes]]) -> None:
    """Logs an earlier result, unless the experiment holds a finished run of it. So a retry makes up a failed log."""
    if settings.tracking_uri:
        with _failures_as_warnings(settings), _file_store_allowed():
            client, experiment = _client_and_experiment(settings)
            finished = f"tags.`{FINGERPRINT_TAG}` = '{report['fingerprint']}' AND attributes.status = 'FINISHED'"
            if not client.search_runs([experiment], finished, max_results=1):
                log.info("MLflow lacks this result, so it is logged now.")
                _log_run(client, experiment, report, read_files())


@contextmanager
def _failures_as_warnings(settings: Mlflow) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # MLflow passes on what its stores raise: SQLAlchemy's errors, boto's and more
        cause = scrubbed(f"{type(error).__name__}: {error}", Settings(mlflow=settings))
        log.warning("The result is published, but MLflow did not take all of it. %s", " ".join(cause.split()))


@contextmanager
def _file_store_allowed() -> Iterator[None]:
    """Opts in to a store in a folder, as newer MLflow demands, unless the user has set that variable."""
    unset = FILE_STORE_SWITCH not in os.environ
    os.environ.setdefault(FILE_STORE_SWITCH, "true")
    try:
        yield
    finally:
        if unset:
            os.environ.pop(FILE_STORE_SWITCH, None)


def _client_and_experiment(settings: Mlflow) -> tuple["MlflowClient", str]:
    """Connects to the store, and returns the experiment's id too. It creates the experiment if need be."""
    import mlflow

    client = mlflow.MlflowClient(settings.tracking_uri)
    name = _experiment_name(settings)
    known = client.get_experiment_by_name(name)
    return client, known.experiment_id if known else client.create_experiment(name)


def _experiment_name(settings: Mlflow) -> str:
    """Returns the name of the MLflow experiment.

    Databricks takes only workspace paths as names, so there a plain name goes into the user's own folder.
    """
    scheme, _, profile = str(settings.tracking_uri).partition("://")
    if scheme != "databricks" or settings.experiment.startswith("/"):
        return settings.experiment
    from databricks.sdk import WorkspaceClient

    user = WorkspaceClient(profile=profile or None).current_user.me().user_name
    return f"/Users/{user}/{settings.experiment}"


def _log_run(client: "MlflowClient", experiment: str, report: StoredReport, files: Mapping[str, bytes]) -> None:
    tags = {FINGERPRINT_TAG: report["fingerprint"]} if report.get("fingerprint") else {}
    run = client.create_run(experiment, tags=tags, run_name=report["command"]).info.run_id
    status = "FAILED"
    try:
        _log_values(client, run, report)
        with tempfile.TemporaryDirectory() as folder:
            if "model/model.json" in files:
                from brood_spark.publishing.mlflow_model import save_pyfunc

                save_pyfunc(model_from(lambda name: files[f"model/{name}"]), Path(folder, "model"))
            for name, data in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            client.log_artifacts(run, folder)
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)


def _log_values(client: "MlflowClient", run: str, report: StoredReport) -> None:
    """Logs the report's settings as parameters, and its measurements as metrics. The settings hold no secrets."""
    from mlflow.entities import Metric, Param

    settings = dict(_leaves({key: value for key, value in report["settings"].items() if key != "compare"}, ""))
    measures = dict(_leaves({section: report.get(section) for section in MEASURED}, ""))
    now = int(time.time() * 1000)
    client.log_batch(
        run,
        params=[Param(key, json.dumps(value)[:LONGEST_VALUE].strip('"')) for key, value in settings.items()],
        metrics=[Metric(key, value, now, 0) for key, value in measures.items() if isinstance(value, int | float)],
    )


def _leaves(value: object, key: str) -> Iterator[tuple[str, object]]:
    """Flattens nested mappings to pairs of a dotted key and a value, with keys in the characters that MLflow allows."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif value not in (None, [], ()):
        yield re.sub(r"[^\w.]", "_", key)[:LONGEST_KEY], value
