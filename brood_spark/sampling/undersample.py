"""Undersamplers that keep a given number of rows: those that come first by a draw or by a priority."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import unit
from brood_spark.core.labels import class_number
from brood_spark.core.ranks import select
from brood_spark.core.rows import Rows, repeat_numbers, run_starts, spread
from brood_spark.core.settings import Undersample
from brood_spark.errors import InputError
from brood_spark.sampling.quotas import ALL, NONE, Quotas, Tally, copy_numbers, dealt, draws
from brood_spark.sampling.table import Table

Scores = Callable[[Rows], np.ndarray]  # from 0 to 1, for each row

TALLIED_ROWS = 2_000_000  # in one task
LEAST_SUSPICION = 0.1  # added to a pilot's scores, so that ordinary rows stay represented


class Pilot(Protocol):
    """A model's scores for the training rows, out of fold."""

    def __call__(self, rows: Rows) -> np.ndarray:
        """Returns how much each row looks like the smallest class, for `hard_negatives`."""

    def confidence(self, rows: Rows) -> np.ndarray:
        """Returns the probability of each row's own class, for `instance_hardness`."""


class Line(NamedTuple):
    """Every copy of some rows, ranked: low priorities come first, and low random draws among equal priorities."""

    tally: Tally
    row: np.ndarray  # each copy's place in the tally
    label: np.ndarray
    draw: np.ndarray
    priority: np.ndarray

    @staticmethod
    def of(tally: Tally, seed: int, copies: np.ndarray | None = None) -> "Line":
        """Ranks the copies with the tally's values as priorities. `copies` limits how many of each row take part."""
        row, copy = spread(tally.copies if copies is None else copies)
        return Line(tally, row, tally.label[row], draws(tally.identity[row], copy, seed), tally.value[row])

    def staying(self, stays: np.ndarray) -> Tally:
        return self.tally._replace(value=np.bincount(self.row[stays], minlength=len(self.tally.label)))


def wanted_sizes(table: Table, settings: Undersample) -> np.ndarray:
    """Returns how many rows (classes,) of each class should stay."""
    counts = table.survey.counts
    if not settings.counts:
        return np.minimum(counts, counts[table.smallest] / settings.ratio * (1 + 1e-12)).astype(np.int64)
    sizes = counts.copy()
    for label, wanted in settings.counts.items():
        if wanted < 0:
            raise InputError(f"undersample.counts asks for {wanted} rows of {label!r}. Give 0 or more.")
        number = class_number(label, table.classes, "undersample.counts")
        sizes[number] = min(wanted, int(counts[number]))
    return sizes


def random_draw(table: Table, sizes: np.ndarray, seed: int) -> Quotas:
    """Undersamples at random: the copies with the lowest draws stay. Only rows with several copies are ever listed."""
    counts = table.survey.counts
    tallies = tallied(table, sizes < counts, lambda rows: np.zeros(len(rows), np.int8))
    lines = tallies.map(lambda tally: Line.of(tally, seed))
    last_draws = np.where(sizes < counts, NONE, ALL)
    labels = np.flatnonzero((sizes > 0) & (sizes < counts))
    last_draws[labels] = _at_ranks(lines, labels, sizes, lambda line, label: line.draw[line.label == label])

    def exceptions(tally: Tally) -> Tally:
        line = Line.of(tally.take(tally.copies > 1), seed)
        staying = line.staying(line.draw <= last_draws[line.label])
        by_first_draw = staying.copies * (draws(staying.identity, 0, seed) <= last_draws[staying.label])
        return staying.take(staying.value != by_first_draw)

    return Quotas.listing(Tally.concat(tallies.map(exceptions).collect()), last_draws, counts - sizes, seed)


