"""Python's arguments as settings, and messages that name them as Python does."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from brood_spark.core.settings import Settings, validated
from brood_spark.core.settings.loading import FIELDS, value_of
from brood_spark.errors import InputError

# These say where a command finds its table and its engine, or belong to another command.
FOR_COMMANDS = (
    "input",
    "format",
    "read",
    "master",
    "output_table",
    "model",
    "against",
    "segment",
    "reasons",
    "methods",
)
FOR_COMMANDS_SECTIONS = ("compare.", "verify.", "csv.encoding", "csv.delimiter", "csv.header")
_OPTION = re.compile(r"--([a-z-]+)")
_ASSIGNMENT = re.compile(r"--set (\w+)\.(\w+)=([\w.-]*\w)")


def settings_from(function: str, keywords: Mapping[str, object], refused: tuple[str, ...] = ()) -> Settings:
    """Builds checked settings from a function's keywords, and refuses any that the function could not honour.

    None stands for a default.
    """
    label = keywords.get("label")
    if hasattr(label, "__len__") and not isinstance(label, str):
        raise InputError(
            f"`label` is the name of a column, and got a {type(label).__name__}. Put the labels in the table, as in "
            f'{function}(X.assign(y=y), "y"), or use brood_spark.sklearn.'
        )
    settings = validated({key: value for key, value in keywords.items() if value is not None})
    for key in FIELDS:
        unused = key in FOR_COMMANDS or key.startswith((*FOR_COMMANDS_SECTIONS, *refused))
        if unused and value_of(settings, key) != value_of(Settings(), key):
            raise InputError(f"`{function}` has no use for the setting {key}. Leave it out.")
    return settings


@contextmanager
def in_pythons_words() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = _ASSIGNMENT.sub(_as_keyword, str(error))
        error.args = (_OPTION.sub(_as_name, message),)
        raise


def _as_keyword(assignment: re.Match[str]) -> str:
    section, key, text = assignment.groups()
    value = {"true": True, "false": False}.get(text, text)
    return f"{key}={value!r}" if section == "predict" else f"{section}={ {key: value}!r}"


def _as_name(option: re.Match[str]) -> str:
    name = option[1].replace("-", "_")
    return f"`{name}`" if name in FIELDS else option[0]
