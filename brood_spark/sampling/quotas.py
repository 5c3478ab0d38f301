"""Which rows stay, in a form that can be asked of any block of the table.

Equal rows cannot be told apart, so an undersampler says how many copies of each stay: its quota.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows, repeat_numbers, run_starts
from brood_spark.sampling.exchange import Neighbourhood

T = TypeVar("T")

ALL = np.iinfo(np.int64).max  # as a quota, every copy; as a last draw, every row
NONE = np.iinfo(np.int64).min
DISPUTED_ROWS = 250_000  # in one task
_SALT = 0x64726F70  # keeps these draws apart from the oversamplers'


def draws(identities: np.ndarray, copy: np.ndarray | int, seed: int) -> np.ndarray:
    """Returns the random number (int64) of a row's first, second or later copy."""
    return mix(_SALT, seed, identities, copy)


class Tally(NamedTuple):
    """Distinct rows, with a number for each."""

    identity: np.ndarray
    label: np.ndarray
    copies: np.ndarray
    value: np.ndarray

    @staticmethod
    def of(rows: Rows, value: np.ndarray) -> "Tally":
        return Tally(rows.identity(), rows.label, rows.copies, value)

    @staticmethod
    def of_neighbours(near: Neighbourhood) -> "Tally":
        """Builds a tally with an entry for each place in the neighbourhoods.

        Its value counts the row's copies up to that place.
        """
        index = np.sort(near.index, axis=1)
        return Tally.of(near.rows[index.ravel()], repeat_numbers(index).ravel() + 1)

    @staticmethod
    def concat(parts: Sequence["Tally"]) -> "Tally":
        nothing = Tally(*np.empty((4, 0), np.int32))
        return Tally(*(np.concatenate(arrays) for arrays in zip(nothing, *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Tally":
        return Tally(*(array[which] for array in self))

    def highest(self) -> "Tally":
        """Returns each row once, with its highest value; sorted by identity."""
        ordered = self.take(np.lexsort((-self.value, self.identity)))
        return ordered.take(run_starts(ordered.identity))


@dataclass(frozen=True)
class Quotas:
    """How many copies of each row an undersampler keeps.

    A row stays if its first draw is at most its class's last, unless it is listed with a quota of its own.
    """

    last_draws: np.ndarray  # (classes,)
    seed: int
    listed: np.ndarray  # identities, sorted
    quotas: np.ndarray  # of the listed rows
    disputed: int  # the rows that have both a copy that stays and one that goes, with all their copies
    dropped: np.ndarray  # (classes,)

    @staticmethod
    def listing(staying: Tally, last_draws: np.ndarray, dropped: np.ndarray, seed: int = 0) -> "Quotas":
        """Builds quotas from a tally whose values count the copies that stay."""
        staying = staying.take(np.argsort(staying.identity))
        quotas = np.where(staying.value == staying.copies, ALL, staying.value.astype(np.int64))
        disputed = int(staying.copies[is_disputed(quotas)].sum())
        return Quotas(last_draws, seed, staying.identity.astype(np.int64), quotas, disputed, dropped)

    @staticmethod
    def without(going: Tally, classes: int) -> "Quotas":
        """Builds quotas from a tally whose values count the copies to drop.

        For a row that is there twice, the higher holds.
        """
        going = going.highest()
        dropped = np.bincount(going.label, going.value, classes).astype(np.int64)
        return Quotas.listing(going._replace(value=going.copies - going.value), np.full(classes, ALL), dropped)

    @property
    def tasks(self) -> int:
        """Returns how many tasks it takes to settle the rows of which only some copies stay."""
        return self.disputed // DISPUTED_ROWS + 1

    def of(self, rows: Rows) -> np.ndarray:
        identities = rows.identity()
        quotas = np.where(draws(identities, 0, self.seed) <= self.last_draws[rows.label], ALL, 0)
        if len(self.listed):
            places = np.minimum(np.searchsorted(self.listed, identities), len(self.listed) - 1)
            quotas = np.where(self.listed[places] == identities, self.quotas[places], quotas)
        return quotas

    def applied(self, parts: Sequence[Blocks[Rows]]) -> list[Blocks[Rows]]:
        """Returns the rows of each part that stay.

        Of equal rows, those of earlier parts stay first, then by `source`.
        """
        whole = [part.flat_map(lambda rows: _unless_empty(rows[self.of(rows) == ALL])) for part in parts]
        if not self.disputed:
            return whole
        tasks = self.tasks

        def send(number: int, rows: Rows) -> Iterator[tuple[int, int, tuple[int, Rows]]]:
            rows = rows[is_disputed(self.of(rows))]
            for task, ids in dealt(rows.identity(), tasks):
                yield task, 0, (number, rows[ids])

        def settle(_: int, arrivals: Iterator[tuple[int, Rows]]) -> Iterator[tuple[int, Rows]]:
            numbers, blocks = zip(*arrivals, strict=True)
            rows = Rows.concat(blocks)
            part = np.repeat(numbers, [len(block) for block in blocks])
            stays = copy_numbers(rows.identity(), part, rows.source) < self.of(rows)
            return ((number, rows[stays & (part == number)]) for number in sorted(set(numbers)))

        def of_part(number: int, item: tuple[int, Rows]) -> list[Rows]:
            return _unless_empty(item[1]) if item[0] == number else []

        sent = [part.flat_map(functools.partial(send, number)) for number, part in enumerate(parts)]
        settled = joined(sent).shuffle(tasks, settle).keep()
        return [rows.union(settled.flat_map(functools.partial(of_part, number))) for number, rows in enumerate(whole)]


def is_disputed(quotas: np.ndarray) -> np.ndarray:
    return (quotas > 0) & (quotas < ALL)


def copy_numbers(identities: np.ndarray, *precedence: np.ndarray) -> np.ndarray:
    """Numbers the copies of each row from 0, in the order of the `precedence` arrays."""
    order = np.lexsort((*precedence[::-1], identities))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = repeat_numbers(identities[order])
    return numbers


def dealt(hashes: np.ndarray, tasks: int) -> Iterator[tuple[int, np.ndarray]]:
    """Assigns hashes to tasks, and yields each task with the places of its hashes."""
    task = hashes % tasks
    order = np.argsort(task.astype(np.min_scalar_type(tasks)), kind="stable")
    pieces = np.split(order, np.cumsum(np.bincount(task))[:-1])
    return ((number, ids) for number, ids in enumerate(pieces) if len(ids))


def joined(parts: Sequence[Blocks[T]]) -> Blocks[T]:
    return functools.reduce(lambda a, b: a.union(b), parts)


def _unless_empty(rows: Rows) -> list[Rows]:
    return [rows] if len(rows) else []
