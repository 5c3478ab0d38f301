"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import re

import pandas as pd
import pytest

from brood_spark.core.settings import validated
from brood_spark.errors import InputError
from brood_spark.tables.describe import describe
from brood_spark.tables.reader import read
from brood_spark.tables.text_types import Expected
from tests.data import blobs, frame_of, shared

CLEAN = '''größe,n,code,note,label
1.5,10,007,"a, b",yes
-0.25,,012,"say ""hi""",no
,1200,007,"two
lines",no
3.125,4,100,plain,no
'''
ROWS = [
    (1.5, 10, "007", "a, b", "yes"),
    (-0.25, None, "012", 'say "hi"', "no"),
    (None, 1200, "007", "two\nlines", "no"),
    (3.125, 4, "100", "plain", "no"),
]


def with_delimiter(delimiter):
    return re.sub(r",(?! b)", delimiter, CLEAN)


def each_row(template):
    return re.sub(r"(label|yes|no)\n", template, CLEAN)


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": with_delimiter(";").replace(".", ","),
    "tabs": with_delimiter("\t"),
    "pipes and a BOM": "\ufeff" + with_delimiter("|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends, none at the end": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "blank lines": "\n" + each_row("\\1\n\n  \n") + ",,,,\n",
    "a title": "Payments, March\nExported today,,,,\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + with_delimiter(";"),
    "padded": with_delimiter(" , "),
    "a trailing separator": each_row("\\1,\n"),
    "one in the header alone": CLEAN.replace("label", "label,"),
    "words for missing": CLEAN.replace(",,", ",N/A,").replace("\n,", "\n?,"),
    "labels in any case": CLEAN.replace("plain,no", "plain, NO"),
    "escaped as Spark does": CLEAN.replace('""hi""', '\\"hi\\"'),
    "files joined end to end": CLEAN.replace("3.125", CLEAN.split("\n")[0] + "\n3.125"),
}
REFUSED = {
    "not UTF-8": (CLEAN.encode("cp1252"), "csv.encoding"),
    "not UTF-8 far down": (CLEAN.encode() + b"1.5,1,007,a,no\n" * 300 + b"1.5,1,007,caf\xe9,no\n", "csv.encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "csv.encoding"),
    "a short row": (CLEAN + "1.5,2,no\n", "ragged"),
    "a long row": (CLEAN + "1,5,2,007,a,no\n", "ragged"),
    "no header": (CLEAN.split("\n", 1)[1], "csv.header"),
    "a name twice": (CLEAN.replace("code", "n"), "twice"),
    "a word among numbers": (CLEAN.replace("-0.25", "unknown"), "'größe'.*'unknown'"),
    "money": (CLEAN.replace("1.5", "$1.50").replace("3.125", "$3"), "'größe'.*'\\$1.50'"),
    "thousands or decimals": (CLEAN.replace("1200", '"1,200"'), "'n'.*csv.decimal"),
    "two decimal marks": (CLEAN.replace("1.5", '"1,5"'), "'größe'.*decimal mark"),
    "a quote that never closes": (CLEAN + '1.5,1,007,a,"no\n' + "1.5,1,007,a,no\n" * 3, "quote"),
    "a lone quote": (CLEAN.replace('"a, b"', '"a "b" c"'), "quote"),
    "empty": ("", "no rows"),
}


def loaded(engine, path, content=None, **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    own = validated({"label": "label"}, settings)
    return read(engine, str(path), own, Expected.of(own))


def rows_of(source):
    return [tuple(row) for row in source.frame.collect()]


@pytest.mark.parametrize("name", SAME)
def test_the_same_as_the_clean_file(engine, tmp_path, name):
    source = loaded(engine, tmp_path / "a.csv", SAME[name])
    assert source.frame.dtypes == list(
        zip(["größe", "n", "code", "note", "label"], ["double", "bigint", *["string"] * 3], strict=True)
    )
    assert rows_of(source) == ROWS


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_names_the_cause(engine, tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        loaded(engine, tmp_path / "a.csv", content)


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
        ("a.txt", with_delimiter("\t").replace("\n", "\r\n").encode("utf-16"), {"encoding": "UTF-16"}),
        ("a [1].csv.gz", gzip.compress(CLEAN.replace("1200", '"1,200"').encode(), mtime=0), {"decimal": "."}),
    ],
    ids=["windows-1252", "UTF-16", "gzip"],
)
def test_the_named_setting_mends_it(engine, tmp_path, name, content, settings):
    assert rows_of(loaded(engine, tmp_path / name, content, csv=settings)) == ROWS


def test_partitioned_folders_with_a_filter_and_a_file_with_other_columns(engine, tmp_path):
    for day, content in ((1, CLEAN), (2, CLEAN.replace("größe,n", "n,größe"))):
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "part.csv").write_text(content)
    assert rows_of(loaded(engine, tmp_path, where="day = 1")) == [(*row, 1) for row in ROWS]
    with pytest.raises(InputError, match="header"):
        loaded(engine, tmp_path)


