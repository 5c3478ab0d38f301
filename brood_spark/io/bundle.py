"""Packs this package, or its whole environment, for spark-submit."""

import importlib.util
import sys
import zipfile
from pathlib import Path

from brood_spark.errors import InputError


def build(path: Path, overwrite: bool) -> str:
    """Returns the spark-submit options that use the file."""
    if not path.name.endswith((".zip", ".tar.gz")):
        raise InputError(f"{path} must end in .zip (the package) or .tar.gz (the environment).")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Add --overwrite to replace it.")
    package = Path(__file__).parents[1]
    if path.suffix == ".gz" and not (importlib.util.find_spec("venv_pack") and package.is_relative_to(sys.prefix)):
        raise InputError(
            'Packing needs a virtual environment that holds this package: run `pip install ".[pack]"` in one.'
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".gz":
        import venv_pack

        venv_pack.pack(output=str(path), force=True)
        return f"--archives {path}#environment --conf spark.pyspark.python=./environment/bin/python"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(own for own in package.rglob("*") if own.suffix in (".py", ".html")):
            archive.write(file, file.relative_to(package.parent))
    return f"--py-files {path}"
