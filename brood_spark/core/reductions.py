"""Summaries of blocks as values, so that several can share one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from brood_spark.core.blocks import Blocks

S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


@dataclass(frozen=True)
class Reduction(Generic[T, U]):
    """Summarises each block, and merges the summaries in any order."""

    of_block: Callable[[T], U]
    merge: Callable[[U, U], U]

    def over(self, blocks: Blocks[T]) -> U:
        return blocks.map(self.of_block).reduce(self.merge)

    def after(self, step: Callable[[S], T]) -> "Reduction[S, U]":
        """Returns the reduction of what `step` makes of each block."""
        return Reduction(lambda block: self.of_block(step(block)), self.merge)

    def beside(self, other: "Reduction[T, V]") -> "Reduction[T, tuple[U, V]]":
        """Returns both reductions as one."""
        return Reduction(
            lambda block: (self.of_block(block), other.of_block(block)),
            lambda a, b: (self.merge(a[0], b[0]), other.merge(a[1], b[1])),
        )
