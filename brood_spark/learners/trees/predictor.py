"""Fitted trees, held as XGBoost's own file."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import xgboost as xgb

from brood_spark.core.records import Json, StoredFile
from brood_spark.core.threads import in_threads, slices, thread_count
from brood_spark.errors import InputError
from brood_spark.inputs.graph_values import Value
from brood_spark.learners.base import StoredPredictor
from brood_spark.learners.trees.nodes import Nodes
from brood_spark.learners.trees.onnx import margins_in_graph
from brood_spark.learners.trees.row_shapley import RowShap
from brood_spark.learners.trees.shapley import TreeShap
from brood_spark.learners.trees.walk import Walk

THREAD_ROWS = 1024  # fewer are not worth a thread
SWEPT_ROWS = 20_000  # fewer do not repay laying the trees out for a sweep,
NUMBA_ROWS = 500_000  # and fewer than this do not repay loading numba for it


def installed_release() -> tuple[int, ...]:
    return tuple(int(part) for part in xgb.__version__.split(".")[:2])


@dataclass(frozen=True)
class Trees(StoredPredictor):
    """XGBoost runs on one thread here, and the rows are shared among our own. OpenMP's would hang after a fork."""

    kind = "trees"

    raw: bytes  # XGBoost's UBJSON
    # XGBoost promises only that a later release reads an earlier one's trees. 3.0 misreads those of 3.1.
    oldest_xgboost: tuple[int, ...] = field(default_factory=installed_release)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Trees, (self.raw, self.oldest_xgboost)

    @functools.cached_property
    def booster(self) -> xgb.Booster:
        """The loaded trees. Each process that scores loads them, and so checks its own XGBoost."""
        if installed_release() < self.oldest_xgboost:
            raise InputError(
                f"The model's trees need XGBoost {'.'.join(map(str, self.oldest_xgboost))} or later, and this is "
                f"{xgb.__version__}, which may score them wrongly. Upgrade XGBoost, on the executors too."
            )
        if not (self.raw.startswith(b"{") and self.raw.endswith(b"}")):  # XGBoost aborts the process on some such files
            raise ValueError("a trees file is empty or cut short")
        booster = xgb.Booster({"nthread": 1})
        # Loading always runs OpenMP, whose pool belongs to the calling thread and does not survive a fork.
        with ThreadPoolExecutor(1) as new_thread:
            new_thread.submit(booster.load_model, bytearray(self.raw)).result()
        booster.set_param({"nthread": 1})
        return booster

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        score = self._scorer.for_rows(matrix)
        rows = max(-(-len(matrix) // thread_count()), THREAD_ROWS)
        parts = in_threads(lambda part: score(matrix[part]), slices(len(matrix), rows))
        return np.concatenate([np.empty(0), *parts])

    @functools.cached_property
    def _scorer(self) -> "_Scorer":
        return _Scorer(self.booster)

    def margins_of_one(self, matrix: np.ndarray) -> np.ndarray:
        return np.array([self._walk.margin(matrix[0])])

    @functools.cached_property
    def _walk(self) -> Walk:
        """The unpacked trees, once they have given XGBoost's own answers for two rows."""
        walk = Walk(Nodes.of(self.booster))
        rows = np.full((2, self.booster.num_features()), [[0], [np.nan]], np.float32)
        if not np.allclose(list(map(walk.margin, rows)), booster_margins(self.booster, rows), 1e-4, 1e-4):
            raise InputError(
                f"XGBoost {xgb.__version__} lays out its trees in a way that this release misreads, so reasons, "
                "`predict_one` and ONNX would be wrong. Upgrade brood-spark, or use the XGBoost that trained the model."
            )
        return walk

    @functools.cached_property
    def _shap(self) -> TreeShap:
        return TreeShap(self._walk.nodes)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        return self._shap.contributions(matrix)

    @functools.cached_property
    def _row_shap(self) -> RowShap:
        return RowShap(self._shap)

    def contributions_of_one(self, matrix: np.ndarray) -> np.ndarray:
        return self._row_shap.contributions(matrix[0])[None]

    def onnx(self, matrix: Value) -> Value:
        return margins_in_graph(self._walk.nodes, matrix)

    def stored(self) -> Json:
        return {"trees": StoredFile("trees", "ubj", self.raw)}

    @classmethod
    def restored(cls, stored: Json, columns: int) -> Self:
        trees = cls(stored["trees"].content, tuple(stored["oldest_xgboost"]))
        if trees.booster.num_features() != columns:
            raise ValueError("a trees file belongs to another model")
        return trees


class _Scorer:
    """Scores with XGBoost, and with a `Sweep` once enough rows have come to repay it. Both give the same bits."""

    def __init__(self, booster: xgb.Booster) -> None:
        self.booster = booster
        self.score: Callable[[np.ndarray], np.ndarray] = functools.partial(booster_margins, booster)
        self.rows_seen = 0
        self.has_tried_sweep = False

    def for_rows(self, matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Returns the function that should score these rows."""
        self.rows_seen += len(matrix)
        repays = self.rows_seen >= (SWEPT_ROWS if "numba" in sys.modules else NUMBA_ROWS)
        if repays and len(matrix) >= THREAD_ROWS and not self.has_tried_sweep:
            self.has_tried_sweep = True
            self._try_sweep(matrix[:THREAD_ROWS])
        return self.score if len(matrix) >= THREAD_ROWS else functools.partial(booster_margins, self.booster)

    def _try_sweep(self, probes: np.ndarray) -> None:
        """Takes the sweep if it gives XGBoost's own answers for the probes. With dart's weighted trees it does not."""
        if not importlib.util.find_spec("numba"):  # a model that MLflow serves comes without it
            return
        from brood_spark.learners.trees.sweep import Sweep

        sweep = Sweep.of(Nodes.of(self.booster), probes.shape[1])
        if sweep and np.array_equal(sweep.margins(probes), self.score(probes)):
            self.score = sweep.margins


def booster_margins(booster: xgb.Booster, matrix: np.ndarray) -> np.ndarray:
    if not len(matrix):
        return np.empty(0)
    return booster.inplace_predict(matrix, predict_type="margin", validate_features=False).astype(float)
