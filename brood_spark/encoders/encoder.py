"""A fitted encoding: the columns that samplers measure distances in, and the matrix that a learner gets."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import Rows, row_key
from brood_spark.encoders.column import LARGEST, Column
from brood_spark.encoders.folds import Folds
from brood_spark.encoders.registry import COLUMN_KINDS
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside
from brood_spark.tables.schema import Features


@dataclass(frozen=True)
class Encoder:
    """The matrix holds the `active` ones of the numeric features and `before_sampling`, and then `after_sampling`."""

    kind: str  # native, woe or paper
    active: np.ndarray  # (p + before_sampling,): flags
    before_sampling: tuple[Column, ...] = ()  # samplers treat these as numeric features
    after_sampling: tuple[Column, ...] = ()  # only the learner sees these
    fill: np.ndarray | None = None  # (p,): what the learner sees for a null, under `paper`
    offset: np.ndarray | None = None  # (p,): taken off before the rounding to float32
    folds: Folds | None = None  # of the training rows; not stored

    @property
    def numeric_count(self) -> int:
        return len(self.active) - len(self.before_sampling)

    @functools.cached_property
    def for_scoring(self) -> "Encoder":
        """The same without the learner's out-of-fold tables, which would weigh on every task that scores."""
        return replace(self, after_sampling=tuple(column.for_scoring() for column in self.after_sampling))

    def encode(self, rows: Rows, training: np.ndarray | bool = False) -> Rows:
        """Prepares real rows for a sampler. `training` is one flag, or one for each row."""
        fold = np.where(training, self.folds.read_from(rows), -1).astype(np.int8) if self.folds else None
        rows = rows.but(time=None, group=None, parts=None, record=None, costs=None, fold=fold)
        if not self.before_sampling:
            return rows
        x = self._extended(Features.of(rows), fold)
        key = row_key(x, rows.label)
        return rows.but(x=x, key=key, parent=key)

    def matrix(self, rows: Rows, training: bool = False) -> np.ndarray:
        """Builds the float32 matrix of rows that `encode` has prepared."""
        return self._matrix(Features.of(rows), rows.fold if training else None)

    def matrix_of(self, features: Features) -> np.ndarray:
        """Builds the float32 matrix of rows that are to be scored."""
        return self._matrix(Features(self._extended(features, None), features.levels), None)

    def _extended(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        if not self.before_sampling:
            return features.x
        return np.column_stack([features.x, *(column.values(features, folds) for column in self.before_sampling)])

    def _matrix(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        x = features.x
        if self.fill is not None or self.offset is not None:
            x = x.copy()
            numeric = x[:, : self.numeric_count]
            if self.fill is not None:
                np.copyto(numeric, self.fill, where=np.isnan(numeric))
            if self.offset is not None:
                numeric -= self.offset
        x = x if self.active.all() else x[:, self.active]
        matrix = np.empty((len(x), x.shape[1] + len(self.after_sampling)), np.float32)
        matrix[:, : x.shape[1]] = x.clip(-LARGEST, LARGEST)
        for place, column in enumerate(self.after_sampling, x.shape[1]):
            matrix[:, place] = column.values(features, folds)
        return matrix

    def onnx(self, features: GraphFeatures) -> Value:
        """Builds the matrix in a graph, as doubles that are rounded to single precision."""
        sampled = [column.onnx(features) for column in self.before_sampling]
        if (x := features.x) is not None:
            x = x if self.fill is None else x.or_else(self.fill)
            sampled.insert(0, x if self.offset is None else x - self.offset)
        parts = [column.onnx(features) for column in self.after_sampling]
        if self.active.any():
            parts.insert(0, beside(sampled).columns(np.flatnonzero(self.active)).clip(-LARGEST, LARGEST))
        return beside(parts).then("Cast", to=np.dtype(np.float32)).doubles()

    def matrix_features(self) -> list[int]:
        """Lists the feature that each column of the matrix counts toward, by its place in `Schema.names`."""
        p = self.numeric_count
        sampled = [*range(p), *(column.feature(p) for column in self.before_sampling)]
        active = [sampled[place] for place in np.flatnonzero(self.active)]
        return active + [column.feature(p) for column in self.after_sampling]

    def matrix_types(self) -> list[str]:
        """Lists the type of each column of the matrix, as XGBoost names them."""
        later = ["c" if column.is_categorical else "q" for column in self.after_sampling]
        return ["q"] * int(self.active.sum()) + later

    def stored(self) -> Json:
        return {
            "encoding": self.kind,
            "fill": self.fill,
            "offset": self.offset,
            "added": [{"kind": column.kind, **column.stored()} for column in self.before_sampling],
            "active": self.active,
            "late": [{"kind": column.kind, **column.stored()} for column in self.after_sampling],
        }

    @staticmethod
    def restored(stored: Json) -> "Encoder":
        kinds = {kind.kind: kind for kind in COLUMN_KINDS}
        return Encoder(
            kind=stored["encoding"],
            active=np.array(stored["active"], bool),
            before_sampling=tuple(kinds[column["kind"]].restored(column) for column in stored["added"]),
            after_sampling=tuple(kinds[column["kind"]].restored(column) for column in stored["late"]),
            fill=None if stored["fill"] is None else np.array(stored["fill"], float),
            offset=None if stored["offset"] is None else np.array(stored["offset"], float),
        )
