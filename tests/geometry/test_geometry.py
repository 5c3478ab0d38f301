"""The compiled searches, against brute force, at sizes where trees are deep and queries go in batches."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from brood_spark.geometry import clearance, neighbours, spacing
from brood_spark.geometry.clearance import clear
from brood_spark.geometry.tree import build
from brood_spark.sampling.directions import mitchell


@pytest.fixture(params=[(1, 1), (3, 1), (3, 1e9), (13, 1), (40, 1e5)], ids=str)
def points(request):
    (d, far), random = request.param, np.random.default_rng(0)
    cloud = random.normal(size=(6000, d))
    cloud[:100] += far  # ‖p‖² - 2p·q cancels out there
    return cloud


def test_clearance(points):
    random, d = np.random.default_rng(1), points.shape[1]
    scale = {1: 1e-4, 3: 0.1, 13: 2.2, 40: 7}[d]
    radii, lengths, directions = (
        random.uniform(0.8, 1, 6000) * scale,
        random.uniform(0.9, 1.3, 150) * scale,
        mitchell(d, 37, 2, 0),
    )
    candidates = points[:150, None] + lengths[:, None, None] * directions
    expected = np.array([(cdist(own, points) >= radii).all(axis=1) for own in candidates])
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(
        clear(build(points), radii, points[:150], lengths, directions, np.ones_like(expected)), expected
    )


def test_nearest_rows_equal_scikit_learns(points):
    squares, found = neighbours.nearest(build(points), np.ones(6000, np.int64), points[:400], 7)
    exact = NearestNeighbors(
        n_neighbors=7, algorithm="brute", metric="minkowski", metric_params={"w": np.ones(points.shape[1])}
    )
    distances, expected = exact.fit(points).kneighbors(points[:400])
    np.testing.assert_allclose(np.sort(squares), distances**2)
    assert (np.sort(found) == np.sort(expected)).mean() > 0.999  # on a line far out, a few distances tie


def test_ties_go_to_the_lower_row_and_copies_count():
    grid = np.array([[x, y] for x in range(30) for y in range(30)], float)
    copies = np.arange(900) % 3 + 1
    _, found = neighbours.nearest(build(grid), copies, grid, 6)
    rows = np.repeat(np.arange(900), copies)
    expected = rows[np.argsort(cdist(grid, grid[rows], "sqeuclidean"), axis=1, kind="stable")[:, :6]]
    np.testing.assert_array_equal(np.sort(found), np.sort(expected))


def test_totals_within_a_radius(points):
    distances = cdist(points[:200], points)
    radii, groups, copies = np.sort(distances)[:, 20] * (1 + 1e-9), np.arange(6000) % 2, np.arange(6000) % 3 + 1
    totals = neighbours.within(build(points), copies, groups, np.zeros(6000), points[:200], radii, 2)
    np.testing.assert_array_equal(totals[:, 1], (distances <= radii[:, None]) @ (copies * groups))


def test_the_spacing_pass_is_sequential():
    random = np.random.default_rng(0)
    samples = spacing.Samples(random.normal(size=(1500, 3)), np.arange(1500) // 3, random.uniform(0.1, 0.4, (500, 3)))
    widths, kept = samples.widths[samples.owner], np.zeros(1500, bool)
    for i, point in enumerate(samples.points):
        near = np.linalg.norm((samples.points - point) / np.maximum(widths, widths[i]), axis=1) < 1.2
        kept[i] = not (near & kept & (samples.owner < samples.owner[i])).any()
    assert 0.1 < kept.mean() < 0.9
    np.testing.assert_array_equal(spacing.settle(samples, 1.2), kept)


@pytest.mark.parametrize(("d", "offset"), [(2, 0), (12, 0), (12, 1e6)])
def test_clearance_near_a_sheet_equals_brute_force(d, offset, monkeypatch):
    monkeypatch.setattr(clearance, "QUERY_VALUES", 32 * 50)
    random = np.random.default_rng(d)
    points = random.normal(size=(6000, 2)) @ random.normal(size=(2, d)) + 0.05 * random.normal(size=(6000, d)) + offset
    directions = random.normal(size=(40, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    queries = points[np.argsort(-np.abs(points[:, 0] - offset))[:600:5]]
    radii, lengths = random.uniform(0.25, 0.3, 6000), random.uniform(0.25, 0.6, 120)
    found = clearance.clear(build(points, 32), radii, queries, lengths, directions, np.ones((120, 40), bool))
    candidates = (queries[:, None] + lengths[:, None, None] * directions).reshape(-1, d)
    expected = (cdist(candidates, points) >= radii).all(axis=1).reshape(120, 40)
    assert 0.02 < expected.mean() < 0.98
    np.testing.assert_array_equal(found, expected)
