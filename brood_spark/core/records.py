"""Typed records as JSON."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

Json = dict[str, Any]
FLAT = {"flat": True}  # as a field's metadata: its own fields stand in its place, or nothing if it is None
OPTIONAL = {"optional": True}  # as a field's metadata: it is left out if it is None


class StoredFile(NamedTuple):
    """Part of a step's stored form that is written as a file of its own, named like `stem-0.extension`."""

    stem: str
    extension: str
    content: bytes


def as_json(record: object) -> Any:
    """Converts a record to JSON's types: dataclasses and named tuples become objects, and NaN becomes null."""
    if dataclasses.is_dataclass(record):
        fields: Json = {}
        for field in dataclasses.fields(record):
            value = as_json(getattr(record, field.name))
            if field.metadata == FLAT:
                fields |= value or {}
            elif value is not None or field.metadata != OPTIONAL:
                fields[field.name] = value
        return fields
    if isinstance(record, np.ndarray | np.generic):
        return as_json(record.tolist())
    if hasattr(record, "_asdict"):
        return as_json(record._asdict())
    if isinstance(record, Mapping):
        return {key: as_json(value) for key, value in record.items()}
    if isinstance(record, list | tuple):
        return list(map(as_json, record))
    return None if isinstance(record, float) and not math.isfinite(record) else record
