"""A Spark session as the algorithms see it: its slots, and what they have cached in it."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import pyspark
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import Files, locate_with_arrow
from brood_spark.engines.spark import preflight
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.files import locate_with_hadoop

T = TypeVar("T")
U = TypeVar("U")


class SparkEngine(Engine):
    """Reads the session's settings and changes none."""

    name = "spark"

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.connect = type(spark).__module__.startswith("pyspark.sql.connect")
        self._cached: list[DataFrame] = []

    @staticmethod
    def active() -> "SparkEngine | None":
        spark = SparkSession.getActiveSession()
        return SparkEngine(spark) if spark else None

    def locate(self, path: str) -> tuple[Files, str]:
        """A Connect client has no JVM, and so no Hadoop."""
        return locate_with_arrow(path) if self.connect else locate_with_hadoop(self.spark, path)

    def spread(self, parts: Sequence[T], read: Callable[[T], Iterable[U]]) -> Blocks[U]:
        return SparkBlocks.of_items(self, parts).flat_map(read)

    def machines(self) -> int:
        return preflight.machines(self)

    def worker_memory(self) -> int | None:
        return preflight.worker_memory(self)

    def check_executors(self) -> None:
        preflight.check_executors(self)

    def check_shared(self, sizes: Mapping[str, int | None]) -> None:
        preflight.check_shared(self, sizes)

    def with_workers_checked(self, settings: Settings) -> Settings:
        return preflight.with_workers_checked(self, settings)

    def versions(self) -> dict[str, str]:
        return {"pyspark": pyspark.__version__}

    def count_slots(self) -> int:
        """How many tasks can run at once, now."""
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
        """Until the enclosing `scope` ends. The lineage stays, so a lost executor loses nothing."""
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
