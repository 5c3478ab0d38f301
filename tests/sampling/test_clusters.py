"""`kmeans_smote`, against plain arithmetic and imbalanced-learn."""

import imblearn.over_sampling as peer
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

import brood_spark.sklearn as ours
from brood_spark.errors import InputError
from brood_spark.geometry.centres import nearest_centres
from brood_spark.sampling.clusters import Clusters
from tests.data import blobs
from tests.definition import standardised
from tests.sampling.test_audit import faults
from tests.sampling.test_oversamplers import made, neighbours_of
from tests.sampling.test_undersamplers import run


def islands():
    """The rare class has a tight island (rows 0 to 39), a loose one (40 to 69), and 10 rows in the common class."""
    random = np.random.default_rng(0)
    groups = [((30, 0), 0.5, 40), ((0, 30), 1.0, 30), ((0, 0), 1.0, 10), ((0, 0), 1.0, 1000)]
    X = np.vstack([random.normal(centre, spread, (size, 2)) for centre, spread, size in groups])
    return standardised(X), (np.arange(len(X)) < 80).astype(int)


@pytest.mark.parametrize("rows", [0, 1, 200])
def test_nearest_centres_are_those_of_all_distances(rows):
    random = np.random.default_rng(0)
    points, centres = random.integers(4, size=(rows, 3)) * 1.0, random.integers(4, size=(9, 3)) * 1.0
    np.testing.assert_array_equal(nearest_centres(points, centres), cdist(points, centres).argmin(axis=1))


@pytest.mark.parametrize("exponent", [None, 0, 1])
def test_dominated_clusters_share_the_rows_by_their_sparsity(exponent):
    X, y = islands()
    rows, notes = made(X, y, "kmeans_smote", clusters=3, density_exponent=exponent)
    power = 2 if exponent is None else exponent
    sparsities = np.array([pdist(island).mean() ** power / len(island) for island in (X[:40], X[40:70])])
    by_seed = np.bincount(rows.source, minlength=80)
    assert [by_seed[:40].sum(), by_seed[40:70].sum()] == np.rint(920 * sparsities / sparsities.sum()).tolist()
    assert (np.ptp(by_seed[:40]), np.ptp(by_seed[40:70]), by_seed[70:].sum(), notes) == (1, 1, 0, ())


def test_with_the_same_exponent_the_clusters_get_imbalanced_learns_numbers():
    X, y = islands()
    counts = []
    for source in (ours, peer):
        sampler = source.KMeansSMOTE(kmeans_estimator=KMeans(3, random_state=0), density_exponent=2, random_state=0)
        added = sampler.fit_resample(X, y)[0][len(X) :]
        counts.append(np.bincount(cdist(added, X[[0, 40, 70]]).argmin(axis=1), minlength=3))
    assert np.abs(counts[0] - counts[1]).max() <= 1  # it rounds every cluster up


@pytest.mark.parametrize("cell_rows", [None, 15])
def test_neighbours_come_from_the_seeds_own_cluster(cell_rows):
    X, y = blobs(900, 3, 0.15)
    sampler = ours.KMeansSMOTE(k_neighbors=4, cluster_balance_threshold=0, random_state=0, cell_rows=cell_rows)
    added = sampler.fit_resample(X, y)[0][len(X) :]
    Z = standardised(X)
    clusters = sampler.kmeans_estimator_.predict(Z)
    seeds = sampler.sample_indices_[len(X) :]
    assert len(set(clusters[seeds])) > 3
    for cluster in set(clusters[seeds]):
        members = np.flatnonzero((clusters == cluster) & (y == 1))
        new = clusters[seeds] == cluster
        near = members[neighbours_of(Z[members], 4)][np.searchsorted(members, seeds[new])]
        steps = (added[new] - X[seeds[new]])[:, None] / (X[near] - X[seeds[new], None])
        assert ((np.ptp(steps, axis=2) < 1e-6) & (steps[..., 0] >= 0) & (steps[..., 0] < 1)).any(axis=1).all()


def test_a_class_that_dominates_no_cluster_grows_where_it_is_commonest():
    X, y = blobs(3000, 2, 0.02)
    sampler = ours.KMeansSMOTE(random_state=0)
    with pytest.warns(UserWarning, match="dominates no cluster"):
        assert np.bincount(sampler.fit_resample(X, y)[1]).tolist() == [2940, 2940]
    clusters = sampler.kmeans_estimator_.predict(standardised(X))
    rich = {cluster for cluster in range(8) if y[clusters == cluster].mean() >= 0.02}
    assert set(clusters[sampler.sample_indices_[3000:]]) == rich


def test_one_cluster_or_too_few_rows_give_smotes_rows():
    X, y = blobs(300, 2, 0.015)
    rows, notes = made(X, y, "kmeans_smote")
    np.testing.assert_array_equal(rows.x, made(X, y, "smote")[0].x)
    assert "ran as smote" in notes[0]
    np.testing.assert_array_equal(made(*blobs(), "kmeans_smote", clusters=1)[0].x, made(*blobs(), "smote")[0].x)


def test_a_table_of_copies_gets_copies():
    X = np.repeat([[0.0], [5.0], [9.0]], [50, 10, 10], axis=0)
    _, result = run(X, (X[:, 0] > 0).astype(int), "kmeans_smote", oversample={"ratio": 1})
    values = np.concatenate([rows.x[:, 0] for rows in result.rows.collect()])
    assert (sorted(values), result.facts.oversample["1"].clusters) == ([5] * 15 + [9] * 15, 2)


def test_verify_catches_seeds_in_a_cluster_that_the_class_does_not_dominate(monkeypatch):
    def undone(result):
        monkeypatch.undo()
        return result

    chosen = Clusters.chosen
    monkeypatch.setattr(Clusters, "chosen", lambda self, label, _, given: chosen(self, label, np.array([1, 0]), given))
    caught = faults(*islands(), "kmeans_smote", {"oversample.clusters": 3}, undone)
    assert caught == ["kmeans_smote rows from a seed that is outside the chosen clusters"]


@pytest.mark.parametrize("parameter", ["kmeans_estimator", "cluster_balance_threshold", "density_exponent"])
@pytest.mark.parametrize("value", ["many", -1])
def test_bad_parameters_are_refused_by_name(parameter, value):
    with pytest.raises(InputError, match=parameter):
        ours.KMeansSMOTE(**{parameter: value}).fit_resample(*blobs())
