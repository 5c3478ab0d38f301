"""Stores the guard's nested dataclasses under dotted names: arrays in NumPy's format, and the rest as JSON."""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar, get_origin, get_type_hints

import numpy as np

T = TypeVar("T")

NUMBERS = "guard.json"
ARRAYS = "guard.npz"


def written(guard: object) -> dict[str, bytes]:
    fields = dict(_flattened(guard, ""))
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    numbers = {name: value for name, value in fields.items() if name not in arrays}
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return {NUMBERS: json.dumps(numbers, indent=1).encode(), ARRAYS: archive.getvalue()}


def restored(kind: type[T], read: Callable[[str], bytes]) -> T:
    numbers = json.loads(read(NUMBERS))
    try:
        with np.load(io.BytesIO(read(ARRAYS)), allow_pickle=False) as arrays:
            return _nested(kind, {**numbers, **arrays}, "")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise ValueError(f"{ARRAYS}: {error}") from error


def _flattened(value: object, name: str) -> Iterator[tuple[str, object]]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _flattened(getattr(value, field.name), f"{name}{field.name}.")
    else:
        yield name.removesuffix("."), value


def _nested(kind: type[T], fields: Mapping[str, object], prefix: str) -> T:
    values = {}
    for name, hint in get_type_hints(kind).items():
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            values[name] = _nested(hint, fields, f"{prefix}{name}.")
        else:
            value = fields[prefix + name]
            values[name] = tuple(value) if get_origin(hint) is tuple else value  # type: ignore[arg-type,assignment]
    return kind(**values)
