"""Which engine runs a command."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import URI
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.tables.reader import is_path, suits_one_process

# Set under spark-submit, for Spark Connect, and where a bare path may mean HDFS.
SPARK_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "HADOOP_CONF_DIR")


def engine_for(settings: Settings, inputs: Sequence[str] | None = None) -> AbstractContextManager[Engine]:
    """Chooses the engine: this process for local files that fit in memory, unless Spark is asked for."""
    inputs = settings.input if inputs is None else inputs
    log = settings.history.log
    if not _needs_spark(settings, inputs) and not (log and _history_needs_spark(log)):
        return nullcontext(LocalEngine())
    from brood_spark.engines.spark import session

    tables = bool(settings.output_table) or any(name.startswith("table:") for name in (*inputs, log or ""))
    return session.engine_for(settings.master, tables)


def _history_needs_spark(log: str) -> bool:
    """Tells whether only Spark reaches a history. Its size does not count, since only its latest rows are kept."""
    return log.startswith("table:") or bool(URI.match(log) and not log.startswith("file:"))


def _needs_spark(settings: Settings, inputs: Sequence[str]) -> bool:
    asked = settings.master or any(map(os.environ.get, SPARK_VARIABLES)) or (settings.engine.workers or 1) > 1
    if asked or settings.where or settings.read or settings.output_table:
        return True
    paths = [*inputs, settings.output, settings.model, settings.against, settings.brood.directions]
    if any(isinstance(path, str) and URI.match(path) and not path.startswith("file:") for path in paths):
        return True
    if not all(is_path(name, settings) for name in inputs):
        return True
    try:
        return not suits_one_process(inputs, settings)
    except InputError:  # the command says what is wrong with it, and needs no Spark for that
        return False
