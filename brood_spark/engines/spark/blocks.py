"""`Blocks` on Spark, with the DataFrame API alone, so that it also runs over Spark Connect."""

import collections
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import BarrierTaskContext, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from brood_spark.core.blocks import Blocks, Gang
from brood_spark.core.hashing import mix
from brood_spark.engines.spark.cluster import Cluster
from brood_spark.engines.spark.columns import unconstrained
from brood_spark.engines.spark.packing import SCHEMA, pack, pickled_to_file, routes_to, rows_of, unpack, unpickled_file
from brood_spark.engines.spark.progress import show_from_task
from brood_spark.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

ITEMS_PER_TASK = 4
CARRIED_VALUES = 1_000_000  # that the tasks' own function may hold
COLLECTED_PARTS = 8  # above this many partitions, a reduction takes a step on the executors first


class _Source(NamedTuple):
    """A DataFrame, and the function that turns each of its partitions into items.

    Steps are composed in Python, so a chain of them is one UDF and the plan stays small.
    """

    frame: DataFrame
    read: Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]  # a partition's batches → its items
    partitions: int | None  # None for a caller's DataFrame: Spark Connect cannot tell

    def then(self, step: Callable[[Iterable[Any]], Iterable[Any]]) -> "_Source":
        read = self.read
        return self._replace(read=lambda batches: step(read(batches)))

    def run(self, schema: StructType | str, barrier: bool = False) -> DataFrame:
        """Returns a lazy DataFrame of the items, which must be Arrow batches of this schema."""
        read = self.read

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield from read(batches)
            collections.deque(batches, 0)  # Spark reuses a worker only if it read everything

        return self.frame.mapInArrow(task, schema, barrier)


@contextmanager
def task_refusals() -> Iterator[None]:
    """Raises a task's InputError again on the driver, where Spark hands it back only as text."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        if refusal := re.search(r"^brood_spark\.errors\.InputError: (.*)", str(error), re.MULTILINE):
            raise InputError(refusal[1]) from None
        raise


def _values(frames: Iterator[Any]) -> Iterator[Any]:
    return (value for _, value in unpack(rows_of(frames)))


def _task_number() -> int:
    """Returns the task's partition number. It is the same on a retry, so no item is lost or counted twice."""
    context = TaskContext.get()
    return context.partitionId() if context else 0


