"""A stored model at work: every kind of table, single rows, reasons, drift and the format."""

import itertools
import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import special

import brood_spark
from brood_spark.errors import InputError
from brood_spark.learners.linear import Linear
from brood_spark.tables.schema import Features
from tests.data import ROOT, payments

TABLE = payments().assign(mcc=[5411, 5812, 7995] * 1000, member=[True, False] * 1500)
FORMAT_1 = ROOT / "tests" / "stored" / "model-v1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "out"
    settings = {"features": {"categorical": ["mcc"]}, "xgboost": {"n_estimators": 25, "learning_rate": 0.3}}
    brood_spark.train(TABLE, "label", output=folder, train={"trials": 3}, **settings)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return brood_spark.load_model(folder)


def test_every_spelling_and_format_scores_the_same(any_cli, folder, model, tmp_path):
    rows = TABLE[:300]
    respelt = rows.assign(
        mcc=rows.mcc * 1.0, member=rows.member * 1, code=rows.code + " ", amount=rows.amount.astype(str)
    )
    respelt.to_csv(tmp_path / "a.csv", index=False)
    respelt.to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv", "a.parquet"):
        any_cli("predict", model=folder, input=tmp_path / name, output=tmp_path / f"{name}.out")
        pd.testing.assert_series_equal(
            pd.read_parquet(tmp_path / f"{name}.out" / "data").probability, model.predict(rows).probability
        )


def test_tables_come_back_as_they_went_in(model):
    rows = TABLE[:40].set_axis([7] * 40).astype({"code": "category"}).assign(odd=[{1}, "x"] * 20)
    scored = model.predict(rows)
    pd.testing.assert_frame_equal(scored[rows.columns], rows)
    arrow = pa.Table.from_pandas(rows.drop(columns="odd"), preserve_index=False)
    assert model.predict(arrow)["probability"].to_pylist() == scored.probability.tolist()
    assert list(model.predict(rows[:0])) == list(scored)
    polars = pytest.importorskip("polars")
    frame = polars.from_arrow(arrow)
    assert model.predict(frame).select(frame.columns).equals(frame)
    assert model.predict(frame)["probability"].to_list() == scored.probability.tolist()


def test_one_row_scores_as_it_does_in_a_table(model):
    rows = TABLE[:6].assign(amount=[1e6, np.nan, np.inf, 5, 6, 7], code=["m1", "m2", "m3", "new", None, "m1"])
    for row, expected in zip(rows.to_dict("records"), model.predict(rows).iloc[:, -6:].to_dict("records"), strict=True):
        found = model.predict_one(row)
        assert found.pop("_novel_columns") == list(expected.pop("_novel_columns"))
        assert found == pytest.approx(expected)
    for row, cause in (
        ({"code": "m1"}, "needs the feature 'amount'"),
        ({**TABLE.iloc[0], "age": "old"}, "'age'.*'old'"),
    ):
        with pytest.raises(InputError, match=cause):
            model.predict_one(row)


def test_explanations_add_up_and_reasons_are_their_largest(model):
    rows = pd.concat([TABLE[:60], TABLE[:20].assign(noise=99.0)], ignore_index=True)
    parts, scored = model.explain(rows), model.predict(rows, reasons=2)
    np.testing.assert_allclose(special.expit(parts.sum(axis=1)), scored.probability, atol=1e-6)
    assert (parts["_guard"][60:] > 0).any() and (parts["_guard"][~scored["_novel"]] == 0).all()
    for number, reasons in enumerate(scored["_reasons"]):
        largest = parts.loc[number, model.features].nlargest(2).loc[lambda values: values > 0]
        assert [(reason["feature"], reason["contribution"]) for reason in reasons] == list(largest.items())
        for reason in reasons:
            assert reason["value"] == str(rows.loc[number, reason["feature"]]).lower().removesuffix(".0")


