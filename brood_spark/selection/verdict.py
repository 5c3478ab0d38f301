"""Whether a model is better than plain XGBoost, with a 95% interval."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import Tally, add_tallies
from brood_spark.selection.metrics import BINS, Scored, average_precision, bin_of

RESAMPLES = 600
FEWEST_POSITIVES = 10  # below this, a bootstrap interval is too narrow to trust


@dataclass(frozen=True)
class Verdict:
    outcome: str  # "better", "worse" or "no clear difference"
    metric: str
    gain: float
    low: float | None
    high: float | None
    basis: str

    @staticmethod
    def of(metric: str, gain: float, low: float, high: float, basis: str, trusted: bool = True) -> "Verdict":
        outcome = "better" if trusted and low > 0 else "worse" if trusted and high < 0 else "no clear difference"
        return Verdict(outcome, metric, float(gain), float(low), float(high), basis)


def paired_bootstrap(pairs: Blocks[tuple[Scored, Scored]], gain: float, seed: int) -> Verdict:
    """On the `gain` in AP of the first model over the second. Rows in the same pair of bins are drawn as one."""

    def tally(pair: tuple[Scored, Scored]) -> Tally:
        return np.unique(
            (bin_of(pair[0].score) * BINS + bin_of(pair[1].score)) * 2 + pair[0].positive, return_counts=True
        )

    cells, counts = pairs.map(tally).reduce(add_tallies)
    positive = cells % 2
    places = [bins * 2 + positive for bins in divmod(cells // 2, BINS)]

    def precisions(weights: np.ndarray) -> list[float]:
        tables = (np.bincount(own, weights, 2 * BINS).reshape(-1, 2) for own in places)
        return [average_precision(table, np.zeros(2), max(weights @ positive, 1)) for table in tables]

    random = np.random.default_rng(seed)
    drawn = np.array([precisions(random.poisson(counts)) for _ in range(RESAMPLES)])
    low, high = np.quantile(drawn[:, 0] - drawn[:, 1], [0.025, 0.975]) + gain + np.diff(precisions(counts))
    positives = int(counts @ positive)
    # Where neither model beats guessing, their difference is luck.
    skilled = np.quantile(drawn, 0.005, axis=0).max() > positives / counts.sum()
    basis = f"a paired bootstrap of {counts.sum():,} test rows, {positives:,} of them positive"
    return Verdict.of("ap", gain, low, high, basis, skilled and positives >= FEWEST_POSITIVES)


def paired_t(metric: str, gains: np.ndarray, test_over_train: float, unit: str) -> Verdict:
    """Folds share training rows, so the variance takes Nadeau and Bengio's correction; tables need none."""
    if len(gains) < 2:
        return Verdict("no clear difference", metric, float(gains.mean()), None, None, "a single fold")
    half = stats.t.ppf(0.975, len(gains) - 1) * np.sqrt(gains.var(ddof=1) * (1 / len(gains) + test_over_train))
    return Verdict.of(
        metric, gains.mean(), gains.mean() - half, gains.mean() + half, f"a t-test over {len(gains)} {unit}"
    )
