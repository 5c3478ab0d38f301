"""One table means the same, however it is stored."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost

import brood_spark
from brood_spark.core.settings import validated
from brood_spark.errors import InputError
from brood_spark.tables import profile
from brood_spark.tables.containers import container_of
from brood_spark.tables.describe import describe
from brood_spark.tables.frames import arrow_source
from brood_spark.tables.hashes import hash_groups, hash_rows
from brood_spark.tables.levels import LevelCodes, levels_of
from tests.data import ROOT, in_order, mixed, payments
from tests.tables.reading import source_of

RELEASED = json.loads((ROOT / "tests" / "stored" / "resampled-v1.json").read_text())


def described(table, **settings):
    return describe(container_of(table).source(), validated({"label": "label"}, settings))


def clean_table():
    return mixed().assign(
        customer=[f"c{i % 47}" for i in range(330)], account=np.arange(330) % 53, at=np.arange(330) // 3
    )


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("name", RELEASED["resample"])
def test_roles_splits_and_samples_are_those_of_the_first_release(any_cli, tmp_path, kind, name):
    expected = RELEASED["resample"][name]
    getattr(clean_table(), f"to_{kind}")(path := tmp_path / f"in.{kind}", index=False)
    report = any_cli("resample", *expected["settings"], input=path, label="label", output=tmp_path / "out").report
    found = pd.read_parquet(tmp_path / "out" / "data")
    assert (report["features"], report["rows"], report["split"]) == (
        expected["features"],
        expected["rows"],
        expected["split"],
    )
    parents = int(found["_parent"].to_numpy().sum())
    amounts = pytest.approx(found.amount[found["_origin"] != "real"].sum(), rel=1e-12)
    # With weights of evidence, that release has one result with AVX-512 and another without (docs/limits.md).
    assert {"parents": parents, "amounts": amounts} in expected["samples"]


@pytest.mark.skipif(not xgboost.__version__.startswith("3.2."), reason="the stored figure is from XGBoost 3.2's trees")
def test_the_default_split_is_that_of_the_first_release(any_frame):
    report = brood_spark.train(
        any_frame(payments()), "label", "none", guard={"enabled": False}, train={"refit": False}
    ).report
    assert report["baseline"]["test"]["ap"] == pytest.approx(RELEASED["test_ap"], rel=1e-6)


def test_text_gets_the_role_that_it_has_in_csv(local, tmp_path):
    table = payments(300).assign(
        day=[f"2026-03-{i % 28 + 1:02}" for i in range(300)], flag=["True", "False", "NA"] * 100
    )
    table = table.assign(amount=table.amount.astype(str), zip=["007", "012"] * 150)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    table.to_parquet(tmp_path / "t.parquet")
    found = [
        describe(source_of(local, tmp_path / f"t.{kind}"), validated({"label": "label"}))
        for kind in ("csv", "jsonl", "parquet")
    ]
    for description in (*found, described(table)):
        assert description.schema.numeric == ["amount", "age", "noise"]
        assert description.schema.levels == [["m1", "m2", "m3"], ["false", "true"], ["007", "012"]]
        assert description.facts.left_out == {"day": "date or time"}
    assert described(table.astype({"amount": "category"})).facts.features["amount"] == "categorical"


def test_typed_text_may_hold_a_few_bands_but_no_words_among_many_numbers():
    table = payments(300).assign(band=["1", "2", "3", "4", ">4"] * 60)
    assert described(table).facts.features["band"] == "categorical"
    with pytest.raises(InputError, match=r"'amount'.*'unknown'"):
        described(table.assign(amount=table.amount.astype(str).mask(table.index == 3, "unknown")))


def test_counters_and_ids(monkeypatch):
    monkeypatch.setattr(profile, "TALLIED_VALUES", 10)  # so that they are counted in a pass of their own
    random = np.random.default_rng(0)
    table = payments(300).assign(
        seq=np.sort(random.choice(450, 300, replace=False)) + 1000.0,
        seconds=1_700_000_000 + np.arange(300) * 61,
        shopId=np.arange(300) % 40,
        terminal_key=np.arange(300) % 7 * 1.0,
        paid=np.arange(300) % 9,
    )
    roles = described(table).facts.features
    assert [roles[name] for name in table.columns[-5:]] == [
        "carried",
        "numeric",
        "categorical",
        "categorical",
        "numeric",
    ]
    roles = described(table, features={"numeric": ["seq", "shopId"]}).facts.features
    assert (roles["seq"], roles["shopId"]) == ("numeric", "numeric")


def test_one_level_in_many_spellings():
    levels = levels_of([5411, "5411.0", " 5411 ", True, "1", "", None, "Gent ", 1.5, "1.10", "1.1", float("nan")])
    assert levels == ["1", "1.1", "1.10", "1.5", "5411", "Gent"]
    values = [5411.0, "5411.00", "TRUE", 1, " Gent", "1.50", "1.10", 1.1, "", "NA", None, "gent", "05411"]
    assert list(map(LevelCodes(levels).code, values)) == [5, 5, 1, 1, 6, 4, 3, 2, 0, 0, 0, -1, 5]
    assert levels_of(["Li\u00e8ge", "Lie\u0300ge"]) == ["Li\u00e8ge"]
    assert LevelCodes(["Li\u00e8ge"]).code("Lie\u0300ge") == 1
    # Format 1 stored its levels as they were spelt, and a value that matched one exactly still does.
    assert list(map(LevelCodes(["", " a", "5411.0", "NA", "a"]).code, ["", " a", "a", 5411, "NA"])) == [1, 2, 5, 3, 4]


@pytest.mark.parametrize(
    "values",
    [
        ["12.2023", "01.2024", "10.2024"],
        [12.2023, 1.2024, 10.2024],
        ["2024.9", "2024.10", "2024.11"],
        ["31/12/2023", "02/01/2024", "01/02/2024"],
        ["12/31/2023 9:30", "01/02/2024 8:00", "01/02/2024 10:00"],
        ["31122023", "02012024", "01022024"],
        ["3 May 2023", "1 Jun 2023", "2 Jan 2024"],
        ["2024-01-01T10:00:00+05:00", "2024-01-01T06:00:00Z", "2024-01-02"],
        ["Q4 2023", "Q1 2024", "2024Q2"],
        ["9.5", "10", "1e3"],
    ],
    ids=str,
)
def test_times_are_put_in_their_true_order(values):
    table = pd.DataFrame({"at": values, "x": [1.5, 2.5, 3.5], "label": [0, 1, 0]})
    moments = described(table, time="at").rows(pa.Table.from_pandas(table)).time
    assert (np.diff(moments) > 0).all()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "day or the month"),
        (["spring 2024", "autumn 2024"], "cannot be read"),
        ([1.0, None], "nulls"),
    ],
)
def test_other_times_are_refused_by_name(values, cause):
    with pytest.raises(InputError, match=f"'at'.*{cause}"):
        described(pd.DataFrame({"at": values, "x": [1.5, 2.5], "label": [0, 1]}), time="at")


def test_groups_hash_as_spark_hashes_them(spark):
    texts = ["", "a", "four", "exactly8", "é" * 7, "x" * 32, "long " * 21]
    rows = spark.createDataFrame([(text, -(7**i)) for i, text in enumerate(texts)], "t string, n long")
    expected = rows.selectExpr(*(f"shiftright(xxhash64(0, {c}, isnull({c})), 11)" for c in "tn")).toPandas()
    for place, column in enumerate((pa.array(["skipped", *texts])[1:], pa.array([-(7**i) for i in range(7)]))):
        assert hash_groups(column).tolist() == expected.iloc[:, place].tolist()


def test_row_hashes_tell_values_apart_wherever_a_batch_is_cut():
    table = pa.table(
        {"list": [[1, 2], [2, 1], None, [], [1, 2]], "struct": [{"a": "x"}, {"a": None}, None, {"a": ""}, {"a": "x"}]}
    )
    for name in table.column_names:
        hashes = hash_rows(table, [name])
        assert (len(set(hashes)), hashes[0]) == (4, hashes[4])
        assert hash_rows(table[1:], [name]).tolist() == hashes[1:].tolist()


def test_the_profile_does_not_depend_on_the_batches():
    table = pa.Table.from_pandas(clean_table().astype({"amount": str}))
    cut = pa.Table.from_batches(pa.Table.from_pandas(in_order(table.to_pandas())).to_batches(7))
    source = arrow_source(cut)
    cut = cut.cast(source.schema)
    source = type(source)(
        source.engine,
        source.schema,
        lambda names: source.engine.spread(cut.to_batches(), lambda batch: [pa.table(batch).select(names)]),
    )
    one, other = (describe(given, validated({"label": "label"})) for given in (arrow_source(table), source))
    assert (one.facts, one.schema, one.fingerprint) == (other.facts, other.schema, other.fingerprint)
