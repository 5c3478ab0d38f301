"""Excel, Feather, zip archives, JSON arrays, Delta tables, and folders that have a log."""

import datetime
import json
import time
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from brood_spark.core.settings import Settings, limits
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.tables.formats import lines
from brood_spark.tables.reader import suits_one_process
from tests.tables.reading import rows_of, source_of, typed
from tests.tables.test_folders import ROWS, TABLE, save

WRITERS = {
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "a.feather": TABLE.to_feather,
    "a.csv.zip": lambda path: TABLE.to_csv(path, index=False),
    "export.zip": lambda path: zipped(path, {"data/a.csv": TABLE.to_csv(index=False), "__MACOSX/data/._a.csv": "x"}),
    "indented.json": lambda path: TABLE.to_json(path, orient="records", indent=2),
    "one line.json": lambda path: TABLE.to_json(path, orient="records"),
}


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(path, **sheets):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def written(folder, name):
    if name.endswith(".xlsx"):
        pytest.importorskip("python_calamine")
    WRITERS[name](folder / name)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(any_engine, tmp_path, name, monkeypatch):
    monkeypatch.setattr(lines, "RUN_BYTES", 50)
    assert rows_of(typed(any_engine, written(tmp_path, name))) == ROWS


@pytest.mark.parametrize("name", ["a.xlsx", "a.feather", "a.csv.zip", "indented.json"])
def test_every_format_is_read_from_a_remote_file_system(engine, tmp_path, name):
    written(tmp_path, name)
    host = f"formats{name.rpartition('.')[2]}"  # Hadoop caches a file system by its name
    engine.spark.conf.set(f"fs.viewfs.mounttable.{host}.link./all", tmp_path.as_uri())
    assert rows_of(typed(engine, f"viewfs://{host}/all/{name}", where="x > 1")) == ROWS[1:]


def test_a_sheet_as_people_lay_it_out(local, tmp_path):
    day = datetime.datetime(2026, 1, 31)
    noon = day.replace(hour=12)
    header = [None, "x", " code ", "at", "label"]
    rows = [["Payments, March"], [], header, [None, 1.234, "007", day, "yes"], [], [None, "N/A", "012", noon, "No"]]
    rows += [header, [None, 2, "007", None, "no ", None, "ask Ann"], [None, "#DIV/0!", 12, day, "no"]]
    table = typed(local, workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows))
    assert table.select(["x", "code", "at", "label"]).to_pydict() == {
        "x": [1.234, None, 2, None],
        "code": ["007", "012", "007", "12"],
        "at": [day, noon, None, day],
        "label": ["yes", "no", "no", "no"],
    }


def test_a_merged_cell_counts_in_each_of_its_rows(local, tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[[], *([None, *row] for row in [list(TABLE), *ROWS])])
    book = pytest.importorskip("openpyxl").load_workbook(path)
    book["data"].merge_cells("C3:C5")
    book.save(path)
    assert typed(local, path)["c"].to_pylist() == ["a", "a", "a", "b"]


def test_several_sheets_with_the_label_need_a_setting(local, tmp_path):
    path = workbook(tmp_path / "a.xlsx", march=[list(TABLE), *ROWS[:2]], april=[list(TABLE), *ROWS[2:]])
    with pytest.raises(InputError, match=r"'march', 'april'.*excel\.sheet"):
        source_of(local, path)
    with pytest.raises(InputError, match=r"no sheet 'apri'.*'april'"):
        source_of(local, path, excel={"sheet": "apri"})
    assert rows_of(typed(local, path, excel={"sheet": "april"})) == ROWS[2:]


def test_a_folder_of_workbooks_is_one_table(local, tmp_path):
    workbook(tmp_path / "a.xlsx", data=[list(TABLE), *ROWS[:2]])
    workbook(tmp_path / "b.xlsx", data=[["label", "c", "x"], [1, "b", 2.5]])
    (tmp_path / "~$b.xlsx").write_text("Excel's lock")
    assert rows_of(typed(local, tmp_path)) == [*ROWS[:2], (2.5, "b", 1)]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.zip", "indented.json"])
def test_what_unpacks_past_the_limit_is_refused(local, tmp_path, name, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 20)
    with pytest.raises(InputError, match="limit"):
        source_of(local, written(tmp_path, name))


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_refused(local, tmp_path, name):
    path = written(tmp_path, name)
    with pytest.raises(InputError, match=r"cut off|Save it again"):
        typed(local, path, path.read_bytes()[:-30])


def test_an_archive_of_several_tables_is_refused(local, tmp_path):
    zipped(tmp_path / "a.zip", {"train.csv": "x,label\n", "test.csv": "x\n"})
    with pytest.raises(InputError, match=r"train\.csv, test\.csv"):
        source_of(local, tmp_path / "a.zip")


