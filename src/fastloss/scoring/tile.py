"""The plain route: every set against every row."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Loss, Shape


class Route(NamedTuple):
    """A way to score sets: operations for one pass, and what turns their summaries into total losses."""

    operations: list[Operation]
    totals: Callable[[list[Any]], Floats]


def pair_cost(loss: Loss, width: int) -> int:
    """The work of one row under one set of `width` weights."""
    return width + 1 + (2 + 2 * len(loss.terms) if loss.shape is Shape.GENERAL else 0)


def merge_of(loss: Loss) -> Callable[[Floats, Floats], Floats]:
    return add if loss.is_mean else np.maximum


def tile_route(sets: Floats, loss: Loss) -> Route:
    # A batch of sets stays in the second-level cache. Batches also share out the work when rows are few.
    size = 24 * max(8, 1024 // sets.shape[1])
    cost = pair_cost(loss, sets.shape[1]) * min(size, len(sets))
    batches = (sets[start : start + size] for start in range(0, len(sets), size))
    operations = [Operation(partial(_score, each, loss), merge_of(loss), cost, 1024) for each in batches]
    return Route(operations, np.concatenate)


def _score(sets: Floats, loss: Loss, block: Block) -> Floats:
    return kernel.active.score(block, sets, loss)
