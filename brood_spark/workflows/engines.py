"""Which engine runs a command."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import URI
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.tables.listing import listing_of
from brood_spark.tables.reader import is_path, suits_one_process

# Set under spark-submit, for Spark Connect, and where a bare path may mean HDFS.
SPARK_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "HADOOP_CONF_DIR")


def engine_for(settings: Settings, inputs: Sequence[str] | None = None) -> AbstractContextManager[Engine]:
    """Chooses the engine: this process for local files that fit in memory, unless Spark is asked for."""
    inputs = settings.input if inputs is None else inputs
    log = settings.history.log
    history_needs_spark = bool(log and _history_needs_spark(log))
    if not _needs_spark(settings, inputs) and not history_needs_spark:
        return nullcontext(LocalEngine())
    from brood_spark.engines.spark import session

    tables = bool(settings.output_table) or any(name.startswith("table:") for name in (*inputs, log or ""))
    return session.engine_for(settings.master, tables, not history_needs_spark and _python_reads(settings, inputs))


def _history_needs_spark(log: str) -> bool:
    """Tells whether only Spark reaches a history. Its size does not count, since only its latest rows are kept."""
    return log.startswith("table:") or bool(URI.match(log) and not log.startswith("file:"))


def _needs_spark(settings: Settings, inputs: Sequence[str]) -> bool:
    asked = settings.master or any(map(os.environ.get, SPARK_VARIABLES)) or (settings.engine.workers or 1) > 1
    if asked or _needs_sparks_sources(settings, inputs):
        return True
    try:
        return not suits_one_process(inputs, settings)
    except InputError:  # the command says what is wrong with it, and needs no Spark for that
        return False


def _needs_sparks_sources(settings: Settings, inputs: Sequence[str]) -> bool:
    """Tells whether the command reads or writes anything but whole local files."""
    if settings.where or settings.read or settings.output_table:
        return True
    paths = [*inputs, settings.output, settings.model, settings.against, settings.brood.directions]
    if any(isinstance(path, str) and URI.match(path) and not path.startswith("file:") for path in paths):
        return True
    return not all(is_path(name, settings) for name in inputs)


def _python_reads(settings: Settings, inputs: Sequence[str]) -> bool:
    """Tells whether Python workers read and write all files. On Spark, ORC goes through the JVM."""
    if _needs_sparks_sources(settings, inputs) or os.environ.get("HADOOP_CONF_DIR"):
        return False
    try:
        return all(listing_of(LocalEngine(), name, settings.format).format != "orc" for name in inputs)
    except InputError:
        return False
