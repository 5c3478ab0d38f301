"""The commands of the README and the guides, as they stand, and the demos."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from brood_spark import example_payments
from tests.data import ROOT
from tests.deployment.processes import ENVIRONMENT, run

INSTALLING = ("pip ", "make ")  # CI itself calls `make`, and tests/deployment installs the package


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return "".join(line for line in "".join(blocks).splitlines(keepends=True) if not line.startswith(INSTALLING))


def run_without_java(page, folder):
    environment = {
        "PATH": f"{Path(sys.executable).parent}:/bin",
        "JAVA_HOME": str(folder),
        "HOME": str(Path.home()),
        "PYTHONPATH": ENVIRONMENT["PYTHONPATH"],
    }
    done = subprocess.run(["/bin/sh", "-ec", commands_of(page)], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def run_in_a_project(page, folder):
    for name in ("conf", "jobs"):
        (folder / name).symlink_to(ROOT / name)
    return run("/bin/sh", "-ec", commands_of(page), cwd=folder)


def report_in(folder, name):
    return json.loads((folder / "out" / name / "report.json").read_text())


@pytest.mark.spark
def test_the_readme_trains_and_scores_on_a_laptop_and_on_spark(tmp_path):
    example_payments(2000).to_csv(tmp_path / "payments.csv", index=False)
    example_payments(300, seed=1).drop(columns="fraud").to_csv(tmp_path / "today.csv", index=False)
    run_in_a_project("README.md", tmp_path)
    laptop, spark = report_in(tmp_path, "model"), report_in(tmp_path, "spark")
    assert (laptop["engine"], spark["engine"]) == ("local", "spark")
    assert spark["metrics"]["test"]["ap"] == pytest.approx(laptop["metrics"]["test"]["ap"])
    assert len(pd.read_parquet(tmp_path / "out/scores/data")) == 300


def test_the_first_model(tmp_path):
    run_without_java("docs/walkthrough.md", tmp_path)
    april = report_in(tmp_path, "april")
    assert report_in(tmp_path, "model")["metrics"]["test"]["money_saved"] > 0
    assert (april["drift"]["drifted"], len(april["segments"]["paid_at"])) == (["amount"], 30)
    assert pd.read_parquet(tmp_path / "out/scores/data")["_reasons"].map(len).max() == 3


def test_the_event_log_is_served_as_it_is_scored_at_night(tmp_path):
    run_without_java("docs/event-log.md", tmp_path)
    nightly = pd.read_parquet(tmp_path / "out/tonight/data").sort_values("payment_id")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "served.parquet").probability, nightly.probability, rtol=1e-6)
    assert report_in(tmp_path, "model")["metrics"]["test"]["ap"] > 0.6
    assert report_in(tmp_path, "check")["rows"]["real"] == len(nightly)


def test_the_credit_score_beats_the_scorecard_and_gives_the_lenders_reasons(tmp_path):
    run_without_java("docs/credit-score.md", tmp_path)
    assert report_in(tmp_path, "review")["verdict"]["outcome"] == "better"
    decisions = pd.read_parquet(tmp_path / "out/decisions/data")
    assert (decisions.prediction == (decisions.probability >= 0.2)).all()
    given = {reason["reason"] for reasons in decisions["_reasons"] for reason in reasons}
    assert given == {"Late payments", "High debt for the income", "Low income"}


@pytest.mark.spark
def test_resampling_on_spark(tmp_path):
    assert "Verification passed" in run_in_a_project("docs/resampling.md", tmp_path)
    rows = pd.read_parquet(tmp_path / "out/rows/data")
    assert set(rows._split[rows._origin == "brood"]) == {"train"} and (rows._origin == "real").sum() == 10_000


def test_the_demo_shows_a_new_kind_that_only_the_queue_catches(cli, tmp_path):
    shown = cli("demo", "train.trials=2", output=tmp_path).out
    plain, queue = (
        int(re.search(rf"{name} +\d+ +(\d+)", shown)[1]) for name in ("XGBoost, by probability", "_priority")
    )
    assert queue >= 55 and plain <= 20
    assert "'payments_today'" in shown


def test_the_demo_of_a_log_gains_from_history(cli, tmp_path):
    shown = cli("demo", "train.trials=2", log=True, output=tmp_path).out
    raw, with_history = (float(re.search(rf"{name}\D+([\d.]+)", shown)[1]) for name in ("own columns", "with history"))
    assert with_history > raw + 0.2
