"""Keeps the command's secrets out of all that it prints, whichever library does the printing."""

import contextlib
import itertools
import os
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO, cast

from brood_spark.core.secrets import PLACES, Secrets
from brood_spark.core.settings import parse_assignment


class _Scrubbed:
    """A text stream that removes secrets from what is written to it."""

    def __init__(self, stream: TextIO, secrets: Secrets) -> None:
        self._stream = stream
        self._secrets = secrets

    def write(self, text: str) -> int:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"  # a pipe on Windows lacks most characters
        self._stream.write(self._secrets.removed_from(text).encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


@contextlib.contextmanager
def scrubbed_streams(arguments: Sequence[str]) -> Iterator[None]:
    secrets = Secrets()
    for settings in _given_settings(arguments):
        secrets |= Secrets.among(settings)
    with (
        contextlib.redirect_stdout(cast(TextIO, _Scrubbed(sys.stdout, secrets))),
        contextlib.redirect_stderr(cast(TextIO, _Scrubbed(sys.stderr, secrets))),
    ):
        yield


def _given_settings(arguments: Sequence[str]) -> Iterator[dict[str, object]]:
    """Yields the settings that may hold secrets, from the arguments, the --config file and SPARK_REMOTE.

    They are read apart from the parser, since the message that refuses an argument may repeat it.
    """
    yield {"master": os.environ.get("SPARK_REMOTE")}
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, word in itertools.pairwise(["", *words]):
        if option == "--config":
            yield {"input": word}
            with contextlib.suppress(OSError, ValueError):
                yield tomllib.loads(Path(word).read_text("utf-8-sig"))
        elif option == "--set" and "=" in word:
            yield dict([parse_assignment(word)])
        elif option.removeprefix("--") in PLACES or "://" in word or word.startswith("jdbc:"):
            yield {"input": word}
