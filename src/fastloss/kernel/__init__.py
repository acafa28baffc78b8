"""The compiled kernel. `active` is the widest build that this CPU runs, or the one in FASTLOSS_KERNEL."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import _cpu

if TYPE_CHECKING:
    from . import _baseline as active

name: str


def runnable() -> list[str]:
    """The builds that were made and that this CPU can run, narrowest first."""
    return [build for build in _cpu.levels() if find_spec(f"._{build}", __name__)]


def use(build: str) -> None:
    """Make `build` the active one. It is imported only once the CPU is known to run it."""
    if build not in runnable():
        raise ValueError(f"FASTLOSS_KERNEL is {build!r}, but this CPU runs only: {', '.join(runnable())}")
    globals().update(active=import_module(f"._{build}", __name__), name=build)


use(os.environ.get("FASTLOSS_KERNEL") or runnable()[-1])

__all__ = ["active", "name", "runnable", "use"]
