"""Writes docs/settings.md from the definitions: python -m brood_spark.core.settings.manual."""

import dataclasses
import itertools
import json
import typing

from brood_spark.core.settings.loading import FIELDS

_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_INTRODUCTION = """\
# Settings

<!-- Generated from brood_spark/core/settings/ by `make docs`. -->

Give a setting in a TOML file (`--config`), as `--set section.key=value`, or in Python as
`section={"key": value}`. Most general ones also have an option, such as `--split-column`. Options win over
`--set`, and both win over the file. `conf/` has examples.
"""


def _choices(kind: object) -> list[str]:
    inner = typing.get_args(kind)
    return (
        list(inner) if typing.get_origin(kind) is typing.Literal else [own for part in inner for own in _choices(part)]
    )


def _row(key: str, field: dataclasses.Field) -> str:
    default = "" if field.default in (None, (), dataclasses.MISSING) else f"`{json.dumps(field.default)}`"
    allowed = [f"`{choice}`" for choice in _choices(field.type)]
    allowed += [f"{sign} {field.metadata[name]:,}" for name, sign in _BOUNDS.items() if name in field.metadata]
    return f"| `{key}` | {default} | {', '.join(allowed)} | {field.metadata['description']} |"


def manual() -> str:
    def section(key: str) -> str:
        return key.rpartition(".")[0]

    lines = [_INTRODUCTION]
    for name, keys in itertools.groupby(sorted(FIELDS, key=lambda key: "." in key), section):
        lines += [f"## {name or 'General'}", "", "| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
        lines += [*(_row(key, FIELDS[key]) for key in keys), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(manual(), end="")
