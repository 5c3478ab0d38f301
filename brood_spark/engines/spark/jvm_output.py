"""Captures what a new JVM prints, so that it stays off the terminal and can be shown if the run fails.

Java, Hadoop and Spark all warn while they start, before any log level applies, and no property stops that.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from brood_spark.core.progress import log
from brood_spark.engines.spark.progress import FROM_TASK
from brood_spark.errors import InputError

KEPT_LINES = 60
STREAMS = (1, 2)  # standard output and standard error


class JvmOutput:
    """A context that captures the JVM's output, and adds its last lines as a note to an unexpected error.

    It passes on the progress lines of tasks.
    """

    def __init__(self) -> None:
        self.lines: deque[str] = deque(maxlen=KEPT_LINES)
        reading, self._writing = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, Exception) and not isinstance(error, InputError) and self.lines:
            error.add_note("\n".join(["The last lines that Spark printed:", *self.lines.copy()]))

    @contextmanager
    def inherited(self) -> Iterator[None]:
        """Captures the output of processes that start within this context, for as long as they live. Use it once."""
        sys.stdout.flush()
        sys.stderr.flush()
        originals = {stream: os.dup(stream) for stream in STREAMS}
        try:
            for stream in STREAMS:
                os.dup2(self._writing, stream)
            yield
        finally:
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
            os.close(self._writing)

    def last_line(self) -> str:
        """Returns the last line that a JVM printed before it ended, skipping the frames of a stack trace."""
        self._reader.join(timeout=2)
        return next((line for line in reversed(self.lines.copy()) if not line[0].isspace()), "")

    def _read(self, descriptor: int) -> None:
        with open(descriptor, errors="replace") as stream:
            for line in stream:
                if line.startswith(FROM_TASK):
                    log.info("%s", line.removeprefix(FROM_TASK).rstrip())
                elif line.strip():
                    self.lines.append(line.rstrip())
