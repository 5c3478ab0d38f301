"""Optional logging to the user's MLflow."""

import importlib.util
import json
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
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


def check(settings: Mlflow) -> None:
    if settings.tracking_uri and not importlib.util.find_spec("mlflow"):
        raise InputError("mlflow.tracking_uri is set, and MLflow is missing. Run `pip install mlflow-skinny`.")


def log_run(settings: Mlflow, report: StoredReport, files: Mapping[str, bytes]) -> None:
    """The result is published by now, so nothing that goes wrong here fails the job."""
    if not settings.tracking_uri:
        return
    try:
        _log_run(settings, report, files)
    except Exception as error:  # MLflow passes on what its stores raise: SQLAlchemy's errors, boto's and more
        cause = scrubbed(f"{type(error).__name__}: {error}", Settings(mlflow=settings))
        log.warning("The result is published, but MLflow did not take all of it. %s", " ".join(cause.split()))


def _log_run(settings: Mlflow, report: StoredReport, files: Mapping[str, bytes]) -> None:
    import mlflow

    client = mlflow.MlflowClient(settings.tracking_uri)
    known = client.get_experiment_by_name(settings.experiment)
    experiment = known.experiment_id if known else client.create_experiment(settings.experiment)
    run = client.create_run(experiment, run_name=report["command"]).info.run_id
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
    """The report's settings hold no secrets."""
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
    """By dotted keys, in the characters that MLflow allows."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif value not in (None, [], ()):
        yield re.sub(r"[^\w.]", "_", key)[:LONGEST_KEY], value
