"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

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
