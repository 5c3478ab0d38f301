"""MLflow's failures. tests/deployment logs to a real store."""

import sys
from unittest.mock import Mock

import pytest

from brood_spark.core.settings import Mlflow
from brood_spark.publishing import tracking

URI = "postgresql://me:Hunter22@db/mlflow"


@pytest.mark.parametrize("step", ["get_experiment_by_name", "log_batch", "log_artifacts", "set_terminated"])
def test_no_error_of_mlflow_fails_a_published_job(step, monkeypatch):
    mlflow = Mock()
    client = mlflow.MlflowClient.return_value
    getattr(client, step).side_effect = LookupError(f"Cannot use\n{URI}")
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    monkeypatch.setitem(sys.modules, "mlflow.entities", mlflow.entities)
    monkeypatch.setattr(tracking, "log", log := Mock())
    tracking.log_run(Mlflow(URI), {"command": "resample", "settings": {}}, {"report.json": b"{}"})
    assert log.warning.call_args.args[1] == "LookupError: Cannot use postgresql://***@db/mlflow"
    if step.startswith("log"):
        assert client.set_terminated.call_args.args[1] == "FAILED"


@pytest.mark.parametrize(
    ("uri", "experiment", "name"),
    [
        ("databricks", "fraud", "/Users/ann@example.com/fraud"),
        ("databricks://work", "/Shared/fraud", "/Shared/fraud"),
        (URI, "fraud", "fraud"),
    ],
)
def test_on_databricks_an_experiment_is_a_workspace_path(uri, experiment, name, monkeypatch):
    libraries = Mock()
    libraries.WorkspaceClient.return_value.current_user.me.return_value.user_name = "ann@example.com"
    for module in ("mlflow", "mlflow.entities", "databricks", "databricks.sdk"):
        monkeypatch.setitem(sys.modules, module, libraries)
    tracking.log_run(Mlflow(uri, experiment), {"command": "resample", "settings": {}}, {})
    libraries.MlflowClient.return_value.get_experiment_by_name.assert_called_once_with(name)
