"""How much memory this process may use, which decides between loading and streaming."""

from __future__ import annotations

import os
import resource

from ..engine.cgroups import memory_limit


def usable_memory() -> float:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), memory_limit()]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)
