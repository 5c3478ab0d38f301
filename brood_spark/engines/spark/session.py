"""Starts Spark for a command, or borrows the session that is there."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import psutil
from pyspark.sql import SparkSession

from brood_spark.core.progress import log, time_left
from brood_spark.engines.java import missing_java
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError

PROGRESS_SECONDS = 10
NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
# Without these, Spark refuses windows-1252 text, and Parquet with pandas' timestamps.
READING: dict[str, Any] = {"spark.sql.legacy.javaCharsets": "true", NANOS_AS_LONG: "true"}


def local_properties() -> dict[str, str]:
    """On loopback, sized to the machine. Python workers need memory too, so the JVM gets a quarter."""
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(psutil.virtual_memory().total // 4 >> 20, 1024)}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -Darrow.enable_unsafe_memory_access=true",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(4 * joblib.cpu_count()),
        "spark.python.daemon.module": "brood_spark.daemon",
        # Over TCP, every task waits some 80 ms for acknowledgements. Older releases ignore these two.
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
        # Blocks are large and do not compress; glibc would map and clear fresh pages for each.
        "spark.buffer.size": str(1 << 20),
        "spark.shuffle.compress": "false",
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(1 << 28),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    }


@contextmanager
def engine_for(master: str | None, tables: bool = False) -> Iterator[Engine]:
    """Stops the session only if it started it. With `tables`, a new session has the Hive catalog."""
    borrowed = SparkSession.getActiveSession()
    spark = borrowed or _start(master, tables)
    engine = Engine(spark)
    try:
        with engine.scope(), _stage_progress(engine):
            yield engine
    finally:
        if borrowed is None:
            spark.stop()


def _start(master: str | None, tables: bool) -> Any:
    builder = SparkSession.builder
    if remote := master if (master or "").startswith("sc://") else not master and os.environ.get("SPARK_REMOTE"):
        return builder.remote(remote).config(map=READING).getOrCreate()
    properties = READING | {"spark.ui.showConsoleProgress": "false"}
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted:
        if message := missing_java():
            raise InputError(message)
        master = master or f"local[{joblib.cpu_count()}]"
        properties["spark.log.level"] = "OFF"  # a failure arrives as an exception; Spark's own log repeats it
        if master.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            os.environ["PYSPARK_PYTHON"] = sys.executable
            properties |= local_properties()
    builder = builder.config(map={**properties, **({"spark.master": master} if master else {})})
    spark = (builder.enableHiveSupport() if tables else builder).getOrCreate()
    if submitted:
        spark.sparkContext.setLogLevel("WARN")
    return spark


@contextmanager
def _stage_progress(engine: Engine) -> Iterator[None]:
    """Reports on stages that run long. Spark Connect has no status tracker."""
    done = threading.Event()

    def watch() -> None:
        tracker, first_seen = engine.spark.sparkContext.statusTracker(), dict[int, tuple[float, int]]()
        while not done.wait(PROGRESS_SECONDS):
            for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
                finished, total = stage.numCompletedTasks, stage.numTasks
                since, before = first_seen.setdefault(stage.stageId, (time.monotonic(), finished))
                left = f", {time_left(since, finished - before, total - before)}" if finished > before else ""
                log.info("  %d of %d tasks done%s", finished, total, left)

    watcher = threading.Thread(target=watch, daemon=True)
    if not engine.connect:
        watcher.start()
    try:
        yield
    finally:
        done.set()
