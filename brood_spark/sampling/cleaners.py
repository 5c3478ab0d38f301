"""Cleaners drop rows by the classes of their nearest rows: Tomek links, edited neighbours and the cleaning rule.

Most rows of the largest class are far from any other class. No cleaner searches for the neighbours of those.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, Undersample
from brood_spark.core.threads import slices
from brood_spark.geometry.neighbours import crowded, nearest
from brood_spark.geometry.tree import Tree, build
from brood_spark.sampling.cells import Cell, Cells
from brood_spark.sampling.exchange import Askers, Neighbours, Surrounded, among, ask, of_classes
from brood_spark.sampling.quotas import Quotas, Tally
from brood_spark.sampling.table import Table, class_number

PROBES = 128  # in each cell
SCREENED_VALUES = 1 << 22  # at once
SCREENED_SHARE = 0.97  # of the rows have their nearest ones within the margin around a cell


def cleaned_classes(table: Table, settings: Undersample, after_oversampler: bool = False) -> np.ndarray:
    """(classes,): which may lose rows."""
    numbers = np.arange(len(table.classes))
    if settings.classes:
        return np.isin(numbers, [class_number(name, table.classes, "undersample.classes") for name in settings.classes])
    return (numbers != table.smallest) | after_oversampler


def clean(table: Table, method: str, cleaned: np.ndarray, settings: Settings) -> Quotas:
    """`tomek`, `enn` or `ncr`, on the classes that are `cleaned` (classes,)."""
    going = []
    if np.count_nonzero(table.survey.counts) > 1:
        cells = cells_of(table, settings)
        k = min(settings.undersample.k, table.survey.size - 1)
        if method == "tomek":
            going.append(_linked(table, cells, cleaned))
        else:
            going.append(_outvoted(table, cells, cleaned, k, settings.undersample.vote or method == "ncr"))
        if method == "ncr":
            going.append(misleading(table, cells, large_classes(table, cleaned, settings.undersample), k))
    return Quotas.without(Tally.concat(going), len(cleaned))


def cells_of(table: Table, settings: Settings) -> Cells:
    cells = Cells.of(table.rows, table.space, table.survey.size, settings.engine.cell_rows, table.survey.distinct)
    return cells.holding(cells.blocks)


def large_classes(table: Table, cleaned: np.ndarray, settings: Undersample) -> np.ndarray:
    counts = table.survey.counts
    return cleaned & (counts > counts[table.smallest] * settings.threshold)


def winners(labels: np.ndarray) -> np.ndarray:
    """The commonest label in each row of (m, k); of equally common ones, the lowest."""
    labels = np.sort(labels, axis=1)
    votes = np.column_stack([(labels == column[:, None]).sum(axis=1) for column in labels.T])
    return labels[np.arange(len(labels)), votes.argmax(axis=1)]


def _linked(table: Table, cells: Cells, cleaned: np.ndarray) -> Tally:
    """A link has a row outside the largest class, so those ask first, and then only the rows that they point to."""

    def pointing_abroad(answer: Surrounded) -> Tally:
        rows, near = answer
        return Tally.of(rows, near.rows.identity()[near.index[:, 0]]).take(near.labels[:, 0] != rows.label)

    def arrows(askers: Askers) -> Tally:
        answers: Blocks[Surrounded] = ask(cells, Neighbours(1, with_values=False), askers)
        return Tally.concat(answers.map(pointing_abroad).collect())

    outward = arrows(of_classes(np.delete(np.arange(len(cleaned)), table.survey.counts.argmax())))
    if not len(outward.identity):
        return outward
    both = Tally.concat([outward, arrows(among(np.setdiff1d(outward.value, outward.identity)))])
    both = both.take(np.argsort(both.identity))
    partner = np.minimum(np.searchsorted(both.identity, both.value), len(both.identity) - 1)
    mutual = (both.identity[partner] == both.value) & (both.value[partner] == both.identity)
    # The partner's nearest row is one copy, so one copy goes.
    return both._replace(value=np.ones_like(both.copies)).take(mutual & cleaned[both.label])


def misleading(table: Table, cells: Cells, large: np.ndarray, k: int) -> Tally:
    """The neighbours, in the `large` classes, of the smallest class's rows that a vote misjudges.

    As in imbalanced-learn, the voters are the row itself and its k - 1 nearest.
    """

    def of_misjudged(answer: Surrounded) -> Tally:
        rows, near = answer
        misjudged = winners(np.column_stack([rows.label, near.labels[:, :-1]])) != rows.label
        neighbours = Tally.of_neighbours(near[misjudged])
        return neighbours.take(large[neighbours.label]).highest()

    answers: Blocks[Surrounded] = ask(cells, Neighbours(k, with_values=False), of_classes(np.array([table.smallest])))
    return Tally.concat(answers.map(of_misjudged).collect())


@dataclass(frozen=True)
class _Screened(Cell):
    """A cell that knows the rows outside the largest class in and around it. It travels as a plain `Cell`."""

    rare_points: np.ndarray

    @functools.cached_property
    def rare_tree(self) -> Tree:
        return build(self.rare_points)

    def rare_squares(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Each point's squared distance to the nearest rare row, or the margin if that is less."""
        bounds = np.full(len(points), margin)
        if not len(self.rare_points):
            return bounds
        return nearest(self.rare_tree, np.ones(len(self.rare_points), np.int64), points, 1, bounds)[0][:, 0]


