"""Turns a step's stored form into files and back: JSON, with arrays and trees in files of their own."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from brood_spark.core.records import Json, StoredFile, as_json

Read = Callable[[str], bytes]


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def as_text(stored: object) -> bytes:
    return json.dumps(as_json(stored), indent=1).encode()


def with_files_taken_out(stored: Any, files: dict[str, bytes]) -> Any:
    """Moves each `StoredFile` into `files`, and leaves {"file": its name} in its place."""
    if isinstance(stored, StoredFile):
        number = sum(name.startswith(f"{stored.stem}-") for name in files)
        name = f"{stored.stem}-{number}.{stored.extension}"
        files[name] = stored.content
        return {"file": name}
    if isinstance(stored, Mapping):
        return {key: with_files_taken_out(value, files) for key, value in stored.items()}
    if isinstance(stored, list) and stored and isinstance(stored[0], Mapping):
        return [with_files_taken_out(value, files) for value in stored]
    return stored


def with_files_put_back(stored: Any, read: Read) -> Any:
    """Undoes `with_files_taken_out`."""
    if isinstance(stored, Mapping) and stored.keys() == {"file"}:
        name, _, extension = stored["file"].rpartition(".")
        return StoredFile(name.rpartition("-")[0], extension, read(stored["file"]))
    if isinstance(stored, Mapping):
        return {key: with_files_put_back(value, read) for key, value in stored.items()}
    if isinstance(stored, list) and stored and isinstance(stored[0], Mapping):
        return [with_files_put_back(value, read) for value in stored]
    return stored


def json_and_arrays(stem: str, stored: Json) -> dict[str, bytes]:
    """Writes `stem.json`, and its arrays to `stem.npz`. In place of each, the JSON has {"array": its name there}."""
    arrays = {}

    def taken_out(value: object, name: str) -> object:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return {"array": name}
        if isinstance(value, Mapping):
            return {key: taken_out(inner, f"{name}.{key}".lstrip(".")) for key, inner in value.items()}
        return value

    text = as_text(taken_out(stored, ""))
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return {f"{stem}.json": text, f"{stem}.npz": archive.getvalue()}


def read_json_and_arrays(stem: str, read: Read) -> Json:
    """Undoes `json_and_arrays`."""
    arrays = read_arrays(f"{stem}.npz", read)
    return json.loads(
        read(f"{stem}.json"), object_hook=lambda value: arrays[value["array"]] if value.keys() == {"array"} else value
    )


def read_arrays(name: str, read: Read) -> dict[str, np.ndarray]:
    content = read(name)
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise ValueError(f"{name}: {error}") from error
