"""Places the cuts of a split by time so that its shares are those of the rows that the label delay leaves."""

from collections.abc import Sequence

import numpy as np

from brood_spark.errors import InputError

FEWEST_LEFT = 0.05  # of the rows


def delayed_cuts(times: np.ndarray, shares: Sequence[float], gap: float) -> list[float]:
    """Finds when each part after the first begins. `times` are a sorted sample, and the parts lie `gap` apart."""

    def cuts_for(rows: int) -> list[float] | None:
        end = len(times)
        cuts: list[float] = []
        for share in shares[:0:-1]:
            start = end - max(round(share * rows), 1)
            if start < 0:
                return None
            cuts.insert(0, float(times[start]))
            end = int(np.searchsorted(times, times[start] - gap))
        return cuts if end >= shares[0] * rows else None

    for rows in range(len(times), int(FEWEST_LEFT * len(times)), -max(len(times) // 500, 1)):
        if cuts := cuts_for(rows):
            return cuts
    raise InputError(
        "The log is too short for its --label-delay: an honest test leaves a gap that long before the validation "
        "rows and before the test rows, and hardly any rows remain. Give a longer log."
    )
