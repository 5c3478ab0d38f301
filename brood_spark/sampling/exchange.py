"""Exact neighbour searches across cells.

A row searches its own cell first. That bounds the search, and the row is sent only to the cells within the
bound. Their replies are merged in the row's own cell.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BLOCK_VALUES, Rows, repeat_numbers
from brood_spark.core.threads import slices
from brood_spark.geometry.neighbours import NOBODY, nearest
from brood_spark.sampling.cells import Cell, Cells

U = TypeVar("U")
Askers = Callable[[Cell], Rows]  # selects the rows of a cell to search from


class Question(ABC):
    """A search that runs cell by cell. Its answer has one entry for each searching row, and is indexed as an array."""

    k = 1  # about how many values an entry holds

    @abstractmethod
    def answer(self, cell: Cell, points: np.ndarray, bounds: np.ndarray) -> Any:
        """Answers the search for each point from the cell's rows within the squared `bounds`."""

    @abstractmethod
    def bounds(self, rows: Rows, answer: Any = None) -> np.ndarray:
        """Returns the squared distance beyond which nothing can change the answer so far."""

    @abstractmethod
    def merge(self, answer: Any, which: np.ndarray, reply: Any) -> Any:
        """Merges another cell's reply into the answer's entries numbered `which`."""

    def conclude(self, rows: Rows, answer: Any) -> Any:
        return rows, answer


class _Visit(NamedTuple):
    home: int
    rank: int
    which: np.ndarray
    points: np.ndarray
    bounds: np.ndarray


def among(identities: np.ndarray) -> Askers:
    """Returns a function that selects a cell's rows with these identities."""
    return lambda cell: cell.rows[np.isin(cell.rows.identity(), identities)]


def of_classes(labels: np.ndarray) -> Askers:
    """Returns a function that selects a cell's rows of these classes."""
    return lambda cell: cell.rows[np.isin(cell.rows.label, labels)]


