"""Settings, their documentation, and the checks that come before heavy work."""

import subprocess
import sys

import pytest

from brood_spark.core.settings import load, parse_assignment, validated
from brood_spark.core.settings.manual import manual
from brood_spark.engines.java import missing_java
from brood_spark.engines.local import LocalEngine
from brood_spark.engines.spark import preflight
from brood_spark.errors import InputError
from brood_spark.workflows.compare import entrants
from brood_spark.workflows.job import report_of
from tests.data import ROOT


def test_options_win_over_the_file(tmp_path):
    (tmp_path / "a.toml").write_text('\ufeffseed = 1\nlabel = "y"\n[brood]\nwidth = "knn"\n[xgboost]\neta = 0.3\n')
    own = load(
        str(tmp_path / "a.toml"),
        dict(map(parse_assignment, ["seed=2", "brood.k=7", "xgboost.max_depth=3", "label=007"])),
    )
    assert (own.seed, own.label, own.brood.width, own.brood.k, own.xgboost) == (
        2,
        "007",
        "knn",
        7,
        {"eta": 0.3, "max_depth": 3},
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"brood.widht": "knn"}, "nearest is 'brood.width'"),
        ({"ratio": 1}, "nearest is 'oversample.ratio'"),
        ({"method": "smoat"}, "nearest is 'smote'"),
        ({"brood.n_dir_max": 10**6}, "brood.n_dir_max.*256"),
        ({"brood.c_ood_1": "nan"}, "brood.c_ood_1"),
        ({"split_column": "a", "time": "b"}, "Drop one"),
    ],
)
def test_bad_settings_are_named(given, cause):
    with pytest.raises(InputError, match=cause):
        validated(given)


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_load(path):
    assert "none" in entrants(load(str(path), {}))


def test_the_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text() == manual(), "run `make docs`"


def test_the_report_holds_no_credentials():
    own = validated(
        {
            "input": "jdbc:x://me:hush@db/a?password=hush",
            "read.token": "hush",
            "mlflow.tracking_uri": "https://me:hush@ml",
        }
    )
    assert "hush" not in str(report_of("train", LocalEngine(), own, {}, {}))


def test_bad_arguments_exit_with_2_and_one_line():
    done = subprocess.run(
        [sys.executable, ROOT / "jobs" / "train.py", "--input", "a", "--output", "b"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n"), "--label" in done.stderr) == (2, "", 1, True)


def test_missing_java_gets_one_line(monkeypatch, tmp_path):
    assert missing_java() is None
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "apt install" in missing_java()


def test_slots_and_dynamic_allocation(engine, monkeypatch):
    with pytest.raises(InputError, match="2 task slots"):
        preflight.with_workers_checked(engine, validated({"engine.workers": 3}))
    monkeypatch.setattr(engine, "setting", lambda key: "true")
    assert preflight.with_workers_checked(engine, validated()).engine.workers == 1
    with pytest.raises(InputError, match=r"spark\.dynamicAllocation\.enabled=false"):
        preflight.with_workers_checked(engine, validated({"engine.workers": 2}))


def test_another_version_on_the_executors_is_refused(engine, monkeypatch):
    monkeypatch.setattr(engine, "setting", lambda key: "")
    monkeypatch.setattr("brood_spark.__version__", "9.9.9")
    with pytest.raises(InputError, match=r"brood_spark 9\.9\.9"):
        preflight.check_executors(engine)
