"""Python threads over kernel calls that release the GIL. OpenMP would hang after `fork`."""

from __future__ import annotations

import itertools
import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from .cgroups import cpu_limit

A = TypeVar("A")
B = TypeVar("B")

MAX_THREADS = 512

_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, "fastloss")  # starts a thread only when all others are busy


_new_pool()
if hasattr(os, "register_at_fork"):  # a forked child has the pool but none of its threads
    os.register_at_fork(after_in_child=_new_pool)


def positive_count(value: int, name: str) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if count < 1:
        raise ValueError(f"{name} must be at least 1, not {count}")
    return count


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the CPUs that this process may use, capped by OMP_NUM_THREADS."""
    if threads is not None:
        return min(positive_count(threads, "threads"), MAX_THREADS)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cpus = math.ceil(min(cpus, cpu_limit()))
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cpus, int(cap)) if cap.isdecimal() and int(cap) else cpus


def map_ahead(function: Callable[[A], B], items: Iterable[A], threads: int) -> Generator[B, None, None]:
    """Like `map`, with a few results worked out ahead on other threads."""
    if threads == 1:
        yield from map(function, items)
        return
    ahead: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads, "fastloss-ahead") as pool:
        try:
            for item in items:
                ahead.append(_submit(pool, function, item))
                if len(ahead) > threads + 1:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _submit(pool: ThreadPoolExecutor, function: Callable[..., B], *arguments: object) -> Future[B]:
    """Once the main thread has ended, Python's pools take no more work, and the caller does it."""
    with suppress(RuntimeError):
        return pool.submit(function, *arguments)
    done: Future[B] = Future()
    done.set_result(function(*arguments))
    return done


def run_tasks(task: Callable[[int], None], count: int, threads: int, stop: threading.Event | None = None) -> None:
    """Call `task(0)` to `task(count - 1)`, and raise the error of the first that fails.

    The calling thread works too, so Ctrl-C is seen between two of its tasks. On any error `stop` is
    set, and no task is still running when this returns.
    """
    if min(threads, count) <= 1:
        for index in range(count):
            task(index)
        return
    stop = stop or threading.Event()
    indices = itertools.count()
    errors: dict[int, Exception] = {}

    def work() -> None:
        while not stop.is_set() and (index := next(indices)) < count:
            try:
                task(index)
            except Exception as error:
                errors[index] = error
                stop.set()

    helpers: list[Future[None]] = []
    try:
        for _ in range(min(threads, count) - 1):
            helpers.append(_submit(_pool, work))
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        stop.set()
        for helper in helpers:
            if not helper.cancel():
                helper.exception()
        raise
    if errors:
        raise errors[min(errors)]
