"""`train`, `predict` and `compare`, with real Spark and real XGBoost."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import brood_spark
from brood_spark.errors import InputError
from brood_spark.model.storage import files_of
from tests.data import ROOT, blobs, frame_of

FIXTURE = ROOT / "tests" / "stored" / "model-v1"
QUICK = {"n_estimators": 30}


@pytest.fixture
def table():
    return (
        brood_spark.example_payments(3000)
        .assign(part=["train", "train", "valid", "test"] * 750)
        .rename(columns={"amount": "<b>a.m$t$"})
    )


def test_train_on_two_workers_then_predict(cli, spark, table, tmp_path, to_spark):
    table.to_parquet(tmp_path / "in.parquet")
    options = {"input": tmp_path / "in.parquet", "label": "fraud", "split_column": "part", "method": "brood"}
    report = cli("train", "engine.workers=2", "xgboost.n_estimators=20", **options, output=tmp_path / "model").report
    assert [own["real"] > 600 and own["brood"] > 0 for own in report["workers"]] == [True, True]
    assert {origin: sum(own[origin] for own in report["workers"]) for origin in ("real", "brood")} == report["rows"]
    assert report["rows"]["real"] == 1500
    assert report["left_out"] == {"payment_id": "numbers the rows"}
    page = (tmp_path / "model" / "report.html").read_text()
    assert (
        "&lt;b&gt;a.m$t$" in page
        and "<b>a.m" not in page
        and "http" not in page.replace("base64", " ").split("<img")[0]
    )

    fresh = table[table.part == "test"].iloc[:, ::-1].assign(extra=2**62 + 1)
    fresh.to_csv(tmp_path / "new.csv", index=False)
    predicted = cli("predict", model=tmp_path / "model", input=tmp_path / "new.csv", output=tmp_path / "scored")
    scored = pd.read_parquet(tmp_path / "scored" / "data")
    model = brood_spark.load_model(tmp_path / "model")
    pd.testing.assert_frame_equal(scored.iloc[:, -7:], model.predict(fresh).iloc[:, -7:].reset_index(drop=True))
    assert report["metrics"]["test"]["ap"] == pytest.approx(average_precision_score(scored.fraud, scored.probability))
    assert report["metrics"]["test"]["roc_auc"] == pytest.approx(roc_auc_score(scored.fraud, scored.probability))
    numeric = table[table.part == "train"][[name for name, role in report["features"].items() if role == "numeric"]]
    outside = ((fresh[numeric.columns] < numeric.min()) | (fresh[numeric.columns] > numeric.max())).any(axis=1)
    assert predicted.report["outside_training_range"] == outside.mean()

    assert model.predict(to_spark(fresh.assign(merchant="new"))).where("probability > 0").count() == len(fresh)
    for frame in (fresh.drop(columns="hour"), to_spark(fresh.drop(columns="hour")), fresh.assign(hour="noon")):
        with pytest.raises(InputError, match="'hour'"):
            model.predict(frame)


def test_test_rows_cannot_change_the_model(table, to_spark, tmp_path):
    test = table.part == "test"
    changed = table.assign(
        fraud=table.fraud.mask(test, np.arange(3000) // 4 % 2),
        hour=table.hour.mask(test, 999),
        merchant=table.merchant.mask(test, "aaa"),
    )
    settings = {"split_column": "part", "train": {"trials": 5}, "xgboost": QUICK}
    one, other = (
        brood_spark.train(to_spark(own).repartition(n), "fraud", **settings) for own, n in ((table, 1), (changed, 3))
    )
    assert files_of(one.model) == files_of(other.model)
    assert one.report["metrics"]["test"] != other.report["metrics"]["test"]
    assert len(one.report["trials"]) == 5
    one.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(brood_spark.load_model(tmp_path / "saved").predict(table), one.predict(table))


def test_the_verdict_claims_no_gain_on_noise():
    X, y = blobs(3000)
    noise = frame_of(X, np.random.default_rng(1).permutation(y))
    assert brood_spark.train(noise, "label", train={"trials": 3}).report["verdict"]["outcome"] == "no clear difference"


def test_the_verdict_claims_a_gain_where_there_is_one():
    """Later fraud lies beyond all earlier data, on the side where plain trees have seen honest rows alone."""
    random, time = np.random.default_rng(0), np.arange(3000)
    X, y = random.normal(size=(3000, 2)), (random.random(3000) < 0.05).astype(int)
    X[:, 0] += y * np.where(time < 2400, 2, -8)
    table = frame_of(X, y).assign(time=time)
    report = brood_spark.train(
        table, "label", "brood", time="time", brood={"query": "all", "c_ood_0": 15, "c_ood_1": 15}
    ).report
    assert report["verdict"]["outcome"] == "better"
    assert report["pushes"][0]["probability"][0] > 5 * report["pushes"][0]["baseline"][0]


def test_one_class_against_the_rest():
    X, y = blobs()
    table = frame_of(X, np.where(y, "late", ["a", "b"] * 200))
    model = brood_spark.train(table, "label", "none", positive="late", xgboost=QUICK)
    assert set(model.predict(table).prediction) == {"late", "not late"}


def test_compare_over_two_tables(cli, tmp_path):
    for seed in (0, 1):
        frame_of(*blobs(seed=seed)).to_parquet(tmp_path / f"{seed}.parquet")
    settings = [
        "compare.learners=xgboost,logistic",
        "compare.folds=3",
        "xgboost.n_estimators=5",
        "compare.grid.brood.c_ood_1=[1, 5]",
    ]
    inputs = f"compare --input {tmp_path}/0.parquet --input {tmp_path}/1.parquet"
    report = cli(inputs, *settings, label="label", methods="smote,brood", output=tmp_path / "out").report
    scores = pd.DataFrame(report["scores"])
    assert len(scores) == len(scores[["input", "learner", "method", "fold"]].drop_duplicates()) == 2 * 2 * 3 * 3
    assert scores.roc_auc.between(0.6, 1).all()
    assert all(("brood.c_ood_1" in own.choices) == (own.method == "brood") for own in scores.itertuples())
    assert sum(report["ranks"]["xgboost"]["mean_ranks"].values()) == 6
    assert "Nemenyi" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("methods", ["none", "auto"])
def test_compare_on_one_table_draws_the_curves(cli, tmp_path, methods):
    frame_of(*blobs()).to_parquet(tmp_path / "in.parquet")
    settings = ["compare.folds=3", "xgboost.n_estimators=5", "train.trials=2"]
    done = cli(
        "compare", *settings, input=tmp_path / "in.parquet", label="label", methods=methods, output=tmp_path / "out"
    )
    assert done.report["verdict"]["method"] == methods
    assert (tmp_path / "out" / "report.html").read_text().count("<img") == 3


@pytest.mark.slow
def test_trials_score_the_same_in_tasks_and_across_the_cluster(spark_cli, tmp_path):
    cli = spark_cli
    frame_of(*blobs()).to_parquet(tmp_path / "in.parquet")
    settings = ["compare.folds=3", "xgboost.n_estimators=5", "train.trials=3", "compare.learners=xgboost,logistic"]
    options = {"input": tmp_path / "in.parquet", "label": "label", "methods": "smote,brood"}
    runs = (
        cli("compare", *settings, f"engine.task_values={size}", **options, output=tmp_path / str(size))
        for size in (0, 10**6)
    )
    across, in_tasks = (pd.DataFrame(run.report["scores"])[["method", "fold", "ap", "log_loss"]] for run in runs)
    pd.testing.assert_frame_equal(across, in_tasks)


def test_a_stored_model_still_gives_its_scores_without_java(tmp_path):
    script = (
        "import sys, pandas, brood_spark, brood_spark.sklearn;"
        "rows = pandas.read_csv(sys.argv[1] + '.csv', float_precision='round_trip');"
        "found = brood_spark.load_model(sys.argv[1]).predict(rows.iloc[:, :-2]);"
        "pandas.testing.assert_frame_equal(found, rows, rtol=1e-6)"
    )
    without_java = os.environ | {"PATH": str(tmp_path), "JAVA_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script, FIXTURE], env=without_java, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_newer_damaged_and_unfinished_models_are_refused(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "copy")
    stored = json.loads((folder / "model" / "model.json").read_text())
    for text, cause in ((json.dumps(stored | {"format_version": 4}), "format_version 4.*Upgrade"), ("{", "damaged")):
        (folder / "model" / "model.json").write_text(text)
        with pytest.raises(InputError, match=cause):
            brood_spark.load_model(folder)
    (folder / "_SUCCESS").unlink()
    with pytest.raises(InputError, match="_SUCCESS"):
        brood_spark.load_model(folder)
