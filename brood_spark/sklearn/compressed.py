"""`Blocks` for sparse input: an item is dense only while a thread works on it."""

import functools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from brood_spark.core.blocks import Blocks, Gang
from brood_spark.core.threads import in_threads
from brood_spark.engines.local import Local

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class _Packed(NamedTuple):
    data: bytes
    size: int

    @staticmethod
    def of(item: Any) -> "_Packed":
        data = pickle.dumps(item, protocol=5)
        return _Packed(pa.compress(data, "lz4", asbytes=True), len(data))

    def opened(self) -> Any:
        return pickle.loads(pa.decompress(self.data, self.size, "lz4", asbytes=True))


class Compressed(Blocks[T]):
    """Items are made when they are asked for. What has to be stored is compressed, which removes the zeros."""

    cell_values = 4_000_000

    def __init__(self, tasks: Sequence[Callable[[], Iterable[T]]]) -> None:
        self.tasks = tasks

    @staticmethod
    def of(items: Iterable[T]) -> "Compressed[T]":
        return Compressed([functools.partial(list, (item,)) for item in items])

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Compressed[U]":
        def results(task: Callable[[], Iterable[T]]) -> Iterator[U]:
            return (result for item in task() for result in function(item))

        return Compressed([functools.partial(results, task) for task in self.tasks])

    def shuffle(
        self: "Compressed[tuple[int, int, V]]", parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]
    ) -> "Compressed[U]":
        groups = defaultdict(list)
        sent = self.map(lambda item: (item[0], item[1], _Packed.of(item[2]))).collect()
        for part, _, packed in sorted(sent, key=lambda item: item[:2]):
            groups[part].append(packed)
        return Compressed.of(groups).flat_map(lambda part: function(part, map(_Packed.opened, groups[part])))

    def together(
        self: "Compressed[tuple[int, int, V]]", parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]
    ) -> list[U]:
        return Local(self.collect()).together(parts, function)

    def union(self, other: Blocks[T]) -> "Compressed[T]":
        assert isinstance(other, Compressed)
        return Compressed([*self.tasks, *other.tasks])

    def collect(self) -> list[T]:
        return [item for items in in_threads(lambda task: list(task()), self.tasks) for item in items]

    def drain(self, function: Callable[[str, Iterator[T]], Iterable[U]]) -> list[U]:
        return [result for number, task in enumerate(self.tasks) for result in function(str(number), iter(task()))]

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, (item for task in self.tasks for item in task()))

    def keep(self) -> Blocks[T]:
        return Compressed.of(self.map(_Packed.of).collect()).map(_Packed.opened)
