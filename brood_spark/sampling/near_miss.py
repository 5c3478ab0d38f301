"""NearMiss (Mani and Zhang, 2003): rows stay by their mean distance to k rows of the smallest class."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.geometry.farthest import farthest
from brood_spark.geometry.neighbours import nearest
from brood_spark.sampling.cells import Cell, Cells
from brood_spark.sampling.exchange import Neighbours
from brood_spark.sampling.quotas import Quotas, Tally
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import Line, first_in_line, tallied

RARE_VALUES = 1 << 25  # every task holds the smallest class


@dataclass(frozen=True)
class Priority:
    """NearMiss's ranking of rows by their mean distance to the smallest class. It is low for the rows that stay."""

    rare: Cell  # the smallest class
    k: int
    version: int

    @staticmethod
    def of(table: Table, settings: Settings) -> "Priority":
        label = table.smallest
        size = int(table.survey.counts[label])
        if size * len(table.space.fill) > RARE_VALUES:
            raise InputError(
                f"near_miss holds the smallest class in every task, and its {size:,} rows have over "
                f"{RARE_VALUES:,} values. Use undersample or hard_negatives, or fewer features."
            )
        rows = Rows.concat(table.rows.map(lambda block: block[block.label == label]).collect())
        rare = Cell(0, rows.collapsed(), table.space)
        return Priority(rare, min(settings.undersample.k, size), settings.undersample.version)

    def __call__(self, rows: Rows) -> np.ndarray:
        points = self.rare.space.standardise(rows.x)
        if self.version == 2:
            squares = farthest(self.rare.site_points(), self.rare.site_copies, points, self.k)
        else:
            squares = nearest(self.rare.tree, self.rare.site_copies, points, self.k)[0]
        distances = np.sqrt(np.sort(squares, axis=1)).mean(axis=1)
        return -distances if self.version == 3 else distances


def near_miss(table: Table, sizes: np.ndarray, settings: Settings, thinned: np.ndarray | None = None) -> Quotas:
    """Runs NearMiss and returns which rows stay.

    Version 1 keeps the rows closest to their k nearest rare rows, and 2 those closest to their k farthest.

    Version 3 shortlists each rare row's nearest rows, and keeps those of them that version 1 would keep last.
    So it can keep fewer than `sizes`. It does so for the classes that are `thinned`: by default, those above it.
    """
    counts = table.survey.counts
    thinned = sizes < counts if thinned is None else thinned
    priority = Priority.of(table, settings)
    seed = settings.seed
    if priority.version != 3:
        lines = tallied(table, thinned, priority).map(lambda tally: Line.of(tally, seed))
        return first_in_line(lines, sizes, counts, thinned)
    sizes = sizes.copy()
    shortlists = []
    for label in np.flatnonzero(thinned):
        listed = _shortlist(table, int(label), priority.rare.rows, settings)
        sizes[label] = min(sizes[label], listed.value.sum())
        shortlists.append(listed)
    shortlist = Tally.concat(shortlists).highest()

    def lined_up(tally: Tally) -> Line:
        return Line.of(tally, seed, shortlist.value[np.searchsorted(shortlist.identity, tally.identity)])

    listed_rows = table.rows.map(lambda rows: rows[np.isin(rows.identity(), shortlist.identity)])
    return first_in_line(tallied(table, thinned, priority, listed_rows).map(lined_up), sizes, counts, thinned)


def _shortlist(table: Table, label: int, rare: Rows, settings: Settings) -> Tally:
    """Returns the rows of a class that are among some rare row's nearest, with how many of their copies are."""
    size = int(table.survey.counts[label])
    members = table.rows.flat_map(lambda rows: [rows[rows.label == label]] if label in rows.label else [])
    cells = Cells.of(members, table.space, size, settings.engine.cell_rows)
    # Neighbours adds a place for the searching row itself, which is not among these members.
    question = Neighbours(min(settings.undersample.shortlist_k, size) - 1, with_values=False)
    points = table.space.standardise(rare.x)
    everyone = np.arange(len(points))
    answers = cells.blocks.map(lambda cell: question.answer(cell, points, question.bounds(rare.without_values())))
    return Tally.of_neighbours(answers.reduce(lambda a, b: question.merge(a, everyone, b))).highest()
