"""How unlike one class of the training rows a row is, by all the views together."""

import functools
from dataclasses import dataclass

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.core.threads import slices
from brood_spark.guard.registry import VIEWS
from brood_spark.guard.samples import Sample
from brood_spark.guard.scale import Scale, either, either_in_graph, fit_scale
from brood_spark.guard.squash import Squash, fit_squash
from brood_spark.guard.view import View, ViewRows
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features

CACHED_VALUES = 1 << 18


@dataclass(frozen=True)
class Views:
    """What one class of the training rows looks like."""

    squash: Squash
    each: tuple[View, ...]

    @staticmethod
    def fit(rows: Rows, held_out: Rows, attention: np.ndarray, seed: int) -> "Views":
        squash = fit_squash(rows)
        training = ViewRows(rows, squash(rows.x), held_out, attention, seed)
        return Views(squash, tuple(view.fit(training) for view in VIEWS))

    def scores(self, features: Features) -> np.ndarray:
        """Scores the rows by each view, (views, n)."""
        scores = np.empty((len(self.each), len(features.x)))
        for part in self.parts(features):
            squashed = self.squash(features.x[part])
            for place, view in enumerate(self.each):
                scores[place, part] = view.scores(squashed, features.levels[part])
        return scores

    def parts(self, features: Features) -> list[slice]:
        """Cuts rows into runs whose intermediate arrays stay in the processor's cache."""
        widest = max(features.x.shape[1] + features.levels.shape[1], *(view.width for view in self.each))
        return slices(len(features.x), max(64, CACHED_VALUES // widest))


@dataclass(frozen=True)
class Strangeness:
    """-log10 of the share of the class's held-out rows that look at least as strange."""

    views: Views
    scales: tuple[Scale, ...]  # of each view's score
    overall: Scale  # of the views' surprises, combined

    @staticmethod
    def fit(views: Views, scored: Sample) -> "Strangeness":
        """Sets the scales. In place of features, the sample's rows hold their scores by each view."""
        scores = scored.rows.x.T
        scales = tuple(fit_scale(of_view, scored) for of_view in scores)
        return Strangeness(views, scales, fit_scale(_combined(scales, scores), scored))

    def __call__(self, features: Features) -> np.ndarray:
        return self.overall(_combined(self.scales, self.views.scores(features)))

    def by_feature(self, features: Features) -> np.ndarray:
        """Gives the greatest surprise that any view lays on each feature, (n, p + c)."""
        squashed = self.views.squash(features.x)
        scaled_views = zip(self.views.each, self.scales, strict=True)
        return np.max([view.surprises_by_feature(squashed, features.levels, scale) for view, scale in scaled_views], 0)

    def onnx(self, features: GraphFeatures) -> Value:
        squashed = None if features.x is None else self.views.squash.onnx(features.x)
        scaled_views = zip(self.views.each, self.scales, strict=True)
        surprises = [scale.onnx(view.onnx(squashed, features)) for view, scale in scaled_views]
        return self.overall.onnx(functools.reduce(either_in_graph, surprises))

    def stored(self) -> Json:
        scaled_views = zip(self.views.each, self.scales, strict=True)
        return {
            "squash": {"centres": self.views.squash.centres, "widths": self.views.squash.widths},
            "views": {view.kind: view.stored() | {"scale": scale.stored()} for view, scale in scaled_views},
            "overall": self.overall.stored(),
        }

    @staticmethod
    def restored(stored: Json) -> "Strangeness":
        kinds = {view.kind: view for view in VIEWS}
        views = tuple(kinds[kind].restored(view) for kind, view in stored["views"].items())
        return Strangeness(
            Views(Squash(stored["squash"]["centres"], stored["squash"]["widths"]), views),
            tuple(Scale.restored(view["scale"]) for view in stored["views"].values()),
            Scale.restored(stored["overall"]),
        )


def _combined(scales: tuple[Scale, ...], scores: np.ndarray) -> np.ndarray:
    return functools.reduce(either, (scale(of_view) for scale, of_view in zip(scales, scores, strict=True)))
