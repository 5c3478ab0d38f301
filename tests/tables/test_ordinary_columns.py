"""Columns as people keep them: money, codes, ids, dates, old scores and rare types."""

import datetime
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import brood_spark
from brood_spark.errors import InputError
from brood_spark.tables import times
from brood_spark.tables.text_types import Conversion
from tests.data import payments
from tests.tables.test_meaning import described

ROWS = 600
COUNT = np.arange(ROWS)
AMOUNTS = np.random.default_rng(0).normal(0, 3000, ROWS).round(2)
MOMENTS = pd.Series(pd.date_range("2025-10-01 09:30:15", periods=ROWS, freq="13h"))


def table_with(**columns):
    return payments(ROWS).assign(**columns)


def role_of(values, name="column", **settings):
    facts = described(table_with(**{name: values}), **settings).facts
    return facts.left_out.get(name, facts.features[name])


def continental(amount, thousands):
    return f"{amount:,.2f}".replace(",", "_").replace(".", ",").replace("_", thousands)


MONEY = {
    "$-1,200.50": "${:,.2f}".format,
    "-£1200.50": lambda amount: f"{'-' * (amount < 0)}£{abs(amount):.2f}",
    "($1,200.50)": lambda amount: f"(${-amount:,.2f})" if amount < 0 else f" ${amount:,.2f} ",
    "1.200,50 €": lambda amount: f"{continental(amount, '.')} €",
    "1 200,50 €": lambda amount: continental(amount, "\u202f") + "\u00a0€",
    "R$ 1.200,50": lambda amount: f"R$ {continental(amount, '.')}",
    "13.5%": "{}%".format,
    "13,5 %": lambda amount: f"{continental(amount, '')} %",
}


@pytest.mark.parametrize("form", MONEY)
def test_numbers_with_one_sign_are_those_numbers(form):
    table = table_with(price=list(map(MONEY[form], AMOUNTS.tolist())))
    written = described(table).as_written(pa.Table.from_pandas(table))
    assert written["price"].to_pylist() == AMOUNTS.tolist()


def test_a_conversion_reads_cells_with_or_without_the_sign():
    cells = pa.array(["$1,200.50", "7", "13.5%", "NA", "1e3"])
    assert Conversion(pa.float64())(cells).to_pylist() == [1200.5, 7, 13.5, None, 1000]
    with pytest.raises(pa.ArrowInvalid):
        Conversion(pa.float64())(pa.array(["$5 or so"]))


