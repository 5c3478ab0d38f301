"""Every learner that `auto` can try and a model can store. One that no recipe names is tried with its defaults."""

from brood_spark.learners import boosting, linear
from brood_spark.learners.base import AutoLearner
from brood_spark.learners.symmetric import learner as symmetric

LEARNERS: list[type[AutoLearner]] = [
    boosting.BoostedTrees,
    symmetric.SymmetricTrees,
    linear.LinearModel,
]
