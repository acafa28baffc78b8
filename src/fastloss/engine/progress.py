"""Lets a caller, such as the command line's progress bar, watch the passes that run under it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Have `watcher(done, total)` called, from any thread, as each pass goes on."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def start_pass(total: int) -> Callable[[], None]:
    """The function to call when each of a pass's `total` tasks is done."""
    watcher, done = _watcher.get(), itertools.count(1)
    if watcher is None:
        return lambda: None
    watcher(0, total)
    return lambda: watcher(next(done), total)
