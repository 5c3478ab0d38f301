"""The drop-in oversampler that runs SMOTE within k-means clusters."""

import numbers
from collections.abc import Mapping
from typing import Any, ClassVar

from sklearn.base import clone

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.sampling.clusters import Clusters
from brood_spark.sampling.table import Table
from brood_spark.sklearn.base import keywords
from brood_spark.sklearn.oversamplers import SMOTE


@keywords
class KMeansSMOTE(SMOTE):
    """Runs SMOTE within the k-means clusters that a class dominates, with more rows for the sparser ones.

    Parameters
    ----------
    k_neighbors : int, default=2
        A seed's neighbours in its class and cluster.
    kmeans_estimator : int or estimator, optional
        The number of clusters (8), or an estimator with `n_clusters` and `predict`. It is fitted to a sample.
    cluster_balance_threshold : "auto" or float
        The least share of a cluster that the class must have. "auto" is half the class's share of the new rows.
    density_exponent : "auto" or float
        The power of the mean distance in a cluster's sparsity. "auto" is the number of features.
    {n_jobs}
    {common}

    Attributes
    ----------
    kmeans_estimator_ : estimator
        Fitted in the space of the search.
    cluster_balance_threshold_ : "auto" or float
    {fitted}

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0], [1.5], [20.0], [21.0], [22.0]]
    >>> X_new, y_new = KMeansSMOTE(kmeans_estimator=2).fit_resample(X, [0] * 6 + [1] * 4)
    >>> [20 <= x <= 22 for [x] in X_new[10:]]
    [True, True]
    """

    _method = "kmeans_smote"
    _settings: ClassVar = {
        "k_neighbors": "oversample.k",
        "kmeans_estimator": "oversample.clusters",
        "cluster_balance_threshold": "oversample.cluster_share",
        "density_exponent": "oversample.density_exponent",
    }
    k_neighbors: int = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: float | str = "auto"
    density_exponent: float | str = "auto"
    n_jobs: int | None = None

    def _given_settings(self) -> Mapping[str, Any]:
        given = {key: value for key, value in super()._given_settings().items() if value not in ("auto", None)}
        if self._has_estimator():
            given["oversample.clusters"] = self.kmeans_estimator.n_clusters
        return given

    def _has_estimator(self) -> bool:
        if self.kmeans_estimator is None or isinstance(self.kmeans_estimator, numbers.Integral):
            return False
        if not all(hasattr(self.kmeans_estimator, name) for name in ("fit", "predict", "n_clusters")):
            raise InputError(
                "kmeans_estimator takes a number, or an estimator with n_clusters and predict. "
                f"Got {self.kmeans_estimator!r}."
            )
        return True

    def _clusters(self, table: Table, settings: Settings) -> Clusters:
        clusters = Clusters.of(table, settings, clone(self.kmeans_estimator) if self._has_estimator() else None)
        self.kmeans_estimator_ = clusters.estimator
        self.cluster_balance_threshold_ = self.cluster_balance_threshold if len(clusters.sizes) > 1 else -float("inf")
        return clusters
