"""The oversamplers: weigh the seeds, allocate the new rows, find neighbours, mix."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
from brood_spark.sampling.cells import DEFAULT_ROWS, Cells
from brood_spark.sampling.exchange import Neighbourhood, Neighbours, Surrounded, ask, of_classes
from brood_spark.sampling.made import Made
from brood_spark.sampling.one_hot import OneHot
from brood_spark.sampling.quotas import joined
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
    lacking = shortfall(table, settings.oversample)
    labels = np.flatnonzero(lacking)
    if not len(labels):
        return Made(table.rows.flat_map(lambda rows: []), 0, {}, ["Every class is large enough already."])
    if lacking.sum() > limits.ARTIFICIAL_ROWS:
        raise InputError(f"That is over {limits.ARTIFICIAL_ROWS:,} new rows. Lower oversample.ratio or counts.")
    for label in labels[table.survey.counts[labels] == 1] if method != "random" else ():
        raise InputError(
            f"The class {table.classes[label]!r} has one training row, and {method} needs two. "
            "Drop the class, or merge it with another."
        )
    seeds = _seeds(table, method, labels, settings)
    parts = [_for_class(table, seeds, method, label, int(lacking[label]), settings) for label in labels.tolist()]
    notes = [note for part in parts for note in part.notes]
    facts = {str(table.classes[label]): part.facts for label, part in zip(labels, parts, strict=True)}
    return Made(joined([part.rows for part in parts]), int(lacking.sum()), facts, notes, seeds.rows)


def mixes_classes(method: str, settings: Oversample) -> bool:
    """Whether a seed's neighbours come from the whole table."""
    return method == "borderline_smote" and settings.borderline == 2


class _Seeds(NamedTuple):
    rows: Blocks[Rows]  # of the classes that grow, with their `seed_weight`
    one_hot: OneHot
    surrounded: Blocks[Surrounded] | None = None  # with their neighbours, if those are of any class


def _seeds(table: Table, method: str, labels: np.ndarray, settings: Settings) -> _Seeds:
    one_hot = OneHot() if method == "random" else OneHot.of(table)

    def equally(block: Rows) -> list[Rows]:
        rows = block[np.isin(block.label, labels)]
        return [rows.but(seed_weight=np.ones(len(rows), np.int64))] if len(rows) else []

    if method not in ("adasyn", "borderline_smote"):
        return _Seeds(table.rows.flat_map(equally).keep(), one_hot)
    survey = table.survey
    k = min(settings.oversample.k, survey.size - 1)
    judges = k if method == "adasyn" else min(settings.oversample.danger_k, survey.size - 1)

    def weighed(answer: Surrounded) -> Surrounded:
        rows, near = answer
        foreign = (near.labels[:, :judges] != rows.label[:, None]).sum(axis=1)
        weights = foreign if method == "adasyn" else (2 * foreign >= judges) & (foreign < judges)
        return rows.but(seed_weight=weights.astype(np.int64)), near.first(k)

    cells = Cells.of(table.rows, table.space, survey.size, settings.engine.cell_rows, survey.distinct)
    if not mixes_classes(method, settings.oversample):
        answers: Blocks[Surrounded] = ask(cells, Neighbours(judges, with_values=False), of_classes(labels))
        return _Seeds(answers.map(lambda answer: weighed(answer)[0]).keep(), one_hot)
    answers = ask(cells, Neighbours(max(judges, k)), of_classes(labels))
    surrounded = answers.map(weighed).keep()
    return _Seeds(surrounded.map(lambda answer: answer[0]), one_hot, surrounded)


