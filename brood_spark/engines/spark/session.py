"""Starts a Spark session for a command, or reuses the active one."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from brood_spark.core.threads import core_count
from brood_spark.engines.java import missing_java
from brood_spark.engines.local import machine_memory
from brood_spark.engines.spark.engine import SparkEngine
from brood_spark.engines.spark.jvm_output import JvmOutput
from brood_spark.engines.spark.progress import stage_progress
from brood_spark.errors import InputError

# Spark's default, INT96, is deprecated, and other readers take it for nanoseconds without a time zone.
WRITING = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}
JAVA_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=200m",  # or loading Spark's classes sets off several full collections
    "-XX:+IgnoreUnrecognizedVMOptions",  # the next is for Linux alone
    "-XX:+UseTransparentHugePages",
    "-Darrow.enable_unsafe_memory_access=true",
)

# For a JVM that only moves blocks between Python workers, the optimising compiler costs more than it gains.
QUICK_COMPILER = "-XX:TieredStopAtLevel=1"


def local_properties(python_reads: bool = False) -> dict[str, str]:
    """Returns the Spark properties for local mode: bound to loopback, and sized to the machine.

    Python workers need memory too, so the JVM gets a quarter. `python_reads` says that they read and write all files.
    """
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(machine_memory() // 4 >> 20, 1024)}m",
        "spark.driver.extraJavaOptions": " ".join([*JAVA_OPTIONS, *[QUICK_COMPILER] * python_reads]),
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(4 * core_count()),
        "spark.python.daemon.module": "brood_spark.daemon",
        # Over TCP, every task waits some 80 ms for acknowledgements. Older releases ignore these two.
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
        # Blocks are large and do not compress; glibc would map and clear fresh pages for each.
        "spark.buffer.size": str(1 << 20),
        "spark.shuffle.file.buffer": "256k",
        "spark.shuffle.compress": "false",
        "spark.sql.inMemoryColumnarStorage.batchSize": "64",
        "spark.executorEnv.GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(1 << 28),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    }


@contextmanager
def engine_for(master: str | None, tables: bool = False, python_reads: bool = False) -> Iterator[SparkEngine]:
    """Yields an engine on the active Spark session or on a new one, and stops only a session that it started.

    With `tables`, a new session has the Hive catalog. `python_reads` is as for `local_properties`.
    """
    with ExitStack() as stack:
        engine = SparkEngine(
            SparkSession.getActiveSession() or stack.enter_context(_started(master, tables, python_reads))
        )
        with engine.scope(), stage_progress(engine):
            yield engine


def _started(master: str | None, tables: bool, python_reads: bool) -> AbstractContextManager[SparkSession]:
    """Starts or connects to a Spark session, and returns a context that stops it on exit."""
    _silence_query_errors()
    if remote := master if (master or "").startswith("sc://") else not master and os.environ.get("SPARK_REMOTE"):
        return SparkSession.builder.remote(remote).config(map={**WRITING}).getOrCreate()
    builder = SparkSession.builder.config(map={"spark.ui.showConsoleProgress": "false"})
    if tables:
        builder = builder.enableHiveSupport()
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        return _in_new_jvm(builder, master or f"local[{core_count()}]", python_reads)
    spark = (builder.master(master) if master else builder).getOrCreate()  # in the JVM of spark-submit
    spark.sparkContext.setLogLevel("WARN")
    _set_unless_given(spark, WRITING)
    return spark


@contextmanager
def _in_new_jvm(builder: SparkSession.Builder, master: str, python_reads: bool) -> Iterator[SparkSession]:
    if message := missing_java(pyspark.__version__):
        raise InputError(message)
    properties = {"spark.master": master, "spark.log.level": "OFF"}  # a failure arrives as an exception
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        properties |= local_properties(python_reads)
    with JvmOutput() as output:
        try:
            with output.inherited():
                spark = builder.config(map={**properties}).getOrCreate()
        except (PySparkException, Py4JError) as error:
            cause = getattr(error, "java_exception", None) or output.last_line() or error
            raise InputError(f"Spark did not start: {str(cause).splitlines()[0]}") from error
        with spark:
            _set_unless_given(spark, WRITING)
            yield spark


def _set_unless_given(spark: SparkSession, properties: Mapping[str, str]) -> None:
    given = spark.sparkContext.getConf()
    for key, value in properties.items():
        spark.conf.set(key, given.get(key, value))


def _silence_query_errors() -> None:
    """Turns off PySpark 4's logging of query errors.

    It logs them with their stack traces, even where the caller expects and handles them.
    """
    with suppress(ImportError):
        from pyspark.logger import PySparkLogger

        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True
