"""An operation, and the way to run it over a block that is in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .block import STRIP, Block
from .merge import OrderedMerge
from .progress import start_pass
from .threads import run_tasks, thread_count

# Work is counted in the tile's multiply-adds, of which a core does some 25 a nanosecond.
READ_COST = 12  # to fetch one value from memory
LOOKUP_COST = 6  # to look up a level's weight
ADDING_COST = 20  # to add into a level's sum
THREAD_WORK = 5e6  # below this, waking a thread costs more than it saves
TASK_OVERHEAD = 5e5
LONGEST_TASK = 6e8  # keeps Ctrl-C prompt


class Operation(NamedTuple):
    """A map from a block to a small summary, and the merge of the summaries of neighbouring blocks.

    For Dask's sake, both functions can be pickled and a merge leaves its arguments as they were.
    """

    summarise: Callable[[Block], Any]
    merge: Callable[[Any, Any], Any]
    cost: float  # work a row
    fewest_rows: int = 256  # in a task, to pay for making and merging a summary
    most_rows: int = 1 << 18  # in a task, to bound its scratch memory and the length of its sums
    key: str | None = None  # orders that cannot change remember the summary under this name


def add(a: Any, b: Any) -> Any:
    """The commonest merge. Overflow is left for the caller to find in the result."""
    with np.errstate(over="ignore", invalid="ignore"):
        return a + b


def task_rows(rows: int, cost: float, copies: int = 1, fewest: int = 256, most: int = 1 << 18) -> int:
    """How many rows make one task, when each row is visited `copies` times. Threads have no say in it."""
    work = rows * cost * copies
    # More tasks end closer together, and each costs an overhead: the root balances the two.
    tasks = 1 if work < THREAD_WORK else 2 ** int(math.log2(work / TASK_OVERHEAD) / 2)
    size = min(max(rows / math.ceil(tasks / copies), fewest), most, LONGEST_TASK / cost)
    even_size = rows / math.ceil(rows / size)
    return STRIP * math.ceil(even_size / STRIP)


def scan_block(block: Block, operations: Sequence[Operation], threads: int | None) -> list[Any]:
    """Each operation's summary of the block. All of them cut it at the same rows."""
    size = task_rows(
        block.rows,
        max(operation.cost for operation in operations) + READ_COST * (block.strips.shape[1] + 2 * block.categories),
        len(operations),
        max(operation.fewest_rows for operation in operations),
        min(operation.most_rows for operation in operations),
    )
    if size >= block.rows and len(operations) == 1:
        if threads is not None:
            thread_count(threads)
        return [operations[0].summarise(block)]
    sections = math.ceil(block.rows / size)
    merges = [OrderedMerge(operation.merge) for operation in operations]
    done = start_pass(sections * len(operations))

    def task(index: int) -> None:
        which, section = divmod(index, sections)
        merges[which].add(section, operations[which].summarise(block.section(section * size, size)))
        done()

    run_tasks(task, sections * len(operations), thread_count(threads))
    return [merge.result() for merge in merges]
