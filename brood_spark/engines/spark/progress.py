"""Progress lines from Spark: the tasks that are done, and what a long task says of itself."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from brood_spark.core.progress import duration, log, time_left
from brood_spark.engines.spark.cluster import Cluster

PROGRESS_SECONDS = 10
SILENT_SECONDS = 120  # after which a stage is mentioned although no task of it has ended
FROM_TASK = "brood_spark task: "


def show_from_task(line: str) -> None:
    """Writes a line to the executor's log. In local mode, that reaches the terminal."""
    print(FROM_TASK + line, file=sys.stderr, flush=True)


@dataclass
class StageWatch:
    """Decides what is worth saying about one running stage. Times are `time.monotonic` readings."""

    since: float
    done_at_first: int
    done: int
    last_said: float

    def line(self, done: int, total: int, now: float) -> str | None:
        if done > self.done:
            left = time_left(self.since, done - self.done_at_first, total - self.done_at_first)
            line = f"{done} of {total} tasks done, {left}"
        elif now - self.last_said >= SILENT_SECONDS:
            line = f"Still running after {duration(now - self.since)}. The executors' logs show the rounds of any trees"
        else:
            return None
        self.done = done
        self.last_said = now
        return line


@contextmanager
def stage_progress(cluster: Cluster) -> Iterator[None]:
    """Logs the progress of long stages, except on Spark Connect, which has no status tracker."""
    finished = threading.Event()

    def watch() -> None:
        tracker = cluster.spark.sparkContext.statusTracker()
        watches: dict[int, StageWatch] = {}
        while not finished.wait(PROGRESS_SECONDS):
            for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
                now = time.monotonic()
                done = stage.numCompletedTasks
                own = watches.setdefault(stage.stageId, StageWatch(now, done, done, now))
                if line := own.line(done, stage.numTasks, now):
                    log.info("  %s", line)

    if not cluster.connect:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