def test_a_json_file_may_omit_a_null_key(local, tmp_path):
    save(TABLE[:2].drop(columns="x"), tmp_path / "a.jsonl")
    save(TABLE[2:], tmp_path / "b.jsonl")
    assert typed(local, tmp_path)["x"].to_pylist() == [None, None, 3, 4]


def test_a_delta_table_is_read_at_one_version_without_its_deleted_rows(any_engine, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, TABLE, partition_by=["c"])
    deltalake.DeltaTable(tmp_path).delete("x = 3")
    source = source_of(any_engine, tmp_path)
    deltalake.write_deltalake(tmp_path, TABLE, mode="append")
    assert sorted(rows_of(pa.concat_tables(source.batches(list(TABLE)).collect()))) == [*ROWS[:2], ROWS[3]]
    assert suits_one_process([str(tmp_path)], Settings())


@pytest.mark.parametrize("path", ["", "table", "table/data", "table/data/*.parquet", "{other,table/data}"])
def test_an_iceberg_table_is_never_read_as_plain_files(local, tmp_path, path):
    save(TABLE, tmp_path / "table" / "data" / "a.parquet")
    save(TABLE, tmp_path / "other" / "a.parquet")
    (tmp_path / "table" / "metadata").mkdir()
    (tmp_path / "table" / "metadata" / "v3.metadata.json").write_text("{}")
    with pytest.raises(InputError, match="Iceberg"):
        source_of(local, tmp_path / path)


def test_a_transactional_hive_table_is_refused(local, tmp_path):
    save(TABLE, tmp_path / "delta_0000001_0000001_0000" / "bucket_00000.orc")
    with pytest.raises(InputError, match="transactional Hive"):
        source_of(local, tmp_path)


def test_a_streaming_sink_is_read_as_its_log_says(local, tmp_path):
    def log(name, *files):
        entries = (json.dumps({"path": f"hdfs://moved/sink/day=1/{file}.parquet", "action": "add"}) for file in files)
        (tmp_path / "_spark_metadata" / name).write_text("\n".join(["v1", *entries]))

    (tmp_path / "_spark_metadata").mkdir()
    for number, name in enumerate(["a", "b", "c", "failed"]):
        save(TABLE[number : number + 1], tmp_path / "day=1" / f"{name}.parquet")
    log("9.compact", "a", "b")
    log("10", "c")
    for path in ("", "day=1", "day=*/*.parquet"):
        assert typed(local, tmp_path / path)["x"].to_pylist() == [1, 2, 3]
    (tmp_path / "day=1" / "a.parquet").unlink()
    with pytest.raises(InputError, match=r"streaming.*a\.parquet, which is gone"):
        source_of(local, tmp_path)
    log("12", "failed")
    with pytest.raises(InputError, match="incomplete"):
        source_of(local, tmp_path)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_task_refuses_a_file_that_is_not_the_one_listed(local, tmp_path, kind):
    save(TABLE, path := tmp_path / f"a.{kind}")
    source = source_of(local, path)
    save(TABLE[:2], path)
    with pytest.raises(InputError, match="bytes on the driver"):
        source.batches().collect()
    path.unlink()
    with pytest.raises(InputError, match="an executor does not"):
        source.batches().collect()


@pytest.mark.parametrize("kind", ["orc", "parquet"])
def test_early_dates_that_spark_wrote_keep_their_value(engine, tmp_path, kind):
    modes = [f"spark.sql.parquet.{name}RebaseModeInWrite" for name in ("datetime", "int96")]
    try:
        for mode in modes:
            engine.spark.conf.set(mode, "LEGACY")
        for year in (1500, 2026):
            columns = [f"date'{year}-01-01' day", f"timestamp_ntz'{year}-01-01 12:00:00' at"]
            engine.spark.range(0, 1, 1, 1).selectExpr(*columns).write.format(kind).save(str(tmp_path / str(year)))
    finally:
        for mode in modes:
            engine.spark.conf.unset(mode)
    for year, reader in ((1500, engine), (2026, LocalEngine())):
        assert suits_one_process([str(tmp_path / str(year))], Settings()) == (year == 2026)
        (table,) = source_of(reader, tmp_path / str(year)).batches().collect()
        assert rows_of(table) == [(datetime.date(year, 1, 1), datetime.datetime(year, 1, 1, 12))]


def test_orc_timestamps_from_java_are_left_to_spark_outside_utc(spark, tmp_path, monkeypatch):
    spark.range(0, 1, 1, 1).selectExpr("timestamp'2026-01-01 12:00:00Z' at").write.orc(str(tmp_path / "java"))
    pd.DataFrame({"at": [pd.Timestamp("2026-01-01")]}).to_orc(tmp_path / "arrow.orc")
    monkeypatch.setattr(time, "daylight", 0)
    for seconds_west in (0, 5 * 3600):
        monkeypatch.setattr(time, "timezone", seconds_west)
        assert suits_one_process([str(tmp_path / "java")], Settings()) == (not seconds_west)
        assert suits_one_process([str(tmp_path / "arrow.orc")], Settings())
