"""Packs this package, or its whole environment, for spark-submit."""

import importlib.util
import shlex
import sys
import zipfile
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from brood_spark.errors import InputError


def build(path: Path, overwrite: bool) -> str:
    """Writes the archive, and returns the spark-submit options that use it, for a driver on this machine."""
    if not path.name.endswith((".zip", ".tar.gz")):
        raise InputError(f"{path} must end in .zip (the package) or .tar.gz (the environment).")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Add --overwrite to replace it.")
    package = Path(__file__).parents[1]
    packable = sys.prefix != sys.base_prefix and package.is_relative_to(sys.prefix)
    if path.suffix == ".gz" and not (packable and importlib.util.find_spec("venv_pack")):
        raise InputError(
            'Packing needs a virtual environment that holds this package: run `pip install ".[pack]"` in one.'
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".gz":
        import venv_pack

        venv_pack.pack(sys.prefix, output=str(path), force=True)
        pythons = ("spark.pyspark.python=./environment/bin/python", f"spark.pyspark.driver.python={sys.executable}")
        return shlex.join(["--archives", f"{path}#environment", "--conf", pythons[0], "--conf", pythons[1]])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in package_files():
            archive.writestr(name, content)
    return shlex.join(["--py-files", str(path)])


def package_files(folder: Traversable | None = None, path: str = "brood_spark") -> Iterator[tuple[str, bytes]]:
    """Yields the path and content of each of this package's code and template files, even when run from a zip."""
    for entry in sorted((folder or resources.files("brood_spark")).iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from package_files(entry, f"{path}/{entry.name}")
        elif entry.name.endswith((".py", ".html")):
            yield f"{path}/{entry.name}", entry.read_bytes()
