"""BROOD's spacing pass, which takes the cleared candidates in order and in pieces of bounded size.

It reads the queries alone. So its cost follows the number of samples, whatever the size of the table.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.sampling.candidates import Kept, Queries, Rules
from brood_spark.sampling.waves import Ranked, Waves

PILES_PER_WAVE = 4


class Reconciliation:
    def __init__(self, waves: Waves, rules: Rules) -> None:
        self.waves = waves
        self.rules = rules

    def spaced(self, piece: Queries, kept: Kept) -> np.ndarray:
        """Returns `piece.live` without the candidates too close to a `kept` sample, or to an earlier one of its own."""
        rules = self.rules
        if rules.gap <= 0:
            return piece.live
        if len(kept) and piece.live.any():
            alive = piece.live.any(axis=1)
            visitors = piece[alive]
            unblocked = self._piles.map(lambda pile: rules.unblocked(_kept_among(pile, kept), visitors))
            live = np.zeros_like(piece.live)
            live[alive] = unblocked.reduce(np.logical_and)
            piece = replace(piece, live=live)
        return rules.settled(piece)

    @functools.cached_property
    def _piles(self) -> Blocks[Queries]:
        """Returns all queries, cached in a few large batches.

        Each batch has to search for every candidate of a piece.
        """
        rules = self.rules
        count = PILES_PER_WAVE * self.waves.total // rules.most_queries + 1
        if count > (slots := self.waves.cells.slots):
            count += -count % slots  # so that no slot waits in the last round of tasks

        def send(home: Ranked) -> list[tuple[int, int, Queries]]:
            return [(home.cell.index % count, 0, rules.queries(home.cell, home.rows, home.positions))]

        def piled(_: int, parts: Iterator[Queries]) -> list[Queries]:
            return [Queries.concat(list(parts))]

        return self.waves.ranked.flat_map(send).shuffle(count, piled).keep()


def _kept_among(pile: Queries, kept: Kept) -> Queries:
    """Returns the pile's queries that have samples, with the directions and the class of those."""
    _, in_pile, in_kept = np.intersect1d(_addresses(pile), _addresses(kept), assume_unique=True, return_indices=True)
    return replace(pile[in_pile], live=kept.live[in_kept], sample_label=kept.sample_label[in_kept])


def _addresses(queries: Kept) -> np.ndarray:
    return (queries.cell.astype(np.int64) << 32) + queries.row
