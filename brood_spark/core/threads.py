"""How work is spread over this process's threads."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

from brood_spark.core import cgroups
from brood_spark.core.blas import one_blas_thread

T = TypeVar("T")
U = TypeVar("U")


@functools.cache
def core_count() -> int:
    """Returns the cores that this process may use: the machine's, or the quota of its container or batch job."""
    return min([joblib.cpu_count(), *cgroups.core_limits()])


def thread_count() -> int:
    """Returns how many threads to use: all cores, or OMP_NUM_THREADS, which Spark sets to a task's share.

    Within a thread of `in_threads`, it is one.
    """
    if threading.current_thread().name.startswith(__name__):
        return 1
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or core_count())


def in_threads(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Maps a function over the items in a thread pool, or serially if the caller is such a thread already."""
    items = list(items)
    if len(items) < 2 or (threads := thread_count()) < 2:
        return [function(item) for item in items]
    with one_blas_thread(), ThreadPoolExecutor(threads, thread_name_prefix=__name__) as pool:
        return list(pool.map(function, items))


def side_by_side(main: Callable[[], T], other: Callable[[], U]) -> tuple[T, U]:
    """Runs two functions at the same time and returns both results.

    `other` takes up the cores that the serial steps of `main` leave idle.
    """
    if thread_count() < 2:
        return main(), other()
    with ThreadPoolExecutor(1, thread_name_prefix=__name__) as pool:
        pending = pool.submit(other)
        return main(), pending.result()


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
