"""The few operations that the algorithms ask of an engine, and the engine that runs in memory."""

import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from brood_spark.compiled import in_threads, slices

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

REDUCED_TOGETHER = 8  # items, by one thread


@dataclass(frozen=True)
class Gang:
    """One of the tasks that run at the same time."""

    rank: int = 0
    size: int = 1
    host: str = ""  # of rank 0
    all_gather: Callable[[str], list[str]] = lambda message: [message]


class Blocks(ABC, Generic[T]):
    """An unordered collection. Functions must be pure: an engine may run them again, or anywhere."""

    slots = 1  # how many tasks run at once
    cell_values: int | None = None  # the default size of a spatial cell; None is one cell

    @abstractmethod
    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Blocks[U]": ...

    @abstractmethod
    def shuffle(
        self: "Blocks[tuple[int, int, V]]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]
    ) -> "Blocks[U]":
        """Items are (part, rank, value). Calls function(part, its values by rank) for each part with any."""

    @abstractmethod
    def together(
        self: "Blocks[tuple[int, int, V]]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]
    ) -> list[U]:
        """As `shuffle`, but all parts run at once and can talk to each other."""

    @abstractmethod
    def union(self, other: "Blocks[T]") -> "Blocks[T]": ...

    @abstractmethod
    def collect(self) -> list[T]: ...

    def map(self, function: Callable[[T], U]) -> "Blocks[U]":
        return self.flat_map(lambda item: (function(item),))

    @abstractmethod
    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merges at least one item, in any order."""

    def keep(self) -> "Blocks[T]":
        """Caches the items until the enclosing `scope` ends. They can be recomputed after that."""
        return self

    def scope(self) -> AbstractContextManager[Any]:
        return nullcontext()


class Local(Blocks[T]):
    def __init__(self, items: Iterable[T]) -> None:
        self.items = list(items)

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Local[U]":
        results = in_threads(lambda item: list(function(item)), self.items)
        return Local(item for result in results for item in result)

    def shuffle(self: "Local[Any]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]) -> "Local[U]":
        groups = defaultdict(list)
        for part, _, value in sorted(self.items, key=lambda item: item[:2]):
            groups[part].append(value)
        return Local(groups).flat_map(lambda part: function(part, iter(groups.pop(part))))

    def together(self: "Local[Any]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]) -> list[U]:
        return list(function(Gang(), (value for _, _, value in sorted(self.items, key=lambda item: item[1]))))

    def union(self, other: Blocks[T]) -> "Local[T]":
        return Local(self.items + other.collect())

    def collect(self) -> list[T]:
        return self.items

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        parts = slices(len(self.items), REDUCED_TOGETHER)
        return functools.reduce(merge, in_threads(lambda part: functools.reduce(merge, self.items[part]), parts))
