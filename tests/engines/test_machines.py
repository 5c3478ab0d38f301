"""Limits of control groups, and paths on Windows."""

import ntpath
from types import SimpleNamespace

import pytest

from brood_spark.core import cgroups
from brood_spark.engines import files

GROUPS = {
    "version 2": (
        "0::/slurm/job7/step0\n",
        {"memory.max": "max", "slurm/job7/memory.max": "4096", "slurm/job7/step0/cpu.max": "250000 100000"}
        | {"slurm/job7/step0/memory.max": "8192", "slurm/job8/memory.max": "1", "cpu.max": "max 100000"},
    ),
    "version 1": (
        "5:memory:/job7\n3:cpu,cpuacct:/job7\n1:name=systemd:/other\n",
        {"memory/job7/memory.limit_in_bytes": "4096", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}
        | {"cpu,cpuacct/job7/cpu.cfs_quota_us": "300000", "cpu,cpuacct/job7/cpu.cfs_period_us": "100000"},
    ),
    "a container that sees only its own group": ("0::/docker/abc\n", {"memory.max": "4096", "cpu.max": "3000 1000"}),
}


@pytest.mark.parametrize("name", GROUPS)
def test_every_group_above_the_process_limits_it(name, tmp_path, monkeypatch):
    membership, limits = GROUPS[name]
    for path, text in {"membership": membership, **limits}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    assert (min(cgroups.memory_limits()), min(cgroups.core_limits())) == (4096, 3)


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        (r"C:\data\..\out\a.csv", "file:C:/out/a.csv"),
        ("C:/out/", "file:C:/out"),
        ("file:///C:/out", "file:C:/out"),
        (r"file:C:\out", "file:C:/out"),
        (r"\\server\share\out", "file://server/share/out"),
    ],
)
def test_windows_paths_get_forward_slashes(given, uri, monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath))
    assert files.locate_with_arrow(given)[1] == files.locate_with_arrow(uri)[1] == uri
    assert files.contains(uri.rpartition("/")[0], uri)
