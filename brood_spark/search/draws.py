"""A draw of a table's rows by class, and what undoes it."""

from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows
from brood_spark.inputs.dataset import Dataset
from brood_spark.search.case_control import CaseControl

FEWEST_RARE_ROWS = 500  # in a proportional draw


@dataclass(frozen=True)
class Draw:
    rates: np.ndarray  # (2,): the share of the negatives and of the positives that is kept
    seed: int
    case_control: CaseControl | None = None  # comes first, and needs no shift

    @staticmethod
    def of(counts: np.ndarray, rows: int, seed: int) -> "Draw":
        """Plans a draw of about `rows` rows, with all of the smaller class unless that is over half of them."""
        smaller = min(counts.min(), rows // 2)
        return Draw._with_smaller_class(counts, rows, smaller, seed)

    @staticmethod
    def proportional(counts: np.ndarray, rows: int, seed: int) -> "Draw":
        """Plans a draw of about `rows` rows in the classes' own ratio, unless that leaves too few of the smaller."""
        fewest = min(counts.min(), rows // 2, FEWEST_RARE_ROWS)
        return Draw._with_smaller_class(counts, rows, max(rows * counts.min() / counts.sum(), fewest), seed)

    @staticmethod
    def _with_smaller_class(counts: np.ndarray, rows: int, smaller: float, seed: int) -> "Draw":
        kept = np.where(np.arange(2) == counts.argmin(), smaller, rows - smaller)
        return Draw(np.minimum(kept / counts, 1.0), seed)

    @property
    def is_whole(self) -> bool:
        return bool((self.rates == 1).all())

    @property
    def shift(self) -> float:
        """The shift that turns the log-odds of a model of the drawn rows into those of all rows."""
        return float(np.log(self.rates[0] / self.rates[1]))

    def keeps(self, rows: Rows) -> np.ndarray:
        """Flags the drawn rows. A smaller draw lies within a larger one."""
        return unit(mix(self.seed, rows.content, rows.source)) < self.rates[rows.label]

    def weights(self, rows: Rows) -> np.ndarray:
        """Returns inverse-probability weights, so that the drawn rows represent the whole table."""
        return rows.weights / self.rates[rows.label]

    def dataset(self, data: Dataset) -> Dataset:
        """Draws and caches the rows. The counts are the expected ones."""
        data = self.case_control.dataset(data) if self.case_control else data
        if self.is_whole:
            return data
        drawn = data.where(self.keeps, np.rint(data.counts * self.rates).astype(np.int64))
        return replace(drawn, rows=drawn.rows.keep())
