"""`race` times fastloss beside its peers in one run, checks their answers, and adds a line to the report."""

import gc
import os
import time
from pathlib import Path

import numpy as np
import pytest

from fastloss import kernel
from fastloss.engine.threads import thread_count

REAL_DATA = Path(os.environ.get("FASTLOSS_DATA", Path(__file__).parents[2] / "shared" / "data"))
_REPORT = []
_SECONDS = 0.7  # spent on each contestant, unless one run takes longer


def settle():
    """Idle BLAS and Numba threads spin for a while, and would slow whoever runs next."""
    gc.collect()
    time.sleep(0.2)


def timed(function):
    """A first run, which warms up: its result, its time, and how many more fit in the time allowed."""
    settle()
    start = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - start
    return result, seconds, int(np.clip(_SECONDS / seconds, 2, 5000))


def least_time(function):
    result, seconds, _ = timed(function)
    for run in range(0 if seconds > 10 else 1 if seconds > 1.5 else 5000):
        start = time.perf_counter()
        function()
        seconds = min(seconds, time.perf_counter() - start)
        if run >= 2 and run * seconds > _SECONDS:
            break
    return result, seconds


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def same_numbers(ours, theirs):
    np.testing.assert_allclose(theirs, ours, rtol=1e-9)


@pytest.fixture
def report():
    return _REPORT.append


@pytest.fixture
def race(benchmark):
    def run(job, ours, peers, check=same_numbers, note=lambda seconds: ""):
        result, _, runs = timed(ours)
        benchmark.pedantic(ours, rounds=runs)
        seconds, ratios = benchmark.stats.stats.min, []
        for name, peer in peers.items():
            answer, theirs = least_time(peer)
            check(result, answer)
            benchmark.extra_info[name] = theirs
            ratios.append(f"{theirs / seconds:.3g}x {name} ({duration(theirs)})")
        _REPORT.append(f"{job}: {duration(seconds)}{note(seconds)}; {', '.join(ratios)}")
        return seconds

    return run


@pytest.fixture
def real_data():
    if not REAL_DATA.exists():
        pytest.skip("the real data sets are absent; FASTLOSS_DATA names their folder")
    return REAL_DATA


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"how many times faster: {kernel.name} kernel, {thread_count(None)} threads, least times")
    for line in _REPORT:
        terminalreporter.line(line)
