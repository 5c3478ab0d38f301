"""A draw of a table's rows by class, and what undoes it."""

from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows
from brood_spark.inputs.dataset import Dataset


@dataclass(frozen=True)
class Draw:
    rates: np.ndarray  # (2,): the share of the negatives and of the positives that is kept
    seed: int

    @staticmethod
    def of(counts: np.ndarray, rows: int, seed: int) -> "Draw":
        """Of about `rows` rows: all of the smaller class, unless that is over half of them."""
        smaller = min(counts.min(), rows // 2)
        kept = np.where(np.arange(2) == counts.argmin(), smaller, rows - smaller)
        return Draw(np.minimum(kept / counts, 1.0), seed)

    @property
    def is_whole(self) -> bool:
        return bool((self.rates == 1).all())

    @property
    def shift(self) -> float:
        """Added to the log-odds of a model of the drawn rows, it gives those of all rows."""
        return float(np.log(self.rates[0] / self.rates[1]))

    def keeps(self, rows: Rows) -> np.ndarray:
        """A smaller draw lies within a larger one."""
        return unit(mix(self.seed, rows.content, rows.source)) < self.rates[rows.label]

    def weights(self, rows: Rows) -> np.ndarray:
        """With which drawn rows stand for all."""
        return rows.weights / self.rates[rows.label]

    def dataset(self, data: Dataset) -> Dataset:
        """Cached. Its counts are the expected ones."""
        if self.is_whole:
            return data
        drawn = data.where(self.keeps, np.rint(data.counts * self.rates).astype(np.int64))
        return replace(drawn, rows=drawn.rows.keep())
