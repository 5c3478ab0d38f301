"""The kernels' disk cache, as new processes see it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.data import ROOT

HELPER = "from brood_spark.core.compiled import inlined\n@inlined\ndef helper(): return {}\n"
KERNEL = """
from brood_spark.core.compiled import kernel
from brood_spark.core.helper import helper
@kernel
def answer(): return helper()
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel that inlines a helper from another file."""
    folder = tmp_path / "source" / "brood_spark"
    shutil.copytree(ROOT / "brood_spark", folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "core" / "helper.py").write_text(HELPER.format(1))
    (folder / "geometry" / "answer.py").write_text(KERNEL)
    return folder


def answer(path, **environment):
    """The kernel's result, and whether it came from the cache."""
    code = "from brood_spark.geometry.answer import answer; print(answer(), len(answer.stats.cache_hits))"
    unset = {key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment = unset | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1", **environment}
    value, hits = subprocess.check_output([sys.executable, "-P", "-c", code], env=environment).split()
    return int(value), bool(int(hits))


def test_a_changed_helper_in_another_file_is_compiled_again(package):
    assert answer(package.parent) == (1, False)
    (package / "core" / "helper.py").write_text(HELPER.format(2))
    assert answer(package.parent) == (2, False)


@pytest.mark.parametrize("change", ["del caching.CompileResultCacheImpl", "caching.FunctionCache = int"])
def test_kernels_run_uncached_where_numbas_internals_have_changed(package, change):
    (package / "geometry" / "answer.py").write_text(f"from numba.core import caching\n{change}\n{KERNEL}")
    assert answer(package.parent) == (1, False)
    assert not list(package.rglob("*.nbi"))


@pytest.mark.slow
def test_a_zip_runs_without_a_home_and_uses_the_named_cache(package, tmp_path):
    first, second = (shutil.make_archive(tmp_path / name, "zip", package.parent) for name in ("one", "two"))
    assert answer(first, HOME=os.devnull) == (1, False)
    named = {"HOME": os.devnull, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [answer(first, **named), answer(second, **named)] == [(1, False), (1, True)]
