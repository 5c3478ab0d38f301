"""The oversamplers: weigh the seeds, allocate the new rows, find neighbours, mix."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import Draws, mix
from brood_spark.core.ranks import quantiles
from brood_spark.core.rows import OVERSAMPLED, Rows, block_rows
from brood_spark.core.settings import Oversample, Settings, limits
from brood_spark.core.survey import by_key, sample
from brood_spark.core.threads import slices
from brood_spark.errors import InputError
from brood_spark.sampling import mixing
from brood_spark.sampling.allocation import Allocation, seed_weights
from brood_spark.sampling.brood import Made
from brood_spark.sampling.cells import DEFAULT_ROWS, Cells
from brood_spark.sampling.exchange import Neighbourhood, Neighbours, ask
from brood_spark.sampling.table import Space, Table, class_number
from brood_spark.sampling.widths import rule_of_thumb

MIXTURE_ROWS = 2048
NEIGHBOUR_VALUES = 1 << 25  # the most that a cell's neighbours hold, by default


def shortfall(table: Table, settings: Oversample) -> np.ndarray:
    """(classes,): how many rows each class lacks."""
    counts = table.survey.counts
    lacking = (counts.max() * settings.ratio - counts).astype(np.int64)
    if settings.counts:
        lacking[:] = 0
        for label, wanted in settings.counts.items():
            number = class_number(label, table.classes, "oversample.counts")
            lacking[number] = min(wanted, 2**40) - counts[number]
    return np.where(counts > 0, np.maximum(lacking, 0), 0)


def oversample(table: Table, method: str, settings: Settings) -> Made:
    lacking, counts = shortfall(table, settings.oversample), table.survey.counts
    labels = np.flatnonzero(lacking)
    if lacking.sum() > limits.ARTIFICIAL_ROWS:
        raise InputError(f"That is over {limits.ARTIFICIAL_ROWS:,} new rows. Lower oversample.ratio or counts.")
    for label in labels[counts[labels] == 1]:
        raise InputError(
            f"The class {table.classes[label]!r} has one training row, and {method} needs two. "
            "Drop the class, or merge it with another."
        )
    weighed = _weighed(table, method, labels, settings).keep()
    parts = [_for_class(table, weighed, method, label, int(lacking[label]), settings) for label in labels.tolist()]
    rows = functools.reduce(lambda a, b: a.union(b), [part.rows for part in parts] or [weighed])
    notes = [note for part in parts for note in part.notes] if parts else ["Every class is large enough already."]
    facts = {str(table.classes[label]): part.facts for label, part in zip(labels, parts, strict=True)}
    return Made(rows, int(lacking.sum()), facts, notes)


def _weighed(table: Table, method: str, labels: np.ndarray, settings: Settings) -> Blocks[Rows]:
    """The rows of these classes, with their weights as seeds in `extra`."""
    survey, own = table.survey, settings.oversample

    def members(rows: Rows) -> Rows:
        return rows[np.isin(rows.label, labels)]

    def equally(block: Rows) -> list[Rows]:
        rows = members(block)
        return [rows.but(extra=np.ones((len(rows), 1)))] if len(rows) else []

    def by_surroundings(answer: tuple[Rows, Neighbourhood]) -> Rows:
        rows, near = answer
        foreign = (near.rows.label[near.index] != rows.label[:, None]).sum(axis=1, keepdims=True)
        return rows.but(extra=(foreign if method == "adasyn" else (2 * foreign >= k) & (foreign < k)).astype(float))

    if method not in ("adasyn", "borderline_smote") or not len(labels):
        return table.rows.flat_map(equally)
    k = min(own.k if method == "adasyn" else own.danger_k, survey.size - 1)
    cells = Cells.of(table.rows, table.space, survey.size, settings.engine.cell_rows, survey.distinct)
    answers: Blocks[Any] = ask(cells, Neighbours(k, with_values=False), members)
    return answers.map(by_surroundings)


def _for_class(table: Table, weighed: Blocks[Rows], method: str, label: int, count: int, settings: Settings) -> Made:
    own, space, size = settings.oversample, table.space, int(table.survey.counts[label])
    name, k, notes = table.classes[label], min(own.k, size - 1), []
    members = weighed.map(lambda rows: rows[rows.label == label])
    most = settings.engine.cell_rows
    if most is None and members.cell_values:
        most = min(DEFAULT_ROWS, NEIGHBOUR_VALUES // ((k + 1) * max(len(space.fill), 1)))
    cells = Cells.of(members, space, size, most)
    cells = cells.holding(cells.blocks)
    distinct = cells.blocks.map(lambda cell: cell.rows)

    levels = max(own.k, own.danger_k) + 1
    histogram = distinct.map(lambda rows: np.bincount(seed_weights(rows), rows.copies, levels)).reduce(np.add)
    if not histogram[1:].any():
        notes.append(f"No row of class {name!r} lies on a border, so {method} drew its seeds uniformly.")
    allocation = Allocation.of(distinct, histogram.astype(np.int64), count, settings.seed)
    # As in imbalanced-learn, ROSE takes σ from the class and n from the whole table.
    widths = rule_of_thumb(table.survey.size, space.d) * space.spreads[label] * own.shrinkage
    maker = _Maker(method, own, space, table.whole, allocation, widths)

    facts = {"rows": count}
    if method in mixing.MIXERS:
        seeded: Blocks[Any] = ask(cells, Neighbours(k), allocation.seeds)
        if k < own.k:
            notes.append(f"The class {name!r} has {size} rows, so each has {k} neighbours instead of {own.k}.")
    else:
        seeded = distinct.map(lambda rows: (rows, None))
    if method in mixing.ROBUST:
        maker = _with_median(maker, members, size, settings.seed)
    if method == "distance_smote":
        facts["repeats"] = count - distinct.map(lambda rows: len(allocation.seeds(rows))).reduce(int.__add__)
        if facts["repeats"]:
            notes.append(f"distance_smote has one row per seed: {facts['repeats']:,} of class {name!r} are repeats.")
    return Made(seeded.flat_map(maker.batches).map(lambda make: make()), count, facts, notes)


def _with_median(maker: "_Maker", members: Blocks[Rows], size: int, seed: int) -> "_Maker":
    space = maker.space
    sizes = [size] * max(space.d, 1)
    median = quantiles(members, lambda rows: list(space.standardise(rows.x).T), sizes, [0.5])[:, 0]
    if maker.method != "bgmm_smote":
        return replace(maker, median=median)
    points = space.standardise(sample(members, by_key, MIXTURE_ROWS).x)
    return replace(maker, median=median, typical=mixing.typicality(points, median, maker.settings, seed))


@dataclass(frozen=True)
class _Maker:
    """Makes one class's new rows from seeds and their neighbours."""

    method: str
    settings: Oversample
    space: Space
    whole: np.ndarray
    allocation: Allocation
    widths: np.ndarray  # ROSE's
    median: np.ndarray | None = None
    typical: Callable[[np.ndarray], np.ndarray] | None = None

    def batches(self, answer: tuple[Rows, Any]) -> Iterator[Callable[[], Rows]]:
        """Deferred, so that threads can share the batches and Spark holds one at a time."""
        seeds, near = answer
        row, ids, counts = self.allocation.shares(seeds)
        ends, distances, typical = np.cumsum(counts), np.empty(0), np.empty(0)
        if self.median is not None:
            points = self.space.standardise(near.rows.x)
            distances = np.linalg.norm(points - self.median, axis=1)
            typical = self.typical(points) if self.typical else typical

        def make(part: slice) -> Rows:
            numbers = np.arange(part.start, part.stop)
            copy = np.searchsorted(ends, numbers, side="right")
            parents, draws = row[copy], Draws(mix(ids[copy], ends[copy] - numbers))
            x, levels = seeds.x.take(parents, axis=0), seeds.levels.take(parents, axis=0)
            if near is not None:
                index = near.index[parents]
                weights = mixing.MIXERS[self.method](mixing.Mix(draws, index, distances, typical, self.settings))
                mixing.average(x, near.rows.x, index, weights)
                mixing.vote(levels, near.rows.levels, index, weights)
            elif self.method == "rose":
                x[:, self.space.columns] += draws.normal(self.space.d) * (self.widths * self.space.scale)
            whole = ~np.isnan(self.whole[:, 0])
            x[:, whole] = np.clip(np.rint(x[:, whole]), *self.whole[whole].T)
            return seeds.children(parents, OVERSAMPLED, x, levels=levels)

        size = block_rows(max(seeds.x.shape[1], self.settings.k, self.settings.customers))
        return (functools.partial(make, part) for part in slices(int(counts.sum()), size))
