"""A real tracking store, in a folder."""

import json
import re
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import brood_spark
from tests.data import mixed
from tests.deployment.processes import free_port, run, running

pytestmark = pytest.mark.slow
# Without site's .pth files, so that only the code that was logged with the model is there.
ELSEWHERE = """
import sys
sys.path.append(sys.argv[2])
import mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
print("Scored:", model.predict(pandas.read_parquet("rows.parquet")).probability.tolist())
print("From:", sys.modules["brood_spark"].__file__)
"""
LIGHT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))  # importing these now fails
import pandas
from brood_spark.api.pyfunc import _load_pyfunc
_load_pyfunc(sys.argv[1]).predict(pandas.read_parquet("rows.parquet"))
"""


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading a model adds its code
    import mlflow

    return mlflow


@pytest.fixture
def table():
    return mixed(900).assign(amount=lambda rows: rows.amount + 25 * (rows.label == "lost"))


@pytest.fixture
def logged(cli, mlflow, table, tmp_path):
    table.to_parquet(tmp_path / "in.parquet")
    job = {"input": tmp_path / "in.parquet", "label": "label", "positive": "lost", "method": "brood"}
    report = cli(
        "train", f"mlflow.tracking_uri={(tmp_path / 'mlruns').as_uri()}", **job, output=tmp_path / "out"
    ).report
    (found,) = mlflow.search_runs(experiment_names=["brood-spark"], output_format="list")
    assert found.info.status == "FINISHED"
    assert found.data.metrics["baseline.test.ap"] == report["baseline"]["test"]["ap"]
    assert found.data.params["brood.width"] == "rot"
    return found


def test_the_logged_model_scores_as_the_published_one(mlflow, logged, table, tmp_path):
    rows = table.head(6).assign(
        amount=[np.nan, 1e9, 50, 60, 70, 80],
        visits=np.arange(6),
        town=pd.Categorical(["Ghent", None, "Never seen", "Liège", "Namur", "Ghent"]),
        member=pd.array([True, None, False, True, False, True]),
    )
    expected = brood_spark.load_model(tmp_path / "out").predict(rows).drop(columns=rows.columns)
    loaded = mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model")
    pd.testing.assert_frame_equal(loaded.predict(rows), expected)
    assert expected.probability.nunique() > 2 and expected["_novel"][1]
    assert loaded.predict(rows.to_dict("records")).probability.tolist() == expected.probability.tolist()
    assert set(loaded.metadata.signature.inputs.input_names()) == {"amount", "visits", "town", "member"}
    assert loaded.metadata.signature.outputs.input_names() == list(expected.columns)
    with pytest.raises(mlflow.MlflowException, match="town"):
        loaded.predict(rows.drop(columns="town"))
    broken = table.assign(visits=None)
    with pytest.raises(ValueError, match="visits"):
        loaded.predict(broken)
    assert len(loaded.predict(broken, params={"accept_drift": True})) == len(table)


def test_the_logged_model_needs_only_its_requirements(logged, table, tmp_path):
    artifacts = Path(logged.info.artifact_uri.removeprefix("file://"))
    assert {path.name for path in artifacts.iterdir()} == {"model", "report.html", "report.json"}
    assert not {path.suffix for path in artifacts.rglob("*")} & {".pkl", ".pyc", ".nbc", ".nbi"}
    (rows := table.head(5)).to_parquet(tmp_path / "rows.parquet")
    libraries = Path(pd.__file__).parents[1]
    shown = run(sys.executable, "-S", "-c", ELSEWHERE, artifacts / "model", libraries, cwd=tmp_path, PYTHONPATH=None)
    assert f"Scored: {brood_spark.load_model(tmp_path / 'out').predict(rows).probability.tolist()}" in shown
    assert f"From: {artifacts / 'model' / 'code'}" in shown
    others = {"imblearn", "jinja2", "matplotlib", "numba", "pydantic", "pyspark", "rich", "sklearn", "typer"}
    assert not others & set(re.findall(r"\w+", (artifacts / "model" / "requirements.txt").read_text()))
    run(sys.executable, "-c", LIGHT, artifacts / "model", *others, cwd=tmp_path)


def test_the_logged_model_is_served_from_its_own_environment(logged, table, tmp_path):
    model = Path(logged.info.artifact_uri.removeprefix("file://"), "model")
    tools = tmp_path / "env" / "bin"
    run(sys.executable, "-m", "venv", tools.parent)
    run(tools / "pip", "install", "--no-compile", "--requirement", model / "requirements.txt", PYTHONPATH=None)
    rows = table.head(6).assign(amount=[np.nan, 1e9, 50, 60, 70, 80], town=["Ghent", None, "New", *["Liège"] * 3])
    rows = rows[["amount", "visits", "town", "member"]]
    expected = brood_spark.load_model(tmp_path / "out").predict(rows)
    bodies = [
        ("application/json", f'{{"dataframe_records": {rows.to_json(orient="records")}}}'),
        ("application/json", f'{{"dataframe_split": {rows.to_json(orient="split")}}}'),
        ("text/csv", rows.to_csv(index=False)),
    ]
    port = free_port()
    serve = [tools / "mlflow", "models", "serve", "-m", model, "--env-manager=local", "--host=127.0.0.1", "-p", port]
    environment = {"PYTHONPATH": None, "PATH": f"{tools}:/usr/bin:/bin"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with running(tmp_path / "server.log", *serve, until="Uvicorn running", **environment):
        for kind, body in bodies:
            request = urllib.request.Request(
                f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": kind}
            )
            served = pd.DataFrame(json.load(direct.open(request))["predictions"])
            np.testing.assert_allclose(served.probability, expected.probability, rtol=1e-6)
            assert served["_novel_columns"].tolist() == expected["_novel_columns"].map(list).tolist()


@pytest.mark.parametrize("store", ["sqlite:///{}/mlflow.db", "file://{}/runs"])
def test_a_retry_makes_up_a_failed_log_once(cli, mlflow, table, tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)  # a database keeps its artifacts here
    monkeypatch.delenv("MLFLOW_ALLOW_FILE_STORE")
    table.to_parquet("in.parquet")
    uri = store.format(tmp_path)
    job = {"input": "in.parquet", "label": "label", "positive": "lost", "method": "none", "output": "out"}
    with monkeypatch.context() as patch:
        patch.setattr(mlflow.MlflowClient, "log_artifacts", lambda *_: 1 / 0)
        assert cli("train", f"mlflow.tracking_uri={uri}", **job).status == 0
    for _ in range(2):
        assert "already done" in cli("train", f"mlflow.tracking_uri={uri}", **job).out
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("brood-spark").experiment_id])
    assert [logged.info.status for logged in runs] == ["FINISHED", "FAILED"]
    loaded = mlflow.pyfunc.load_model(f"{runs[0].info.artifact_uri}/model")
    assert loaded.predict(table).probability.equals(brood_spark.load_model("out").predict(table).probability)
