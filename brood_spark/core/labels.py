"""Finds a class by its label as users type it, and decides which classes are positive."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brood_spark.errors import InputError


def class_number(label: Any, classes: Sequence[Any], setting: str) -> int:
    """Finds a label as users type it: `1` is 1.0, and `yes` is `Yes` unless both are classes."""
    for spell in (str, plain_spelling):
        spellings = [spell(other) for other in classes]
        if spell(label) in spellings:
            return spellings.index(spell(label))
    shown = ", ".join(map(repr, classes[:10]))
    raise InputError(f"{setting} names {label!r}, which is not a class. Choose among {shown}.")


def plain_spelling(label: Any) -> str:
    text = str(label).strip().casefold()
    whole, point, rest = text.partition(".")
    text = whole if point and whole.lstrip("-").isdigit() and not rest.strip("0") else text
    return {"true": "1", "false": "0"}.get(text, text)


def positive_classes(classes: Sequence[Any], counts: np.ndarray, given: Any, name: str, ask: bool = False) -> list[int]:
    """Returns the indices of the positive classes: those `given`, the usual one of two, or all but the largest."""
    if not isinstance(given, tuple):
        number = positive_class(classes, counts, given, name, ask)
        return [other for other in range(len(classes)) if other != counts.argmax()] if number is None else [number]
    numbers = sorted({class_number(label, classes, name) for label in given})
    if not 0 < len(numbers) < len(classes):
        raise InputError(f"{name} must name at least one class, and leave at least one as the negative.")
    return numbers


def positive_class(classes: Sequence[Any], counts: np.ndarray, given: Any, name: str, ask: bool = False) -> int | None:
    """Returns the index of the positive class.

    It is None among more than two classes, unless the setting `name` gives it.

    With `ask`, a 1, true or yes that covers most rows is refused.
    """
    if isinstance(given, tuple):
        return positive_classes(classes, counts, given, name)[0]
    if given is not None:
        return class_number(given, classes, name)
    if len(classes) != 2:
        return None
    spellings = [plain_spelling(label) for label in classes]
    for negative, positive in (("0", "1"), ("-1", "1"), ("no", "yes")):
        if {negative, positive} == set(spellings):
            number = spellings.index(positive)
            if ask and (share := counts[number] / counts.sum()) > 0.8:
                raise InputError(
                    f"The label {classes[number]!r} covers {share:.0%} of the rows, so it may not be the class "
                    f"you look for. Say which is: {name} {classes[1 - number]} or {name} {classes[number]}."
                )
            return number
    return int(counts[1] <= counts[0])