def test_typed_formats_and_tables(engine, tmp_path):
    frame = engine.spark.createDataFrame(frame_of(*blobs(20)).assign(zip="123"))
    frame.write.orc(str(tmp_path / "orc"))
    frame.write.json(str(tmp_path / "json"))
    frame.createOrReplaceTempView("a_view")
    for name in (tmp_path / "orc", tmp_path / "json", tmp_path / "orc" / "*.orc", "table:a_view"):
        assert sorted(loaded(engine, name).frame.select(frame.columns).collect()) == sorted(frame.collect())
    lines = '{"label": 1, "x": 1.5}\n{"label": 0, "x": "NA"}\n'
    assert rows_of(loaded(engine, tmp_path / "a.jsonl", lines)) == [(1, 1.5), (0, None)]
    for name, content, cause in (
        ("a.jsonl", lines + "{", "Cannot read"),
        ("a.xlsx", "", "--format"),
        ("a.parquet", "x", "Cannot read"),
        ("none", None, "not exist"),
    ):
        with pytest.raises(InputError, match=cause):
            loaded(engine, tmp_path / name, content)


def test_json_with_a_feature_of_nulls_or_with_records_that_span_lines(engine, tmp_path):
    nulls = '{"label": 1, "x": null}\n'
    assert loaded(engine, tmp_path / "a.jsonl", nulls, **{"features.numeric": ["x"]}).frame.dtypes[1] == ("x", "double")
    pretty = '[\n {"label": 1,\n  "x": 1.5, "c": "a"}\n]\n'
    with pytest.raises(InputError, match=r"read\.multiLine"):
        loaded(engine, tmp_path / "a.json", pretty)
    assert rows_of(loaded(engine, tmp_path / "a.json", **{"read.multiLine": "true"})) == [("a", 1, 1.5)]


def test_pandas_timestamps_in_parquet_come_back_unchanged(cli, tmp_path):
    times = pd.Series(pd.date_range("1969-12-31 12:00:00.000007", "2200-03-29", periods=200)).dt.floor("us")
    times = times.mask(times.index == 3)
    table = frame_of(*blobs(200)).assign(naive=times, zoned=times.dt.tz_localize("Asia/Tokyo"), n=range(200))
    (folder := tmp_path / "100% in").mkdir()
    table.to_parquet(folder / "a.parquet")
    assert cli("resample", input=folder, label="label", id="n", output=tmp_path / "out").status == 0
    back = pd.read_parquet(tmp_path / "out" / "data").query("_origin == 'real'").sort_values("n", ignore_index=True)
    assert back.naive.astype("datetime64[ns]").equals(table.naive)
    assert pd.to_datetime(back.zoned, utc=True).equals(table.zoned.dt.tz_convert("UTC"))
    table.assign(naive=times + pd.Timedelta(1, "ns")).to_parquet(folder / "a.parquet")
    assert "'naive' holds times finer" in cli("resample", input=folder, label="label", output=tmp_path / "no").error


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_partitions_keep_their_leading_zeros(engine, tmp_path, kind):
    frame = engine.spark.createDataFrame(
        [("a", 1, "007", "n e", 5), ("b", 0, "12", "s", 6)], ["c", "label", "zip", "side", "day"]
    )
    frame.write.partitionBy("zip", "side", "day").save(str(folder := tmp_path / "day=01"), kind, header=True)
    assert sorted(rows_of(loaded(engine, folder))) == sorted(map(tuple, frame.collect()))
    assert rows_of(loaded(engine, folder, where="zip = 7", **{"features.numeric": ["zip"]})) == [("a", 1, 7, "n e", 5)]


