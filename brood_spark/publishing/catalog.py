"""Publishes `data/` as a catalog table."""

import contextlib
import re
import uuid
from collections.abc import Iterator

from brood_spark.engines.base import Engine
from brood_spark.errors import InputError

_PART = r"(?:\w+|`[^`]+`)"
MARK = "brood_spark.fingerprint"


class OutputTable:
    def __init__(self, engine: Engine, name: str) -> None:
        from brood_spark.engines.spark.engine import SparkEngine

        assert isinstance(engine, SparkEngine), "an output table starts Spark"
        spark = engine.spark
        if not re.fullmatch(rf"{_PART}(\.{_PART}){{0,2}}", name):
            raise InputError(f"--output-table {name} is not a table name. Write it as db.name.")
        self.spark, self.parts = spark, [part.strip("`") for part in re.findall(_PART, name)]
        self.name = self._quoted()
        if len(self.parts) > 1 and not spark.catalog.databaseExists(self.name.rpartition(".`")[0]):
            raise InputError(f"The database of --output-table {name} does not exist. Create it first.")

    def _quoted(self, suffix: str = "") -> str:
        return ".".join(f"`{part}`" for part in (*self.parts[:-1], self.parts[-1] + suffix))

    def fingerprint(self) -> str | None:
        """Of the run that wrote the table; None without a table. Refuses anybody else's."""
        if not self.spark.catalog.tableExists(self.name):
            return None
        properties = dict(self.spark.sql(f"SHOW TBLPROPERTIES {self.name}").collect())
        if MARK not in properties:
            raise InputError(f"brood-spark did not write the table {self.name}. Choose another --output-table.")
        return properties[MARK]

    @contextlib.contextmanager
    def staged(self, data: str, fingerprint: str) -> Iterator[str]:
        """Copies the Parquet folder `data` under a passing name, for `swap_in`."""
        name = self._quoted(f"_new_{uuid.uuid4().hex[:12]}")
        try:
            self.spark.read.parquet(data).write.saveAsTable(name)
            self.spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('{MARK}' = '{fingerprint}')")
            yield name
        finally:
            self.spark.sql(f"DROP TABLE IF EXISTS {name}")

    def swap_in(self, staged: str) -> None:
        old, replacing = self._quoted(f"_old_{uuid.uuid4().hex[:12]}"), self.fingerprint() is not None
        if replacing:
            self.spark.sql(f"ALTER TABLE {self.name} RENAME TO {old}")
        try:
            self.spark.sql(f"ALTER TABLE {staged} RENAME TO {self.name}")
        except Exception:
            if replacing:
                self.spark.sql(f"ALTER TABLE {old} RENAME TO {self.name}")
            raise
        self.spark.sql(f"DROP TABLE IF EXISTS {old}")
