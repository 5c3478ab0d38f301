"""Reasons in a lender's own words, and the settings that change how a stored model is used."""

import numpy as np
import pandas as pd
import pytest

import brood_spark
from brood_spark.errors import InputError
from tests.data import payments

CODES = {"names": {"amount": "The payment", "code": "The payment"}, "hidden": ["age"]}
ROWS = payments(200, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coded") / "model"
    brood_spark.train(payments(), "label", "none", codes=CODES, xgboost={"n_estimators": 20}, output=folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return brood_spark.load_model(folder)


def test_reasons_add_up_features_with_one_text_hide_others_and_only_raise(model):
    parts = model.explain(ROWS)
    sums = pd.DataFrame({"The payment": parts.amount + parts.code, "noise": parts.noise})
    given = model.predict(ROWS, reasons=4)._reasons
    assert {len(reasons) for reasons in given} == {0, 1, 2}
    for number, reasons in given.items():
        expected = sums.loc[number].sort_values(ascending=False).loc[lambda values: values > 0]
        assert [reason["reason"] for reason in reasons] == list(expected.index)
        assert [reason["contribution"] for reason in reasons] == pytest.approx(list(expected))
        for reason in reasons:
            leader = parts.loc[number, ["amount", "code"]].idxmax()
            assert reason["feature"] == ("noise" if reason["reason"] == "noise" else leader)


def test_one_row_gets_the_reasons_of_a_table(model):
    for rows in (ROWS[:30], ROWS[:30].astype(str)):
        for row, expected in zip(rows.to_dict("records"), model.predict(rows, reasons=2)._reasons, strict=True):
            assert model.predict_one(row, reasons=2)["_reasons"] == [pytest.approx(reason) for reason in expected]


def test_a_code_for_no_feature_is_refused():
    with pytest.raises(InputError, match=r"codes\.hidden names 'agee'.*'age'"):
        brood_spark.train(payments(), "label", codes={"hidden": ["agee"]})


def test_another_threshold_holds_in_every_way_of_scoring(cli, folder, model, tmp_path):
    expected = (model.predict(ROWS).probability >= 0.05).astype(int)
    assert not expected.equals(model.predict(ROWS).prediction)
    assert model.predict(ROWS, threshold=0.05).prediction.equals(expected)
    assert [model.predict_one(row, threshold=0.05)["prediction"] for row in ROWS.to_dict("records")] == list(expected)
    assert model.evaluate(ROWS, threshold=0.05)["flagged"] == expected.sum()
    ROWS.to_parquet(tmp_path / "rows.parquet")
    for command in ("predict", "evaluate"):
        options = {"model": folder, "input": tmp_path / "rows.parquet", "output": tmp_path / command}
        assert cli(command, "predict.threshold=0.05", **options).report["flagged"] == expected.sum()


def test_an_absent_key_is_refused_unless_the_model_reads_it_as_null(model):
    row = {"amount": 50, "code": "m1", "age": 30}
    with pytest.raises(InputError, match=r"'noise'.*absent_is_null"):
        model.predict_one(row)
    lenient = brood_spark.train(payments(), "label", "none", predict={"absent_is_null": True})
    assert lenient.predict_one(row) == lenient.predict_one(row | {"noise": np.nan})


def test_a_setting_that_a_command_ignores_is_refused_but_not_in_a_shared_file(cli, folder, tmp_path):
    ROWS.to_parquet(tmp_path / "rows.parquet")
    options = {"model": folder, "input": tmp_path / "rows.parquet", "output": tmp_path / "out"}
    assert "no use for the setting train.alert_budget" in cli("predict", "train.alert_budget=0.01", **options).error
    (tmp_path / "shared.toml").write_text("[train]\nalert_budget = 0.01\n")
    assert cli("predict", **options, config=tmp_path / "shared.toml").status == 0
