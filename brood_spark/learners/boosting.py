"""XGBoost's boosted trees, as a learner."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from brood_spark.learners.base import AutoLearner, Conditions, Fit, Task, settled_rounds
from brood_spark.learners.trees.parameters import DEFAULTS, Parameters, parameters
from brood_spark.learners.trees.predictor import Trees

HISTOGRAM_BINS = 8192  # over all features; on small, wide tables a tree's time goes with this


@dataclass(frozen=True)
class BoostedTrees(AutoLearner):
    name = "xgboost"
    predictor = Trees
    takes_categoricals = True
    stops_early = True

    params: Parameters = field(default_factory=dict)
    shift: float | None = None  # carried over from a fit that had validation rows

    @classmethod
    def for_auto(cls, conditions: Conditions, **tuned: Any) -> Self:
        bins = int(np.clip(HISTOGRAM_BINS // conditions.features, 32, 128))
        return cls(parameters({"max_bin": bins}, tuned, dict(conditions.xgboost)))

    def describe(self) -> str:
        params = parameters(DEFAULTS, self.params)
        kind = "random forest" if params.get("num_parallel_tree", 1) > 1 else "boosted trees"
        return f"{kind}, depth {params['max_depth']}, learning rate {params['learning_rate']}"

    @property
    def rounds(self) -> int:
        return parameters(DEFAULTS, self.params)["n_estimators"]

    def settled(self, fitted: Sequence[Self], longer: float) -> Self:
        rounds = settled_rounds([learner.rounds for learner in fitted], longer, self.rounds)
        return self._with(rounds, float(np.mean([learner.shift or 0.0 for learner in fitted])))

    def _with(self, rounds: int, shift: float) -> Self:
        return replace(self, params=parameters(self.params, {"n_estimators": rounds}), shift=shift)

    def fit(self, task: Task) -> Fit:
        from brood_spark.learners.trees.training import Booster

        given = {name: value for name, value in self.params.items() if not name.endswith("_constraints")}
        positive_weight = given.pop("scale_pos_weight", 1.0)
        inflation = task.inflation * positive_weight
        shift = self.shift
        if shift is None and not (task.calibrate and inflation != 1):
            shift = task.draw_shift
        booster = Booster(
            params=parameters({"seed": task.seed, "base_score": task.start}, given, _constraints(task)),
            types=task.encoder.matrix_types(),
            inflation=inflation,
            shift=shift,
            threads=task.threads,
            deadline=task.deadline,
        )
        examples = task.examples
        if positive_weight != 1:
            examples = examples.map(lambda block: block.with_positives_weighted(positive_weight))
        boosted = booster.fit(examples, task.rows, task.workers)
        return Fit(boosted.trees, boosted.shift, self._with(boosted.rounds, boosted.shift), boosted.workers)


def _constraints(task: Task) -> Parameters:
    """Translates the constraints on features into XGBoost's, which go by the columns of the matrix."""
    constraints = task.constraints
    translated: Parameters = {}
    if constraints.signs:
        translated["monotone_constraints"] = f"({','.join(map(str, constraints.matrix_signs(task.encoder)))})"
    if constraints.interactions:
        translated["interaction_constraints"] = str(constraints.matrix_groups(task.encoder))
    return translated