def test_integers_at_the_edge_of_64_bits_and_ones_own_missing_words(engine, tmp_path):
    text = f"fits,over,x,label\n{2**63 - 1},{2**63},-999,a\n-{10**17},1,-NaN,b\nN/A,2,+1E2,b\n"
    found = rows_of(loaded(engine, tmp_path / "a.csv", text, **{"csv.missing": ["-999"]}))
    assert found == [(2**63 - 1, str(2**63), None, "a"), (-(10**17), "1", None, "b"), (None, "2", 100.0, "b")]


def test_a_folder_named_by_a_time(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame_of(*blobs(200)).to_csv("a.csv", index=False)
    assert cli("resample", input="a.csv", label="label", output="2026-01-01T12:00").report["rows"]["real"] == 200
    assert cli("verify 2026-01-01T12:00").status == 0


@pytest.mark.parametrize("name", ["_a.csv", ".a.csv", "12:00.csv"])
def test_names_that_spark_cannot_open(engine, tmp_path, name):
    with pytest.raises(InputError, match="Rename it"):
        loaded(engine, tmp_path / name, CLEAN)


def test_roles(engine, tmp_path):
    header = ",customerId,merchant_id,big,day,due,story,uuid,empty,flag,x,label\n"
    rows = (
        f"{i},{i + 7},{i % 4},{10**18 + i % 3},2024-01-{1 + i % 28:02},{1 + i % 3} Jan 2024,"
        f"once upon a time {i % 25} there,u{i},,TRUE,{'inf' if i == 3 else i / 2},{i % 2 if i else ''}\n"
        for i in range(30)
    )
    source = loaded(engine, tmp_path / "a.csv", header + "".join(rows))
    facts = describe(engine, source.frame, validated({"label": "label"}), source.hints).facts
    assert facts["left_out"] == {
        "_c0": "unnamed column",
        "customerId": "numbers the rows",
        "day": "date or time",
        "due": "date or time",
        "story": "free text",
        "uuid": "unique per row",
        "empty": "all null",
    }
    assert [facts["features"][name] for name in ("merchant_id", "big", "flag", "x")] == [
        "numeric",
        "categorical",
        "categorical",
        "numeric",
    ]
    assert (facts["null_labels"], facts["infinite_values"]) == (1, {"x": 1})


@pytest.mark.parametrize(
    ("name", "label", "needs", "carried", "roles"),
    [
        ("telco_churn", "Churn", {}, ["_c0", "customerID"], {"TotalCharges": "numeric", "gender": "categorical"}),
        ("bank_marketing", "y", {}, [], {"emp.var.rate": "numeric", "euribor3m": "numeric", "job": "categorical"}),
        ("credit_approval", "y", {}, ["_c0"], {"0": "categorical", "1": "numeric", "13": "numeric"}),
        ("wdbc", "diagnosis", {}, ["id"], {"fractal_dimension_worst": "numeric"}),
        (
            "card_fraud",
            "Fraud",
            {},
            ["_c0", "Time", "Date"],
            {"Merchant Name": "categorical", "Errors?": "categorical"},
        ),
        ("card_approval_padded", "Status", {"positive": 0}, ["_c0", "Applicant_ID"], {"Total_Income": "numeric"}),
        ("indian_liver_no_header", "c11", {"csv.header": False}, [], {"c2": "categorical", "c10": "numeric"}),
    ],
)
def test_published_files(cli, tmp_path, name, label, needs, carried, roles):
    options = {"input": shared(f"data/raw/{name}.csv"), "label": label, "output": tmp_path / "out"}
    for setting in needs:
        refused = cli("resample", **options)
        assert (refused.status, setting in refused.error) == (2, True)
    report = cli("resample", *(f"{key}={value}" for key, value in needs.items()), **options).report
    assert list(report["left_out"]) == carried
    assert {column: report["features"][column] for column in roles} == roles
