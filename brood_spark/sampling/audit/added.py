"""Rechecks an oversampler's rows: each must follow from its parent and that parent's true neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows, repeat_numbers
from brood_spark.core.settings import Oversample, Settings
from brood_spark.core.survey import sample
from brood_spark.sampling.audit.surroundings import Around, Audit, of_class, others_around
from brood_spark.sampling.batches import mixes_classes
from brood_spark.sampling.clusters import Clusters
from brood_spark.sampling.mixing import ROBUST
from brood_spark.sampling.oversample import has_border, rose_widths, shortfall
from brood_spark.sampling.table import Space, Table

NAMESAKES = 8  # a row is not judged if this many different rows answer to its `_parent`
WIDEST_NOISE = 8.3  # standard deviations: no normal draw from 52 bits lies beyond


class Rounding(NamedTuple):
    """How far storing may have moved a value, by column."""

    absolute: np.ndarray | float = 0.0
    relative: np.ndarray | float = 1e-12

    def of(self, x: np.ndarray, parent: np.ndarray) -> np.ndarray:
        """Returns the rounding tolerance of each value of an artificial row.

        A whole number from a whole parent may have been rounded to it, as integers and one-hot columns are.
        """
        whole = (x == np.rint(x)) & (parent == np.rint(parent))
        return np.where(whole, 0.5, self.absolute) + self.relative * (np.abs(x) + np.abs(parent))


def audit_added(
    table: Table, added: Blocks[Rows], method: str, settings: Settings, wanted: int, rounding: Rounding
) -> Audit:
    """Rechecks about `wanted` of an oversampler's rows against their parents and those parents' neighbours.

    `added` holds at least one row. A row's `parent` is that of the table's row that it came from.
    """
    options = settings.oversample
    chosen = sample(added, Rows.identity, wanted)
    parents = _parents(table, chosen)
    follows = np.zeros((len(chosen), len(parents)), bool)
    may_seed = np.ones(len(parents), bool)
    related = (chosen.parent[:, None] == parents.parent) & (chosen.label[:, None] == parents.label)
    clusters = Clusters.of(table, settings) if method == "kmeans_smote" else None
    for label in np.unique(parents.label).tolist():
        members = np.flatnonzero(parents.label == label)
        space = table.space
        if clusters and (growing := clusters.chosen(label, shortfall(table, options), options).sizes > 0).any():
            space = clusters.space
            may_seed[members] = growing[clusters.space.clusters(parents.x[members])]
        for seed, near in zip(members, _neighbours(table, space, parents[members], method, options), strict=True):
            for row in np.flatnonzero(related[:, seed]):
                slack = rounding.of(chosen.x[row], parents.x[seed])
                if method == "rose":
                    slack[table.space.columns] += WIDEST_NOISE * rose_widths(table, label, options) * table.space.scale
                follows[row, seed] = _follows(chosen[row : row + 1], parents[seed : seed + 1], near, method, slack)
        if method in ("adasyn", "borderline_smote"):
            on_border = _on_border(table, parents[members], method, options)
            if any(on_border) or has_border(table, method, label, settings):  # otherwise every row is a seed
                may_seed[members] = on_border
    judged = (chosen.parent[:, None] == parents.parent).sum(axis=1) < NAMESAKES
    wrong_place = "outside the chosen clusters" if clusters else "not on the border"
    counts = {
        "without a parent of their class": ~related.any(axis=1),
        "that do not follow from their parent and its neighbours": related.any(axis=1) & ~follows.any(axis=1),
        f"from a seed that is {wrong_place}": follows.any(axis=1) & ~(follows & may_seed).any(axis=1),
    }
    return Audit(int(judged.sum()), {f"{method} rows {name}": int(bad[judged].sum()) for name, bad in counts.items()})


def _parents(table: Table, chosen: Rows) -> Rows:
    names = chosen.parent

    def few(rows: Rows) -> Rows:
        rows = rows[np.isin(rows.parent, names)]
        rows = rows[np.unique(np.column_stack([rows.parent, rows.identity()]), axis=0, return_index=True)[1]]
        return rows[repeat_numbers(rows.parent) < NAMESAKES]

    return table.rows.map(few).reduce(lambda a, b: few(Rows.concat([a, b])))


def _neighbours(table: Table, space: Space, seeds: Rows, method: str, settings: Oversample) -> list[Around | None]:
    if method in ("random", "rose"):
        return [Around(seeds[i : i + 1], np.zeros(1), 1) for i in range(len(seeds))]
    pool = table.rows if mixes_classes(method, settings) else of_class(table.rows, seeds.label[0])
    return others_around(pool, space, seeds, settings.k)


def _follows(row: Rows, seed: Rows, near: Around | None, method: str, slack: np.ndarray) -> bool:
    if near is None:
        return True
    present = ~np.isnan(seed.x[0])
    if (np.isnan(row.x[0]) == present).any():
        return False
    if not (row.levels == np.vstack([seed.levels, near.rows.levels])).any(axis=0).all():
        return False
    step = (row.x - seed.x)[0, present]
    steps = (near.rows.x - seed.x)[:, present]
    if method in ROBUST:
        return _in_hull(step, steps, slack[present])
    farthest = np.where(near.rows.label == seed.label, 1.0, 0.5)
    return _on_a_segment(step, np.nan_to_num(steps), slack[present], farthest)


def _on_a_segment(step: np.ndarray, steps: np.ndarray, slack: np.ndarray, farthest: np.ndarray) -> bool:
    """Tells whether `step` is u · steps[j] for some j and some u from 0 to farthest[j]. Each column confines u."""
    moving = steps != 0
    ends = np.stack([step - slack, step + slack])[:, None] / np.where(moving, steps, 1)
    low = np.where(moving, ends.min(axis=0), 0).max(axis=1, initial=0)
    high = np.minimum(np.where(moving, ends.max(axis=0), 1).min(axis=1, initial=1), farthest)
    return bool(((low <= high) & (moving | (np.abs(step) <= slack)).all(axis=1)).any())


def _in_hull(step: np.ndarray, steps: np.ndarray, slack: np.ndarray) -> bool:
    """Tells whether `step` is a weighted mean of `steps`, in the columns where none of them is null."""
    # A vote among three or more can put a whole column a whole step from the mean.
    slack = np.where(slack >= 0.5, slack + 0.5, slack)
    used = ~np.isnan(steps).any(axis=0)
    unit = np.maximum(np.abs(steps[:, used]).max(axis=0), slack[used]) + 1e-300
    sides = (steps[:, used] / unit).T
    room = slack[used] / unit + 1e-6
    limits = np.concatenate([step[used] / unit + room, room - step[used] / unit])
    solution = linprog(np.zeros(len(steps)), np.vstack([sides, -sides]), limits, np.ones((1, len(steps))), [1])
    return bool(solution.status != 2)  # infeasible


def _on_border(table: Table, seeds: Rows, method: str, settings: Oversample) -> list[bool]:
    def judged(near: Around | None) -> bool:
        if near is None or (nearest := near.certain()) is None:
            return True
        foreign = int((nearest.label != seeds.label[0]).sum())
        return foreign > 0 if method == "adasyn" else len(nearest) / 2 <= foreign < len(nearest)

    k = settings.k if method == "adasyn" else settings.danger_k
    return list(map(judged, others_around(table.rows, table.space, seeds, k)))
