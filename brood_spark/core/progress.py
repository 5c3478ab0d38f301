"""Progress lines and step timings, through the `brood_spark` logger."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from brood_spark.errors import printable


def _make_printable(record: logging.LogRecord) -> bool:
    """Spells out the control characters in a line, which may quote a column's name."""
    if (message := record.getMessage()) != printable(message):
        record.msg = printable(message)
        record.args = ()
    return True


log = logging.getLogger("brood_spark")
log.addFilter(_make_printable)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def time_left(started: float, done: float, total: float) -> str:
    """Estimates the time left, as text, from the work done since `started`, a `time.monotonic` reading."""
    return f"about {duration((time.monotonic() - started) * (total - done) / done)} left"


class Timings(dict[str, float]):
    """Seconds spent in each named step."""

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        log.info("Step: %s", name)
        started = time.monotonic()
        yield
        self[name] = round(self.get(name, 0.0) + time.monotonic() - started, 3)
