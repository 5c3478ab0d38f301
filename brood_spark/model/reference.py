"""What a model remembers of its rows, to tell later how far a batch has moved."""

from typing import NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.model.drift import BINS, Bins, decile_edges
from brood_spark.tables.schema import Features, Schema


class Spread(NamedTuple):
    bins: Bins
    counts: np.ndarray  # (p + c, BINS)
    ranges: np.ndarray  # (2, p)


def spread_of(rows: Blocks[Rows], schema: Schema) -> Spread:
    """The bins come from a sample, and the counts and ranges from all rows."""
    size = sample_rows(len(schema.names))

    def thinned(block: Rows) -> Rows:
        return lowest(block, lambda block: mix(block.identity(), block.source), size)

    drawn = rows.map(thinned).reduce(lambda a, b: thinned(Rows.concat([a, b])))
    bins = Bins(list(map(decile_edges, drawn.x.T)), list(map(_commonest, drawn.levels.T)))

    def counted(block: Rows) -> tuple[np.ndarray, np.ndarray]:
        ends = [np.fmin.reduce(sign * block.x, axis=0, initial=np.inf) for sign in (1, -1)]
        return bins.counts(Features(block.x, block.levels)), np.array(ends)

    counts, ends = rows.map(counted).reduce(lambda a, b: (a[0] + b[0], np.minimum(a[1], b[1])))
    return Spread(bins, counts, ends * [[1], [-1]])


def _commonest(codes: np.ndarray) -> np.ndarray:
    """Those of at least a hundredth of the rows, since the share of a rarer one is mostly noise."""
    levels, counts = np.unique(codes[codes > 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")[: BINS - 2]
    return np.sort(levels[order[counts[order] >= len(codes) / 100]])
