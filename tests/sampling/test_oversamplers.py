"""The oversamplers in memory, against scikit-learn, imbalanced-learn and the slides."""

import imblearn.over_sampling as peer
import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

import brood_spark.sklearn as ours
from brood_spark.core.hashing import Draws
from brood_spark.core.rows import Rows
from brood_spark.core.settings import OVERSAMPLERS, Oversample, validated
from brood_spark.encoders.fitting import encoded_table
from brood_spark.errors import InputError
from brood_spark.sampling import mixing
from brood_spark.sampling.methods import resample
from brood_spark.sklearn.inputs import Inputs
from tests.data import blobs, in_order, mixed
from tests.definition import standardised

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSES = [cls for cls in map(vars(ours).get, ours.__all__) if getattr(cls, "_method", None) in OVERSAMPLERS]
CLASSES = [cls for cls in CLASSES if cls not in (ours.SMOTENC, ours.SMOTEN)]
VARIANTS = [
    *(cls(random_state=0) for cls in CLASSES),
    ours.DirichletSMOTE(variant="uniform", random_state=0),
    ours.DirichletSMOTE(variant="uniform_random", m=1e-6, random_state=0),
    ours.BorderlineSMOTE(kind="borderline-2", random_state=0),
    ours.BGMMSMOTE(prior="dirichlet_process", random_state=0),
]


def made(X, y, method, **settings):
    """The new rows with their seeds in `source`, and the notes."""
    data = Inputs.of(X).dataset(X, y, range(y.max() + 1), None)
    result = resample(
        encoded_table(data, data.rows, None)[1], validated({"method": method, "oversample": {"ratio": 1} | settings})
    )
    return Rows.concat(result.rows.collect()), result.notes


def neighbours_of(Z, k=5):
    return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(Z).kneighbors(return_distance=False)


@pytest.mark.parametrize("sampler", VARIANTS, ids=str)
def test_counts_are_exact_and_cells_and_order_do_not_show(sampler):
    table = mixed()
    X, y = sampler.set_params(cell_rows=None).fit_resample(table.iloc[:, :-1], table.label)
    assert y.value_counts().nunique() == 1
    assert X.dtypes.equals(table.dtypes[:-1])
    pd.testing.assert_frame_equal(X.head(len(table)), table.iloc[:, :-1])
    shuffled = table.sample(frac=1, random_state=0)
    other = sampler.set_params(cell_rows=7).fit_resample(shuffled.iloc[:, :-1], shuffled.label)
    pd.testing.assert_frame_equal(in_order(X.assign(y=y)), in_order(other[0].assign(y=other[1])))


def test_smote_rows_lie_on_segments_to_true_neighbours():
    X, y = blobs()
    rows, _ = made(X, y, "smote")
    steps = (rows.x - X[rows.source])[:, None] / (
        X[neighbours_of(standardised(X)[y == 1])[rows.source]] - X[rows.source, None]
    )
    on_segment = (np.ptp(steps, axis=2) < 1e-6) & (steps[..., 0] >= 0) & (steps[..., 0] < 1)
    assert on_segment.any(axis=1).all()
    assert on_segment.mean(axis=0).min() > 0.1
    assert np.ptp(np.bincount(rows.source)) == 1


def test_adasyn_allocates_as_imbalanced_learn_does():
    X, y = blobs()
    X = standardised(X)
    ours_by_seed = np.bincount(made(X, y, "adasyn")[0].source, minlength=48)

    class NoStep(np.random.RandomState):
        def uniform(self, size):
            return np.zeros(size)

    copies = peer.ADASYN(random_state=NoStep(0)).fit_resample(X, y)[0][len(X) :]
    assert np.abs(ours_by_seed - np.bincount(cdist(copies, X).argmin(axis=1), minlength=48)).max() <= 1
    assert ours_by_seed.sum() == 352 - 48


def test_borderline_seeds_are_the_rows_in_danger():
    X, y = blobs()
    foreign = (y[neighbours_of(standardised(X), 10)] == 0).sum(axis=1)
    assert set(made(X, y, "borderline_smote")[0].source) == set(
        np.flatnonzero((y == 1) & (foreign >= 5) & (foreign < 10))
    )


def test_rose_spreads_as_imbalanced_learn_does():
    X, y = blobs(20_000, 3, 0.01)
    rows, _ = made(X, y, "rose", shrinkage=0.7)
    theirs = peer.RandomOverSampler(shrinkage=0.7, random_state=0)
    noise = theirs.fit_resample(X, y)[0] - X[theirs.sample_indices_]
    np.testing.assert_allclose((rows.x - X[rows.source]).std(axis=0), noise[len(X) :].std(axis=0), rtol=0.03)


