"""--output-table, in the session's catalog and in a V2 catalog: Spark's JDBC catalog over Derby."""

import contextlib
import itertools
import json

import pytest

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.publishing.catalog import OutputTable, default_provider
from brood_spark.publishing.output import AlreadyDone, Output


@pytest.fixture(scope="module")
def catalogs(spark, tmp_path_factory):
    spark._jvm.System.setProperty("derby.stream.error.file", str(tmp_path_factory.mktemp("derby") / "log"))
    spark.conf.set("spark.sql.catalog.shop", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog")
    spark.conf.set("spark.sql.catalog.shop.url", "jdbc:derby:memory:shop;create=true")
    spark.sql("CREATE NAMESPACE shop.db")
    spark.sql("CREATE NAMESPACE db")
    yield
    spark.sql("DROP NAMESPACE db CASCADE")


@pytest.fixture
def publish(engine, catalogs, tmp_path):
    """Publishes three rows, of the columns that SQL expressions over `id` give."""

    def run(table, *columns, folder="out", **settings):
        output = Output(engine, Settings(output=str(tmp_path / folder), output_table=table, **settings))
        fingerprint = "".join(columns).encode().hex()
        output.keep_clear_of([])
        with output.claimed(fingerprint):
            with output.staging_data() as data:
                engine.spark.range(0, 3, 1, 1).selectExpr(*columns).write.parquet(data)
            output.publish({"report.json": json.dumps({"product": "brood-spark", "fingerprint": fingerprint}).encode()})

    return run


def held(spark, table):
    return spark.table(table).toPandas().to_dict("list")


@pytest.mark.parametrize("table", ["spark_catalog.db.scores", "shop.db.scores"])
def test_output_tables_are_created_and_replaced(spark, publish, table):
    publish(table, "id AS a")
    with pytest.raises(AlreadyDone):
        publish(table, "id AS a")
    with pytest.raises(InputError, match=r"scores` exists.*--overwrite"):
        publish(table, "-id AS b", folder="other")
    assert held(spark, table) == {"a": [0, 1, 2]}
    publish(table, "-id AS b", "'x' AS c", folder="other", overwrite=True)
    assert held(spark, table) == {"b": [0, -1, -2], "c": ["x"] * 3}
    names = {row.tableName for row in spark.sql(f"SHOW TABLES IN {table.rpartition('.')[0]} LIKE 'scores*'").collect()}
    assert names == ({"scores", "scores_brood_spark"} if table.startswith("shop") else {"scores"})


@pytest.mark.parametrize("table", ["db.theirs", "shop.db.theirs"])
def test_somebody_elses_table_is_never_replaced(spark, publish, table):
    publish(table, "id AS a")
    spark.sql(f"DROP TABLE {table}")
    spark.sql(f"CREATE TABLE {table} {'' if table.startswith('shop') else 'USING parquet'} AS SELECT 0 AS id")
    with pytest.raises(InputError, match="did not write"):
        publish(table, "id AS a", overwrite=True)
    assert held(spark, table) == {"id": [0]}


def test_columns_that_the_catalog_cannot_hold_leave_the_earlier_table(spark, publish):
    publish("shop.db.flat", "id AS a")
    with pytest.raises(InputError, match="cannot create"):
        publish("shop.db.flat", "array(id) AS a", overwrite=True)
    assert held(spark, "shop.db.flat") == {"a": [0, 1, 2]}


@contextlib.contextmanager
def failing_inserts(spark, monkeypatch, numbers):
    """The inserts with these numbers fail after they have emptied their table. The first one fills the backup."""
    writer = type(spark.range(1).write)
    insert = writer.insertInto
    calls = itertools.count(1)

    def faulty(self, name, overwrite):
        if next(calls) in numbers:
            spark.sql(f"TRUNCATE TABLE {name}")
            raise ZeroDivisionError
        insert(self, name, overwrite)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writer, "insertInto", faulty)
        yield


def test_a_failed_write_puts_the_earlier_table_back(spark, publish, monkeypatch):
    publish("db.kept", "id AS a")
    with failing_inserts(spark, monkeypatch, {2}):
        publish("db.kept", "'other' AS columns", overwrite=True)
    assert held(spark, "db.kept") == {"a": [0, 1, 2]}
    with pytest.raises(AlreadyDone):
        publish("db.kept", "id AS a")


def test_a_retry_finishes_a_table_that_was_cut_short(spark, publish, tmp_path, monkeypatch):
    publish("db.cut", "id AS a")
    spark.sql("ALTER TABLE db.cut SET TBLPROPERTIES ('steward' = 'ann')")
    with failing_inserts(spark, monkeypatch, {2, 3}):
        publish("db.cut", "-id AS a", overwrite=True)
    assert spark.read.parquet(str(tmp_path / "out" / "data")).toPandas().a.tolist() == [0, 1, 2]
    assert held(spark, "db.cut_brood_spark_previous") == {"a": [0, 1, 2]}
    publish("db.cut", "-id AS a", folder="other")
    assert held(spark, "db.cut") == {"a": [0, -1, -2]}
    assert not spark.catalog.tableExists("db.cut_brood_spark_previous")
    assert spark.sql("SHOW TBLPROPERTIES db.cut ('steward')").first().value == "ann"


@pytest.mark.parametrize(
    ("catalog", "provider"),
    [
        ("org.apache.spark.sql.delta.catalog.DeltaCatalog", "delta"),
        ("org.apache.iceberg.spark.SparkSessionCatalog", "iceberg"),
        ("builtin", "orc"),
    ],
)
def test_a_new_table_has_the_format_of_the_sessions_catalog(catalog, provider):
    properties = {"spark.sql.catalog.spark_catalog": catalog, "spark.sql.sources.default": "orc"}
    assert default_provider(properties.get) == provider


def test_names_are_resolved_as_spark_does(engine, publish):
    for table, source in [("db.t", "spark_catalog.DB.`t`"), ("t", "default.t"), ("shop.db.t", "shop.db.t")]:
        with pytest.raises(InputError, match="is the input"):
            publish(table, "id", input=(f"table:{source}",))
    for name in ("nowhere.t", "shop.nowhere.t", "nowhere.db.t"):
        with pytest.raises(InputError, match="does not exist"):
            OutputTable(engine, name)
