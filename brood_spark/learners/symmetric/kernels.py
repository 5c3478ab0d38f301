"""The compiled search for a symmetric tree's next split."""

import math

import numpy as np

from brood_spark.core.compiled import kernel


@kernel
def split_scores(
    bins: np.ndarray,
    cut_counts: np.ndarray,
    columns: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    damping: float,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fills `scores` (columns, cuts) as far as each column has cuts. `sums` (leaves, cuts + 1, 2) is scratch space.

    A score is √ Σ residual² / (weight + damping) over the leaves that the cut would make, each with its rows' sums.
    """
    for place in range(len(columns)):
        column = bins[columns[place]]
        count = cut_counts[columns[place]]
        score = scores[place]
        for leaf in range(len(sums)):
            for cut in range(count + 1):
                sums[leaf, cut, 0] = 0.0
                sums[leaf, cut, 1] = 0.0
        for row in range(len(leaves)):
            sums[leaves[row], column[row], 0] += residuals[row]
            sums[leaves[row], column[row], 1] += weights[row]
        for cut in range(count):
            score[cut] = 0.0
        for leaf in range(len(sums)):
            below = sums[leaf]
            residual = 0.0
            weight = 0.0
            for cut in range(count + 1):
                residual += below[cut, 0]
                weight += below[cut, 1]
                below[cut, 0] = residual
                below[cut, 1] = weight
            for cut in range(count):
                left = below[cut, 0] ** 2 / (below[cut, 1] + damping)
                right = (residual - below[cut, 0]) ** 2 / (weight - below[cut, 1] + damping)
                score[cut] += left + right
        for cut in range(count):
            score[cut] = math.sqrt(score[cut])
