"""BROOD's widths (step 1). A row's width vector is its own scale times its group's shape."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Brood
from brood_spark.core.survey import sample
from brood_spark.geometry.neighbours import nearest, value_sum, within
from brood_spark.sampling.cells import Cell, Cells, gathered
from brood_spark.sampling.exchange import Neighbours, Question, among, ask
from brood_spark.sampling.facts import WidthError
from brood_spark.sampling.table import Space

ZERO_WIDTH = math.sqrt(1e-5)
TIES = 1 + 1e-9


def rule_of_thumb(n: Any, d: int) -> Any:
    """Returns Silverman's rule-of-thumb width for n rows in d dimensions, in standard deviations."""
    return (4 / (d + 2)) ** (1 / (d + 4)) * n ** (-1 / (d + 4))


def nonzero(widths: np.ndarray) -> np.ndarray:
    return np.where(widths > 0, widths, ZERO_WIDTH)


def knn_widths(rows: Rows) -> np.ndarray:
    assert rows.width is not None
    return rows.width


@dataclass(frozen=True)
class Widths:
    scale: float | None  # None under `knn`, where `Rows.width` holds it
    shapes: np.ndarray  # (groups, d): one for each class under `class_rot`, else a row of ones
    k: int | None = None

    @staticmethod
    def of(settings: Brood, space: Space, counts: np.ndarray) -> "Widths":
        n = int(counts.sum())
        d = space.d
        if settings.width == "class_rot":
            return Widths(1.0, nonzero(rule_of_thumb(np.maximum(counts, 1), d)[:, None] * space.spreads))
        if settings.width == "rot":
            return Widths(rule_of_thumb(n, d), np.ones((1, d)))
        return Widths(None, np.ones((1, d)), min(n - 1, settings.k or round(2 * n ** (4 / (d + 4)))))

    def scales(self, rows: Rows) -> np.ndarray:
        return knn_widths(rows) if self.scale is None else np.full(len(rows), self.scale)

    def groups(self, labels: np.ndarray) -> np.ndarray:
        return labels if len(self.shapes) > 1 else np.zeros_like(labels)

    def vectors(self, scales: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return scales[:, None] * self.shapes[self.groups(labels)]


class _KthDistance(Question):
    """Attaches a: the distance to the k-th nearest other row."""

    def __init__(self, others: int) -> None:
        self.k = others + 1

    def bounds(self, rows: Rows, answer: Any = None) -> np.ndarray:
        return np.full(len(rows), np.inf) if answer is None else answer.max(axis=1)

    def answer(self, cell: Cell, points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return nearest(cell.tree, cell.site_copies, points, self.k, bounds)[0]

    def merge(self, answer: np.ndarray, which: np.ndarray, reply: np.ndarray) -> np.ndarray:
        answer[which] = np.partition(np.hstack([answer[which], reply]), self.k - 1, axis=1)[:, : self.k]
        return answer

    def conclude(self, rows: Rows, answer: np.ndarray) -> Rows:
        return rows.but(width=np.sqrt(answer.max(axis=1)))


class _MeanDistance(Question):
    """Replaces a by the mean of a over the other rows within it."""

    k = 16

    def bounds(self, rows: Rows, answer: Any = None) -> np.ndarray:
        return (knn_widths(rows) * TIES) ** 2

    def answer(self, cell: Cell, points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        distances = knn_widths(cell.rows)[cell.sites]
        group = np.zeros(len(cell.sites), np.int64)
        return within(cell.tree, cell.site_copies, group, distances, points, np.sqrt(bounds))

    def merge(self, answer: np.ndarray, which: np.ndarray, reply: np.ndarray) -> np.ndarray:
        answer[which] += reply
        return answer

    def conclude(self, rows: Rows, answer: np.ndarray) -> Rows:
        total = value_sum(answer, np.sqrt(self.bounds(rows)), less=knn_widths(rows))
        return rows.but(width=nonzero(total / (answer[:, 0] - 1)))


def with_knn_widths(cells: Cells, space: Space, k: int) -> Cells:
    def finish(index: int, parts: Iterator[Rows]) -> list[Cell]:
        return [gathered(index, parts, space)]

    for question in (_KthDistance(k), _MeanDistance()):
        cells = Cells(ask(cells, question, finish=finish), cells.count, cells.splitter)
    return cells


def with_sampled_widths(cells: Cells, space: Space, k: int, n: int, size: int) -> tuple[Cells, WidthError]:
    """Approximates `knn` widths from a sample's own, and measures their error on rows with exact widths."""
    drawn = sample(cells.blocks.map(lambda cell: cell.rows), Rows.identity, size)
    few = int(min(max(round(k * drawn.copies.sum() / n), 4), k, drawn.copies.sum() - 1))
    reference = Cell(0, drawn.collapsed(), space)
    squares, _ = nearest(reference.tree, reference.site_copies, reference.site_points(), few + 1)
    distances = np.sqrt(squares[:, 0])

    def rough(rows: Rows) -> np.ndarray:
        _, neighbours = nearest(reference.tree, reference.site_copies, space.standardise(rows.x), few)
        return np.where(rows.copies > k, 0.0, np.sort(distances[neighbours]).mean(axis=1))

    count = min(max(20_000 // k, 8), 200)
    probes, exact = _exact_widths(cells, sample(cells.blocks.map(lambda cell: cell.rows), _probe_hash, count), k)
    ratios = nonzero(exact) / nonzero(rough(probes))
    factor = float(np.median(ratios[::2]))
    held_out = slice(min(1, len(ratios) - 1), None, 2)
    errors = np.abs(nonzero(factor * rough(probes)) / nonzero(exact) - 1)[held_out]

    def attach(cell: Cell) -> Cell:
        return Cell(cell.index, cell.rows.but(width=nonzero(factor * rough(cell.rows))), space)

    error = WidthError(len(errors), float(np.median(errors)), float(errors.max()))
    return Cells(cells.blocks.map(attach), cells.count, cells.splitter), error


def _probe_hash(rows: Rows) -> np.ndarray:
    return ~rows.identity()  # the other end from the reference sample


def _exact_widths(cells: Cells, probes: Rows, k: int) -> tuple[Rows, np.ndarray]:
    """Computes the probes' `knn` widths over exactly k neighbours, so without further ties."""
    answers: list[Any] = ask(cells, Neighbours(k, with_values=False), among(probes.identity())).collect()
    neighbours = np.vstack([near.rows.identity()[near.index] for _, near in answers])
    measured: list[Rows] = ask(cells, _KthDistance(k), among(np.unique(neighbours))).collect()
    known = Rows.concat(measured)
    by_identity = np.argsort(known.identity())
    distances = knn_widths(known)[by_identity[np.searchsorted(known.identity()[by_identity], neighbours)]]
    probes = Rows.concat(rows for rows, _ in answers)
    order = np.argsort(probes.identity())
    return probes[order], distances.mean(axis=1)[order]
