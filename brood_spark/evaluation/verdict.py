"""Whether one model is better than another, with a 95% interval."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from brood_spark.core.records import OPTIONAL
from brood_spark.evaluation.bootstrap import Bootstrap
from brood_spark.evaluation.metrics import Metrics

UNDECIDED = "no clear difference"


@dataclass(frozen=True)
class Verdict:
    outcome: str  # "better", "worse" or "no clear difference"
    metric: str
    gain: float
    low: float | None
    high: float | None
    basis: str
    roc_auc: "Verdict | None" = field(default=None, metadata=OPTIONAL)  # beside a verdict on AP

    @staticmethod
    def of(metric: str, gain: float, low: float, high: float, basis: str, trusted: bool = True) -> "Verdict":
        outcome = "better" if trusted and low > 0 else "worse" if trusted and high < 0 else UNDECIDED
        return Verdict(outcome, metric, float(gain), float(low), float(high), basis)

    def without_winner(self) -> "Verdict":
        """Keeps the figures, and names no winner on either metric."""
        return replace(self, outcome=UNDECIDED, roc_auc=self.roc_auc and self.roc_auc.without_winner())


def paired_verdict(bootstrap: Bootstrap, first: Metrics, second: Metrics) -> Verdict:
    """Judges the first model against the second on AP, with the verdict on ROC-AUC inside."""

    def judged(metric: str) -> Verdict:
        gain = getattr(first, metric) - getattr(second, metric)
        low, high = bootstrap.gain_interval(metric, gain)
        # Where neither model beats guessing, their difference is luck.
        trusted = bootstrap.enough_positives and bootstrap.beats_guessing(metric)
        return Verdict.of(metric, gain, low, high, bootstrap.basis, trusted)

    return replace(judged("ap"), roc_auc=judged("roc_auc"))


def paired_t(metric: str, gains: np.ndarray, test_over_train: float, unit: str, rivals: int = 1) -> Verdict:
    """Judges a method by a paired t-test of its gains over folds or tables.

    Folds share training rows, so the variance takes Nadeau and Bengio's correction; tables need none.
    The intervals of all `rivals` hold together (Bonferroni), so it is fair to look at the best of them.
    """
    if len(gains) < 2:
        return Verdict(UNDECIDED, metric, float(gains.mean()), None, None, "a single fold")
    error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + test_over_train))
    half = special.stdtrit(len(gains) - 1, 1 - 0.025 / rivals) * error
    basis = f"a t-test over {len(gains)} {unit}" + f", corrected for the choice among {rivals} methods" * (rivals > 1)
    return Verdict.of(metric, gains.mean(), gains.mean() - half, gains.mean() + half, basis)
