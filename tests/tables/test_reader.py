"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from brood_spark.core.settings import validated
from brood_spark.errors import InputError
from brood_spark.tables.describe import describe
from brood_spark.tables.formats import lines
from tests.data import blobs, frame_of, shared
from tests.tables.reading import rows_of, source_of, typed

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


SAME["old Macintosh line ends"] = CLEAN.replace("\n", "\r").replace("two\rlines", "two\nlines")
SAME["single quotes"] = """'größe','n','code','note','label'
1.5,10,007,'a, b',yes
-0.25,,012,'say "hi"',no
,1200,007,'two
lines',no
3.125,4,100,plain,no
"""


@pytest.mark.parametrize("name", SAME)
def test_the_same_as_the_clean_file(any_engine, tmp_path, name):
    table = typed(any_engine, tmp_path / "a.csv", SAME[name])
    assert table.schema == pa.schema(
        zip(["größe", "n", "code", "note", "label"], ["f8", "i8", *["str"] * 3], strict=True)
    )
    assert rows_of(table) == ROWS


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_names_the_cause(any_engine, tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        typed(any_engine, tmp_path / "a.csv", content)


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
        ("a.txt", with_delimiter("\t").replace("\n", "\r\n").encode("utf-16"), {"encoding": "UTF-16"}),
        ("a [1].csv.gz", gzip.compress(CLEAN.replace("1200", '"1,200"').encode(), mtime=0), {"decimal": "."}),
        ("_12:00.csv", CLEAN, {}),
    ],
    ids=["windows-1252", "UTF-16", "gzip", "a name that Hadoop hides"],
)
def test_the_named_setting_mends_it(any_engine, tmp_path, name, content, settings):
    assert rows_of(typed(any_engine, tmp_path / name, content, csv=settings)) == ROWS


@pytest.mark.parametrize("note", ["plain", '"two\nlines, ""1,2,3""\n1,0,x"'], ids=["cut anywhere", "cut in a cell"])
def test_a_large_file_is_read_in_runs(any_engine, tmp_path, monkeypatch, note):
    monkeypatch.setattr(lines, "RUN_BYTES", 997)
    content = "Title\nn,label,note\n" + "".join(f"{i},{i % 2},{note}\n" for i in range(300))
    source = source_of(any_engine, tmp_path / "a.csv", content)
    tables = source.batches().collect()
    assert len(tables) > 3 if note == "plain" else len(tables) == 1
    assert rows_of(pa.concat_tables(tables)) == [
        (str(i), str(i % 2), note.strip('"').replace('""', '"')) for i in range(300)
    ]


def test_blocks_of_a_stream_end_between_records(local, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "PIECE_BYTES", 50)
    content = CLEAN + CLEAN.split("\n", 1)[1] * 40
    assert rows_of(typed(local, tmp_path / "a.csv.gz", gzip.compress(content.encode()))) == ROWS * 41


def test_apostrophes_are_text_and_quotes_may_come_late(any_engine, tmp_path):
    rows = [(i / 2, "'Sam'", "Gent" if i < 500 else "9 High Road, Leeds", i % 2) for i in range(600)]
    content = pd.DataFrame(rows, columns=["x", "name", "address", "label"]).to_csv(index=False)
    assert rows_of(typed(any_engine, tmp_path / "a.csv", content)) == rows


def test_a_cut_off_gzip_file_is_called_that(any_engine, tmp_path):
    content = gzip.compress(frame_of(*blobs(20_000)).to_csv(index=False).encode(), 1)
    with pytest.raises(InputError, match="cut off"):
        typed(any_engine, tmp_path / "a.csv.gz", content[:-9000])


def test_too_many_features_are_refused_from_the_header(any_engine, tmp_path):
    content = (
        ",".join(f"x{i}" for i in range(2001))
        + ",label\n"
        + ("1," * 2001 + "0\n") * 250
        + "a row that would be refused\n"
    )
    with pytest.raises(InputError, match="2,001 features"):
        typed(any_engine, tmp_path / "a.csv", content)


def test_carried_columns_come_back_unchanged(any_engine, tmp_path):
    texts = {
        "phone": ["+32470000001", "+32470000002"],
        "version": ["1.10", "1.1"],
        "lot": ["12E3", "7E1"],
        "gap": ["NA", "3"],
        "two": ["1.0", "1"],
        "plus": ["+5", "6"],
        "case": ["True", "false"],
    }
    survive = {"count": [7, None], "share": [5.0, 0.25], "flag": [True, False]}
    cells = pd.DataFrame(
        {**texts, "count": ["7", ""], "share": ["5.0", "0.25"], "flag": ["True", "False"], "x": [1, 2], "label": [0, 1]}
    )
    table = typed(any_engine, tmp_path / "a.csv", cells.to_csv(index=False), exclude=[*texts, *survive])
    assert table.drop(["x", "label"]).to_pydict() == texts | survive


