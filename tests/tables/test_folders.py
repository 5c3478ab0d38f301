"""Folders of files: every row is read, or the input is refused by name."""

import pandas as pd
import pyarrow as pa
import pytest

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.tables.reader import suits_one_process
from tests.tables.reading import rows_of, source_of, typed

TABLE = pd.DataFrame({"x": [1, 2, 3, 4], "c": ["a", "b", "a", "b"], "label": [0, 1, 0, 1]})
ROWS = list(TABLE.itertuples(index=False, name=None))
FORMATS = ["parquet", "orc", "csv", "jsonl"]


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = table.reset_index(drop=True)
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{path.suffix[1:]}")(path, index=False)


@pytest.mark.parametrize("kind", FORMATS)
def test_subfolders_other_column_orders_and_wider_types(any_engine, tmp_path, kind):
    save(TABLE[:2], tmp_path / f"a.{kind}")
    save(TABLE[2:].astype({"x": float}).iloc[:, ::-1], tmp_path / "late" / "later" / f"b.{kind}")
    save(TABLE, tmp_path / "_temporary" / f"c.{kind}")
    table = typed(any_engine, tmp_path)
    assert (rows_of(table), table["x"].type) == (ROWS, pa.float64())


@pytest.mark.parametrize("kind", ["parquet", "orc", "csv"])
def test_a_feature_that_one_file_lacks_is_refused_and_a_carried_column_is_null_there(any_engine, tmp_path, kind):
    save(TABLE[:2], tmp_path / f"a.{kind}")
    save(TABLE[2:].drop(columns="c"), tmp_path / f"b.{kind}")
    with pytest.raises(InputError, match=f"b.{kind} lacks the column 'c'"):
        typed(any_engine, tmp_path)
    assert typed(any_engine, tmp_path, exclude="c")["c"].to_pylist() == ["a", "b", None, None]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partitions_keep_their_leading_zeros_and_may_be_in_the_files_too(any_engine, tmp_path, kind):
    save(TABLE[:1], tmp_path / "day=01" / "zip=007" / "c=a" / "n=5" / f"part.{kind}")
    save(TABLE[1:2], tmp_path / "day=01" / "zip=n%20e" / "c=b" / "n=__HIVE_DEFAULT_PARTITION__" / f"part.{kind}")
    assert rows_of(typed(any_engine, tmp_path / "day=01")) == [(1, "a", 0, "007", 5), (2, "b", 1, "n e", None)]


def test_patterns(local, tmp_path):
    for number, name in enumerate(["a1", "a2", "b1", "c1"]):
        save(TABLE[number : number + 1], tmp_path / name / "part.csv")
    for pattern, wanted in (("a?", "12"), ("{a2,c*}/*.csv", "24"), ("[bc]1", "34")):
        found = pa.concat_tables(source_of(local, tmp_path / pattern).batches().collect())
        assert "".join(found["x"].to_pylist()) == wanted


@pytest.mark.parametrize(("log", "kind"), [("_delta_log", "delta"), (".hoodie", "hudi")])
@pytest.mark.parametrize("path", ["", "lake", "lake/day=1", "lake/day=1/a.parquet", "lake/day=*"])
def test_a_table_with_a_log_is_never_read_as_plain_files(local, tmp_path, log, kind, path):
    save(TABLE, tmp_path / "lake" / "day=1" / "a.parquet")
    (tmp_path / "lake" / log).mkdir()  # an empty log, so that not even the Delta table itself can be read
    with pytest.raises(InputError, match=f"--format {kind}"):
        source_of(local, tmp_path / path)


