"""The limits that Linux's control groups put on this process, in its own group or in any above it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS = Path("/proc/self")


@cache
def cpu_limit() -> float:
    """In CPUs; infinity if there is none."""
    quotas = _numbers("cpu", "cpu.max"), _numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((quota / period for each in quotas for quota, period in each if quota > 0), default=math.inf)


def memory_limit() -> float:
    """In bytes; infinity if there is none."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    return min((limit for name in names for (limit,) in _numbers("memory", name)), default=math.inf)


def _numbers(controller: str, *names: str) -> Iterator[list[int]]:
    for folder in _folders(controller):
        with suppress(OSError, ValueError):  # absent, or "max"
            yield [int(word) for name in names for word in (folder / name).read_text().split()]


def _folders(controller: str) -> list[Path]:
    """Of version 1 and version 2, wherever they are mounted."""
    try:
        groups = [line.split(":", 2)[1:] for line in (_PROCESS / "cgroup").read_text().splitlines()]
        mounts = [line.split() for line in (_PROCESS / "mountinfo").read_text(errors="replace").splitlines()]
    except OSError:
        return []
    folders = []
    for _, _, _, root, place, *_, kind, _, options in (each for each in mounts if len(each) >= 10):
        own = {"cgroup2": "", "cgroup": controller if controller in options.split(",") else None}.get(kind)
        for group in (Path(path) for controllers, path in groups if own in controllers.split(",")):
            inner = group.relative_to(root) if group.is_relative_to(root) else Path()
            folders += [place / each for each in (inner, *inner.parents)]
    return folders
