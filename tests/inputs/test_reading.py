"""A model reads later rows as it read its training table, in every way of scoring."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import brood_spark
from brood_spark.errors import InputError
from brood_spark.tables.levels import LevelCodes
from tests.data import payments

QUICK = {"n_estimators": 20, "learning_rate": 0.3}


def test_missing_words_and_the_decimal_mark_stay_with_the_model(any_cli, tmp_path):
    table = payments(1500).round(3)
    gone = np.random.default_rng(0).random(1500) < 0.1 + 0.6 * table.label
    table = table.assign(noise=table.noise.mask(gone), amount=(table.amount / 100 + 1).round(3))
    written = table.assign(amount=table.amount.map("{:.3f}".format).str.replace(".", ","))  # 1,234 is ambiguous
    written.to_csv(path := tmp_path / "rows.csv", index=False, sep=";", decimal=",", na_rep="-999")
    settings = ("csv.missing=-999", "csv.decimal=,", "xgboost.n_estimators=20")
    any_cli("train", *settings, input=path, label="label", method="none", output=tmp_path / "model")
    model = brood_spark.load_model(tmp_path / "model")
    expected = model.predict(table).probability
    assert expected[gone].mean() > 3 * expected[~gone].mean()

    any_cli("predict", model=tmp_path / "model", input=path, output=tmp_path / "scores")
    text = pd.read_csv(path, sep=";", dtype=str)
    for scored in (
        pd.read_parquet(tmp_path / "scores" / "data"),
        model.predict(text),
        model.predict(pd.read_csv(path, sep=";", decimal=",")),  # -999 arrives as a number
        model.predict(table.astype(str)),  # another system, which shows its own decimal mark
    ):
        np.testing.assert_allclose(scored.probability, expected)
    singly = [model.predict_one(row)["probability"] for row in text[:30].to_dict("records")]
    np.testing.assert_allclose(singly, expected[:30])
    np.testing.assert_allclose(model.explain(text[:30]), model.explain(table[:30]))


@pytest.mark.parametrize(
    ("levels", "value", "code"),
    [
        (["0742", "5411"], 742, 1),
        (["0742", "5411"], 742.0, 1),
        (["0742", "5411"], "05411", 2),
        (["0742", "742"], 742, 2),
        (["0742", "742"], "0742", 1),
        (["00742", "0742"], 742, -1),
        (["000", "a"], 0, 1),
        (["+3247", "a"], 3247, 1),
        (["0742"], 7420, -1),
    ],
)
def test_a_code_that_lost_its_padding_is_its_level_unless_that_is_ambiguous(levels, value, code):
    assert LevelCodes(levels).code(value) == code


@pytest.fixture(scope="module")
def model():
    table = payments(1500).rename(columns={"noise": 7}).replace({"code": {"m1": "5411", "m2": "5812", "m3": "0742"}})
    return brood_spark.train(table, "label", "none", xgboost=QUICK)


def test_codes_that_pandas_read_as_numbers_score_alike(model):
    table = payments(300).rename(columns={"noise": 7}).assign(code="0742")
    parsed = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    pd.testing.assert_series_equal(model.predict(parsed).probability, model.predict(table).probability)


@pytest.mark.parametrize(
    "amount",
    [
        *(
            "1,234.50",
            "1.234,50",
            "12,5",
            "1.234",
            "12.5",
            " 70 ",
            "-3",
            "007",
            "1e2",
            "1_0",
            "1,234",
            "N/A",
            "",
            "inf",
        ),
        *("true", "many", "١٢", None, np.nan, True, 2**70, np.float32(90), Decimal("88.25"), pd.NA, [1], b"1"),
        pd.Timestamp("2026-01-01"),
    ],
    ids=repr,
)
def test_one_row_is_read_as_a_table_of_that_row(model, amount):
    row = {"code": 742, "amount": amount, "age": 30, 7: 0.1}
    try:
        expected = model.predict(pd.DataFrame([row])).probability[0]
    except InputError:
        with pytest.raises(InputError, match="amount"):
            model.predict_one(row)
    else:
        assert model.predict_one(row)["probability"] == expected
