"""Cleaners that run edited nearest neighbours in rounds: `repeated_enn` and `all_knn` (Tomek, 1976).

The table is standardised and cut into cells once. A dropped row stays in its cell with no copies, so no search
finds it. The screening runs once too: a shielded row is searched again only after its shield has lost a row.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, Undersample
from brood_spark.sampling.cells import Cell, Cells
from brood_spark.sampling.cleaners import cells_of, outvoted
from brood_spark.sampling.quotas import Quotas, Tally
from brood_spark.sampling.screening import Screened, screened
from brood_spark.sampling.table import Table

CleanedClasses = Callable[[np.ndarray], np.ndarray]  # from the classes' sizes, which of them may lose rows


@dataclass(frozen=True)
class RoundQuotas(Quotas):
    """Quotas that also record the round in which each row went, so that `verify` can recheck the rounds."""

    dropped_in: np.ndarray  # the round of each listed row, from 0
    rounds: int


def neighbours_by_round(method: str, settings: Undersample) -> list[int]:
    """Returns the k of every round that the method may run."""
    return list(range(1, settings.k + 1)) if method == "all_knn" else [settings.k] * settings.rounds


def clean_in_rounds(
    table: Table, method: str, cleaned: CleanedClasses, settings: Settings, allow_minority: bool = False
) -> RoundQuotas:
    """Runs `repeated_enn` or `all_knn`. Each round judges the rows that the earlier ones left.

    As in imbalanced-learn, the last round is one that leaves a class empty or, unless `allow_minority` is set,
    smaller than the smallest class was at first.
    """
    counts = table.survey.counts
    neighbours = neighbours_by_round(method, settings.undersample)
    vote = settings.undersample.vote
    largest = int(counts.argmax())
    cells = cells_of(table, settings)
    if cleaned(counts)[largest]:
        cells = screened(cells, largest, min(max(neighbours), table.survey.size - 1), vote)
    shielded = cells.blocks.map(_Shielded.of).keep()
    others = (counts > 0) & (np.arange(len(counts)) != table.smallest)
    least_sizes = np.where(others & (not allow_minority), counts[table.smallest], counts > 0)
    by_round: list[Tally] = []
    for k in neighbours if others.any() else ():
        in_round = functools.partial(
            _Shielded.in_round, dropped=Tally.concat(by_round).identity, cleaned=cleaned(counts)
        )
        remaining = Cells(shielded.map(in_round), cells.count, cells.splitter)
        going = outvoted(remaining, _askers, min(k, int(counts.sum()) - 1), vote)
        by_round.append(going)
        counts = counts - np.bincount(going.label, going.copies, len(counts)).astype(np.int64)
        converged = method == "repeated_enn" and not len(going.identity)
        if converged or (counts < least_sizes).any():
            break
    dropped = Tally.concat(by_round)
    round_numbers = np.repeat(np.arange(len(by_round), dtype=np.int32), [len(going.identity) for going in by_round])
    quotas = Quotas.without(dropped, len(counts))
    return RoundQuotas(**vars(quotas), dropped_in=round_numbers[np.argsort(dropped.identity)], rounds=len(by_round))


@dataclass(frozen=True)
class _Round(Cell):
    """A cell in one round of cleaning. It is pickled as a plain `Cell`."""

    asking: np.ndarray  # which rows need a neighbour search


class _Shielded(NamedTuple):
    """A cell with its shielded rows. Dropping rows brings no other class closer, so a whole shield holds."""

    cell: Cell
    shields: list[tuple[np.ndarray, np.ndarray]]  # as `Screened.shielded` yields them

    @staticmethod
    def of(cell: Cell) -> "_Shielded":
        return _Shielded(cell, list(cell.shielded()) if isinstance(cell, Screened) else [])

    def in_round(self, dropped: np.ndarray, cleaned: np.ndarray) -> Cell:
        """Returns the cell with no copies left of the rows whose identities are `dropped`."""
        cell = self.cell
        gone = np.isin(cell.rows.identity(), dropped)
        thinned_sites = np.logical_or.reduceat(gone, cell.sites)
        asking = cleaned[cell.rows.label] & ~gone
        for rows, sites in self.shields:
            asking[rows] &= thinned_sites[sites].any(axis=1)
        remaining = _Round(cell.index, cell.rows.but(copies=np.where(gone, 0, cell.rows.copies)), cell.space, asking)
        vars(remaining).update(tree=cell.tree)
        return remaining


def _askers(cell: Cell) -> Rows:
    assert isinstance(cell, _Round)
    return cell.rows[cell.asking]
