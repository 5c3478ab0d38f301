"""spark-submit on a standalone master and two workers, whose Python lacks the package until the zip brings it."""

import contextlib
import json
import sys
import sysconfig

import pandas as pd
import pytest

from tests.data import ROOT, blobs, frame_of
from tests.deployment.processes import SPARK, free_port, run, running, samples_in

pytestmark = pytest.mark.slow
SETTINGS = ["--label", "label", "--method", "brood", "--set", "engine.cell_rows=500"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    frame_of(*blobs(3000, 4)).to_parquet(folder / "in.parquet")
    run("brood-spark", "bundle", folder / "brood_spark.zip")
    run("brood-spark", "resample", "--input", folder / "in.parquet", *SETTINGS[:4], "--output", folder / "local")
    return folder


@pytest.fixture(scope="module")
def submit(folder):
    # With -S, Python reads no .pth file, so it finds the libraries and not this checkout.
    # As on YARN, it has no home to write in.
    (python := folder / "python").write_text(
        f'#!/bin/sh\nexport HOME=/dev/null PYTHONPATH="$PYTHONPATH:{sysconfig.get_path("purelib")}"\n'
        f'exec {sys.executable} -S "$@"\n'
    )
    python.chmod(0o755)
    (properties := folder / "daemons.conf").write_text("spark.master.rest.enabled false\n")
    port = free_port()
    launcher = SPARK / "bin" / "spark-class"
    master = f"spark://127.0.0.1:{port}"
    shared = ["--host", "127.0.0.1", "--webui-port", "0", "--properties-file", properties]

    def submit(script, output, *more, zipped=True, status=0):
        options = ["--master", master, "--conf", "spark.ui.enabled=false", "--conf", f"spark.pyspark.python={python}"]
        options += [
            "--conf",
            f"spark.pyspark.driver.python={sys.executable}",
            *["--py-files", folder / "brood_spark.zip"] * zipped,
        ]
        arguments = ["--input", folder / "in.parquet", *SETTINGS, "--output", folder / output, *more]
        return run(SPARK / "bin" / "spark-submit", *options, script, *arguments, status=status, cwd=folder)

    with contextlib.ExitStack() as stack:
        stack.enter_context(
            running(
                folder / "master.log",
                launcher,
                "org.apache.spark.deploy.master.Master",
                *shared,
                "--port",
                port,
                until="ALIVE",
            )
        )
        for name in ("one", "two"):
            worker = [
                "org.apache.spark.deploy.worker.Worker",
                *shared,
                "--cores",
                1,
                "--memory",
                "1g",
                "--work-dir",
                folder / name,
                master,
            ]
            stack.enter_context(
                running(folder / f"{name}.log", launcher, *worker, until="Successfully registered", PYTHONPATH=None)
            )
        yield submit


def test_standalone_gives_the_samples_of_one_process_and_trains_on_both_workers(submit, folder):
    submit(ROOT / "jobs" / "resample.py", "resampled")
    assert len(samples_in(folder / "local")) > 100
    pd.testing.assert_frame_equal(samples_in(folder / "resampled"), samples_in(folder / "local"))
    submit(ROOT / "jobs" / "train.py", "trained", "--set", "engine.workers=2", "--set", "xgboost.n_estimators=10")
    report = json.loads((folder / "trained" / "report.json").read_text())
    assert [worker["real"] > 0 and worker["brood"] > 0 for worker in report["workers"]] == [
        True,
        True,
    ]  # each has one slot
    assert report["metrics"]["test"]["roc_auc"] > 0.8


def test_executors_without_the_package_are_refused(submit, folder):
    assert "brood-spark bundle" in submit(ROOT / "jobs" / "resample.py", "refused", zipped=False, status=2)
    assert not (folder / "refused").exists()


def test_losing_executors_leaves_the_samples_the_same(submit, folder):
    assert "Lost executor" in submit(ROOT / "tests" / "deployment" / "losing_executors.py", "survived")
    assert {path.name for path in folder.glob("killed-*")} == {"killed-generation", "killed-reconciliation"}
    pd.testing.assert_frame_equal(samples_in(folder / "survived"), samples_in(folder / "local"))
