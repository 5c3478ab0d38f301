"""XGBoost's workers."""

import numpy as np
import xgboost as xgb
from threadpoolctl import threadpool_info, threadpool_limits

from brood_spark.engines.local import Local
from brood_spark.learners.examples import Examples
from brood_spark.learners.trees.training import Booster


def openmp_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}


def test_a_worker_with_the_machine_to_itself_gets_past_its_tasks_thread_limit(monkeypatch):
    train = xgb.train
    seen = []

    def watched(*arguments, **named):
        seen.append(openmp_threads())
        return train(*arguments, **named)

    monkeypatch.setattr(xgb, "train", watched)
    numbers = np.arange(100)
    examples = Examples(numbers[:, None].astype("f4"), numbers % 2, np.ones(100), np.zeros(100, "i1"), numbers)
    with threadpool_limits(1, "openmp"):  # as in a task of Spark
        Booster({"n_estimators": 2, "base_score": 0.5}, ["q"], threads=2).fit(Local([examples]), 100, 1)
        assert openmp_threads() == {1}
    assert seen == [{2}]