def test_a_linear_members_contributions_are_shapley_values(model):
    from brood_spark.engines.local import Local
    from brood_spark.learners.examples import Examples
    from brood_spark.learners.linear import fit_linear

    matrix = TABLE[["amount", "age", "noise"]][:300].to_numpy("f4", copy=True)
    matrix[::7, 1] = np.nan
    rows = Examples(matrix, TABLE.label[:300].to_numpy("f4"), np.ones(300, "f4"), np.zeros(300, "i1"), np.arange(300))
    linear: Linear = fit_linear(Local([rows]), 1.0, np.array([0, 1, 0]))
    assert linear.slopes[1] == 0  # age lowers the odds, and may only raise them

    def worth(known):
        return linear.margins(np.where(np.isin(range(3), known), matrix[7], matrix)).mean()

    orders = list(itertools.permutations(range(3)))
    shapley = [
        sum(worth(order[: order.index(i) + 1]) - worth(order[: order.index(i)]) for order in orders) / math.factorial(3)
        for i in range(3)
    ]
    np.testing.assert_allclose(linear.contributions(matrix[7:8])[0], [*shapley, worth(())], atol=1e-6)


@pytest.mark.parametrize("change", [{"amount": np.nan}, {"code": "renamed"}])
def test_a_broken_feed_is_refused_unless_it_is_accepted(cli, folder, model, tmp_path, change):
    broken, name = TABLE[:400].assign(**change), next(iter(change))
    with pytest.raises(InputError, match=f"'{name}' is null or unseen in 100%.*accept_drift=True"):
        model.predict(broken)
    assert model.predict(broken[:199])["_novel"].all()
    broken.to_parquet(tmp_path / "in.parquet")
    options = {"model": folder, "input": tmp_path / "in.parquet", "output": tmp_path / "out"}
    assert name in cli("predict", **options).error and not (tmp_path / "out").exists()
    drift = cli("predict", "predict.accept_drift=true", **options).report["drift"]
    assert (next(iter(drift["features"])), drift["novel_share"]) == (name, 1)


def test_a_new_null_is_scored_as_the_median(model):
    rows = TABLE[:100]
    nulled = model.model.predict(model.model.schema.features(pa.Table.from_pandas(rows.assign(age=np.nan))))
    assert np.unique(nulled.filled.x[:, 1]) == pytest.approx(TABLE.age.median(), abs=3)
    np.testing.assert_array_equal(nulled.margins, model.model.ensemble.margins(Features(*nulled.filled)))


def test_scoring_imports_neither_spark_numba_nor_matplotlib(folder):
    script = (
        "import sys, pandas, brood_spark; model = brood_spark.load_model(sys.argv[1]);"
        "row = dict(code='m1', amount=9.5, age=30, noise=0, mcc=5411, member=True);"
        "model.predict_one(row), model.predict(pandas.DataFrame([row]), reasons=1);"
        "print({'pyspark', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder], cwd=ROOT, text=True) == "set()\n"


def test_trees_of_a_later_xgboost_are_refused(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("xgboost.__version__", "3.0.5")
    for stored in (folder, FORMAT_1):
        with pytest.raises(InputError, match=r"need XGBoost 3\.\d+ or later, and this is 3\.0\.5"):
            brood_spark.load_model(stored)


def test_format_1_keeps_its_scores_when_saved_again_and_says_what_it_cannot_do(cli, tmp_path):
    rows = pd.read_csv(FORMAT_1.with_suffix(".csv"), float_precision="round_trip")
    brood_spark.load_model(FORMAT_1).save(tmp_path / "again")
    model = brood_spark.load_model(tmp_path / "again")
    pd.testing.assert_frame_equal(model.predict(rows.iloc[:, :-2]), rows, rtol=1e-6)
    assert (tmp_path / "again" / "report.json").read_text() == json.dumps(model.report, indent=1)
    with pytest.raises(InputError, match="Train it again"):
        model.explain(rows)
    shutil.copy(FORMAT_1.with_suffix(".csv"), tmp_path / "rows.csv")
    assert cli("evaluate", model=FORMAT_1, input=tmp_path / "rows.csv", output=tmp_path / "out").report["drift"] is None


def test_format_2_keeps_its_scores_and_its_guard():
    stored = FORMAT_1.with_name("model-v2")
    rows = pd.read_csv(stored.with_suffix(".csv"), float_precision="round_trip")
    found = brood_spark.load_model(stored).predict(rows[["amount", "account_days", "shop", "fraud"]])
    pd.testing.assert_frame_equal(found[rows.columns], rows, rtol=1e-6, check_dtype=False)
