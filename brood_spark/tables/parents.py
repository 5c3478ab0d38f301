"""Joins artificial rows to columns of their parents."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.sampling.quotas import dealt

JOINED_VALUES = 1 << 24  # in one part of the join
LISTED_PARENTS = 2_000_000  # up to this many children, only their own parents are sent


class Parents(NamedTuple):
    keys: np.ndarray
    columns: pa.Table


class Children(NamedTuple):
    method: str
    rows: Rows


def with_parents(
    children: Blocks[Children],
    keys_of: Callable[[Rows], np.ndarray],
    parents: Blocks[Parents],
    sizes: tuple[int, int],
    width: int,
) -> Blocks[tuple[Children, pa.Table]]:
    """Pairs each block of artificial rows with a table that holds each row's parent.

    `sizes` count the artificial rows and the parents' values.
    """
    count, parent_values = sizes
    wanted = None
    if count <= LISTED_PARENTS:
        wanted = children.map(lambda block: np.unique(keys_of(block.rows))).reduce(np.union1d)
    parts = (count * width + (parent_values if wanted is None else 0)) // JOINED_VALUES + 1

    def send_parents(block: Parents) -> Iterator[tuple[int, int, Parents | Children]]:
        keys, firsts = np.unique(block.keys, return_index=True)
        firsts = firsts if wanted is None else firsts[np.isin(keys, wanted)]
        for part, ids in dealt(block.keys[firsts], parts):
            yield part, 0, Parents(block.keys[firsts[ids]], block.columns.take(firsts[ids]))

    def send_children(block: Children) -> Iterator[tuple[int, int, Parents | Children]]:
        return ((part, 1, Children(block.method, block.rows[ids])) for part, ids in dealt(keys_of(block.rows), parts))

    def join(_: int, arrivals: Iterator[Parents | Children]) -> Iterator[tuple[Children, pa.Table]]:
        known: list[Parents] = []
        for arrival in arrivals:
            if isinstance(arrival, Parents):
                known.append(arrival)
                continue
            if known:
                keys, firsts = np.unique(np.concatenate([block.keys for block in known]), return_index=True)
                columns = pa.concat_tables(block.columns for block in known).take(firsts)
                known = []
            yield arrival, columns.take(np.searchsorted(keys, keys_of(arrival.rows)))

    return parents.flat_map(send_parents).union(children.flat_map(send_children)).shuffle(parts, join)
