"""BROOD in memory, against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import IsolationForest

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, changed
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.errors import InputError
from brood_spark.sampling import brood as plan
from brood_spark.sampling import candidates, waves
from brood_spark.sampling.candidates import Rules
from brood_spark.sampling.cells import Cells
from brood_spark.sampling.directions import mitchell
from brood_spark.sampling.table import Table
from brood_spark.sklearn import BROOD
from tests import definition
from tests.data import blobs

SHAPES = {
    "normal": lambda X, random: X,
    "duplicates": lambda X, random: X[random.integers(0, len(X) // 3, len(X))],
    "ties": lambda X, random: np.rint(2 * X),
    "far outliers": lambda X, random: X * np.where(np.arange(len(X)) < 2, 1e6, 1)[:, None],
    "constant column": lambda X, random: np.column_stack([X, np.full(len(X), 0.1)]),
    "near duplicates": lambda X, random: X[random.integers(0, 5, len(X))] + 1e-7 * X,
}


def found(X, y, order, **settings):
    score = np.full(len(X), np.nan)
    score[order] = -np.arange(len(order))
    samples = BROOD(query="all", score_column=-1, **settings).sample(np.column_stack([X, score]), y)
    return list(zip(samples.parents.tolist(), samples.directions.tolist(), samples.classes.tolist(), strict=True))


@pytest.fixture
def at_home(monkeypatch):
    """Queries stay in the table's cells, as they do when they are many."""
    monkeypatch.setattr(plan, "_one_visit_will_do", lambda *_: False)


@pytest.fixture
def small_waves(monkeypatch):
    take = waves.Waves.next
    monkeypatch.setattr(waves.Waves, "next", lambda self, size, *rest: take(self, 7, *rest))


@pytest.mark.parametrize("shape", SHAPES)
@given(
    seed=st.integers(0, 10**6),
    d=st.integers(1, 4),
    width=st.sampled_from(["rot", "class_rot", "knn"]),
    cell_rows=st.sampled_from([None, 5, 16]),
    options=st.fixed_dictionaries(
        {},
        optional={
            "dist_ood": st.sampled_from([0, 0.7, 3.1]),
            "max_samples": st.integers(0, 40),
            "local_labels": st.just(True),
            "equal_spacing": st.just(True),
        },
    ),
)
def test_equals_the_definition(shape, seed, d, width, cell_rows, options):
    random = np.random.default_rng(seed)
    X = SHAPES[shape](random.standard_t(3, size=(40, d)), random)
    y, order, directions = np.arange(40) % 5 % 3, random.permutation(40), mitchell(d, 6, 5, 0)
    expected = definition.brood(X, y, order, directions, width, **options)
    assert found(X, y, order, directions=directions, width=width, cell_rows=cell_rows, **options) == expected


@pytest.mark.parametrize(
    "options", [{}, {"max_samples": 77}, {"local_labels": True, "dist_ood": 3.0}, {"equal_spacing": True}]
)
@pytest.mark.parametrize("width", ["class_rot", "knn"])
def test_waves_do_not_show(at_home, small_waves, width, options):
    (X, y), order, directions = blobs(90, 3, 0.3), np.arange(90), mitchell(3, 10, 5, 0)
    expected = definition.brood(X, y, order, directions, width, **options)
    assert found(X, y, order, directions=directions, width=width, cell_rows=11, **options) == expected


@pytest.mark.parametrize("options", [{"dist_ood": 2.0}, {"max_samples": 77}, {"local_labels": True, "dist_ood": 3.0}])
@pytest.mark.parametrize("cell_rows", [None, 11])
def test_pieces_and_piles_do_not_show(monkeypatch, cell_rows, options):
    monkeypatch.setattr(candidates, "HELD_VALUES", 45)  # 15 candidates
    monkeypatch.setattr(Rules, "most_queries", 40)
    (X, y), order, directions = blobs(90, 3, 0.3), np.arange(90), mitchell(3, 10, 5, 0)
    expected = definition.brood(X, y, order, directions, "class_rot", **options)
    assert found(X, y, order, directions=directions, width="class_rot", cell_rows=cell_rows, **options) == expected


