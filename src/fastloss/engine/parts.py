"""Runs a function over the parts of a stream, on this machine's threads or on Dask, and merges in order."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .merge import OrderedMerge
from .progress import start_pass, watching
from .threads import run_tasks, thread_count

T = TypeVar("T")

# Called with a part, its position, the threads it may use, and an event that asks it to give up.
Visit = Callable[[Any, int, int, threading.Event], T]


class Abandoned(BaseException):
    """Raised by a visit that stops early because the job has failed elsewhere."""


class LocalParts(NamedTuple):
    parts: Sequence[Any]

    def reduce(self, visit: Visit[T], merge: Callable[[T, T], T], threads: int | None) -> T:
        # Decoding is the main cost and takes one thread a part, so parts go side by side if they can.
        count = thread_count(threads)
        across, within = (count, 1) if len(self.parts) >= count else (1, count)
        merged, stop, done = OrderedMerge(merge), threading.Event(), start_pass(len(self.parts))

        def task(index: int) -> None:
            try:
                with watching(None):
                    merged.add(index, visit(self.parts[index], index, within, stop))
            except Abandoned:
                return
            done()

        run_tasks(task, len(self.parts), across, stop)
        return merged.result()

    def visit(self, index: int, visit: Visit[T]) -> T:
        return visit(self.parts[index], index, 1, threading.Event())


class DaskParts(NamedTuple):
    """Parts, or delayed objects that give parts. Without a client, Dask picks the user's scheduler."""

    parts: Sequence[Any]
    client: Any = None

    def reduce(self, visit: Visit[T], merge: Callable[[T, T], T], threads: int | None) -> T:
        from dask import delayed

        within = 1 if threads is None else thread_count(threads)  # a worker has threads of its own
        # Dask would hand over arrays that are read-only and off their alignment, so all travels as pickles.
        shared = delayed(pickle.dumps(visit))  # one copy in the graph, however many candidates it holds
        merged: OrderedMerge[Any] = OrderedMerge(partial(delayed(_merge_pickles), delayed(pickle.dumps(merge))))
        for index, part in enumerate(self.parts):
            merged.add(index, delayed(_visit_part)(shared, delayed(part, traverse=False), index, within))
        done = start_pass(1)
        result: T = pickle.loads(merged.result().compute(scheduler=self.client))
        done()
        return result

    def visit(self, index: int, visit: Visit[T]) -> T:
        from dask import delayed

        task = delayed(_visit_part)(pickle.dumps(visit), delayed(self.parts[index], traverse=False), index, 1)
        result: T = pickle.loads(task.compute(scheduler=self.client))
        return result


def _visit_part(visit: bytes, part: Any, index: int, threads: int) -> bytes:
    return pickle.dumps(pickle.loads(visit)(part, index, threads, threading.Event()))


def _merge_pickles(merge: bytes, a: bytes, b: bytes) -> bytes:
    return pickle.dumps(pickle.loads(merge)(pickle.loads(a), pickle.loads(b)))
