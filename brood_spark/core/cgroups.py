"""Reads the limits of this process's control groups, which containers, systemd and Slurm set on Linux."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")
ROOT = Path("/sys/fs/cgroup")


def memory_limits() -> Iterator[int]:
    """Yields the limit in bytes of each group that has one."""
    for folder in _folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # in version 2, and in version 1
            with contextlib.suppress(OSError, ValueError):
                yield int((folder / name).read_text())


def core_limits() -> Iterator[int]:
    """Yields the processor quota of each group that has one, in whole cores."""
    for folder in _folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


def _folders(controller: str) -> set[Path]:
    """Returns the folders of this process's group and of all groups above it, since each limit binds it."""
    folders = {ROOT, ROOT / controller}
    with contextlib.suppress(OSError, ValueError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                folders |= {ROOT / controllers / step for step in (group, *group.parents)}
    return folders
