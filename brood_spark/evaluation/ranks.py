"""Ranks methods over several tables: Friedman's test, then Nemenyi's (Demšar, JMLR 7, 2006)."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

LEVEL = 0.10


@dataclass(frozen=True)
class Ranks:
    mean_ranks: dict[str, float]
    friedman_statistic: float
    friedman_p: float
    level: float
    critical_difference: float
    better_than: list[list[str]]  # pairs, the better one first


def rank_methods(names: list[str], scores: np.ndarray) -> Ranks:
    """Ranks the methods and tests their differences. `scores` are (tables, methods), and higher is better."""
    n, k = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    mean = ranks.mean(axis=0)
    middle = (k + 1) / 2
    spread = ((ranks - middle) ** 2).sum()  # this form allows for ties
    statistic = (k - 1) * n**2 * ((mean - middle) ** 2).sum() / spread if spread else 0.0
    critical = stats.studentized_range.ppf(1 - LEVEL, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    return Ranks(
        mean_ranks=dict(zip(names, mean.tolist(), strict=True)),
        friedman_statistic=float(statistic),
        friedman_p=float(stats.chi2.sf(statistic, k - 1)),
        level=LEVEL,
        critical_difference=float(critical),
        better_than=[[names[i], names[j]] for i, j in np.argwhere(mean - mean[:, None] > critical)],
    )
