"""Crashes, Spark Connect and packaging."""

import json
import shlex
import sys

import pandas as pd
import pyspark
import pytest

import brood_spark
from tests.data import ROOT, blobs, files_in, frame_of, in_order
from tests.deployment.processes import SPARK, free_port, run, running, samples_in, wait_for

pytestmark = pytest.mark.slow
UNSET = {"SPARK_HOME": None, "PYSPARK_PYTHON": None, "PYTHONPATH": None}


@pytest.fixture
def job(tmp_path):
    frame_of(*blobs(2000)).assign(at=pd.date_range("2026-01-01", periods=2000)).to_parquet(tmp_path / "in.parquet")
    return {"input": tmp_path / "in.parquet", "label": "label", "method": "brood"}


def arguments(**options):
    return [part for name, value in options.items() for part in (f"--{name}", str(value))]


def test_killing_the_driver_during_the_write_leaves_the_previous_output(cli, job, tmp_path):
    cli("resample", **job, output=tmp_path / "out")
    before = files_in(tmp_path / "out")
    command = [
        "brood-spark",
        "resample",
        *arguments(**job, output=tmp_path / "out", seed=1),
        "--overwrite",
        "--master=local[2]",
    ]
    with running(tmp_path / "log", *command):
        wait_for(lambda: any(tmp_path.glob(".out.brood-spark/*/result/data")))
    assert files_in(tmp_path / "out") == before
    assert cli("resample", **job, output=tmp_path / "out", seed=1, overwrite=True).report["settings"]["seed"] == 1
    assert not (tmp_path / ".out.brood-spark").exists()


RESAMPLES_A_FRAME = """
import sys, brood_spark, pyspark.sql
remote, path, output = sys.argv[1:]
frame = pyspark.sql.SparkSession.builder.remote(remote).getOrCreate().read.parquet(path)
brood_spark.resample(frame, "label", "smote", id="index").write.parquet(output)
"""


@pytest.mark.skipif(pyspark.__version__ < "4", reason="PySpark 3.5 does not ship the Spark Connect server")
def test_spark_connect(cli, job, tmp_path):
    port = free_port()
    server = [
        SPARK / "bin" / "spark-submit",
        "--master",
        "local[2]",
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
    ]
    for setting in ("ui.enabled=false", "connect.grpc.binding.address=127.0.0.1", f"connect.grpc.binding.port={port}"):
        server += ["--conf", f"spark.{setting}"]
    frame_of(*blobs(2000)).to_csv(tmp_path / "in.csv", index=False)
    numbered = frame_of(*blobs(2000)).reset_index()
    numbered.to_parquet(tmp_path / "in.parquet")
    with running(tmp_path / "server.log", *server, "spark-internal", until="Spark Connect server started"):
        remote = {"master": f"sc://127.0.0.1:{port}"}
        run(
            "brood-spark",
            "resample",
            *arguments(**job, **remote, output=tmp_path / "remote", set="engine.cell_rows=500"),
        )
        run("brood-spark", "train", *arguments(**job, **remote, output=tmp_path / "model", set="engine.workers=2"))
        run(
            "brood-spark",
            "predict",
            *arguments(**remote, model=tmp_path / "model", input=tmp_path / "in.csv", output=tmp_path / "scored"),
        )
        run(sys.executable, "-c", RESAMPLES_A_FRAME, remote["master"], tmp_path / "in.parquet", tmp_path / "frame")
    expected = brood_spark.resample(numbered, "label", "smote", id="index")
    pd.testing.assert_frame_equal(in_order(pd.read_parquet(tmp_path / "frame")), in_order(expected), check_dtype=False)
    cli("resample", **job, output=tmp_path / "local")
    pd.testing.assert_frame_equal(samples_in(tmp_path / "remote"), samples_in(tmp_path / "local"))
    assert len(json.loads((tmp_path / "model" / "report.json").read_text())["workers"]) == 2
    assert pd.read_parquet(tmp_path / "scored" / "data").probability.between(0, 1).sum() == 2000


def installed(folder, source):
    """The bin folder of a new environment that holds the last commit."""
    run(sys.executable, "-m", "venv", folder / "env")
    pip = folder / "env" / "bin" / "pip"
    target = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", folder, target)
        target = next(folder.glob("*.whl"))
    run(pip, "install", "--no-compile", target, **UNSET)
    return pip.parent


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_installation_runs_the_demo(tmp_path, source):
    shown = run(installed(tmp_path, source) / "brood-spark", "demo", cwd=tmp_path, **UNSET)
    assert "plain XGBoost" in shown
    assert (tmp_path / "brood-demo" / "trained" / "_SUCCESS").exists()


def test_a_packed_environment_runs_with_the_options_that_bundle_prints(job, tmp_path):
    tools = installed(tmp_path, "git")
    run(tools / "pip", "install", "venv-pack")
    options = shlex.split(
        run(tools / "brood-spark", "bundle", tmp_path / "env.tar.gz", **UNSET).rpartition("with: ")[2]
    )
    options += ["--master", "local-cluster[1,1,1024]", "--conf", "spark.ui.enabled=false"]
    (home := tmp_path / "elsewhere").mkdir()
    command = [ROOT / "jobs" / "resample.py", *arguments(**job, output=tmp_path / "out")]
    spark = next(tools.parent.glob("lib/*/site-packages/pyspark"))
    environment = UNSET | {"SPARK_HOME": str(spark), "SPARK_SCALA_VERSION": "2.13"}
    run(spark / "bin" / "spark-submit", *options, *command, cwd=home, **environment)
    assert len(samples_in(tmp_path / "out")) > 100
