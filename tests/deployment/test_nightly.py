"""The Airflow DAG, and how it calls spark-submit."""

import json
import re
import runpy
import shutil
import sys

import pandas as pd
import pytest

import brood_spark
from tests.data import ROOT, blobs, frame_of
from tests.deployment.kubernetes import api_server
from tests.deployment.processes import run

# The logical date of the run that the scheduler starts at midnight on 4 January.
SCHEDULED = """
import pendulum, runpy, sys
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import TimeRestriction
timetable = coerce_to_core_timetable(runpy.run_path(sys.argv[1])["train"].dag.timetable)
since = TimeRestriction(pendulum.datetime(2026, 1, 3), None, catchup=True)
first = timetable.next_dagrun_info(last_automated_data_interval=None, restriction=since)
print("At", first.run_after.date(), "it scores", first.logical_date.date())
"""
# The day that a run takes which starts on 4 January, by its logical date.
DAYS = """
import datetime, runpy, sys, types
import jinja2
template = jinja2.Template(runpy.run_path(sys.argv[1])["DAYS"]["DAY"])
now = datetime.datetime(2026, 1, 4, 15, tzinfo=datetime.UTC)
runs = [types.SimpleNamespace(logical_date=date, run_after=now) for date in (now, None, now.replace(day=1))]
print("Days:", *(template.render(dag_run=run, macros=datetime) for run in runs))
"""


def airflow(folder, version):
    """The bin folder of a new environment. Airflow's pins clash with Spark's, so it lives apart."""
    run(sys.executable, "-m", "venv", folder)
    packages = [f"apache-airflow-core=={version}", "apache-airflow-providers-standard"]
    run(folder / "bin" / "pip", "install", "--no-compile", *packages)
    return folder / "bin"


@pytest.mark.slow
def test_on_airflow_3_0_a_run_by_hand_takes_the_last_day_that_has_ended(tmp_path):
    command = [
        airflow(tmp_path / "env", "3.0.6") / "python",
        "-c",
        DAYS,
        ROOT / "conf" / "airflow" / "brood_nightly.py",
    ]
    assert "Days: 2026-01-03 2026-01-03 2026-01-01" in run(*command, AIRFLOW_HOME=str(tmp_path / "home"))


def test_a_driver_on_yarn_gets_the_settings_and_the_environment():
    submit = runpy.run_path(str(ROOT / "conf" / "airflow" / "submit.py"))
    words = submit["command_line"](submit["properties_in"](ROOT / "conf" / "spark" / "yarn.conf"), "train", ["--x"])
    assert words[-4:] == [str(ROOT / "jobs" / "train.py"), "--config", "nightly.toml", "--x"]
    assert f"spark.files={ROOT}/conf/nightly.toml" in words
    assert f"spark.archives={ROOT}/dist/environment.tar.gz#environment" in words
    assert {word for word in words[:-4] if word.startswith("-")} == {"--conf"}


@pytest.mark.slow
@pytest.mark.parametrize(("phase", "status"), [("Succeeded", 0), ("Failed", 1)])
def test_on_kubernetes_the_step_ends_as_its_driver_does(tmp_path, phase, status):
    for name in ("conf", "jobs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "spark-defaults.conf").write_text("spark.sql.session.timeZone Europe/Brussels\n")
    properties = tmp_path / "conf" / "spark" / "kubernetes.conf"
    with api_server(phase) as server:
        text = re.sub(r"k8s://\S+", f"k8s://http://127.0.0.1:{server.server_port}", properties.read_text())
        properties.write_text(re.sub(r"s3a://\S+", (tmp_path / "uploads").as_uri(), text))
        site = {"SPARK_CONF_DIR": str(tmp_path), "KUBECONFIG": str(tmp_path / "none")}
        step = [sys.executable, tmp_path / "conf" / "airflow" / "submit.py", "kubernetes", "train"]
        shown = run(*step, status=status, **site)
    assert f"phase: {phase}" in shown
    assert ("The driver did not succeed" in shown) == bool(status)  # so spark-submit itself saw no failure
    assert {path.name for path in tmp_path.glob("uploads/*/[!.]*")} == {"train.py", "nightly.toml"}
    assert server.objects["Pod"]["spec"]["containers"][0]["args"][-2:] == ["--config", "nightly.toml"]
    assert "Europe/Brussels" in server.objects["ConfigMap"]["data"]["spark.properties"]


@pytest.mark.slow
def test_the_airflow_dag_trains_scores_and_evaluates(tmp_path):
    tools = airflow(tmp_path / "env", "3.3.2")
    days = ["2026-01-01"] * 500 + ["2026-01-02"] * 400 + ["2026-01-03"] * 300
    table = frame_of(*blobs(1200)).sample(frac=1, random_state=0).assign(day=days)
    table.to_parquet(tmp_path / "it's in", partition_cols=["day"], index=False)
    environment = {
        "AIRFLOW_HOME": str(tmp_path / "home"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "conf" / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "BROOD_HOME": str(ROOT),
        "BROOD_INPUT": str(tmp_path / "it's in"),
        "BROOD_OUTPUT": str(tmp_path / "out"),
    }
    scheduled = run(tools / "python", "-c", SCHEDULED, ROOT / "conf" / "airflow" / "brood_nightly.py", **environment)
    assert "At 2026-01-04 it scores 2026-01-03" in scheduled
    run(tools / "airflow", "db", "migrate", **environment)
    run(tools / "airflow", "dags", "test", "brood_nightly", "2026-01-03", cwd=tmp_path, **environment)

    def report(kind):
        return json.loads((tmp_path / "out" / kind / "2026-01-03" / "report.json").read_text())

    scored = pd.read_parquet(tmp_path / "out" / "scores" / "2026-01-03" / "data")
    assert (len(scored), set(scored.day.astype(str))) == (300, {"2026-01-03"})
    assert sum(report("models")["classes"].values()) == 500
    assert report("evaluations")["settings"]["where"] == "day = '2026-01-02'"
    assert report("evaluations")["metrics"]["all"]["roc_auc"] > 0.7


@pytest.mark.slow
def test_the_airflow_dag_scores_an_event_log_with_its_history(tmp_path):
    tools = airflow(tmp_path / "env", "3.3.2")
    log = brood_spark.example_log(6000, days=60).rename(columns={"fraud": "label"})
    log = log.assign(day=log.paid_at.dt.strftime("%Y-%m-%d"))
    log.to_parquet(tmp_path / "log", partition_cols=["day"], index=False, coerce_timestamps="us")
    environment = {
        "AIRFLOW_HOME": str(tmp_path / "home"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "conf" / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "BROOD_HOME": str(ROOT),
        "BROOD_INPUT": str(tmp_path / "log"),
        "BROOD_OUTPUT": str(tmp_path / "out"),
        "BROOD_ENTITIES": "card,shop",
        "BROOD_TIME": "paid_at",
    }
    run(tools / "airflow", "db", "migrate", **environment)
    run(tools / "airflow", "dags", "test", "brood_nightly", "2026-02-27", cwd=tmp_path, **environment)
    model = brood_spark.load_model(tmp_path / "out" / "models" / "2026-02-27")
    scored = pd.read_parquet(tmp_path / "out" / "scores" / "2026-02-27" / "data").sort_values("payment_id")
    expected = model.predict(log[log.day == "2026-02-27"], history=log)
    assert "card_count_7d" in model.features
    assert list(scored.probability) == pytest.approx(list(expected.probability))
