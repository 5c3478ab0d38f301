"""A stored model loads whole and scores rightly, or is refused."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xgboost

import brood_spark
from brood_spark.errors import InputError
from brood_spark.learners.trees import nodes
from brood_spark.learners.trees.predictor import Trees
from tests.data import ROOT, payments

QUICK = {"n_estimators": 10}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for seed in (0, 1):
        brood_spark.train(payments(1000, seed), "label", "none", xgboost=QUICK, output=root / str(seed))
    return root / "0", root / "1"


@pytest.mark.parametrize("name", ["trees-0.ubj", "guard.json", "guard.npz", "model.json"])
def test_a_file_of_another_model_is_refused(folders, tmp_path, name):
    mixed = shutil.copytree(folders[0], tmp_path / "mixed")
    shutil.copy(folders[1] / "model" / name, mixed / "model" / name)
    with pytest.raises(InputError, match=r"damaged .*is not the file that model\.json was saved with"):
        brood_spark.load_model(mixed)


@pytest.mark.parametrize("kept", [0, 1, 500])
@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_trees_that_are_cut_short_are_refused_in_every_format(folders, tmp_path, format_version, kept):
    stored = folders[0] if format_version == 3 else ROOT / "tests" / "stored" / f"model-v{format_version}"
    trees = shutil.copytree(stored, tmp_path / "cut") / "model" / "trees-0.ubj"
    trees.write_bytes(trees.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        brood_spark.load_model(tmp_path / "cut")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_model_that_has_scored_scores_alike_after_a_fork(folders, tmp_path):
    payments(5000, 2).to_parquet(tmp_path / "rows.parquet")
    script = """
import os, signal, sys, pandas, brood_spark
model, unused, rows = brood_spark.load_model(sys.argv[1]), brood_spark.load_model(sys.argv[1]), pandas.read_parquet(sys.argv[2])
expected = model.predict(rows).probability
if not (child := os.fork()):
    signal.alarm(60)
    one = unused.predict_one(rows.iloc[0].to_dict())["probability"]
    again = brood_spark.load_model(sys.argv[1]).predict(rows).probability
    os._exit(int(not (model.predict(rows).probability.equals(expected) and again.equals(expected) and one == expected[0])))
print(os.waitpid(child, 0)[1])
"""  # noqa: E501
    command = [sys.executable, "-c", script, folders[0], tmp_path / "rows.parquet"]
    assert subprocess.check_output(command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "2"}, text=True) == "0\n"


def test_a_worker_with_an_older_xgboost_refuses_to_score(folders, monkeypatch):
    sent = pickle.dumps(brood_spark.load_model(folders[0]))
    monkeypatch.setattr("xgboost.__version__", "3.0.5")
    with pytest.raises(InputError, match=r"this is 3\.0\.5.*on the executors too"):
        pickle.loads(sent).predict(payments(10))


@pytest.fixture(scope="module")
def dart():
    x = np.random.default_rng(0).normal(size=(300, 2))
    params = {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.5, "nthread": 1}
    return xgboost.train(params, xgboost.DMatrix(x, x[:, 0] > 0.5), 8)


def test_darts_weights_are_read_from_either_place_and_never_assumed(dart):
    stored = json.loads(dart.save_raw("json"))["learner"]["gradient_booster"]
    weights = stored.get("weight_drop") or stored["model"]["weight_drop"]
    assert min(weights) < 0.9
    for layout in ({"name": "dart", "weight_drop": weights}, {"name": "gbtree", "model": {"weight_drop": weights}}):
        assert nodes._tree_weights(layout, 8).tolist() == weights
    with pytest.raises(KeyError):
        nodes._tree_weights({"name": "dart"}, 8)


def test_trees_that_are_unpacked_wrongly_are_refused(dart, monkeypatch):
    monkeypatch.setattr(nodes, "_tree_weights", lambda booster, count: np.ones(count))
    with pytest.raises(InputError, match="misreads"):
        Trees(bytes(dart.save_raw("ubj"))).margins_of_one(np.zeros((1, 2), "f4"))