class SparkBlocks(Blocks[T]):
    cell_values = 8_000_000

    def __init__(self, engine: Cluster, sources: list[_Source]) -> None:
        self.engine = engine
        self.sources = sources
        self.slots = engine.slots
        if all(source.partitions for source in sources):
            self.task_count = self._partitions

    @staticmethod
    def of_frame(
        engine: Cluster, frame: DataFrame, read: Callable[[Iterator[pa.RecordBatch]], Iterable[T]]
    ) -> "SparkBlocks[T]":
        """Returns the items that `read` makes of each partition's Arrow batches."""
        return SparkBlocks(engine, [_Source(frame, read, None)])

    @staticmethod
    def of_items(engine: Cluster, items: Sequence[T]) -> "SparkBlocks[T]":
        """Distributes a sequence over tasks, each of which takes consecutive items."""
        partitions = max(1, min(len(items), max(engine.slots, len(items) // ITEMS_PER_TASK)))

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[T]:
            return (items[number] for batch in batches for number in batch["id"].to_pylist())

        return SparkBlocks(engine, [_Source(engine.spark.range(0, len(items), 1, partitions), read, partitions)])

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "SparkBlocks[U]":
        return self.by_task(lambda items: itertools.chain.from_iterable(map(function, items)))

    def by_task(self, function: Callable[[Iterable[T]], Iterable[U]]) -> "SparkBlocks[U]":
        return SparkBlocks(self.engine, [source.then(function) for source in self.sources])

    def shuffle(self, parts: int, function: Callable[[int, Iterator[V]], Iterable[U]]) -> "SparkBlocks[U]":
        def read(frames: Iterator[Any]) -> Iterator[U]:
            for part, group in itertools.groupby(unpack(rows_of(frames)), operator.itemgetter(0)):
                yield from function(part, (value for _, value in group))

        return SparkBlocks(self.engine, [_Source(self._shuffled(parts), read, parts)])

    def together(self, parts: int, function: Callable[[Gang, Iterator[V]], Iterable[U]]) -> list[U]:
        def read(frames: Iterator[Any]) -> Iterable[U]:
            if parts == 1:
                return function(Gang(show=show_from_task), _values(frames))
            context = BarrierTaskContext.get()
            host = context.getTaskInfos()[0].address.rpartition(":")[0].strip("[]")
            return function(
                Gang(context.partitionId(), parts, host, context.allGather, show_from_task), _values(frames)
            )

        gang: SparkBlocks[U] = SparkBlocks(self.engine, [_Source(self._shuffled(parts), read, parts)])
        return gang.collect(barrier=parts > 1)

    def union(self, other: Blocks[T]) -> "SparkBlocks[T]":
        assert isinstance(other, SparkBlocks)
        return SparkBlocks(self.engine, self.sources + other.sources)

    def collect(self, barrier: bool = False) -> list[T]:
        with task_refusals():
            return [value for _, value in unpack(self._stored(barrier).collect())]

    def drain(self, function: Callable[[str, Iterator[T]], Iterable[U]]) -> list[U]:
        def step(number: int) -> Callable[[Iterable[T]], Iterable[U]]:
            return lambda items: function(f"{number}-{_task_number():05d}", iter(items))

        sources = [source.then(step(number)) for number, source in enumerate(self.sources)]
        return SparkBlocks[U](self.engine, sources).collect()

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        def fold(items: Iterable[Any]) -> list[T]:
            items = iter(items)
            return [functools.reduce(merge, items, first) for first in items]

        folded = self.by_task(fold)
        if self._partitions > COLLECTED_PARTS:
            parts = math.isqrt(self._partitions // 4)
            dealt = folded.by_task(lambda items: ((_task_number() % parts, 0, item) for item in items))
            folded = dealt.shuffle(parts, lambda _, items: fold(items))
        return functools.reduce(merge, folded.collect())

    def keep(self) -> "SparkBlocks[T]":
        return SparkBlocks(self.engine, [_Source(self.engine.cache(self._stored()), _values, self.task_count)])

    def keep_for_many_passes(self) -> "SparkBlocks[T]":
        """Keeps the items in files if all tasks share a disk. A pass over the JVM's cache copies each many times."""
        if not self.engine.runs_in_driver or self.engine.encrypts_its_files:
            return self.keep()
        folder = self.engine.scratch_folder()
        paths = self.flat_map(lambda item: [pickled_to_file(item, folder)]).keep()
        return paths.flat_map(lambda path: [unpickled_file(path)])

    def keep_few(self, values: float) -> "SparkBlocks[T]":
        return SparkBlocks.of_items(self.engine, self.collect()) if values <= CARRIED_VALUES else self.keep()

    def rebalanced(self) -> "SparkBlocks[T]":
        parts = max(self.slots, self._partitions)

        def dealt(items: Iterable[T]) -> Iterator[tuple[int, int, T]]:
            return ((number % parts, 0, item) for number, item in enumerate(items, _task_number()))

        return self.by_task(dealt).shuffle(parts, lambda _, items: items)

    def scope(self) -> AbstractContextManager[Any]:
        return self.engine.scope()

    def to_frame(self, schema: StructType) -> DataFrame:
        """Returns a lazy DataFrame of the items, which must be Arrow batches with these columns."""
        sources = [
            source._replace(frame=unconstrained(source.frame).toDF(*source.frame.columns)) for source in self.sources
        ]
        return functools.reduce(lambda a, b: a.union(b), (source.run(schema) for source in sources))

    @property
    def _partitions(self) -> int:
        """Returns the number of partitions, with a guess for the sources whose number is unknown."""
        return sum(source.partitions or 4 * self.slots for source in self.sources)

    def _packed(self, routes: np.ndarray, barrier: bool = False) -> DataFrame:
        def packer(number: int) -> Callable[[Iterable[Any]], Iterable[Any]]:
            # Far apart for different tasks, and the same on a retry: Spark 4 aborts a job whose shuffle changes.
            return lambda items: pack(items, routes, int(mix(number, _task_number())[0]) >> 1)

        frames = (source.then(packer(i)).run(SCHEMA, barrier) for i, source in enumerate(self.sources))
        return functools.reduce(lambda a, b: a.union(b), frames)

    def _stored(self, barrier: bool = False) -> DataFrame:
        addressed = self.by_task(lambda items: ((0, 0, item) for item in items))
        return addressed._packed(np.zeros(1, int), barrier).select("part", "pending", "piece")

    def _shuffled(self, parts: int) -> DataFrame:
        moved = self._packed(routes_to(parts)).repartition(parts, "route")
        return moved.sortWithinPartitions("part", "rank", "item", "pending").select("part", "pending", "piece")
