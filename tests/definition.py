"""BROOD's steps 1 and 3 to 8, transcribed directly: loops, full distance matrices, no shared code."""

import math

import numpy as np
from scipy.spatial.distance import cdist, pdist

EPS = 1e-5


def standardised(X):
    X = X[:, X.min(axis=0) < X.max(axis=0)]
    return (X - X.mean(axis=0)) / X.std(axis=0)


def widths_of(Z, y, width):
    n, d = Z.shape

    def rule(rows):
        spread = np.where(rows.min(axis=0) < rows.max(axis=0), rows.std(axis=0), 0)
        return (4 / (d + 2)) ** (1 / (d + 4)) * len(rows) ** (-1 / (d + 4)) * spread

    if width == "knn":
        k = min(n - 1, round(2 * n ** (4 / (d + 4))))
        distances = cdist(Z, Z) + np.diag(np.full(n, np.inf))
        a = np.sort(distances, axis=1)[:, k - 1]
        w = np.array([[a[distances[i] <= a[i] * (1 + 1e-9)].mean()] * d for i in range(n)])
    else:
        w = np.array([rule(Z if width == "rot" else Z[y == label]) for label in y])
    return np.where(w == 0, math.sqrt(EPS), w)


def brood(X, y, order, directions, width, dist_ood=None, max_samples=None, local_labels=False, equal_spacing=False):
    """The samples as (row, direction, label), in output order."""
    Z = standardised(X)
    w, r, classes = widths_of(Z, y, width), 1.5 if width == "knn" else 4.0, np.unique(y)
    dist_ood = r * pdist(directions).min() / 10 if dist_ood is None else dist_ood
    rho = {q: np.linalg.norm(r * w[q] * directions, axis=1).mean() for q in order}
    kept = []
    for q in order:
        label, count, earlier = y[q], len(directions), list(kept)
        if local_labels:
            near = np.linalg.norm((Z - Z[q]) / w[q], axis=1) <= 1 + EPS
            label = classes[np.argmax([(y[near] == c).sum() / (y == c).sum() for c in classes])]
        if equal_spacing:
            count = math.floor(count * (rho[q] / max(rho.values())) ** (Z.shape[1] - 1) + 1e-9)
        for j in range(count):
            c = Z[q] + r * w[q] * directions[j]
            if (np.linalg.norm((c - Z) / w, axis=1) < r - EPS).any():
                continue
            if any(
                own == label and np.linalg.norm((c - s) / np.maximum(w[q], w[p])) < dist_ood - EPS
                for p, _, own, s in earlier
            ):
                continue
            kept.append((q, j, label, c))
    return [(int(q), j, int(label)) for q, j, label, _ in kept[:max_samples]]
