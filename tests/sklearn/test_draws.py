"""The random samplers' short cuts give the rows of the methods that run on Spark."""

import numpy as np
import pandas as pd
import pytest

import brood_spark.sklearn as ours
from brood_spark.core.rows import Rows
from brood_spark.sklearn import hashed
from brood_spark.sklearn.inputs import Inputs
from tests.data import blobs, mixed
from tests.sampling.test_undersamplers import training_rows
from tests.sklearn.test_drop_in import every_kind


def odd_values():
    X, y = blobs(330)
    X[:60] = X[:60].round(-1)  # with -0.0, and copies
    X[60:200:7, 0] = np.resize([np.nan, np.inf, -np.inf, -np.nan], 20)
    return X, y


TABLES = {
    "array": odd_values,
    "array by columns": lambda: (np.asfortranarray(odd_values()[0]), odd_values()[1]),
    "integers": lambda: (blobs()[0].astype("int8"), blobs()[1]),
    "frame by rows": lambda: (pd.DataFrame(odd_values()[0].astype("float32")), odd_values()[1]),
    "frame by columns": lambda: (pd.DataFrame(np.asfortranarray(odd_values()[0])), odd_values()[1]),
    "text and copies": lambda: (mixed().drop(columns="label"), pd.factorize(mixed().label)[0]),
    "every kind": lambda: (every_kind()[0].drop(columns="sparse"), every_kind()[1].cat.codes.to_numpy()),
}


@pytest.mark.parametrize("name", TABLES)
def test_rows_hashed_in_place_have_the_hashes_of_rows_that_were_read(name, monkeypatch):
    monkeypatch.setattr(hashed, "BLOCK_ROWS", 100)
    X, y = TABLES[name]()
    rows = Rows.concat(hashed.hashed_rows(X, y).collect())
    expected = Rows.concat(Inputs.of(X).rows(X, y).collect())
    np.testing.assert_array_equal(rows.key, expected.key)
    np.testing.assert_array_equal(rows.identity(), expected.identity())


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("sampler", "method"), [(ours.RandomUnderSampler, "undersample"), (ours.RandomOverSampler, "random")]
)
def test_a_class_draws_the_rows_of_its_method(name, sampler, method):
    X, y = TABLES[name]()
    sampler = sampler(random_state=3)
    sampler.fit_resample(X, y)
    expected = training_rows(X, y, method, seed=3, undersample={"ratio": 1}, oversample={"ratio": 1})
    assert sorted(sampler.sample_indices_) == sorted(expected.source)


def test_a_class_can_be_drawn_down_to_nothing():
    sampler = ours.RandomUnderSampler(sampling_strategy={0: 0})
    assert set(sampler.fit_resample(*blobs())[1]) == {1}


def test_texts_that_are_one_object_count_as_those_that_are_not():
    X, y = blobs(3000)
    words = np.where(X[:, 0] > 0, "north", "south")
    frames = [pd.DataFrame({"x": X[:, 1], "side": side}) for side in (words, pd.Categorical(words).astype(object))]
    assert [len(set(map(id, frame.side))) for frame in frames] == [3000, 2]
    pd.testing.assert_frame_equal(*(ours.SMOTE(random_state=0).fit_resample(frame, y)[0] for frame in frames))


def test_a_frame_of_floats_comes_back_as_a_frame_and_the_given_one_is_untouched():
    X, y = blobs()
    frame = pd.DataFrame(X.astype("float32"), index=np.arange(400)[::-1], columns=["a", "b", "c"])
    before = frame.copy()
    resampled = ours.SMOTE(random_state=0).fit_resample(frame, y)[0]
    expected = ours.SMOTE(random_state=0).fit_resample(X.astype("float32"), y)[0]
    pd.testing.assert_frame_equal(resampled, pd.DataFrame(expected, columns=frame.columns))
    resampled.iloc[0] = 0
    pd.testing.assert_frame_equal(frame, before)
