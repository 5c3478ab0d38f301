"""The error that users can put right themselves."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad settings or input. The message names the cause and the remedy; the exit status is 2."""

    def __init__(self, message: str) -> None:
        super().__init__(message.strip())


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name most like `name`, if one is close."""
    spellings = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.6)
    return f"The nearest is {spellings[matches[0]]!r}." if matches else ""
