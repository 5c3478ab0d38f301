"""The engine that runs in this process, on threads. It needs no Java."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import psutil

from brood_spark.core import cgroups
from brood_spark.core.blocks import Blocks, Gang
from brood_spark.core.settings import Settings
from brood_spark.core.threads import in_threads, slices, thread_count
from brood_spark.engines.base import Engine
from brood_spark.engines.files import Files, locate_with_arrow
from brood_spark.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

REDUCED_TOGETHER = 8  # items, by one thread
DRIVER_VALUES = 12_000_000  # numbers that the driver takes over, which spares every later pass a Spark job


class Local(Blocks[T]):
    def __init__(self, items: Iterable[T]) -> None:
        self.items = list(items)

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Local[U]":
        results = in_threads(lambda item: list(function(item)), self.items)
        return Local(item for result in results for item in result)

    def shuffle(
        self: "Local[tuple[int, int, V]]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]
    ) -> "Local[U]":
        groups = defaultdict(list)
        for part, _, value in sorted(self.items, key=lambda item: item[:2]):
            groups[part].append(value)
        return Local(groups).flat_map(lambda part: function(part, iter(groups.pop(part))))

    def together(
        self: "Local[tuple[int, int, V]]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]
    ) -> list[U]:
        return list(function(Gang(), (value for _, _, value in sorted(self.items, key=lambda item: item[1]))))

    def union(self, other: Blocks[T]) -> "Local[T]":
        return Local(self.items + other.collect())

    def collect(self) -> list[T]:
        return self.items

    def drain(self, function: Callable[[str, Iterator[T]], Iterable[U]]) -> list[U]:
        return list(function("0", iter(self.items)))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        parts = slices(len(self.items), REDUCED_TOGETHER)
        return functools.reduce(merge, in_threads(lambda part: functools.reduce(merge, self.items[part]), parts))


class Streamed(Blocks[T]):
    """Items that are made as they are needed, a few at a time, so that a pass over a file holds little of it."""

    def __init__(self, produce: Callable[[], Iterator[T]]) -> None:
        self.produce = produce

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Streamed[U]":
        def produce() -> Iterator[U]:
            items = self.produce()
            while window := list(itertools.islice(items, thread_count())):
                yield from Local(window).flat_map(function).items

        return Streamed(produce)

    def shuffle(
        self: "Streamed[tuple[int, int, V]]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]
    ) -> Local[U]:
        return self.keep().shuffle(parts, function)

    def together(
        self: "Streamed[tuple[int, int, V]]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]
    ) -> list[U]:
        return self.keep().together(parts, function)

    def union(self, other: Blocks[T]) -> "Streamed[T]":
        return Streamed(lambda: itertools.chain(self.produce(), other.collect()))

    def collect(self) -> list[T]:
        return list(self.produce())

    def drain(self, function: Callable[[str, Iterator[T]], Iterable[U]]) -> list[U]:
        return list(function("0", self.produce()))

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.produce())

    def keep(self) -> Local[T]:
        return Local(self.produce())


def kept_where_it_fits(blocks: Blocks[T], values: float) -> Blocks[T]:
    """Collects items that hold about `values` numbers in all if those are few, and otherwise caches them."""
    return Local(blocks.collect()) if values <= DRIVER_VALUES else blocks.keep()


def machine_memory() -> int:
    """Returns the bytes that this process may use: the machine's, or the limit of its container or batch job."""
    return min([psutil.virtual_memory().total, *cgroups.memory_limits()])


class LocalEngine(Engine):
    name = "local"

    def locate(self, path: str) -> tuple[Files, str]:
        return locate_with_arrow(path)

    def spread(self, parts: Sequence[T], read: Callable[[T], Iterable[U]]) -> Blocks[U]:
        return Streamed(lambda: itertools.chain.from_iterable(map(read, parts)))

    def machines(self) -> int:
        return 1

    def worker_memory(self) -> int:
        return machine_memory()

    def scope(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check_executors(self) -> None:
        """Does nothing, since the threads share this process's packages."""

    def with_workers_checked(self, settings: Settings) -> Settings:
        if (settings.engine.workers or 1) > 1:
            raise InputError("engine.workers above 1 needs Spark. Pass a Spark DataFrame, or leave it unset.")
        return settings
