"""The error that users can put right themselves."""

import difflib
import re
from collections.abc import Iterable

LONGEST_MESSAGE = 1200  # characters
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad settings or input. The message names the cause and the remedy; the exit status is 2."""

    def __init__(self, message: str) -> None:
        super().__init__(_shortened(printable(message.strip())))


def printable(text: str) -> str:
    """Spells out control characters, so that a column's name or a cell cannot steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda character: ascii(character[0])[1:-1], text)


def _shortened(message: str) -> str:
    """Cuts the middle out of a long message, since the cause comes first and the remedy last.

    It cuts between words: half a password would no longer be recognised and hidden.
    """
    if len(message) <= LONGEST_MESSAGE:
        return message
    start = message[: LONGEST_MESSAGE // 2].rpartition(" ")[0]
    end = message[-LONGEST_MESSAGE // 3 :].partition(" ")[2]
    return f"{start} … {end}"


def nearest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the known name most like `name`, or an empty string if none is close."""
    spellings = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.6)
    return f"The nearest is {spellings[matches[0]]!r}." if matches else ""
