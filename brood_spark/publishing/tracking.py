"""Optional logging to the user's MLflow."""

import importlib.util
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from brood_spark.core.progress import log
from brood_spark.core.settings import Mlflow
from brood_spark.errors import InputError


def check(settings: Mlflow) -> None:
    if settings.tracking_uri and not importlib.util.find_spec("mlflow"):
        raise InputError("mlflow.tracking_uri is set, and MLflow is missing. Run `pip install mlflow-skinny`.")


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif value not in (None, [], ()):
        yield key, value


def log_run(settings: Mlflow, report: dict[str, Any], files: Mapping[str, bytes]) -> None:
    """The result is published by now, so a tracking server that is down does not fail the job."""
    if not settings.tracking_uri:
        return
    import mlflow

    try:
        client = mlflow.MlflowClient(settings.tracking_uri)
        known = client.get_experiment_by_name(settings.experiment)
        experiment = known.experiment_id if known else client.create_experiment(settings.experiment)
        run = client.create_run(experiment, run_name=report["command"]).info.run_id
        for key, value in _leaves({k: v for k, v in report["settings"].items() if k != "compare"}, ""):
            client.log_param(
                run, "".join(c if c.isalnum() or c in "._" else "_" for c in key), json.dumps(value)[:500].strip('"')
            )
        for section in ("metrics", "baseline", "rows", "timings", "outside_training_range"):
            for key, value in _leaves(report.get(section), section):
                client.log_metric(run, key, value)
        with tempfile.TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(data)
            client.log_artifacts(run, folder)
        client.set_terminated(run)
    except (mlflow.MlflowException, OSError) as error:
        log.warning("The result is published, but MLflow did not take it: %s", error)
