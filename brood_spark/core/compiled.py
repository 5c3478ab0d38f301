"""How kernels are compiled, and where they are cached.

numba's own cache watches only the file that defines a kernel, and not the helpers and constants that the kernel
takes in from other files. So each state of all those sources gets a cache folder of its own.

numba has no public way to choose a function's cache folder. With a release whose internals have changed, the kernels
are compiled in every process instead.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING, Any

import numba

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher

# Kernels allocate nothing. Without reference counts, threads that share an array do not contend for it.
OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}
# Any kernel may take in code from these, and from its own package.
SHARED_PACKAGES = frozenset({"core", "geometry", "sampling"})

FOLDER_PREFIX = "brood-spark-kernels-"

Function = Callable[..., Any]  # compiled code passes types that Python's annotations cannot name


def kernel(function: Function) -> "Dispatcher":
    """Compiles a function with numba on first use, and caches it on disk for Python workers to load."""
    compiled = numba.njit(**OPTIONS)(function)
    # RuntimeError means that no folder is writable, and the others that numba has changed.
    with contextlib.suppress(RuntimeError, ImportError, AttributeError, TypeError):
        cache = _cache_class()(function)
        if FOLDER_PREFIX in cache.cache_path:  # in a folder of numba's choice, a kernel could be stale
            compiled._cache = cache
    return compiled


def inlined(function: Function) -> "Dispatcher":
    """Compiles a helper function that numba inlines into the kernels that call it."""
    return numba.njit(forceinline=True, **OPTIONS)(function)


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


@functools.cache
def _digest_of(packages: frozenset[str]) -> str:
    root = resources.files("brood_spark")  # a folder, or the zip of --py-files
    sources = (source for name in sorted(packages) if (root / name).is_dir() for source in _sources(root / name))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]


class _Locator:
    """The first writable one of NUMBA_CACHE_DIR, the package's `__pycache__` and the user's cache folder."""

    def __init__(self, function: Function, parent: str) -> None:
        self.module = function.__module__
        self.digest = _digest_of(SHARED_PACKAGES.union(self.module.split(".")[1:2]))
        self.parent = parent
        self._py_file = function.__code__.co_filename  # numba's warnings name it

    def get_cache_path(self) -> str:
        return os.path.join(self.parent, FOLDER_PREFIX + self.digest)

    def ensure_cache_path(self) -> None:
        """Makes the folder, and raises OSError unless it can be written."""
        os.makedirs(self.get_cache_path(), exist_ok=True)
        tempfile.TemporaryFile(dir=self.get_cache_path()).close()

    def get_source_stamp(self) -> str:
        return self.digest

    def get_disambiguator(self) -> str:
        return self.module

    @classmethod
    def from_function(cls, function: Function, path: str) -> "_Locator | None":
        from numba.misc.appdirs import AppDirs

        beside = os.path.join(os.path.dirname(path), "__pycache__") if os.path.isfile(path) else None
        for parent in filter(None, (numba.config.CACHE_DIR, beside, AppDirs("numba", False).user_cache_dir)):
            locator = cls(function, parent)
            with contextlib.suppress(OSError):
                locator.ensure_cache_path()
                return locator
        return None


@functools.cache
def _cache_class() -> type:
    """Returns numba's cache of functions, with `_Locator` to choose the folder."""
    from numba.core import caching

    class Storage(caching.CompileResultCacheImpl):
        _locator_classes = (_Locator,)

    class Cache(caching.FunctionCache):
        _impl_class = Storage

        def _guard_against_spurious_io_errors(self) -> contextlib.AbstractContextManager[None]:
            """Ignores I/O errors, so that a full or unreadable cache costs time and fails nothing."""
            return contextlib.suppress(OSError)

    return Cache
