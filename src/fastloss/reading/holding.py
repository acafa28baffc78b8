"""Holds a file's batches until all are read, in memory that is given back as each is packed.

Arrow's allocator keeps what is freed, so the rows would otherwise be held twice.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.batch import Batch
from ..data.vocabulary import Labels

_LEFT_IN_PLACE = 1 << 26  # bytes; for these, a copy costs more time than it saves memory


class Holder:
    """Threads may share it."""

    def __init__(self) -> None:
        self._bytes = 0

    def held(self, batch: Batch) -> Batch:
        entries: list[Any] = [*batch.numbers, *batch.codes, *batch.groups]
        arrays = [each.indices if isinstance(each, Labels) else each for each in entries]
        starts = np.cumsum([0, *(-(-array.nbytes // 64) * 64 for array in arrays)]).tolist()
        self._bytes += starts[-1]
        if self._bytes < _LEFT_IN_PLACE or starts[-1] < 1 << 18:
            return batch
        memory = mmap.mmap(-1, starts[-1], mmap.MAP_PRIVATE | getattr(mmap, "MAP_POPULATE", 0))
        copies = [np.frombuffer(memory, array.dtype, len(array), at) for array, at in zip(arrays, starts, strict=False)]
        for copy, array in zip(copies, arrays, strict=True):
            copy[:] = array
        pairs = zip(entries, copies, strict=True)
        held: Iterator[Any] = (
            each._replace(indices=copy) if isinstance(each, Labels) else copy for each, copy in pairs
        )
        numbers, codes, groups = ([next(held) for _ in each] for each in (batch.numbers, batch.codes, batch.groups))
        return batch._replace(numbers=numbers, codes=codes, groups=groups)
