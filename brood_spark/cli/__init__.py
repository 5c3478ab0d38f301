"""Arguments in, exit status out."""

import logging
import signal
import sys
from collections.abc import Sequence

from brood_spark.core.progress import log
from brood_spark.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 when done, 2 for bad settings or input, and 1 for anything else."""
    from brood_spark.cli.commands import app

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM."))  # so that staged files are cleared
    try:
        app(arguments, prog_name="brood-spark")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
