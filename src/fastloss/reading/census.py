"""The pass that finds which levels a source's rows have. A load makes it too, and keeps the rows."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.batch import Batch
from ..data.schema import check_level_counts
from ..data.terms import Level
from ..data.vocabulary import Labels
from ..engine.parts import Abandoned, DaskParts, LocalParts
from .holding import Holder
from .levels import Levels
from .part import Reading
from .piece import File
from .plan import Plan


class Census(NamedTuple):
    levels: Levels
    batches: list[list[Batch]]  # of each part; not yet coded, and empty unless they are kept


def take_census(parts: LocalParts | DaskParts, plan: Plan, threads: int | None, keeps_rows: bool = False) -> Census:
    return parts.reduce(partial(_of_part, Holder() if keeps_rows else None), partial(_joined, plan), threads)


def _of_part(holder: Holder | None, reading: Reading, index: int, threads: int, stop: threading.Event) -> Census:
    plan, batches = reading.converter.plan, []
    tallies = [_LevelsMet() for _ in (*plan.categories, *plan.groups)]
    levels = [each.levels for each in tallies]
    for _, batch in reading.uncoded(threads):
        if stop.is_set():
            raise Abandoned
        if holder:  # a frame's columns are its own
            batches.append(holder.held(batch) if isinstance(reading.piece, File) else batch)
        labels: list[Any] = [*batch.codes, *batch.groups]
        for tally, own in zip(tallies, labels, strict=True):
            tally.add(own)
        _check_counts(plan, levels)
    return Census(levels, [batches])


def _joined(plan: Plan, a: Census, b: Census) -> Census:
    _check_counts(plan, levels := list(map(set.union, a.levels, b.levels)))
    return Census(levels, a.batches + b.batches)


def _check_counts(plan: Plan, levels: Levels) -> None:
    counts, categories = list(map(len, levels)), len(plan.categories)
    check_level_counts(
        dict(zip(plan.categories, counts, strict=False)), len(plan.features) - categories, plan.intercept
    )
    for name, count in zip(plan.groups, counts[categories:], strict=True):
        check_level_counts({name: count}, 0, True)


class _LevelsMet:
    """Of one vocabulary. Each is looked up once, however many chunks have it."""

    def __init__(self) -> None:
        self.levels: set[Level] = set()
        self._is_counted = np.zeros(0, bool)

    def add(self, labels: Labels) -> None:
        levels, used = labels.vocabulary.levels, labels.used
        self._is_counted = np.append(self._is_counted, np.zeros(len(levels) - len(self._is_counted), bool))
        self.levels.update(map(levels.__getitem__, used[~self._is_counted[used]].tolist()))
        self._is_counted[used] = True