def test_distance_smote_is_the_weighted_mean_of_neighbours_and_the_others_centre_on_it():
    X, y = blobs(6000, 2, 0.003)
    Z = standardised(X)[y == 1]
    near = neighbours_of(Z)
    closeness = 1 / np.linalg.norm(Z - np.median(Z, axis=0), axis=1)[near]
    expected = (closeness[..., None] * X[near]).sum(axis=1) / closeness.sum(axis=1)[:, None]
    rows, notes = made(X, y, "distance_smote")
    np.testing.assert_allclose(rows.x, expected[rows.source])
    assert f"{len(rows) - 18:,}" in notes[0]
    for method in ("dirichlet_smote", "fcrp_smote"):
        rows, _ = made(X, y, method)
        np.testing.assert_allclose(pd.DataFrame(rows.x).groupby(rows.source).mean(), expected, atol=0.05)


def test_bgmm_leaves_an_outlying_pair_out():
    X, y = blobs(400, 2)
    X[:2] = [[60, 60], [61, 60]]
    assert made(X, y, "bgmm_smote")[0].x.max() < 10 < made(X, y, "dirichlet_smote", dirichlet="uniform")[0].x.max()


def mix_of(distances, rows=1):
    return mixing.Mix(
        Draws(np.arange(rows)), np.tile(np.arange(len(distances)), (rows, 1)), np.array(distances), None, Oversample()
    )


def test_the_slides_worked_values():
    assert mix_of([1.49, 2.96, 7.55]).pi.round(2).tolist() == [[0.59, 0.30, 0.12]]
    seated = np.bincount([3, 3, 1, 2, 4, 3, 3, 3, 4, 4])[None, 1:]
    np.testing.assert_allclose(
        mixing.table_probabilities(np.array([0.15, 0.2, 0.3, 0.35]), seated, 0.1), [[0.125, 0.15, 0.4, 0.325]]
    )


def test_fcrp_equals_seating_customers_one_by_one():
    pi, random = np.array([0.15, 0.2, 0.3, 0.35]), np.random.default_rng(0)
    seated = np.zeros((30_000, 4))
    for t in range(10):
        seated += random.multinomial(1, (pi + 0.1 * seated) / (1 + 0.1 * t))
    found = mixing.fcrp_smote(mix_of(1 / pi, 30_000))[:, 1:]
    np.testing.assert_allclose(np.cov(found.T), np.cov(((pi + 0.1 * seated) / 2).T), rtol=0.1)


def test_nulls_integers_and_categories():
    table = pd.DataFrame(
        {
            "a": [0.0, 1, *range(10, 30)],
            "b": [np.nan, 4, *range(20)],
            "n": [0, 9, *range(20)],
            "c": ["p", "q", *"r" * 20],
        }
    )
    rows, notes = made(table, np.array([1, 1] + [0] * 20), "smote")
    assert np.isnan(rows.x[rows.source == 0, 1]).all()
    assert (rows.x[rows.source == 1, 1] == 4).all()
    np.testing.assert_array_equal(rows.x[:, 2], np.rint(9 * rows.x[:, 0]))
    np.testing.assert_array_equal(rows.levels[:, 0], 1 + (rows.x[:, 0] > 0.5))
    assert "1 neighbours instead of 5" in notes[0]


@pytest.mark.parametrize("sampler", VARIANTS, ids=str)
@pytest.mark.parametrize(
    "case", ["two rows", "k rows", "identical", "separated", "at the median", "categoricals alone"]
)
def test_hard_classes_give_exact_finite_rows(sampler, case):
    X, y = blobs(100, 2, {"two rows": 0.02, "k rows": 0.05}.get(case, 0.15))
    if case == "identical":
        X[y == 1] = 3.0
    if case == "separated":
        X[y == 1] += 1000
    if case == "at the median":
        X[y == 1] = np.arange(15.0)[:, None]
    if case == "categoricals alone":
        X = pd.DataFrame(np.rint(X).astype(str))
    result, labels = sampler.fit_resample(X, y)
    assert (labels == 1).sum() == (y == 0).sum()
    assert np.isfinite(np.asarray(result, float)).all()


@pytest.mark.parametrize("sampler", [each for each in VARIANTS if each._method != "random"], ids=str)
def test_a_class_of_one_is_refused_by_name(sampler):
    with pytest.raises(InputError, match="'lonely' has one"):
        sampler.fit_resample(blobs(20)[0], ["lonely"] + ["usual"] * 19)


def test_separated_classes_are_reported_under_adasyn():
    X, y = blobs()
    assert "uniformly" in made(X + 1000 * y[:, None], y, "adasyn")[1][0]


def test_a_hundred_thousand_levels():
    X, y = blobs(200_000, 2, 0.01)
    table = pd.DataFrame(X).assign(code=(np.arange(200_000) % 100_000).astype(str)).rename(columns=str)
    result, labels = ours.SMOTE(sampling_strategy=0.05, random_state=0).fit_resample(table, y)
    assert result.shape == (198_000 + 9900, 3)
    assert set(result.code[labels == 1]) == set(table.code[y == 1])


def test_in_an_imbalanced_learn_pipeline():
    X, y = blobs()
    assert (
        make_pipeline(ours.SMOTE(), LogisticRegression()).fit(X, y).predict(X).sum()
        > LogisticRegression().fit(X, y).predict(X).sum()
    )
