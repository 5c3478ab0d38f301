"""The commands of docs/walkthrough.md, as they stand, and the demo."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from tests.data import ROOT


def test_the_walkthrough_runs_without_java(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "walkthrough.md").read_text(), re.DOTALL))
    environment = {"PATH": str(Path(sys.executable).parent), "JAVA_HOME": str(tmp_path), "HOME": str(Path.home())}
    done = subprocess.run(["/bin/sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    trained, april = (json.loads((tmp_path / "out" / name / "report.json").read_text()) for name in ("model", "april"))
    assert trained["metrics"]["test"]["money_saved"] > 0
    assert (next(iter(april["drift"]["features"])), len(april["segments"]["paid_at"])) == ("amount", 30)
    assert pd.read_parquet(tmp_path / "out" / "scores" / "data")["_reasons"].map(len).eq(3).all()


def test_the_demo_shows_a_new_kind_that_only_the_queue_catches(cli, tmp_path):
    shown = cli("demo", "train.trials=2", output=tmp_path).out
    plain, queue = (
        int(re.search(rf"{name} +\d+ +(\d+)", shown)[1]) for name in ("XGBoost, by probability", "_priority")
    )
    assert queue >= 55 and plain <= 20
    assert "'payments_today'" in shown
