"""The engine that runs on a Spark session."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import pyspark
from pyspark.sql import SparkSession

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import Files, locate_with_arrow
from brood_spark.engines.spark import preflight
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.cluster import Cluster
from brood_spark.engines.spark.files import locate_with_hadoop

T = TypeVar("T")
U = TypeVar("U")


class SparkEngine(Cluster, Engine):
    name = "spark"

    @staticmethod
    def active() -> "SparkEngine | None":
        spark = SparkSession.getActiveSession()
        return SparkEngine(spark) if spark else None

    def locate(self, path: str) -> tuple[Files, str]:
        """Finds a path through Hadoop, or through Arrow for a Connect client, which has no JVM."""
        return locate_with_arrow(path) if self.connect else locate_with_hadoop(self.spark, path)

    def spread(self, parts: Sequence[T], read: Callable[[T], Iterable[U]]) -> Blocks[U]:
        return SparkBlocks.of_items(self, parts).flat_map(read)

    def machines(self) -> int:
        return preflight.machines(self)

    def worker_memory(self) -> int | None:
        return preflight.worker_memory(self)

    def lone_worker_cores(self) -> int | None:
        return preflight.lone_worker_cores(self)

    def check_executors(self) -> None:
        preflight.check_executors(self)

    def check_shared(self, sizes: Mapping[str, int | None]) -> None:
        preflight.check_shared(self, sizes)

    def with_workers_checked(self, settings: Settings) -> Settings:
        return preflight.with_workers_checked(self, settings)

    def versions(self) -> dict[str, str]:
        return {"pyspark": pyspark.__version__}
