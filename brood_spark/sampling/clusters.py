"""The clusters of `kmeans_smote` (Douzas, Bacao and Last, 2018): which of them get new rows, and how many."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BLOCK_VALUES, Rows
from brood_spark.core.settings import Oversample, Settings
from brood_spark.core.survey import by_key, lowest, sample, sample_rows
from brood_spark.core.threads import slices
from brood_spark.geometry.centres import nearest_centres
from brood_spark.sampling.allocation import Allocation, seed_weights
from brood_spark.sampling.table import Space, Table

FITTED_ROWS_PER_CLUSTER = 32  # at least
MOST_MEASURED_ROWS, FEWEST_MEASURED_ROWS = 512, 16  # in each cluster, for its mean distance
PIECE_VALUES = 1 << 16  # rows are standardised by pieces that stay in the cache


@dataclass(frozen=True)
class SeparatedSpace(Space):
    """A space with one more axis, along which the clusters lie far apart.

    Distances within a cluster do not change. So one search of all seeds finds each one's neighbours in its cluster.
    """

    assign: Callable[[np.ndarray], np.ndarray]  # from standardised points to their clusters
    gap: float  # more than any distance within a cluster

    def clusters(self, x: np.ndarray) -> np.ndarray:
        """Returns the cluster of each row of x (n, p)."""
        numbers = np.empty(len(x), np.int64)
        for part in slices(len(x), max(PIECE_VALUES // max(x.shape[1], 1), 256)):
            numbers[part] = self.assign(Space.standardise(self, x[part]))
        return numbers

    def standardise(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([super().standardise(x), self.clusters(x) * self.gap])


@dataclass(frozen=True)
class Clusters:
    """A table's k-means clusters."""

    space: SeparatedSpace
    sizes: np.ndarray  # (clusters, classes)
    estimator: Any  # fitted

    @staticmethod
    def of(table: Table, settings: Settings, estimator: Any = None) -> "Clusters":
        """Fits k-means to a bounded sample by row key, and counts all rows of each cluster.

        A scikit-learn `estimator` with `n_clusters` takes the place of k-means.
        """
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        count = settings.oversample.clusters if estimator is None else estimator.n_clusters
        wanted = max(sample_rows(len(table.space.fill)), FITTED_ROWS_PER_CLUSTER * count)
        points = table.space.standardise(sample(table.rows, by_key, wanted).x)
        # The order in which threads add up their sums would show in the centres.
        with threadpool_limits(1, "openmp"), warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            if estimator is None:
                estimator = KMeans(min(count, len(points)), n_init=1, tol=1e-3, random_state=settings.seed).fit(points)
                assign = functools.partial(nearest_centres, centres=estimator.cluster_centers_)
            else:
                assign = estimator.fit(points).predict
        moments = table.survey.overall
        diameter = np.linalg.norm((moments.high - moments.low)[table.space.columns] / table.space.scale)
        space = SeparatedSpace(**vars(table.space), assign=assign, gap=2 * float(diameter) or 1.0)
        classes = len(table.classes)

        def counted(rows: Rows) -> np.ndarray:
            return np.bincount(space.clusters(rows.x) * classes + rows.label, minlength=count * classes)

        return Clusters(space, table.rows.map(counted).reduce(np.add).reshape(count, classes), estimator)

    def chosen(self, label: int, lacking: np.ndarray, settings: Oversample) -> "Chosen":
        """Picks the clusters in which a class grows. `lacking` (classes,) counts the new rows of every class.

        They hold more than k of its rows, and it dominates them. Where it dominates none, it grows where it is at
        least as common as in the whole table.
        """
        members = self.sizes[:, label]
        shares = members / np.maximum(self.sizes.sum(axis=1), 1)
        least_share = settings.cluster_share
        if least_share is None:
            least_share = lacking[label] / lacking.sum() / 2
        large = members > settings.k
        dominated = large & (shares >= least_share) if len(members) > 1 else large
        if dominated.any():
            return Chosen(self.space, members * dominated, by_share=True)
        return Chosen(self.space, members * (large & (shares >= members.sum() / self.sizes.sum())), by_share=False)


@dataclass(frozen=True)
class Chosen:
    """The clusters in which one class grows."""

    space: SeparatedSpace
    sizes: np.ndarray  # (clusters,): the class's rows in each; 0 for a cluster that was not chosen
    by_share: bool  # whether the class has `oversample.cluster_share` of them

    def notes(self, name: Any, k: int) -> list[str]:
        """Says what was done instead, if the class dominates no cluster."""
        if not self.sizes.any():
            return [f"No cluster rich in class {name!r} has over {k} of its rows, so kmeans_smote ran as smote."]
        if self.by_share:
            return []
        return [
            f"The class {name!r} dominates no cluster, so kmeans_smote used the {np.count_nonzero(self.sizes)} of "
            f"{len(self.sizes)} in which it is at least as common as in the whole table."
        ]

    def seeds(self, members: Rows) -> Rows:
        """Returns the class's rows in the chosen clusters, with their cluster's number as `seed_weight`."""
        clusters = self.space.clusters(members.x)
        return members.but(seed_weight=clusters)[self.sizes[clusters] > 0]

    def allocation(self, seeds: Blocks[Rows], count: int, settings: Settings) -> Allocation:
        """Shares `count` new rows among the clusters by their sparsity, and evenly among each one's distinct `seeds`.

        A cluster's sparsity is the mean distance between its seeds, to the power of the exponent, over their number.
        """
        numbers = np.flatnonzero(self.sizes)
        distances = self._mean_distances(seeds, numbers)
        exponent = settings.oversample.density_exponent
        if not distances.any():  # every cluster holds copies of one row
            exponent = 0
        log_sparsities = special.xlogy(self.space.d if exponent is None else exponent, distances)
        quotas = count * special.softmax(log_sparsities - np.log(self.sizes[numbers]))
        whole = quotas.astype(np.int64)
        whole[np.argsort(whole - quotas, kind="stable")[: count - whole.sum()]] += 1  # the largest remainders
        counts = np.zeros_like(self.sizes)
        counts[numbers] = whole
        return Allocation.by_group(seeds, self.sizes, counts, settings.seed)

    def _mean_distances(self, seeds: Blocks[Rows], numbers: np.ndarray) -> np.ndarray:
        """Returns the mean distance between two seeds of each of these clusters, from a bounded sample of them."""
        size = BLOCK_VALUES // (len(numbers) * max(len(self.space.fill), 1))
        size = min(max(size, FEWEST_MEASURED_ROWS), MOST_MEASURED_ROWS)

        def drawn(rows: Rows) -> Rows:
            return Rows.concat(lowest(rows[seed_weights(rows) == number], Rows.identity, size) for number in numbers)

        def mean_distance(rows: Rows) -> float:
            distances = squareform(pdist(self.space.standardise(rows.x)))
            total = rows.copies.sum()
            return float((distances * np.outer(rows.copies, rows.copies)).sum() / (total * (total - 1)))

        measured = seeds.map(drawn).reduce(lambda a, b: drawn(Rows.concat([a, b])))
        return np.array([mean_distance(measured[seed_weights(measured) == number]) for number in numbers])
