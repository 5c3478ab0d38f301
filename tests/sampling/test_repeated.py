"""The cleaners that run in rounds, against imbalanced-learn and against `enn` run again and again."""

from dataclasses import replace

import imblearn.under_sampling as peer
import numpy as np
import pytest

import brood_spark.sklearn as ours
from brood_spark.sampling import exchange, repeated
from tests.data import blobs
from tests.definition import standardised
from tests.sampling.test_audit import faults
from tests.sampling.test_undersamplers import overlapping, run, training_rows

RENN = "RepeatedEditedNearestNeighbours"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cell_rows", [None, 70])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        (RENN, {}),
        (RENN, {"max_iter": 2}),
        (RENN, {"kind_sel": "mode", "n_neighbors": 4}),
        (RENN, {"sampling_strategy": "all"}),
        (RENN, {"sampling_strategy": "majority", "n_neighbors": 7}),
        (RENN, {"sampling_strategy": [0]}),
        ("AllKNN", {}),
        ("AllKNN", {"kind_sel": "mode", "n_neighbors": 6, "sampling_strategy": "all"}),
        ("AllKNN", {"n_neighbors": 9}),
        ("AllKNN", {"n_neighbors": 9, "allow_minority": True}),
    ],
)
def test_the_rows_their_order_and_the_rounds_are_imbalanced_learns(name, parameters, classes, cell_rows):
    X, y = overlapping(classes)
    sampler = getattr(ours, name)(**parameters, cell_rows=cell_rows)
    expected = getattr(peer, name)(**parameters)
    np.testing.assert_array_equal(sampler.fit_resample(X, y)[0], expected.fit_resample(X, y)[0])
    np.testing.assert_array_equal(sampler.sample_indices_, expected.sample_indices_)
    assert getattr(sampler, "n_iter_", None) == getattr(expected, "n_iter_", None)
    assert sampler.enn_.n_neighbors == expected.enn_.nn_.n_neighbors - 1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("method", "name"), [("repeated_enn", RENN), ("all_knn", "AllKNN")])
def test_the_methods_standardise_once(method, name, classes):
    X, y = overlapping(classes)
    expected = getattr(peer, name)()
    expected.fit_resample(X, y)
    assert sorted(training_rows(X * [1, 100, 0.01], y, method).source) == sorted(expected.sample_indices_)


@pytest.mark.parametrize("cell_rows", [None, 25])
@pytest.mark.parametrize("kind", ["all", "mode"])
def test_among_ties_and_copies_each_round_is_enn(kind, cell_rows):
    X, y = blobs(900, 2, 0.04)
    X = (standardised(X) * 8).round()
    sampler = ours.RepeatedEditedNearestNeighbours(kind_sel=kind, standardize=False, cell_rows=cell_rows)
    cleaned = sampler.fit_resample(X, y)[0]
    for _ in range(sampler.n_iter_):
        X, y = ours.EditedNearestNeighbours(kind_sel=kind, standardize=False).fit_resample(X, y)
    assert sampler.n_iter_ > 1
    np.testing.assert_array_equal(cleaned, X)


def test_later_rounds_search_from_few_rows(monkeypatch):
    asked = []
    answer = exchange.Neighbours.answer
    monkeypatch.setattr(exchange.Neighbours, "answer", lambda *given: asked.append(len(given[2])) or answer(*given))
    run(*blobs(5000, 3, 0.01), "repeated_enn")
    assert len(asked) > 2
    assert max(asked) < 500


@pytest.mark.parametrize("method", ["repeated_enn", "all_knn"])
def test_verify_catches_rounds_that_still_see_dropped_rows(method, monkeypatch):
    in_round = repeated._Shielded.in_round

    def with_all_copies(self, **given):
        return replace(in_round(self, **given), rows=self.cell.rows)

    monkeypatch.setattr(repeated._Shielded, "in_round", with_all_copies)
    assert f"rows that {method} should have dropped" in faults(*overlapping(3), method, {})


def test_verify_catches_a_cleaner_that_stops_early(monkeypatch):
    monkeypatch.setattr(repeated, "neighbours_by_round", lambda method, settings: [3])
    assert faults(*overlapping(2), "repeated_enn", {}) == ["rounds that repeated_enn left out"]