def test_json_lines(any_engine, tmp_path):
    content = '{"label": 1, "x": 1.5, "zip": "123", "tags": [1]}\n\n{"label": 0, "x": "NA"}\n{"label": 0, "x": 2}\n'
    found = typed(any_engine, tmp_path / "a.jsonl", content, exclude="zip")
    assert rows_of(found) == [(1, 1.5, "123", [1]), (0, None, None, None), (0, 2, None, None)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"label": 1}\n{', "Cannot read"),
        ("a.json", "[1, 2]", "must be an object"),
        ("a.sav", "x", "--format"),
        ("a.parquet", "x", "Cannot read"),
        ("none", None, "not exist"),
    ],
)
def test_files_that_cannot_be_read(any_engine, tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        source_of(any_engine, tmp_path / name, content)


def test_pandas_timestamps_in_parquet_come_back_unchanged(any_cli, tmp_path):
    cli = any_cli
    times = pd.Series(pd.date_range("1969-12-31 12:00:00.000007", "2200-03-29", periods=200, unit="ns")).dt.floor("us")
    times = times.mask(times.index == 3)
    table = frame_of(*blobs(200)).assign(naive=times, zoned=times.dt.tz_localize("Asia/Tokyo"), n=range(200))
    (folder := tmp_path / "100% in").mkdir()
    table.to_parquet(folder / "a.parquet")
    assert cli("resample", input=folder, label="label", id="n", output=tmp_path / "out").status == 0
    back = pd.read_parquet(tmp_path / "out" / "data").query("_origin == 'real'").sort_values("n", ignore_index=True)
    assert back.naive.astype("datetime64[ns]").equals(table.naive)
    assert pd.to_datetime(back.zoned, utc=True).dt.as_unit("ns").equals(table.zoned.dt.tz_convert("UTC"))
    table.assign(naive=times + pd.Timedelta(1, "ns")).to_parquet(folder / "a.parquet")
    assert "'naive' holds times finer" in cli("resample", input=folder, label="label", output=tmp_path / "no").error


def test_zoned_timestamps_keep_their_zone_and_far_dates(any_cli, tmp_path):
    ends = pa.array(pd.array(["2026-01-01", "9999-12-31"] * 100, "datetime64[us]"), pa.timestamp("us", "Asia/Tokyo"))
    pq.write_table(pa.Table.from_pandas(frame_of(*blobs(200))).append_column("to", ends), tmp_path / "a.parquet")
    any_cli("resample", input=tmp_path / "a.parquet", label="label", method="none", output=tmp_path / "out")
    assert pq.read_table(tmp_path / "out" / "data")["to"].combine_chunks() == ends


def test_integers_at_the_edge_of_64_bits_and_ones_own_missing_words(any_engine, tmp_path):
    text = (
        f"fits,over,x,label\n{2**63 - 1},{2**63},-999,a\n-{10**17},1,-NaN,b\nN/A,2,+1E2,b\n" + f"-{10**17},2,3,b\n" * 2
    )
    found = rows_of(typed(any_engine, tmp_path / "a.csv", text, **{"csv.missing": ["-999"]}))
    assert found[:3] == [(2**63 - 1, str(2**63), None, "a"), (-(10**17), "1", None, "b"), (None, "2", 100.0, "b")]


def test_a_folder_named_by_a_time(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame_of(*blobs(200)).to_csv("a.csv", index=False)
    assert cli("resample", input="a.csv", label="label", output="2026-01-01T12:00").report["rows"]["real"] == 200
    assert cli("verify 2026-01-01T12:00").status == 0


def test_roles(any_engine, tmp_path):
    header = ",customerId,merchant_id,big,day,due,story,uuid,empty,flag,x,label\n"
    rows = (
        f"{i},{i + 7},{i % 4},{10**18 + i % 3},2024-01-{1 + i % 28:02},{1 + i % 3} Jan 2024,"
        f"once upon a time {i % 25} there,u{i},,TRUE,{'inf' if i == 3 else i / 2},{i % 2 if i else ''}\n"
        for i in range(30)
    )
    source = source_of(any_engine, tmp_path / "a.csv", header + "".join(rows))
    facts = vars(describe(source, validated({"label": "label"})).facts)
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
        "categorical",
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
