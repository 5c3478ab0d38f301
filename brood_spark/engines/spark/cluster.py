"""A Spark session's task slots and settings, and what has been cached in it."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pyspark import SparkFiles, StorageLevel
from pyspark.sql import DataFrame, SparkSession


class Cluster:
    """A view of a Spark session, which reads its settings and changes none."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.connect = type(spark).__module__.startswith("pyspark.sql.connect")
        self._releases: list[Callable[[], object]] = []  # each frees one thing that a scope holds

    def count_slots(self) -> int:
        """Counts the tasks that can run at once, now."""
        if self.connect:  # a range has one partition for each core
            return self.spark.range(1 << 16).selectExpr("spark_partition_id()").distinct().count()
        context = self.spark.sparkContext._jsc.sc()
        return max(1, context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile()))

    @functools.cached_property
    def slots(self) -> int:
        return self.count_slots()

    def setting(self, key: str, default: str = "") -> str:
        return str(self.spark.conf.get(key, default))

    @property
    def runs_in_driver(self) -> bool:
        """Whether the tasks run in local mode, on this very machine."""
        return not self.connect and self.setting("spark.master").partition("[")[0] == "local"

    @property
    def encrypts_its_files(self) -> bool:
        """Whether rows may reach a local disk only encrypted, which Spark alone can do."""
        return self.setting("spark.io.encryption.enabled", "false").strip().lower() == "true"

    def cache(self, frame: DataFrame) -> DataFrame:
        """Caches a frame until the enclosing `scope` ends. The lineage stays, so a lost executor loses nothing."""
        self._releases.append(frame.persist(StorageLevel.MEMORY_AND_DISK).unpersist)
        return frame

    def scratch_folder(self) -> str:
        """Makes a private folder in the driver's share of `spark.local.dir`, until the enclosing `scope` ends."""
        folder = tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory(), ignore_cleanup_errors=True)
        self._releases.append(folder.cleanup)
        return folder.name

    @contextmanager
    def scope(self) -> Iterator[None]:
        held = len(self._releases)
        try:
            yield
        finally:
            while len(self._releases) > held:
                self._releases.pop()()
