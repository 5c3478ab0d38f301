"""Dates and durations as features."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import brood_spark
from brood_spark.encoders.dates import calendar_part
from brood_spark.errors import InputError
from brood_spark.model.onnx import to_onnx

OPTIONS = {"train": {"trials": 1}, "xgboost": {"n_estimators": 40, "learning_rate": 0.3}}


def bookings(n, seed, start="2024-01-01"):
    """Fraud is common at night, on Sundays and in an account's first fortnight. Also returns the true log-odds."""
    random = np.random.default_rng(seed)
    paid = pd.Timestamp(start) + pd.to_timedelta(np.sort(random.integers(800 * 86_400, size=n)), unit="s")
    age = pd.to_timedelta(random.exponential(150, n), unit="D")
    odds = -5 + 4 * (age.days < 14) + 3 * (paid.hour < 4) + 2 * (paid.weekday == 6)
    table = pd.DataFrame({"paid_at": paid, "opened": (paid - age).strftime("%d/%m/%Y"), "amount": random.random(n)})
    return table.assign(label=random.random(n) < special.expit(odds)), odds


@pytest.fixture(scope="module")
def model():
    return brood_spark.train(bookings(4000, 0)[0], "label", time="paid_at", **OPTIONS)


@pytest.fixture(scope="module")
def later():
    return bookings(3000, 1, "2027-01-01")


@pytest.mark.parametrize("part", ["hour", "weekday", "day", "month"])
def test_calendar_parts_equal_pandas(part):
    seconds = np.random.default_rng(0).integers(-8e9, 8e9, 20_000) // 3600 * 3600
    expected = getattr(pd.to_datetime(seconds, unit="s"), part)
    np.testing.assert_array_equal(calendar_part(seconds.astype(float), part, np.floor), expected)


def test_later_dates_are_used_and_are_neither_novel_nor_drift(model, later):
    table, odds = later
    scored = model.predict(table)
    assert roc_auc_score(table.label, scored.probability) > roc_auc_score(table.label, odds) - 0.03
    assert scored._novel.mean() < 0.03
    report = model.evaluate(table)
    assert max(report["drift"]["score"], *report["drift"]["features"].values()) < 0.1
    assert report["outside_training_range"] < 0.01
    assert model.report["features"]["opened"] == "date" and model.report["guard"]["left_out"] == []


def test_every_spelling_of_an_instant_and_every_way_of_scoring_agree(model, later):
    table = later[0][:40].assign(opened=lambda rows: rows.opened.mask(rows.index == 3))
    expected = model.predict(table).probability
    in_tokyo = table.paid_at.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    opened = pd.to_datetime(table.opened, dayfirst=True)
    for respelt in (
        table,
        table.assign(paid_at=in_tokyo, opened=opened),
        table.assign(paid_at=in_tokyo.map(pd.Timestamp.isoformat), opened=opened.dt.strftime("%Y-%m-%d")),
        table.assign(paid_at=table.paid_at.astype(str), opened=opened.dt.strftime("%d %b %Y")),
    ):
        pd.testing.assert_series_equal(model.predict(respelt).probability, expected)
        assert [model.predict_one(row)["probability"] for row in respelt[:8].to_dict("records")] == list(expected[:8])
    np.testing.assert_allclose(special.expit(model.explain(table).sum(axis=1)), expected, atol=1e-6)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model.model))
    np.testing.assert_allclose(session.run(None, model.onnx_inputs(table))[0], expected, atol=1e-5)


@pytest.mark.parametrize("value", ["soon", "31/02/2027", 5.5])
def test_a_date_that_cannot_be_read_is_refused_by_name(model, later, value):
    table = later[0][:5].assign(opened=lambda rows: rows.opened.mask(rows.index == 0, value))
    with pytest.raises(InputError, match="'opened' held dates"):
        model.predict(table)
    with pytest.raises(InputError, match="'opened' held dates"):
        model.predict_one(table.iloc[0].to_dict())


def test_a_date_that_is_known_only_after_the_outcome_is_left_out_and_named():
    table, _ = bookings(2000, 0)
    table["chargeback_at"] = (table.paid_at + pd.Timedelta("9D")).where(table.label & (table.amount < 0.6))
    model = brood_spark.train(table, "label", **OPTIONS)
    assert list(model.report["suspects"]) == ["chargeback_at"]
    assert set(model.features) == {"amount", "paid_at", "opened"}


def test_the_commands_read_dates_and_durations_and_give_them_back(any_cli, tmp_path):
    table, _ = bookings(1500, 0)
    table["waited"] = pd.to_timedelta(np.where(table.label, 50, 0) + table.amount * 80, unit="m").round("s")
    table.to_parquet(path := tmp_path / "rows.parquet", coerce_timestamps="us")
    trained = any_cli("train", "train.trials=1", input=path, label="label", output=tmp_path / "model")
    assert trained.report["features"]["waited"] == "numeric" and trained.report["importance"]["waited"] > 0.2
    any_cli("predict", model=tmp_path / "model", input=path, output=tmp_path / "scores")
    scored = pd.read_parquet(tmp_path / "scores" / "data")
    pd.testing.assert_frame_equal(scored[table.columns], table, check_dtype=False)
    np.testing.assert_allclose(
        scored.probability, brood_spark.load_model(tmp_path / "model").predict(table).probability
    )


def test_a_named_method_and_an_excluded_date_need_no_date_at_predict():
    table, _ = bookings(1000, 0)
    assert brood_spark.train(table, "label", "none", time="paid_at").features == ["amount"]
    assert brood_spark.train(table, "label", time="paid_at", exclude=["paid_at", "opened"], **OPTIONS).features == [
        "amount"
    ]
