"""Joins artificial rows to columns of their parents."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows, distinct, is_among
from brood_spark.sampling.made import Seeds
from brood_spark.sampling.quotas import dealt

JOINED_VALUES = 1 << 24  # in one part of the join
LISTED_PARENTS = 2_000_000  # up to this many are listed first, so that no other real row has to move
BROADCAST_PARENTS = 200_000  # this many, in as many bytes as follow, go to every task, and no child has to move
BROADCAST_BYTES = 1 << 24


class Parents(NamedTuple):
    keys: np.ndarray
    columns: pa.Table

    @staticmethod
    def merged(blocks: Sequence["Parents"]) -> "Parents":
        """Joins blocks, with one row for each key, in the keys' order."""
        keys, firsts = np.unique(np.concatenate([block.keys for block in blocks]), return_index=True)
        return Parents(keys, pa.concat_tables(block.columns for block in blocks).take(firsts))

    def take(self, rows: np.ndarray) -> "Parents":
        return Parents(self.keys[rows], self.columns.take(rows))

    def columns_of(self, keys: np.ndarray) -> pa.Table:
        """Looks rows up by their keys, among `merged` ones."""
        return self.columns.take(np.searchsorted(self.keys, keys))


class Children(NamedTuple):
    method: str
    rows: Rows


def with_parents(
    children: Blocks[Children],
    keys_of: Callable[[Rows], np.ndarray],
    parents: Blocks[Parents],
    sizes: tuple[int, int],
    width: int,
    kin: Seeds,
) -> Blocks[tuple[Children, pa.Table]]:
    """Pairs each block of artificial rows with a table that holds each row's parent.

    `sizes` count the artificial rows and the parents' values. `kin` are rows that have every key that a child has.
    """
    count, parent_values = sizes
    if kin.count <= LISTED_PARENTS:
        listed = kin.rows.map(lambda rows: distinct(keys_of(rows)))
        wanted = listed.reduce(lambda a, b: distinct(np.concatenate([a, b])))
        parents = parents.map(lambda block: block.take(np.flatnonzero(is_among(block.keys, wanted))))
        parent_values = 0
        if len(wanted) <= BROADCAST_PARENTS:
            parents = parents.map(lambda block: Parents.merged([block])).keep()
            if parents.map(lambda block: block.columns.nbytes).reduce(operator.add) <= BROADCAST_BYTES:
                few = Parents.merged(parents.collect())
                return children.map(lambda block: (block, few.columns_of(keys_of(block.rows))))
    parts = (count * width + parent_values) // JOINED_VALUES + 1

    def send_parents(block: Parents) -> Iterator[tuple[int, int, Parents | Children]]:
        block = Parents.merged([block])
        return ((part, 0, block.take(ids)) for part, ids in dealt(block.keys, parts))

    def send_children(block: Children) -> Iterator[tuple[int, int, Parents | Children]]:
        return ((part, 1, Children(block.method, block.rows[ids])) for part, ids in dealt(keys_of(block.rows), parts))

    def join(_: int, arrivals: Iterator[Parents | Children]) -> Iterator[tuple[Children, pa.Table]]:
        arrived: list[Parents] = []
        for arrival in arrivals:
            if isinstance(arrival, Parents):
                arrived.append(arrival)
                continue
            if arrived:
                known = Parents.merged(arrived)
                arrived = []
            yield arrival, known.columns_of(keys_of(arrival.rows))

    return parents.flat_map(send_parents).union(children.flat_map(send_children)).shuffle(parts, join)
