"""How kernels are compiled and spread over threads."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import numba

T = TypeVar("T")
U = TypeVar("U")

# Kernels allocate nothing. Without reference counts, threads that share an array do not contend for it.
OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles on first use and caches on disk, so that a Python worker loads instead of compiling."""
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of kernels."""
    return numba.njit(forceinline=True, **OPTIONS)(function)


def thread_count() -> int:
    """All cores, or OMP_NUM_THREADS, which Spark sets to a task's share in its Python workers."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or joblib.cpu_count())


def in_threads(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Maps in parallel, unless the caller is one of those threads already."""
    items, nested = list(items), threading.current_thread().name.startswith(__name__)
    if len(items) < 2 or nested or (threads := thread_count()) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, thread_name_prefix=__name__) as pool:
        return list(pool.map(function, items))


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
