"""The command line's entry point: it runs a command, and turns its outcome into an exit status."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from brood_spark.cli.failures import explained
from brood_spark.cli.scrubbing import scrubbed_streams
from brood_spark.core.progress import log

NEW_OBJECTS_PER_COLLECTION = 20_000


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command line. It exits with 0 when done, 2 for bad settings or input, and 1 for anything else."""
    # Most objects of a command come from imports and live until it ends, so scanning them for cycles is wasted.
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    from brood_spark.cli.commands import app

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM."))  # so that staged files are cleared
    with scrubbed_streams(sys.argv[1:] if arguments is None else arguments), _progress_shown():
        try:
            app(arguments, prog_name="brood-spark")
        except Exception as error:
            failure = explained(error)
            print(failure.message, file=sys.stderr)
            sys.exit(failure.status)


@contextmanager
def _progress_shown() -> Iterator[None]:
    """Shows progress messages on standard error. A program that calls `main` gets its logger back as it was."""
    before = (log.handlers, log.propagate, log.level)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate, level = before
        log.setLevel(level)