def drawn_copies(identities: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Returns the places, ascending, of the `size` rows of one class that `random_draw` keeps.

    It is for rows that are all in memory, and takes a fraction of the time. Of equal rows, the first ones stay.
    """
    import pandas as pd  # Spark's workers need not load it

    ordered = np.sort(identities)
    if not size or run_starts(ordered).all():
        return np.flatnonzero(_lowest(draws(identities, 0, seed), size))
    staying = ordered[_lowest(draws(ordered, repeat_numbers(ordered), seed), size)]
    places = np.flatnonzero(pd.Index(identities).isin(staying))
    candidates = identities[places]
    quotas = np.searchsorted(staying, candidates, side="right") - np.searchsorted(staying, candidates)
    return places[copy_numbers(candidates) < quotas]


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Flags the `count` lowest of some distinct values."""
    return values <= (np.partition(values, count - 1)[count - 1] if count else NONE)


def suspicion(scores: np.ndarray) -> np.ndarray:
    """Turns a pilot's scores into the rates at which rows are drawn."""
    return scores + LEAST_SUSPICION


def hard_negatives(table: Table, sizes: np.ndarray, seed: int, pilot: Scores) -> Quotas:
    """Draws rows without replacement, favouring those that the pilot model scores high.

    Each copy waits an exponential time, at the rate that `suspicion` gives it.
    """

    def lined_up(tally: Tally) -> Line:
        line = Line.of(tally, seed)
        return line._replace(priority=-np.log(unit(line.draw)) / suspicion(line.priority))

    counts = table.survey.counts
    return first_in_line(tallied(table, sizes < counts, pilot).map(lined_up), sizes, counts, sizes < counts)


def instance_hardness(table: Table, sizes: np.ndarray, seed: int, confidence: Scores) -> Quotas:
    """Keeps the rows with the highest `confidence` in their own class (Smith, Martinez and Giraud-Carrier, 2014)."""
    counts = table.survey.counts
    tallies = tallied(table, sizes < counts, lambda rows: -confidence(rows))
    return first_in_line(tallies.map(lambda tally: Line.of(tally, seed)), sizes, counts, sizes < counts)


def first_in_line(lines: Blocks[Line], sizes: np.ndarray, counts: np.ndarray, thinned: np.ndarray) -> Quotas:
    """Keeps the `sizes` first-ranked copies of each class that is `thinned` (classes,).

    `lines` must hold at least that many.
    """
    labels = np.flatnonzero(thinned & (sizes > 0))
    last_priorities = np.full(len(counts), -np.inf)
    last_priorities[labels] = _at_ranks(lines, labels, sizes, lambda line, label: line.priority[line.label == label])

    def tie_breaks(line: Line) -> np.ndarray:
        last = last_priorities[line.label]
        return np.where(line.priority == last, line.draw, np.where(line.priority < last, NONE, ALL))

    last_draws = np.full(len(counts), NONE)
    last_draws[labels] = _at_ranks(lines, labels, sizes, lambda line, label: tie_breaks(line)[line.label == label])

    def staying(line: Line) -> Tally:
        tally = line.staying(tie_breaks(line) <= last_draws[line.label])
        return tally.take(tally.value > 0)

    return Quotas.listing(Tally.concat(lines.map(staying).collect()), np.where(thinned, NONE, ALL), counts - sizes)


def tallied(
    table: Table, thinned: np.ndarray, value: Callable[[Rows], np.ndarray], rows: Blocks[Rows] | None = None
) -> Blocks[Tally]:
    """Tallies the distinct rows of the classes that are `thinned` (classes,).

    Only hashes are shuffled, and no features.

    `rows` narrows the table down to some of its rows.
    """
    tasks = max(table.rows.slots, table.survey.size // TALLIED_ROWS + 1)

    def send(block: Rows) -> Iterator[tuple[int, int, Tally]]:
        members = np.flatnonzero(thinned[block.label])
        tally = Tally.of(block, value(block)).take(members)
        return ((task, 0, tally.take(ids)) for task, ids in dealt(tally.identity, tasks))

    def collapse(_: int, parts: Iterator[Tally]) -> list[Tally]:
        tally = Tally.concat(list(parts))
        tally = tally.take(np.argsort(tally.identity))
        starts = np.flatnonzero(run_starts(tally.identity))
        return [tally.take(starts)._replace(copies=np.add.reduceat(tally.copies, starts))]

    return (rows or table.rows).flat_map(send).shuffle(tasks, collapse).keep()


def _at_ranks(
    lines: Blocks[Line], labels: np.ndarray, sizes: np.ndarray, values: Callable[[Line, int], np.ndarray]
) -> list[float]:
    """Returns, for each class, the highest of its `sizes` lowest values."""
    ranks = [[int(sizes[label]) - 1] for label in labels]
    return [at_rank[0] for at_rank in select(lines, lambda line: [values(line, label) for label in labels], ranks)]