def _outvoted(table: Table, cells: Cells, cleaned: np.ndarray, k: int, vote: bool) -> Tally:
    """Edited nearest neighbours.

    A row of the largest class stays for certain if enough rows are closer than the nearest of any other class.
    That takes a search among the few rare rows, and one that ends early. Only the other rows ask for neighbours.
    """
    largest = int(table.survey.counts.argmax())
    enough = k // 2 + 1 if vote else k
    margin = _margin(cells, enough) if cleaned[largest] else 0.0

    def doubtful(cell: Cell) -> Rows:
        asking = cleaned[cell.rows.label]
        if isinstance(cell, _Screened):
            common = np.flatnonzero(cell.rows.label == largest)
            for part in slices(len(common), SCREENED_VALUES // cell.rare_points.shape[1]):
                points = cell.space.standardise(cell.rows.x[common[part]])
                bounds = cell.rare_squares(points, margin)
                asking[common[part]] = ~crowded(cell.tree, cell.site_copies, points, bounds, enough + 1)
        return cell.rows[asking]

    def going(answer: Surrounded) -> Tally:
        rows, near = answer
        stays = winners(near.labels) == rows.label if vote else (near.labels == rows.label[:, None]).all(axis=1)
        return Tally.of(rows, rows.copies).take(~stays)

    if cleaned[largest]:
        cells = _screened(cells, largest, margin)
    answers: Blocks[Surrounded] = ask(cells, Neighbours(k, with_values=False), doubtful)
    return Tally.concat(answers.map(going).collect())


def _margin(cells: Cells, enough: int) -> float:
    """A squared distance within which most rows have `enough` others. It affects the speed alone."""

    def probed(cell: Cell) -> np.ndarray:
        points = cell.space.standardise(cell.rows.x[:PROBES])  # rows are sorted by their hash
        return nearest(cell.tree, cell.site_copies, points, enough + 1)[0][:, 0]

    squares = np.concatenate(cells.blocks.map(probed).collect())
    return float(np.quantile(squares, SCREENED_SHARE, method="higher")) * 1.001 + 1e-12


def _screened(cells: Cells, largest: int, margin: float) -> Cells:
    splitter = cells.splitter

    def send(cell: Cell) -> Iterator[tuple[int, int, Cell | np.ndarray]]:
        yield cell.index, 0, cell
        points = cell.space.standardise(cell.rows.x[cell.rows.label != largest])
        for other, ids in splitter.reached(points, np.full(len(points), margin)):
            yield other, 1, points[ids]

    def receive(index: int, arrivals: Iterator[Any]) -> list[Cell]:
        cell = next(arrivals)
        rare_points = np.vstack([cell.space.standardise(cell.rows.x[:0]), *arrivals])
        screened = _Screened(index, cell.rows, cell.space, rare_points)
        vars(screened).update(vars(cell))  # in memory, the cell has its tree already
        return [screened]

    return Cells(cells.blocks.flat_map(send).shuffle(cells.count, receive), cells.count, splitter)
