"""What Spark's event log says about a session's tasks."""

import json
import time
from pathlib import Path

import pandas as pd


class TaskLog:
    """A folder for one session's event log. Read it once the session has stopped."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / f"events-{time.time_ns()}"
        self.folder.mkdir(parents=True)

    @property
    def properties(self) -> dict[str, str]:
        events = {"enabled": "true", "dir": str(self.folder), "compress": "false", "rolling.enabled": "false"}
        return {f"spark.eventLog.{key}": value for key, value in events.items()}

    def tasks(self, started: float, seconds: float) -> pd.DataFrame:
        """Lists the tasks that began in a span of time, with their `stage`, `started` and `seconds`."""
        lines = (line for path in self.folder.glob("local*") for line in path.read_text().splitlines())
        events = (json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line[:60])
        times = [
            (event["Stage ID"], event["Task Info"]["Launch Time"], event["Task Info"]["Finish Time"])
            for event in events
        ]
        tasks = pd.DataFrame(
            [(stage, start / 1000, (end - start) / 1000) for stage, start, end in times],
            columns=["stage", "started", "seconds"],
        )
        return tasks[tasks.started.between(started, started + seconds)]

    def idle_share(self, started: float, seconds: float) -> float:
        """Computes the share of a span of time in which no task ran."""
        tasks = self.tasks(started, seconds).sort_values("started")
        busy_until = (tasks.started + tasks.seconds).cummax()
        busy = (busy_until - tasks.started.clip(lower=busy_until.shift(fill_value=started))).sum()
        return 1 - busy / seconds
