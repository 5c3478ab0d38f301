"""Publishes `data/` as a catalog table, without renames, which many catalogs lack.

Catalogs differ in two ways that Spark does not tell, so an empty table under a temporary name tests for them:

- Delta, Iceberg and other V2 catalogs have a REPLACE TABLE. In Hive and Glue the rows are overwritten, after
  a copy has been put aside.
- Most keep the table property that marks a table as ours. JDBC keeps none, and gets a table of one row instead.
"""

import functools
import re
import uuid
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from brood_spark.core.progress import log
from brood_spark.engines.base import Engine
from brood_spark.engines.files import contains
from brood_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_PART = r"(?:\w+|`[^`]+`)"
SESSION_CATALOG = "spark_catalog"
MARK = "brood_spark.fingerprint"
MARK_TABLE_SUFFIX = "_brood_spark"
BACKUP_SUFFIX = "_brood_spark_previous"
UNFINISHED = "unfinished"  # the mark while rows are being written


class Abilities(NamedTuple):
    replaces: bool
    keeps_properties: bool


class OutputTable:
    def __init__(self, engine: Engine, name: str) -> None:
        from brood_spark.engines.spark.engine import SparkEngine

        assert isinstance(engine, SparkEngine), "an output table starts Spark"
        if not re.fullmatch(rf"{_PART}(\.{_PART})*", name):
            raise InputError(f"--output-table {name} is not a table name. Write it as db.name or catalog.db.name.")
        self.engine = engine
        self.spark = engine.spark
        self.parts = self._in_full(name)
        self.name = _quoted(self.parts)
        self.mark_table = self._beside(MARK_TABLE_SUFFIX)
        namespace = self.parts[1:-1]
        too_deep = self.parts[0] == SESSION_CATALOG and len(namespace) > 1
        if too_deep or (namespace and not self.spark.catalog.databaseExists(_quoted(self.parts[:-1]))):
            raise InputError(f"The catalog or database of --output-table {name} does not exist. Create it first.")

    def keep_clear_of_tables(self, inputs: Sequence[str]) -> None:
        """Refuses an output table that is also an input table.

        It compares names, since not every catalog tells where a table's files are.
        """
        for name in inputs:
            if name.startswith("table:") and _quoted(self._in_full(name[6:])).lower() == self.name.lower():
                raise self._is_input()

    def keep_clear_of_paths(self, inputs: Sequence[str]) -> None:
        """Refuses an output table whose files lie within an input path, or that brood-spark did not write."""
        if self.fingerprint():
            for file in self.spark.table(self.name).inputFiles()[:1]:
                if any(contains(path, self.engine.locate(file)[1]) for path in inputs):
                    raise self._is_input()

    def fingerprint(self) -> str | None:
        """Returns the fingerprint of the run that wrote the table, or None without a finished table.

        It refuses a table that brood-spark did not write.
        """
        if not self.spark.catalog.tableExists(self.name):
            return None
        mark = self._property_of(self.name) or self._mark_in_table()
        if mark is None:
            raise InputError(f"brood-spark did not write the table {self.name}. Choose another --output-table.")
        return None if mark == UNFINISHED else mark

    def replace(self, data: str, fingerprint: str) -> None:
        """Replaces the table's rows by those of the Parquet folder `data`.

        Whatever stops this, the same run can be started again.
        """
        rows = self.spark.read.parquet(data)
        mark = fingerprint or UNFINISHED
        abilities = self._rehearse(rows.limit(0))
        if not abilities.keeps_properties:
            self._write_mark_table(UNFINISHED, rows, abilities)
            self._create(self.name, rows, abilities, mark)
            self._write_mark_table(mark, rows, abilities)
        elif abilities.replaces:
            self._create(self.name, rows, abilities, mark)
        else:
            self._overwrite(rows, abilities, mark)

    def _rehearse(self, no_rows: "DataFrame") -> Abilities:
        """Finds out what the catalog supports, by creating and dropping an empty table.

        It also refuses columns that the catalog cannot hold, while the earlier table is still there.
        """
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        name = self._beside(f"_new_{uuid.uuid4().hex[:12]}")
        second_best = Abilities(False, True) if self.parts[0] == SESSION_CATALOG else Abilities(True, False)
        for abilities in (Abilities(True, True), second_best):
            try:
                self._create(name, no_rows, abilities, UNFINISHED)
                return Abilities(abilities.replaces, keeps_properties=self._property_of(name) is not None)
            except (PySparkException, Py4JJavaError) as error:
                failure = error
            finally:
                if self.spark.catalog.tableExists(name):
                    self.spark.sql(f"DROP TABLE {name}")
        cause = str(getattr(failure, "java_exception", failure)).strip().splitlines()[0]
        raise InputError(f"The catalog cannot create --output-table {self.name}: {cause}") from failure

    def _create(self, name: str, rows: "DataFrame", abilities: Abilities, mark: str) -> None:
        writer = rows.writeTo(name)
        if self.parts[0] == SESSION_CATALOG:  # or Spark 3.5 would make a Hive table of text files
            writer = writer.using(self._provider)
        if abilities.keeps_properties:
            writer = writer.tableProperty(MARK, mark)
        if abilities.replaces:
            writer.createOrReplace()
        else:
            self.spark.sql(f"DROP TABLE IF EXISTS {name}")
            writer.create()

    @functools.cached_property
    def _provider(self) -> str:
        """Returns the format of a table in the session's catalog: the earlier table's, or else the catalog's own."""
        if self.spark.catalog.tableExists(self.name):
            description = self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.name}").collect()
            for key, value, _ in reversed(description):  # the columns come first, and one may have this name
                if key == "Provider":
                    return value
        return default_provider(self.engine.setting)

    def _overwrite(self, rows: "DataFrame", abilities: Abilities, mark: str) -> None:
        """Replaces the rows in a catalog that cannot do so atomically, and puts the earlier ones back on a failure."""
        backup = self._beside(BACKUP_SUFFIX)
        if earlier_mark := self.fingerprint():
            self._fill(backup, self.spark.table(self.name), abilities, earlier_mark)
        try:
            self._fill(self.name, rows, abilities, mark)
        except BaseException:
            self._restore(backup, abilities)
            raise
        self.spark.sql(f"DROP TABLE IF EXISTS {backup}")

    def _restore(self, backup: str, abilities: Abilities) -> None:
        """Copies a finished backup into the table. That may be the backup of a run that was killed."""
        try:
            if self.spark.catalog.tableExists(backup) and (mark := self._property_of(backup)) not in (None, UNFINISHED):
                self._fill(self.name, self.spark.table(backup), abilities, str(mark))
                self.spark.sql(f"DROP TABLE {backup}")
        except Exception:  # the first failure is the one to report
            log.warning("The earlier rows of %s could not be put back. They are in %s.", self.name, backup)

    def _fill(self, name: str, rows: "DataFrame", abilities: Abilities, mark: str) -> None:
        """Overwrites a table. It exists before its files do: files without a table would block every later run."""
        if self.spark.catalog.tableExists(name) and self.spark.table(name).dtypes == rows.dtypes:
            self._set_property(name, UNFINISHED)  # the table stays, and with it what has been granted on it
        else:
            self._create(name, rows.limit(0), abilities, UNFINISHED)
        rows.write.insertInto(name, overwrite=True)
        self._set_property(name, mark)

    def _set_property(self, name: str, mark: str) -> None:
        self.spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('{MARK}' = '{mark}')")

    def _property_of(self, name: str) -> str | None:
        properties = self.spark.sql(f"SHOW TBLPROPERTIES {name}").collect()
        return next((value for key, value in properties if key == MARK), None)

    def _write_mark_table(self, mark: str, rows: "DataFrame", abilities: Abilities) -> None:
        row = self.spark.range(1).selectExpr(f"'{mark}' AS fingerprint", f"{_checksum(rows)} AS columns_checksum")
        self._create(self.mark_table, row, abilities, mark)

    def _mark_in_table(self) -> str | None:
        """Returns the fingerprint or `UNFINISHED` from the one-row marker table, or None if there is no such table.

        A fingerprint does not count if the output table has since been created again with other columns.
        """
        if not self.spark.catalog.tableExists(self.mark_table):
            return None
        mark, checksum = self.spark.table(self.mark_table).first() or (UNFINISHED, 0)
        return mark if mark == UNFINISHED or checksum == _checksum(self.spark.table(self.name)) else None

    def _in_full(self, name: str) -> list[str]:
        """Returns a table name's catalog, namespace and table, as Spark resolves them."""
        parts = [part.strip("`") for part in re.findall(_PART, name)]
        if len(parts) == 1:
            catalog, namespace = self.spark.sql("SHOW CURRENT NAMESPACE").collect()[0]
            return [catalog, *(part.strip("`") for part in re.findall(_PART, namespace)), *parts]
        if parts[0].lower() == SESSION_CATALOG:
            return [SESSION_CATALOG, *parts[1:]]
        if self.engine.setting(f"spark.sql.catalog.{parts[0]}"):
            return parts
        if len(parts) > 2 and self.spark.catalog.listCatalogs(parts[0]):
            return parts
        return [self.spark.catalog.currentCatalog(), *parts]

    def _beside(self, suffix: str) -> str:
        return _quoted([*self.parts[:-1], self.parts[-1] + suffix])

    def _is_input(self) -> InputError:
        return InputError(f"--output-table {self.name} is the input. Choose another.")


def default_provider(setting: Callable[[str, str], str]) -> str:
    """Returns the format for a new table in the session's catalog. Delta and Iceberg replace only their own."""
    catalog_class = setting(f"spark.sql.catalog.{SESSION_CATALOG}", "builtin").lower()
    own_formats = [name for name in ("delta", "iceberg") if name in catalog_class]
    return own_formats[0] if own_formats else setting("spark.sql.sources.default", "parquet")


def _quoted(parts: Sequence[str]) -> str:
    return ".".join(f"`{part}`" for part in parts)


def _checksum(rows: "DataFrame") -> int:
    return zlib.crc32("\n".join(rows.columns).lower().encode())