def test_two_formats_in_one_folder_are_refused(local, tmp_path):
    save(TABLE, tmp_path / "a.csv")
    save(TABLE, tmp_path / "b.parquet")
    with pytest.raises(InputError, match="two formats"):
        source_of(local, tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_conditions(engine, tmp_path, kind):
    table = TABLE.assign(
        x=[1.5, 2.5, 10.5, 20.5], version=["1.10", "1.20", "1.30", "1.40"], at=pd.Timestamp("2026-01-01")
    )
    save(table[:2].astype({"x": "float32"}), tmp_path / "day=1" / f"part.{kind}")
    save(table[2:], tmp_path / "day=2" / f"part.{kind}")
    found = typed(engine, tmp_path, where="day > 0 AND x > 2 AND x < 15", exclude="version")
    assert sorted(rows_of(found.drop("at"))) == [(2.5, "b", 1, "1.20", 1), (10.5, "a", 0, "1.30", 2)]
    assert set(map(str, found["at"].to_pylist())) == {"2026-01-01 00:00:00" if kind == "parquet" else "2026-01-01"}
    (tmp_path / "day=2" / f"part.{kind}").write_bytes(b"\xff")
    assert typed(engine, tmp_path, where="day = 1")["x"].to_pylist() == [1.5, 2.5]


def test_what_spark_writes(engine, tmp_path):
    from pyspark.ml.feature import VectorAssembler

    frame = engine.spark.createDataFrame(TABLE).selectExpr("*", "timestamp'9999-12-31 00:00:00Z' AS until")
    frame.write.orc(str(tmp_path / "orc"))
    frame.createOrReplaceTempView("a_view")
    VectorAssembler(inputCols=["x"], outputCol="v").transform(frame).write.parquet(str(tmp_path / "parquet"))
    assert sorted(rows_of(typed(engine, "table:a_view")))[0][:3] == ROWS[0]
    assert str(typed(engine, tmp_path / "parquet")["until"][0]) == "9999-12-31 00:00:00+00:00"
    assert sorted(row[:3] for row in rows_of(typed(engine, tmp_path / "orc"))) == ROWS
    assert str(typed(engine, tmp_path / "orc")["until"][0]) == "9999-12-31 00:00:00+00:00"
    assert not suits_one_process([str(tmp_path / "orc")], Settings())
    assert suits_one_process([str(tmp_path / "parquet")], Settings())
    with pytest.raises(InputError, match="Vector column 'v'"):
        typed(engine, tmp_path / "parquet", exclude="x,c")
    pretty = '[\n {"label": 1,\n  "x": 1.5},\n {"label": 0, "x": 2}\n]\n'
    assert rows_of(typed(engine, tmp_path / "a.json", pretty, **{"read.multiLine": "true"})) == [(1, 1.5), (0, 2)]


def test_a_vector_column_stays_one_for_spark(spark, cli, tmp_path):
    from pyspark.ml.feature import VectorAssembler

    frame = VectorAssembler(inputCols=["x"], outputCol="v").transform(
        spark.createDataFrame(pd.concat([TABLE, TABLE[::2]]))
    )
    frame.write.parquet(str(tmp_path / "in"))
    cli(
        "resample", "oversample.ratio=1", input=tmp_path / "in", label="label", method="random", output=tmp_path / "out"
    )
    rows = spark.read.parquet(str(tmp_path / "out" / "data")).collect()
    assert [row.v.toArray().tolist() for row in rows] == [[row.x] for row in rows] and len(rows) == 8


@pytest.mark.parametrize(
    ("name", "settings"), [("a b.csv", {}), ("a.txt", {"csv.encoding": "UTF-16"}), ("a.jsonl", {}), ("a.parquet", {})]
)
def test_a_remote_file_system_gives_the_same_rows(engine, local, tmp_path, name, settings):
    table = pd.concat([TABLE.assign(c=["two\nlines", 'é, "x"', "", "b"])] * 40)
    if settings:
        table.to_csv(tmp_path / name, index=False, encoding="utf-16")
    else:
        save(table, tmp_path / name)
    host = name.rpartition(".")[2]  # Hadoop caches a file system by its name
    properties = {
        f"fs.viewfs.mounttable.{host}.link./all": tmp_path.as_uri(),
        "spark.sql.files.maxPartitionBytes": "700",
    }
    for key, value in properties.items():
        engine.spark.conf.set(key, value)
    try:
        far = typed(engine, f"viewfs://{host}/all/{name}", **settings)
    finally:
        for key in properties:
            engine.spark.conf.unset(key)
    assert sorted(rows_of(far), key=str) == sorted(rows_of(typed(local, tmp_path / name, **settings)), key=str)
