"""What is shown of a long Spark stage."""

import logging
import subprocess
import sys
import time

import numpy as np

from brood_spark.core.blocks import Gang
from brood_spark.engines.spark.jvm_output import JvmOutput
from brood_spark.engines.spark.progress import StageWatch
from brood_spark.learners.examples import Examples
from brood_spark.learners.trees import training


def test_a_stage_is_mentioned_when_tasks_end_and_seldom_otherwise():
    now = time.monotonic()
    watch = StageWatch(now - 30, 0, 0, now - 30)
    assert watch.line(0, 4, now - 20) is None
    assert watch.line(1, 4, now) == "1 of 4 tasks done, about 90 s left"
    assert watch.line(1, 4, now + 10) is None
    assert watch.line(1, 4, now + 150).startswith("Still running after 3 min")


def test_a_worker_shows_its_rounds(monkeypatch):
    monkeypatch.setattr(training, "PROGRESS_SECONDS", -1)
    zeros = np.zeros(20, "i1")
    examples = Examples(np.arange(20, dtype="f4")[:, None], np.arange(20) % 2, np.ones(20), zeros, np.arange(20))
    shown = []
    training.Booster({"n_estimators": 3}, ["q"])._work(Gang(show=shown.append), iter([(0, examples)]))
    assert [line.split(",")[0].strip() for line in shown] == [
        f"{done} of at most 3 rounds of trees done" for done in (1, 2)
    ]


def test_a_tasks_line_gets_through_the_hidden_output_of_the_jvm(caplog):
    code = "from brood_spark.engines.spark.progress import show_from_task; print('WARN'); show_from_task('7% done')"
    with caplog.at_level(logging.INFO, "brood_spark"), JvmOutput() as output:
        with output.inherited():
            subprocess.run([sys.executable, "-c", code], check=True)
        assert output.last_line() == "WARN"
    assert caplog.messages == ["7% done"]
