"""A module for `spark.python.daemon.module`: it loads libraries and kernels once, and Spark forks workers from it."""

import contextlib
import gc
from collections.abc import Callable

import numpy as np
from pyspark import daemon

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.engines.local import Local
from brood_spark.sampling.brood import brood
from brood_spark.sampling.table import Table


def _quiet(worker: Callable[..., int]) -> Callable[..., int]:
    def run(*arguments: object) -> int:
        with contextlib.suppress(BrokenPipeError):
            return worker(*arguments)
        return 1

    return run


if __name__ == "__main__":
    rows = Rows.real(np.arange(16.0).reshape(8, 2), np.arange(8) % 2, np.arange(8))
    brood(Table.of_floats(Local([rows]), (0, 1), 2), Settings())
    gc.freeze()  # so that workers neither scan nor copy what they inherit
    # When the session stops, a worker may still write to it, and Spark would print that as a stack trace.
    daemon.worker = _quiet(daemon.worker)
    daemon.manager()
