"""The oversamplers: weigh the seeds, allocate the new rows, find neighbours, mix."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.labels import class_number
from brood_spark.core.ranks import quantiles
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Oversample, Settings, limits
from brood_spark.core.survey import by_key, sample
from brood_spark.errors import InputError
from brood_spark.sampling import mixing
from brood_spark.sampling.allocation import Allocation, seed_weights
from brood_spark.sampling.batches import Batch, Maker, mixes_classes
from brood_spark.sampling.cells import DEFAULT_ROWS, Cells
from brood_spark.sampling.clusters import Chosen, Clusters
from brood_spark.sampling.exchange import Neighbours, Surrounded, ask, of_classes
from brood_spark.sampling.facts import ClassFacts, OversampleFacts
from brood_spark.sampling.made import Made, Seeds
from brood_spark.sampling.one_hot import OneHot
from brood_spark.sampling.quotas import joined
from brood_spark.sampling.table import Table
from brood_spark.sampling.widths import rule_of_thumb

MIXTURE_ROWS = 2048
NEIGHBOUR_VALUES = 1 << 25  # the most that a cell's neighbours hold, by default


def shortfall(table: Table, settings: Oversample) -> np.ndarray:
    """Returns how many rows (classes,) each class lacks to reach its wanted size."""
    counts = table.survey.counts
    lacking = (counts.max() * settings.ratio - counts).astype(np.int64)
    if settings.counts:
        lacking[:] = 0
        for label, wanted in settings.counts.items():
            number = class_number(label, table.classes, "oversample.counts")
            lacking[number] = min(wanted, 2**40) - counts[number]
    return np.where(counts > 0, np.maximum(lacking, 0), 0)


class Plan(NamedTuple):
    """An oversampler's work, up to the making of the rows."""

    batches: Blocks[Batch]
    facts: OversampleFacts
    notes: list[str]
    seeds: Blocks[Rows] | None = None  # the rows of the classes that grow, with `seed_weight`
    distinct_seeds: Blocks[Rows] | None = None  # the same, with equal rows merged as the new rows know them


def oversample(table: Table, method: str, settings: Settings) -> Made:
    plan = planned(table, method, settings)
    lacking = shortfall(table, settings.oversample)
    seeds = Seeds(plan.distinct_seeds, int(table.survey.counts[lacking > 0].sum())) if plan.distinct_seeds else None
    return Made(plan.batches.map(Batch.rows), int(lacking.sum()), plan.facts, plan.notes, seeds)


def planned(table: Table, method: str, settings: Settings, clusters: Clusters | None = None) -> Plan:
    """Plans the new rows of every class. `kmeans_smote` finds its own `clusters` unless it is given some."""
    lacking = shortfall(table, settings.oversample)
    labels = np.flatnonzero(lacking)
    if not len(labels):
        return Plan(table.rows.flat_map(lambda rows: []), {}, ["Every class is large enough already."])
    if lacking.sum() > limits.ARTIFICIAL_ROWS:
        raise InputError(f"That is over {limits.ARTIFICIAL_ROWS:,} new rows. Lower oversample.ratio or counts.")
    for label in labels[table.survey.counts[labels] == 1] if method != "random" else ():
        raise InputError(
            f"The class {table.classes[label]!r} has one training row, and {method} needs two. "
            "Drop the class, or merge it with another."
        )
    seeds = _seeds(table, method, labels, settings)
    if method == "kmeans_smote":
        clusters = clusters or Clusters.of(table, settings)
    parts = []
    for label in labels.tolist():
        chosen = clusters.chosen(label, lacking, settings.oversample) if clusters else None
        parts.append(_for_class(table, seeds, method, label, int(lacking[label]), settings, chosen))
    notes = [note for part in parts for note in part.notes]
    facts = {name: of_class for part in parts for name, of_class in part.facts.items()}
    distinct_seeds = joined([part.distinct_seeds for part in parts if part.distinct_seeds])
    return Plan(joined([part.batches for part in parts]), facts, notes, seeds.rows, distinct_seeds)