@pytest.mark.parametrize("in_small_waves", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_samples": 40}, {"equal_spacing": True}])
def test_a_few_queries_apart_from_the_cells_give_the_definition(in_small_waves, options, request):
    if in_small_waves:
        request.getfixturevalue("small_waves")
    (X, y), directions = blobs(90, 3, 0.3), mitchell(3, 10, 5, 0)
    expected = definition.brood(X, y, np.flatnonzero(y), directions, "class_rot", **options)
    sampler = BROOD(score_column=-1, directions=directions, width="class_rot", cell_rows=11, **options)
    samples = sampler.sample(np.column_stack([X, np.arange(90.0, 0, -1)]), y)
    assert list(zip(samples.parents, samples.directions, samples.classes, strict=True)) == expected


@pytest.mark.parametrize(("width", "in_small_waves"), [("rot", False), ("class_rot", True)])
def test_large_tasks_meet_a_few_queries_without_a_shuffle(engine, width, in_small_waves, monkeypatch, request):
    if in_small_waves:
        request.getfixturevalue("small_waves")
    monkeypatch.setattr(SparkBlocks, "cell_values", 3 * 20)
    shuffled = []
    spatial = Cells.of
    monkeypatch.setattr(Cells, "of", lambda *given: shuffled.append(given[2]) or spatial(*given))
    X, y = blobs(90, 3, 0.15)
    X, y = np.vstack([X, X[y == 0][:30]]), np.append(y, np.zeros(30, int))  # copies, in another task
    rows = Rows.real(X, y, np.arange(len(X))).but(score=-np.arange(len(X), dtype=float))
    blocks = engine.spread([rows[:5], rows[5:12], rows[12:60], rows[60:]], lambda block: [block])
    directions = mitchell(3, 10, 5, 0)
    options = {"brood.directions": directions, "brood.width": width, "brood.score_column": "score"}

    made = plan.brood(Table.of_floats(blocks, (0, 1), 3), changed(Settings(), options))

    samples = Rows.concat(made.rows.collect())
    samples = samples[np.lexsort(samples.place.T[::-1])]
    expected = definition.brood(X, y, np.flatnonzero(y), directions, width)
    assert list(zip(samples.source, samples.place[:, 1], samples.label, strict=True)) == expected
    assert shuffled == [y.sum()]  # the queries alone


def chain():
    """Queries along a line, whose samples conflict with their neighbours' alone."""
    X = np.column_stack([np.arange(40.0), np.zeros(40)])
    X[-1, 1] = -50
    step = 1 / X[:, 0].std() / definition.widths_of(definition.standardised(X), X[:, 0], "rot")[0, 0]
    return X, (np.arange(40) == 39).astype(int), np.array([[0.0, 1.0], [0.0, -1.0]]), 1.5 * step


def test_a_conflict_chain_crosses_cells(at_home, small_waves):
    X, y, directions, gap = chain()
    samples = found(X, y, np.arange(40), directions=directions, dist_ood=gap, cell_rows=3)
    assert [row for row, direction, label in samples if direction == label == 0] == list(range(0, 39, 2))


@pytest.mark.parametrize("step", ["cleared", "settled", "unblocked"])
def test_each_cross_cell_step_is_needed(step, at_home, request, monkeypatch):
    if step == "unblocked":
        request.getfixturevalue("small_waves")
    (X, y), order, directions = blobs(90, 2, 0.3), np.arange(90), mitchell(2, 10, 5, 0)
    settings = {"directions": directions, "dist_ood": 2.0, "cell_rows": 6}
    expected = definition.brood(X, y, order, directions, "rot", 2.0)
    assert found(X, y, order, **settings) == expected
    own = Rules.cleared
    skipped = {
        "cleared": lambda rules, cell, q: own(rules, cell, q) if (q.cell == cell.index).all() else q.live,
        "settled": lambda rules, q: q.live,
        "unblocked": lambda rules, kept, q: q.live,
    }
    monkeypatch.setattr(Rules, step, skipped[step])
    assert found(X, y, order, **settings) != expected


def test_work_stops_at_the_budget(monkeypatch):
    monkeypatch.setattr(plan, "SMALLEST_WAVE", 20)
    seen, take = [], waves.Waves.next
    monkeypatch.setattr(waves.Waves, "next", lambda *given: seen.append(take(*given)) or seen[-1])
    samples = BROOD(query="all", max_samples=50).sample(*blobs(2000, 6))
    assert len(samples.X) == 50
    assert sum(map(len, seen)) < 100


@pytest.mark.parametrize(
    "settings", [{}, {"query_order": "random", "query_fraction": 0.4}, {"width": "knn", "knn_sample": 100}]
)
def test_row_order_and_cells_do_not_show(settings):
    X, y = blobs(600, 4)
    X[::7, 1], X[300:350] = np.nan, X[:50]
    order = np.random.default_rng(1).permutation(600)
    one, other = BROOD(**settings).sample(X, y), BROOD(**settings, cell_rows=40).sample(X[order], y[order])
    assert len(one.X) > 50
    np.testing.assert_array_equal(one.X, other.X)


def test_the_most_outlying_queries_come_first():
    X, y = blobs(500, 6, 0.3)
    sampler = BROOD(query_fraction=0.2)
    parents = list(dict.fromkeys(sampler.sample(X, y).parents))
    scores = IsolationForest(n_estimators=500, random_state=1).fit(X).score_samples(X)
    assert sampler.report_["queries"] == 30
    assert set(y[parents]) == {1}
    assert scores[parents].mean() < np.quantile(scores[y == 1], 0.2)


def test_the_first_of_equal_classes_counts_as_largest():
    X, _ = blobs(90, 5)
    assert set(BROOD().sample(X, np.repeat(["b", "a", "c"], 30)).classes) == {"b", "c"}


def test_targets_are_multiples_of_the_positive_share():
    samples = BROOD(query="all", c_ood_0=0.5, c_ood_1=20).sample(*blobs(400, 4, 0.1))
    assert dict(zip(samples.classes, samples.targets, strict=True)) == {0: 0.05, 1: 1.0}


def test_mitchell_directions_are_spread_unit_vectors():
    directions = mitchell(3, 30, 50, 0)
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1)
    assert pdist(directions).min() > 0.4  # 30 random ones come within about 0.07
    assert mitchell(1, 30, 50, 0).tolist() == [[1], [-1]]


def test_approximate_widths_report_their_error():
    X, y = blobs(3000, 4)
    sampler = BROOD(width="knn", knn_sample=1000)
    samples, Z = sampler.sample(X, y), definition.standardised(X)
    used = np.linalg.norm((samples.X - X[samples.parents]) / X.std(axis=0), axis=1) / 1.5
    assert 0 < sampler.report_["width_error"]["median"] < 0.1
    assert np.median(np.abs(used / definition.widths_of(Z, y, "knn")[samples.parents, 0] - 1)) < 0.15
    assert cdist(samples.X, X).min() > 0


def test_equal_spacing_says_when_it_leaves_almost_nothing():
    sampler = BROOD(width="knn", equal_spacing=True, query="all")
    sampler.sample(np.random.default_rng(0).standard_t(2, size=(300, 25)), np.arange(300) % 2)
    assert "equal_spacing" in sampler.report_["notes"][0]


@pytest.mark.parametrize(("directions", "cause"), [(np.eye(2), "3 numeric features"), (2 * np.eye(3), "length")])
def test_bad_directions_are_refused(directions, cause):
    with pytest.raises(InputError, match=cause):
        BROOD(directions=directions).sample(*blobs())
