"""The rows that stand for later ones when a model's scales are set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL, Rows
from brood_spark.inputs.level_order import first_parts
from brood_spark.tables.schema import Schema

PERIOD_STARTS = (0.2, 0.4, 0.6, 0.8, 0.9)  # as shares of the rows in time order; the last two periods are the latest
HELD_SHARE = 2 / 3  # of the latest rows. The others are learnt from, so that what is new in them is known
LATEST_SETTLING = 0.6
TIMED_ROWS = 4096


def time_quantiles(rows: Blocks[Rows], shares: np.ndarray) -> np.ndarray:
    """Estimates quantiles of the rows' times from a sample by hash. Each is the time of some row."""
    from brood_spark.core.survey import sample  # it loads numba, which scoring does without

    drawn = sample(rows.map(Rows.without_values), _timed_records, TIMED_ROWS)
    assert drawn.time is not None
    return np.quantile(drawn.time, shares, method="higher")


def _timed_records(rows: Rows) -> np.ndarray:
    assert rows.time is not None
    return mix(rows.records, (rows.time + 0.0).view(np.int64))


@dataclass(frozen=True)
class Holdout:
    """Says which rows are held out, and in which period each row lies. The last period stands for the future."""

    holds: Callable[[Rows], np.ndarray]
    period: Callable[[Rows], np.ndarray]
    periods: int

    @staticmethod
    def of_part(holds: Callable[[Rows], np.ndarray]) -> "Holdout":
        """Holds out one part of a split, which is then the second of two periods."""
        return Holdout(holds, lambda rows: holds(rows).astype(int), 2)

    @staticmethod
    def of_latest(rows: Blocks[Rows], seed: int, settled_from: float = -np.inf) -> "Holdout":
        """Holds out a draw of the latest fifth of the rows.

        Rows before `settled_from` have short pasts, and are unlike later ones. They get the period -1, as long as
        enough others remain.
        """
        *quantiles, latest_first = time_quantiles(rows, np.array([*PERIOD_STARTS, LATEST_SETTLING]))
        starts = np.maximum([-np.inf, *quantiles], min(settled_from, latest_first))

        def period(block: Rows) -> np.ndarray:
            return np.searchsorted(starts, block.time, side="right") - 1  # type: ignore[call-overload]

        def holds(block: Rows) -> np.ndarray:
            return (period(block) >= len(starts) - 2) & (unit(mix(seed, _timed_records(block))) < HELD_SHARE)

        return Holdout(holds, period, len(starts))

    def is_settled(self, rows: Rows) -> np.ndarray:
        """Flags the rows that later ones should resemble."""
        return self.period(rows) >= 0

    def is_latest(self, rows: Rows) -> np.ndarray:
        """Flags the rows of the last two periods, from which a holdout by time is drawn."""
        return self.period(rows) >= self.periods - 2

    def as_later_rows(self, rows: Blocks[Rows], schema: Schema) -> Callable[[Rows], Rows]:
        """Returns a function that marks a held-out row's level as unseen if only the last period has it.

        New ids are then as common among the held-out rows as they will be in later ones.
        """
        period = self.period
        first_periods = first_parts(rows, schema, lambda block: np.maximum(period(block), 0), self.periods)
        is_new = [firsts >= self.periods - 1 for firsts in first_periods]
        for flags in is_new:
            flags[NULL_LEVEL] = False
        holds = self.holds

        def marked(block: Rows) -> Rows:
            new = np.column_stack([flags[codes] for flags, codes in zip(is_new, block.levels.T, strict=True)])
            return block.but(levels=np.where(new & holds(block)[:, None], np.int32(UNSEEN_LEVEL), block.levels))

        return marked if is_new else lambda block: block