def test_typing_text_does_not_load_numba():
    code = (
        "import sys, pyarrow as pa; from brood_spark.tables import profile, text_types;"
        "profile.column_profile(pa.array(['$5', '1 May 2024']), 'a', True, profile.Wanted(times=['a']));"
        "text_types.Conversion(pa.float64())(pa.array(['$5'])); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_numbers_in_two_units_are_refused():
    with pytest.raises(InputError, match=r"'column'.*\$ and €"):
        role_of([f"{'$€'[i % 2]}{i}.50" for i in COUNT])
    shares = [f"{i}.5%" if i % 2 else f"0.{i}5" for i in COUNT]
    with pytest.raises(InputError, match=r"'column'.*without"):
        role_of(shares)
    assert role_of(shares, features={"numeric": ["column"]}) == "numeric"
    assert role_of([f"${i}.50" if i % 2 else "0" for i in COUNT]) == "numeric"


CATEGORICALS = {
    "diagnoses": [f"V{i % 7}" if i % 30 == 0 else f"{200 + i % 90}.{i % 9}" for i in COUNT],
    "codes that end in a letter": [f"{100 + i % 90}{'A' * int(i % 90 < 20)}" for i in COUNT],
    "percent bands": ["0%", "0%", "0%", "1 - 10%", "11 - 23%", "100%"] * 100,
    "names with 0 for none": ["0" if i % 3 else f"brand {i % 40}" for i in COUNT],
    "counts with a top band": ["0", "1", "2", "0", "1", "3+"] * 100,
}
STRAYS = {
    "one word": (COUNT % 70, ["unknown"] * 3),
    "mostly words": (COUNT % 70, ["unknown", "none"] * 200),
    "detection limits": (COUNT % 70, [f"<{i}" for i in range(20)]),
    "units": (COUNT % 70, [f"{i} kg" for i in range(20)]),
    "slips of the hand": (AMOUNTS, ["l2.5", "O7", "x1", "q9"]),
    "numbers that Excel took for dates": (AMOUNTS, [f"{i}.03.2024" for i in range(1, 28)]),
}


@pytest.mark.parametrize("kind", CATEGORICALS)
def test_codes_bands_and_names_are_categoricals(kind):
    assert role_of(CATEGORICALS[kind]) == "categorical"


@pytest.mark.parametrize("kind", STRAYS)
def test_a_measurement_with_stray_words_is_refused(kind):
    numbers, words = STRAYS[kind]
    with pytest.raises(InputError, match="'column' holds numbers, and text"):
        role_of([*words, *map(str, numbers[len(words) :])])


def test_unique_amounts_are_told_from_ids_by_their_names():
    amounts = ["num_bytes", "price_index", "PriceIndex", "number_of_views", "no_of_shares", "key_length", "row_bytes"]
    ids = ["id", "account_number", "invoice_no", "customer_index", "index", "RowNumber", "orderKey", "num_client"]
    unique = np.random.default_rng(0).choice(10**8, ROWS, replace=False)
    facts = described(table_with(**dict.fromkeys(amounts + ids, unique))).facts
    assert facts.left_out == dict.fromkeys(ids, "numbers the rows")


DATE_FORMATS = {  # each with the unit that it is exact to
    **dict.fromkeys(["%d%b%Y", "%d-%b-%y", "%A, %B %d, %Y", "%d %B %Y", "%Y/%m/%d", "%m/%d/%y", "%d.%m.%y"], "D"),
    **dict.fromkeys(["%d%m%Y", "%m%d%Y", "%b-%d-%Y", "%Y-%b-%d"], "D"),
    **dict.fromkeys(["%m/%Y", "%Y-%m", "%b %Y", "%B %Y", "%b-%y", "%b%Y", "%Y/%m", "%m%Y"], "M"),
    **dict.fromkeys(["%d%b%Y:%H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M:%S UTC"], "s"),
    "%G-W%V": "W",
}


def days_since_1970(moments):
    return (moments - pd.Timestamp(0)) / pd.Timedelta(days=1)


@pytest.mark.parametrize("form", DATE_FORMATS)
def test_dates_are_never_levels_and_can_be_read(form):
    text = MOMENTS.dt.strftime(form)
    assert role_of(text) == role_of(text.astype("category")) == "date or time"
    column = pa.array([*text, "NA", None], pa.string())
    moments = times.moments_in(column, times.chosen_reading("column", times.readings_of(column), ""))
    expected = days_since_1970(MOMENTS.dt.to_period(DATE_FORMATS[form]).dt.start_time)
    np.testing.assert_allclose(moments, [*expected, np.nan, np.nan], rtol=0, atol=1e-9)


def test_names_that_resemble_dates_stay_levels():
    assert role_of(["May", "June", "Mar"] * 200) == role_of(["market 2020", "10mar"] * 300) == "categorical"
    assert role_of(MOMENTS.dt.strftime("%Y-%m").astype("category"), features={"categorical": "column"}) == "categorical"


@pytest.mark.parametrize(("form", "unit"), [("%d%m%Y", "D"), ("%m%d%Y", "D"), ("%m%Y", "M"), ("%d%m%y", "D")])
@pytest.mark.parametrize("kind", [int, float])
def test_a_time_in_digits_is_ordered_as_dates(form, unit, kind):
    table = table_with(at=MOMENTS.dt.strftime(form).astype(kind))
    moments = described(table, time="at").rows(pa.Table.from_pandas(table)).time
    assert moments.tolist() == days_since_1970(MOMENTS.dt.to_period(unit).dt.start_time).tolist()


@pytest.mark.parametrize("values", [COUNT, 45000 + COUNT, 1_700_000_000 + 61 * COUNT, 201001 + COUNT % 12, COUNT / 7])
def test_other_numbers_are_times_in_their_own_units(values):
    assert described(table_with(at=values), time="at").time_reading == times.NUMBER


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1022026, 2012026], "day or the month"), (["09:30", "10:15"], "times of day"), (["2026-01-31", "NA"], "nulls")],
)
def test_a_time_that_cannot_be_ordered_is_refused(values, cause):
    with pytest.raises(InputError, match=f"'at'.*{cause}"):
        role_of(values * (ROWS // 2), "at", time="at")


def test_a_period_splits_by_time_and_comes_back_a_period():
    table = table_with(month=MOMENTS.dt.to_period("M"))
    result = brood_spark.resample(table, "label", "none", time="month")
    assert result.month.tolist() == table.month.tolist()
    assert result.month[result["_split"] == "train"].max() < result.month[result["_split"] == "test"].min()


def test_a_period_in_a_parquet_file_splits_by_time(cli, tmp_path):
    table_with(month=MOMENTS.dt.to_period("M"), truth=MOMENTS).to_parquet(tmp_path / "a.parquet")
    cli("resample", input=tmp_path / "a.parquet", label="label", time="month", method="none", output=tmp_path / "out")
    result = pd.read_parquet(tmp_path / "out" / "data")
    assert result.truth[result["_split"] == "train"].max() < result.truth[result["_split"] == "test"].min()


@pytest.mark.parametrize("prefix", ["", "old_"])
def test_old_scores_are_carried(prefix):
    scores = ["probability", "prediction", "_novelty", "_novel", "_priority", "probability_0", "probability_1"]
    own = ["probability_of_rain", "ticket_priority", "rain_probability"]
    columns = dict.fromkeys([*(prefix + name for name in scores), *own], AMOUNTS)
    table = table_with(**columns)
    assert described(table).facts.left_out == {prefix + name: "added by predict" for name in scores}
    assert f"{prefix}probability" in described(table, features={"numeric": f"{prefix}probability"}).schema.numeric


def test_a_lone_probability_is_the_users_own():
    assert role_of(AMOUNTS, "probability") == role_of(AMOUNTS, "prediction") == "numeric"


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="this pyarrow has no JSON type")
@pytest.mark.parametrize("where", [None, pytest.param("age > 0", marks=pytest.mark.spark)])
def test_uuid_and_json_columns_in_parquet_are_carried(request, tmp_path, where):
    cli = request.getfixturevalue("spark_cli" if where else "cli")
    keys = [uuid.UUID(int=int(i)).bytes for i in COUNT]
    table = pa.Table.from_pandas(payments(ROWS)).append_column("key", pa.array(keys, pa.uuid()))
    pq.write_table(table.append_column("details", pa.array(['{"a": 1}'] * ROWS, pa.json_())), tmp_path / "a.parquet")
    options = {"input": tmp_path / "a.parquet", "output": tmp_path / "out", **({"where": where} if where else {})}
    assert set(cli("resample", label="label", method="smote", **options).report["left_out"]) == {"key", "details"}
    result = pq.read_table(tmp_path / "out" / "data").to_pydict()
    assert {getattr(key, "bytes", key) for key in result["key"]} == set(keys)
    assert set(result["details"]) == {'{"a": 1}'}


def test_wide_integers_and_objects_are_carried():
    polars = pytest.importorskip("polars")
    wide = [2**100 + int(i) for i in COUNT]
    keys = [uuid.UUID(int=int(i)) for i in COUNT]
    frame = polars.from_pandas(payments(ROWS)).with_columns(
        wide=polars.Series(wide, dtype=polars.Int128), key=polars.Series(keys, dtype=polars.Object)
    )
    assert described(frame).facts.left_out == {"wide": "unique per row", "key": "unique per row"}
    assert brood_spark.resample(frame, "label", "none")["wide"].to_list() == wide
    result = brood_spark.resample(table_with(key=keys, wide=wide, day=datetime.date(2026, 1, 1)), "label", "smote")
    assert list(map(str, result.key[:ROWS])) == list(map(str, keys))


def test_dates_that_a_spreadsheet_saved_as_serial_numbers_are_named(caplog):
    serials = 45_292 + np.arange(100) % 30
    table = pd.DataFrame({"order_date": serials, "salary": serials, "day": serials % 7, "label": serials % 2})
    assert described(table).schema.numeric == ["order_date", "salary", "day"]
    assert [message.split()[0] for message in caplog.messages if "serial dates" in message] == ["'order_date'"]
