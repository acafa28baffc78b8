"""Merges summaries in an order that does not depend on when they arrive."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import reduce
from typing import Generic, TypeVar

T = TypeVar("T")


class OrderedMerge(Generic[T]):
    """Summaries are the leaves of a binary tree, and two neighbours merge as soon as both are there.

    So the bits are the same on any number of threads, rounding grows only with the tree's height, and
    only a few summaries a thread are alive at once.
    """

    def __init__(self, merge: Callable[[T, T], T]) -> None:
        self._merge = merge
        self._waiting: dict[tuple[int, int], T] = {}
        self._lock = threading.Lock()

    def add(self, index: int, summary: T) -> None:
        height = 0
        while True:
            with self._lock:
                if (height, index ^ 1) not in self._waiting:
                    self._waiting[height, index] = summary
                    return
                other = self._waiting.pop((height, index ^ 1))
            summary = self._merge(other, summary) if index & 1 else self._merge(summary, other)
            height, index = height + 1, index >> 1

    def result(self) -> T:
        """The merge of everything added, which must be at least one summary."""
        in_order = sorted(self._waiting, key=lambda node: node[1] << node[0])
        return reduce(self._merge, (self._waiting[node] for node in in_order))
