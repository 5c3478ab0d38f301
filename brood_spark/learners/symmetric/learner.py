"""Boosted symmetric trees, as a learner. They suit a few dozen positives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from brood_spark.learners.base import AutoLearner, Conditions, Fit, Task, WorkerRows, settled_rounds
from brood_spark.learners.examples import Examples
from brood_spark.learners.trees.parameters import parameters
from brood_spark.learners.trees.predictor import Trees

FOLLOWED = {"n_estimators": "rounds", "learning_rate": "rate", "early_stopping_rounds": "patience"}


@dataclass(frozen=True)
class SymmetricTrees(AutoLearner):
    """Its rows are real ones, and must fit in one task."""

    name = "symmetric"
    predictor = Trees
    stops_early = True

    rate: float
    rounds: int = 200
    patience: int = 50  # rounds without a gain on the validation rows; 0 never stops early

    @classmethod
    def for_auto(cls, conditions: Conditions, **tuned: Any) -> Self | None:
        """These trees follow no constraint, and of XGBoost's parameters only the rounds and the learning rate."""
        given = parameters(dict(conditions.xgboost))
        if conditions.constraints.signs or conditions.constraints.interactions or not given.keys() <= FOLLOWED.keys():
            return None
        rate = 0.03 * (conditions.rows / 250) ** 0.4  # more rows bear a closer fit in as many rounds
        return replace(cls(rate, **tuned), **{FOLLOWED[name]: value for name, value in given.items()})

    def describe(self) -> str:
        return f"symmetric trees, learning rate {self.rate:.2g}"

    def settled(self, fitted: Sequence[Self], longer: float) -> Self:
        return replace(self, rounds=settled_rounds([learner.rounds for learner in fitted], longer, self.rounds))

    def fit(self, task: Task) -> Fit:
        from brood_spark.learners.symmetric.boosting import SymmetricBooster
        from brood_spark.learners.symmetric.trees import as_xgboost
        from brood_spark.learners.trees.training import best_shift

        train, valid = Examples.joined(task.examples.collect()).in_order().parted()
        grown = SymmetricBooster(self.rounds, self.rate, self.patience, task.seed, task.deadline).fit(train, valid)
        trees = as_xgboost(grown, train.matrix.shape[1])
        # The margins sink from 0 as the rounds go on. Without the shift, a longer fit would score lower.
        shift = best_shift(trees.margins(train.matrix), train)
        return Fit(trees, shift, replace(self, rounds=len(grown)), (WorkerRows(len(train.target), 0, 0),))
