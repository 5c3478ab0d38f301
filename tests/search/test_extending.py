"""A new learner, column or view of the guard is one class and one line in a registry, as docs/architecture.md says."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

import brood_spark
from brood_spark.encoders.column import Column
from brood_spark.encoders.registry import COLUMN_KINDS
from brood_spark.guard.registry import VIEWS
from brood_spark.guard.view import View
from brood_spark.inputs.graph_values import beside
from brood_spark.learners.base import AutoLearner, Fit, StoredPredictor
from brood_spark.learners.examples import Examples
from brood_spark.learners.registry import LEARNERS
from brood_spark.model.onnx import to_onnx
from brood_spark.search import candidates
from tests.data import payments

NOISE = 2


@dataclass(frozen=True)
class Square(Column):
    kind = "square"

    @classmethod
    def derive(cls, training):
        return [cls("noise, squared")]

    def values(self, features, folds):
        return features.x[:, NOISE] ** 2

    def feature(self, numeric_count):
        return NOISE

    def onnx(self, features):
        number = features.number(NOISE)
        return number * number

    def stored(self):
        return {"name": self.name}

    @classmethod
    def restored(cls, stored):
        return cls(stored["name"])


@dataclass(frozen=True)
class Stump(StoredPredictor):
    """Gives one margin where the last column is above 4, and another elsewhere."""

    kind = "stump"
    column: int
    low: float
    high: float

    def margins(self, matrix):
        return np.where(matrix[:, self.column] > 4, self.high, self.low)

    def contributions(self, matrix):
        return np.column_stack([0 * matrix[:, :-1], self.margins(matrix), np.zeros(len(matrix))])

    def onnx(self, matrix):
        return matrix.columns([self.column]).above(4).choose(self.high, self.low)

    def stored(self):
        return {"low": self.low, "high": self.high}

    @classmethod
    def restored(cls, stored, columns):
        return cls(columns - 1, stored["low"], stored["high"])


class StumpLearner(AutoLearner):
    name = "stump"
    predictor = Stump

    def fit(self, task):
        rows = Examples.joined(task.examples.collect())
        above = rows.matrix[:, -1] > 4
        shares = [(rows.target[side].sum() + 0.5) / (side.sum() + 1) for side in (~above, above)]
        return Fit(Stump(rows.matrix.shape[1] - 1, *map(float, special.logit(shares))), 0.0, self)


class Farthest(View):
    kind = "farthest"

    @classmethod
    def fit(cls, training):
        return cls()

    def scores(self, squashed, levels):
        return np.abs(np.nan_to_num(squashed)).max(axis=1)

    def surprises_by_feature(self, squashed, levels, scale):
        return np.hstack([scale(np.abs(np.nan_to_num(squashed))), 0 * levels])

    def onnx(self, squashed, features):
        return beside([squashed.then("Abs")]).across("Max")

    def stored(self):
        return {}

    @classmethod
    def restored(cls, stored):
        return cls()


@pytest.fixture
def extended(monkeypatch):
    monkeypatch.setattr(candidates, "SMALL", [candidates.Candidate("stump")])
    added = ((COLUMN_KINDS, Square), (LEARNERS, StumpLearner), (VIEWS, Farthest))
    for registry, kind in added:
        registry.append(kind)
    yield
    for registry, kind in added:
        registry.remove(kind)


def test_new_steps_are_fitted_stored_explained_and_exported(extended, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    table = payments(2000).assign(label=lambda rows: rows.noise.abs() > 2)
    brood_spark.train(table, "label", train={"trials": 1}, guard={"c": 0}, output=tmp_path / "model")
    model = brood_spark.load_model(tmp_path / "model")
    scored = model.predict(table)
    assert (scored.probability > 0.5).equals(table.label)
    assert model.explain(table[table.label]).noise.min() > 0
    assert '"farthest"' in (tmp_path / "model" / "model" / "guard.json").read_text()
    outputs = onnxruntime.InferenceSession(to_onnx(model.model)).run(None, model.onnx_inputs(table))
    np.testing.assert_allclose(outputs, scored[["probability", "_novelty"]].T, atol=1e-5)