def _for_class(table: Table, seeds: _Seeds, method: str, label: int, count: int, settings: Settings) -> Made:
    space = table.space
    size = int(table.survey.counts[label])
    name = table.classes[label]
    k = min(settings.oversample.k, size - 1)
    notes = []
    members = seeds.rows.map(lambda rows: rows[rows.label == label])
    most = settings.engine.cell_rows
    if most is None and members.cell_values:
        most = min(DEFAULT_ROWS, NEIGHBOUR_VALUES // ((k + 1) * max(len(space.fill), 1)))
    cells = Cells.of(members, space, size, most)
    cells = cells.holding(cells.blocks)
    distinct = cells.blocks.map(lambda cell: cell.rows)

    levels = max(settings.oversample.k, settings.oversample.danger_k) + 1
    histogram = distinct.map(lambda rows: np.bincount(seed_weights(rows), rows.copies, levels)).reduce(np.add)
    if not histogram[1:].any():
        notes.append(f"No row of class {name!r} lies on a border, so {method} drew its seeds uniformly.")
    allocation = Allocation.of(distinct, histogram.astype(np.int64), count, settings.seed)
    widths = rose_widths(table, label, settings.oversample)
    maker = _Maker(method, settings.oversample, space, table.whole, seeds.one_hot, allocation, widths)

    def of_class(answer: Surrounded) -> Surrounded:
        rows, near = answer
        return rows[rows.label == label], near[rows.label == label]

    facts = {"rows": count}
    seeded: Blocks[Any]
    if seeds.surrounded:
        seeded = seeds.surrounded.map(of_class)
    elif method in mixing.MIXERS:
        seeded = ask(cells, Neighbours(k), lambda cell: allocation.seeds(cell.rows))
        if k < settings.oversample.k:
            notes.append(
                f"The class {name!r} has {size} rows, so each has {k} neighbours instead of {settings.oversample.k}."
            )
    else:
        seeded = distinct.map(lambda rows: (rows, None))
    if method in mixing.ROBUST:
        maker = _with_median(maker, members, size, settings.seed)
    if method == "distance_smote":
        facts["repeats"] = count - distinct.map(lambda rows: len(allocation.seeds(rows))).reduce(int.__add__)
        if facts["repeats"]:
            notes.append(f"distance_smote has one row per seed: {facts['repeats']:,} of class {name!r} are repeats.")
    return Made(seeded.flat_map(maker.batches).map(lambda make: make()), count, facts, notes)


def rose_widths(table: Table, label: int, settings: Oversample) -> np.ndarray:
    """(d,), standardised. As in imbalanced-learn, σ is the class's and n the whole table's."""
    return rule_of_thumb(table.survey.size, table.space.d) * table.space.spreads[label] * settings.shrinkage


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
    one_hot: OneHot
    allocation: Allocation
    widths: np.ndarray  # ROSE's
    median: np.ndarray | None = None
    typical: Callable[[np.ndarray], np.ndarray] | None = None

    def batches(self, answer: tuple[Rows, Neighbourhood | None]) -> Iterator[Callable[[], Rows]]:
        """Deferred, so that threads can share the batches and Spark holds one at a time."""
        seeds, near = answer
        row, ids, counts = self.allocation.shares(seeds)
        ends = np.cumsum(counts)
        seed_codes = self.one_hot.codes(seeds.x, seeds.levels)
        others = near.rows if near else seeds[:0]
        other_codes = self.one_hot.codes(others.x, others.levels)
        foreign = ~np.isin(others.label, seeds.label[:1]) if mixes_classes(self.method, self.settings) else None
        distances = typical = np.empty(0)
        if self.median is not None:
            points = self.space.standardise(others.x)
            distances = np.linalg.norm(points - self.median, axis=1)
            typical = self.typical(points) if self.typical else typical

        def make(part: slice) -> Rows:
            numbers = np.arange(part.start, part.stop)
            copy = np.searchsorted(ends, numbers, side="right")
            parents = row[copy]
            draws = Draws(mix(ids[copy], ends[copy] - numbers))
            x = seeds.x.take(parents, axis=0)
            levels = seeds.levels.take(parents, axis=0)
            codes = seed_codes.take(parents, axis=0)
            if near is not None:
                index = near.index.take(parents, axis=0)
                mixed = mixing.Mix(draws, index, distances, typical, self.settings, foreign)
                weights = mixing.MIXERS[self.method](mixed)
                mixing.average(x, others.x, index, weights)
                mixing.vote(levels, others.levels, index, weights)
                mixing.vote(codes, other_codes, index, weights)
            elif self.method == "rose":
                x[:, self.space.columns] += draws.normal(self.space.d) * (self.widths * self.space.scale)
            whole = ~np.isnan(self.whole[:, 0])
            x[:, whole] = np.clip(np.rint(x[:, whole]), *self.whole[whole].T)
            self.one_hot.write(codes, x, levels)
            return seeds.children(parents, OVERSAMPLED, x, levels=levels)

        size = block_rows(max(seeds.x.shape[1], self.settings.k, self.settings.customers))
        return (functools.partial(make, part) for part in slices(int(counts.sum()), size))
