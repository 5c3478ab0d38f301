"""The few operations that the algorithms ask of an engine.

Every algorithm is written once against `Blocks`. `Local` runs it in memory, and `SparkBlocks` on a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from brood_spark.core.progress import log

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
S = TypeVar("S", bound=Sized)


@dataclass(frozen=True)
class Gang:
    """One task's place in a group of tasks that run at the same time, as in Spark's barrier mode."""

    rank: int = 0
    size: int = 1
    host: str = ""  # of rank 0
    all_gather: Callable[[str], list[str]] = lambda message: [message]
    show: Callable[[str], None] = log.info  # a line of progress


class Blocks(ABC, Generic[T]):
    """An unordered collection. Functions must be pure: an engine may run them again, or anywhere."""

    slots = 1  # how many tasks run at once
    cell_values: int | None = None  # the default size of a spatial cell; None is one cell
    task_count: int | None = None  # how many tasks read the items, where the engine has tasks and can tell

    @abstractmethod
    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Blocks[U]": ...

    @abstractmethod
    def shuffle(
        self: "Blocks[tuple[int, int, V]]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]
    ) -> "Blocks[U]":
        """Groups (part, rank, value) items by part, and calls function(part, its values by rank) for each with any."""

    @abstractmethod
    def together(
        self: "Blocks[tuple[int, int, V]]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]
    ) -> list[U]:
        """Groups the items as `shuffle` does, but runs all parts at once so that they can talk to each other."""

    @abstractmethod
    def union(self, other: "Blocks[T]") -> "Blocks[T]": ...

    @abstractmethod
    def collect(self) -> list[T]: ...

    @abstractmethod
    def drain(self, function: Callable[[str, Iterator[T]], Iterable[U]]) -> list[U]:
        """Calls function(a name, some of the items) until all are used. A retry has the same name and items."""

    def map(self, function: Callable[[T], U]) -> "Blocks[U]":
        return self.flat_map(lambda item: (function(item),))

    def by_task(self, function: Callable[[Iterable[T]], Iterable[U]]) -> "Blocks[U]":
        """Calls function(the items that one task reads). Without tasks, each item is on its own."""
        return self.flat_map(lambda item: function([item]))

    @abstractmethod
    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merges at least one item, in any order."""

    def keep(self) -> "Blocks[T]":
        """Caches the items until the enclosing `scope` ends. They can be recomputed after that."""
        return self

    def keep_for_many_passes(self) -> "Blocks[T]":
        """Caches the items where they are quickest to read. They are gone once the enclosing `scope` ends."""
        return self.keep()

    def keep_few(self, values: float) -> "Blocks[T]":
        """Caches items that hold about `values` numbers in all. Few are held for good, and never computed again."""
        return self.keep()

    def rebalanced(self) -> "Blocks[T]":
        """Deals the items out to all tasks, for when a filter has left them in a few and heavy work follows."""
        return self

    def scope(self) -> AbstractContextManager[Any]:
        return nullcontext()


def in_piles(pieces: Iterable[S], most: int) -> Iterator[list[S]]:
    """Yields runs of pieces whose lengths add up to at most `most`. A longer piece is a run of its own."""
    pile: list[S] = []
    length = 0
    for piece in pieces:
        if pile and length + len(piece) > most:
            yield pile
            pile = []
            length = 0
        pile.append(piece)
        length += len(piece)
    if pile:
        yield pile


def without_empty(blocks: Blocks[S]) -> Blocks[S]:
    return blocks.flat_map(lambda block: [block] if len(block) else [])
