"""The quick suite on the newest Python, with the newest release of every dependency."""

import os
import re
import shutil
import sys
import tomllib

import pytest

from tests.data import ROOT
from tests.deployment.processes import run

pytestmark = pytest.mark.slow
TEST_TOOLS = ("chispa", "hypothesis", "onnx", "openpyxl", "polars", "pytest", "pytest-xdist")


def newest_python():
    """The one that NEWEST_PYTHON names, or else the newest on the PATH."""
    installed = (shutil.which(f"python3.{minor}") for minor in range(30, sys.version_info.minor, -1))
    return os.environ.get("NEWEST_PYTHON") or next(filter(None, installed), sys.executable)


def test_the_quick_suite_passes_on_the_newest_releases(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    unbounded = [re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras["excel"] + extras["delta"]]
    tools = tmp_path / "env" / "bin"
    run(newest_python(), "-m", "venv", tools.parent)
    run(tools / "pip", "install", "--no-compile", *unbounded, *TEST_TOOLS)
    run(tools / "pip", "install", "--no-deps", "--editable", ROOT)
    run("sh", "-c", '"$0" install onnxruntime || true', tools / "pip")  # it comes late to a new Python; its tests skip
    quick = ["-q", "-m", "not spark and not slow", "--numprocesses=auto", "--dist=loadfile", "-p", "no:cacheprovider"]
    assert " passed" in run(tools / "pytest", *quick, cwd=ROOT, OMP_NUM_THREADS="1")