def ask(
    cells: Cells,
    question: Question,
    askers: Askers = lambda cell: cell.rows,
    finish: Callable[[int, Iterator[Any]], Iterable[U]] = lambda index, conclusions: conclusions,
) -> Blocks[U]:
    """Runs a search across all cells for the rows that `askers` selects.

    For each cell, it calls finish(cell number, the results for that cell's selected rows, in chunks).
    """
    splitter = cells.splitter

    def at_home(cell: Cell) -> Iterator[tuple[Rows, np.ndarray, Any]]:
        asking = askers(cell)
        for part in slices(len(asking), max(64, 2 * BLOCK_VALUES // question.k)):
            rows = asking[part]
            points = cell.space.standardise(rows.x)
            yield rows, points, question.answer(cell, points, question.bounds(rows))

    def alone(cell: Cell) -> Iterable[U]:
        return finish(cell.index, (question.conclude(rows, answer) for rows, _, answer in at_home(cell)))

    def set_out(cell: Cell) -> Iterator[tuple[int, int, Any]]:
        """Searches the rows' own cell, and yields the shuffle items for the other cells that they must search.

        Ranks in the own cell: 0 for finished results, then each waiting chunk just before its replies.
        """
        home = cell.index
        yield home, 0, cell
        for chunk, (rows, points, answer) in enumerate(at_home(cell)):
            bounds = question.bounds(rows, answer)
            waiting = np.zeros(len(rows), bool)
            visits = [(other, ids) for other, ids in splitter.reached(points, bounds) if other != home]
            for _, ids in visits:
                waiting[ids] = True
            if not waiting.all():
                yield home, 1, (0, question.conclude(rows[~waiting], answer[~waiting]))
            if visits:
                yield home, 1, (2 * chunk + 2, (rows[waiting], answer[waiting]))
            places = np.cumsum(waiting) - 1
            for other, ids in visits:
                yield other, 1, _Visit(home, 2 * chunk + 3, places[ids], points[ids], bounds[ids])

    def host(index: int, arrivals: Iterator[Any]) -> Iterator[tuple[int, int, Any]]:
        cell = next(arrivals)
        for item in arrivals:
            if isinstance(item, _Visit):
                reply = question.answer(cell, item.points, item.bounds)
                yield item.home, item.rank, (item.rank, (item.which, reply))
            else:
                yield index, item[0], item

    def conclusions(arrivals: Iterator[Any]) -> Iterator[Any]:
        for chunk, group in itertools.groupby(arrivals, lambda item: item[0] // 2):
            items = (item for _, item in group)
            if not chunk:
                yield from items
                continue
            rows, answer = next(items)
            for which, reply in items:
                answer = question.merge(answer, which, reply)
            yield question.conclude(rows, answer)

    if cells.count == 1:
        return cells.blocks.flat_map(alone)
    replies = cells.blocks.flat_map(set_out).shuffle(cells.count, host)
    return replies.shuffle(cells.count, lambda index, arrivals: finish(index, conclusions(arrivals)))


@dataclass(frozen=True)
class Neighbourhood:
    """Each searching row's neighbours, nearest first, ties by row key."""

    squares: np.ndarray  # (m, k); infinite in an empty place
    index: np.ndarray  # (m, k): into `rows`
    rows: Rows

    def __getitem__(self, which: Any) -> "Neighbourhood":
        index = self.index[which]
        used, places = np.unique(index, return_inverse=True)
        return Neighbourhood(self.squares[which], places.reshape(index.shape), self.rows[used])

    @property
    def labels(self) -> np.ndarray:
        """Returns the neighbours' classes (m, k)."""
        return self.rows.label[self.index]

    def first(self, k: int) -> "Neighbourhood":
        return Neighbourhood(self.squares[:, :k], self.index[:, :k], self.rows)


Surrounded = tuple[Rows, Neighbourhood]  # the searching rows, and their neighbours


class Neighbours(Question):
    """A search for the nearest other rows. Its result is the searching rows and their `Neighbourhood`."""

    def __init__(self, others: int, with_values: bool = True) -> None:
        self.k = others + 1
        self.with_values = with_values

    def bounds(self, rows: Rows, answer: Any = None) -> np.ndarray:
        return np.full(len(rows), np.inf) if answer is None else answer.squares[:, -1]

    def answer(self, cell: Cell, points: np.ndarray, bounds: np.ndarray) -> Neighbourhood:
        squares, sites = nearest(cell.tree, cell.site_copies, points, self.k, bounds)
        order = np.lexsort((sites, squares))
        squares = np.take_along_axis(squares, order, 1)
        sites = np.take_along_axis(sites, order, 1)
        empty = sites == NOBODY
        # A site's repeats stand for its copies, which run through its rows in order.
        repeat = repeat_numbers(sites)
        ends = np.cumsum(cell.rows.copies)
        firsts = (ends - cell.rows.copies)[cell.sites[np.where(empty, 0, sites)]]
        index = firsts + repeat
        if (cell.rows.copies != 1).any():
            index = np.searchsorted(ends, index, side="right")
        index[empty] = 0
        rows = cell.rows if self.with_values else cell.rows.without_values()
        return Neighbourhood(np.where(empty, np.inf, squares), index, rows)[:]

    def merge(self, answer: Neighbourhood, which: np.ndarray, reply: Neighbourhood) -> Neighbourhood:
        rows = Rows.concat([answer.rows, reply.rows])
        squares = answer.squares.copy()
        index = answer.index.copy()
        both_squares = np.hstack([squares[which], reply.squares])
        both = np.hstack([index[which], reply.index + len(answer.rows)])
        best = np.lexsort((rows.identity()[both], rows.key[both], both_squares))[:, : self.k]
        squares[which] = np.take_along_axis(both_squares, best, 1)
        index[which] = np.take_along_axis(both, best, 1)
        return Neighbourhood(squares, index, rows)[:]

    def conclude(self, rows: Rows, answer: Neighbourhood) -> Surrounded:
        """Drops each row from its own neighbours, or the last neighbour where its copies crowded it out."""
        itself = answer.rows.identity()[answer.index] == rows.identity()[:, None]
        itself[:, -1] = True
        others = np.arange(self.k) != itself.argmax(axis=1)[:, None]
        squares, index = (values[others].reshape(len(rows), -1) for values in (answer.squares, answer.index))
        return rows, Neighbourhood(squares, index, answer.rows)
