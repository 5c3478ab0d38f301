"""A sample of real and artificial rows in two dimensions, for the report."""

from typing import NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.survey import by_key, sample
from brood_spark.geometry.tree import principal_axes
from brood_spark.sampling.table import Table

DRAWN_ROWS = 1500


class Picture(NamedTuple):
    points: np.ndarray  # (n, 2): on the real rows' first principal axes
    label: np.ndarray
    origin: np.ndarray


def picture_of(table: Table, artificial: Blocks[Rows] | None) -> Picture:
    drawn = table.survey.keyed
    rare = drawn.label != table.survey.counts.argmax()
    parts = [drawn[~rare][:DRAWN_ROWS], drawn[rare][:DRAWN_ROWS]]
    if artificial:
        parts.append(sample(artificial, by_key, DRAWN_ROWS))
    rows = Rows.concat(parts)
    origin, axes = principal_axes(table.space.standardise(drawn.x))
    points = (table.space.standardise(rows.x) - origin) @ axes[:, :2]
    return Picture(np.pad(points, ((0, 0), (0, 2 - points.shape[1]))), rows.label, rows.origin)