class _Seeds(NamedTuple):
    rows: Blocks[Rows]  # of the classes that grow, with their `seed_weight`
    one_hot: OneHot
    surrounded: Blocks[Surrounded] | None = None  # with their neighbours, if those are of any class


def _seeds(table: Table, method: str, labels: np.ndarray, settings: Settings) -> _Seeds:
    one_hot = OneHot() if method == "random" else OneHot.of(table)

    growing = np.isin(np.arange(len(table.classes)), labels)

    def equally(block: Rows) -> list[Rows]:
        rows = block[growing[block.label]]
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


def has_border(table: Table, method: str, label: int, settings: Settings) -> bool:
    """Tells whether `adasyn` or `borderline_smote` finds any row of the class on a border."""
    seeds = _seeds(table, method, np.array([label]), settings)
    return any(seeds.rows.map(lambda rows: bool(seed_weights(rows).any())).collect())


def _for_class(
    table: Table, seeds: _Seeds, method: str, label: int, count: int, settings: Settings, chosen: Chosen | None
) -> Plan:
    """Plans `count` new rows of one class. `chosen` holds the clusters of `kmeans_smote`."""
    space = table.space
    size = int(table.survey.counts[label])
    name = table.classes[label]
    k = min(settings.oversample.k, size - 1)
    notes = []
    members = seeds.rows.map(lambda rows: rows[rows.label == label])
    facts = ClassFacts(count)
    if chosen:
        facts = replace(facts, clusters=int(np.count_nonzero(chosen.sizes)))
        notes += chosen.notes(name, settings.oversample.k)
        chosen = chosen if facts.clusters else None
    if chosen:
        members, space, size = members.map(chosen.seeds), chosen.space, int(chosen.sizes.sum())
    most = settings.engine.cell_rows
    if most is None and members.cell_values:
        most = min(DEFAULT_ROWS, NEIGHBOUR_VALUES // ((k + 1) * max(len(space.fill), 1)))
    cells = Cells.of(members, space, size, most)
    cells = replace(cells, blocks=cells.blocks.keep_few(size * table.width))
    distinct = cells.blocks.map(lambda cell: cell.rows)

    if chosen:
        allocation = chosen.allocation(distinct, count, settings)
    else:
        levels = max(settings.oversample.k, settings.oversample.danger_k) + 1
        histogram = distinct.map(lambda rows: np.bincount(seed_weights(rows), rows.copies, levels)).reduce(np.add)
        if not histogram[1:].any():
            notes.append(f"No row of class {name!r} lies on a border, so {method} drew its seeds uniformly.")
        allocation = Allocation.of(distinct, histogram.astype(np.int64), count, settings.seed)
    widths = rose_widths(table, label, settings.oversample)
    maker = Maker(method, settings.oversample, table.space, table.whole, seeds.one_hot, allocation, widths)

    def of_class(answer: Surrounded) -> Surrounded:
        rows, near = answer
        return rows[rows.label == label], near[rows.label == label]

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
        repeats = count - distinct.map(lambda rows: len(allocation.seeds(rows))).reduce(int.__add__)
        facts = replace(facts, repeats=repeats)
        if repeats:
            notes.append(f"distance_smote has one row per seed: {repeats:,} of class {name!r} are repeats.")
    return Plan(seeded.flat_map(maker.batches), {str(name): facts}, notes, distinct_seeds=distinct)


def rose_widths(table: Table, label: int, settings: Oversample) -> np.ndarray:
    """Returns ROSE's noise widths (d,), standardised.

    As in imbalanced-learn, σ is the class's and n the whole table's.
    """
    return rule_of_thumb(table.survey.size, table.space.d) * table.space.spreads[label] * settings.shrinkage


def _with_median(maker: Maker, members: Blocks[Rows], size: int, seed: int) -> Maker:
    space = maker.space
    sizes = [size] * max(space.d, 1)
    median = quantiles(members, lambda rows: list(space.standardise(rows.x).T), sizes, [0.5])[:, 0]
    if maker.method != "bgmm_smote":
        return replace(maker, median=median)
    points = space.standardise(sample(members, by_key, MIXTURE_ROWS).x)
    return replace(maker, median=median, typical=mixing.typicality(points, median, maker.settings, seed))
