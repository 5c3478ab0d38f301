"""Records which files of an output folder a run wrote, so that replacing it never deletes anybody else's."""

import json
import posixpath
import re
from collections.abc import Iterator

from brood_spark.engines.files import Files
from brood_spark.publishing.results import SUCCESS

MANIFEST = "_MANIFEST.json"
TOP_LEVEL = frozenset({"data", "model", "report.json", "report.html", MANIFEST, SUCCESS})
DISPOSABLE = ".DS_Store"  # macOS leaves one wherever its Finder has looked

_USUAL_FILE = re.compile(r"report\.(json|html)|model/model\.json|data/_(SUCCESS|(committed|started)_\w+)")
_SPARK_PART = re.compile(r"data/part-\d+-(?:tid-\d+-)?(?P<job>[\da-f-]{36})[\w.-]*\.parquet")


def write_manifest(files: Files, folder: str) -> None:
    files.write(f"{folder}/{MANIFEST}", json.dumps(sorted(_walk(files, folder)), indent=1).encode())


def added_files(files: Files, folder: str) -> list[str]:
    """Returns the files in an output folder that its run did not write, relative to the folder."""
    present = sorted(_walk(files, folder))
    try:
        written = set(json.loads(files.read(f"{folder}/{MANIFEST}")))
    except (OSError, ValueError, TypeError):
        written = _recognised(files, folder, present)
    written |= {MANIFEST, SUCCESS}
    written |= {_checksum_of(path) for path in written}
    return [path for path in present if path not in written and posixpath.basename(path) != DISPOSABLE]


def is_complete(files: Files, folder: str, holds_data: bool) -> bool:
    """Tells whether a result still has the files that its run wrote. Markers and checksums do not count."""
    present = set(_walk(files, folder))
    try:
        written = json.loads(files.read(f"{folder}/{MANIFEST}"))
    except (OSError, ValueError):
        return any(path.endswith(".parquet") for path in present) or not holds_data
    return all(path in present or posixpath.basename(path).startswith((".", "_")) for path in written)


def _recognised(files: Files, folder: str, present: list[str]) -> set[str]:
    """Infers which files a run wrote, for a folder without a manifest.

    They are the reports, the files that the model names, and the parts of one Spark job.
    """
    written = {path for path in present if _USUAL_FILE.fullmatch(path)}
    parts = [part for part in map(_SPARK_PART.fullmatch, present) if part]
    if len({part["job"] for part in parts}) == 1:  # else somebody has appended rows
        written |= {part[0] for part in parts}
    if "model/model.json" in written:
        description = files.read(f"{folder}/model/model.json").decode(errors="replace")
        written |= {f"model/{name}" for name in re.findall(r'"trees": "([^"]+)"', description)}
    return written


def _checksum_of(path: str) -> str:
    """Returns the path of the checksum file that Hadoop adds when it copies a file to a local disk."""
    parent, name = posixpath.split(path)
    return posixpath.join(parent, f".{name}.crc")


def _walk(files: Files, folder: str) -> Iterator[str]:
    for child in files.children(folder):
        if child.folder:
            yield from (f"{child.name}/{path}" for path in _walk(files, f"{folder}/{child.name}"))
        else:
            yield child.name
