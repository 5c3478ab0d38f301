"""A Spark session's task slots and settings, and what has been cached in it."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession


class Cluster:
    """A view of a Spark session, which reads its settings and changes none."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.connect = type(spark).__module__.startswith("pyspark.sql.connect")
        self._cached: list[DataFrame] = []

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

    def cache(self, frame: DataFrame) -> DataFrame:
        """Caches a frame until the enclosing `scope` ends. The lineage stays, so a lost executor loses nothing."""
        self._cached.append(frame.persist(StorageLevel.MEMORY_AND_DISK))
        return frame

    @contextmanager
    def scope(self) -> Iterator[None]:
        held = len(self._cached)
        try:
            yield
        finally:
            while len(self._cached) > held:
                self._cached.pop().unpersist()
