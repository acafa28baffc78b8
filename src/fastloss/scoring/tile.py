"""The plain route: every set against every row."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..engine.block import Block, Floats, new_strips
from ..engine.scan import LOOKUP_COST, Operation, add
from ..losses import Loss, Shape

_PANEL = 32  # sets
_FEWEST_FOR_PANELS = 4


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
    count = -(-len(sets) // (24 * max(8, 1024 // sets.shape[1])))
    # No batch is left with few sets, which would go another way and give equal sets unequal last digits.
    edges = [len(sets) * index // count // 24 * 24 for index in range(count)] + [len(sets)]
    cost = pair_cost(loss, sets.shape[1]) * len(sets) / max(count, 1)
    batches = (sets[start:stop] for start, stop in pairwise(edges))
    operations = [Operation(partial(_score, each, loss), merge_of(loss), cost, 1024) for each in batches]
    return Route(operations, np.concatenate)


def plain_route(orders: Orders, sets: Floats, loss: Loss) -> Route:
    """By the tile or, with categories and many sets, by panels. All the sets of a call go the same way."""
    schema = orders.schema
    if not schema.categories:
        return tile_route(sets, loss)
    pair = pair_cost(loss, schema.terms)
    if len(sets) < _FEWEST_FOR_PANELS or len(sets) * orders.rough_rows < _PANEL * schema.width:
        cost = pair + LOOKUP_COST * len(schema.categories)
        batches = (sets[start : start + _PANEL] for start in range(0, len(sets), _PANEL))
        operations = [
            Operation(partial(_score, each, loss), merge_of(loss), cost * len(each), 1024) for each in batches
        ]
        return Route(operations, np.concatenate)
    size = _PANEL * max(1, min(32, 2048 // schema.width))  # a batch of panels stays in the second-level cache
    operations = []
    for start in range(0, len(sets), size):
        each = sets[start : start + size]
        score = partial(_score_panels, _in_panels(each), len(each), loss)
        operations.append(Operation(score, merge_of(loss), pair * max(len(each), _PANEL), 4096))
    return Route(operations, np.concatenate)


def _in_panels(sets: Floats) -> Floats:
    """As in csrc/panel.pxi."""
    panels = new_strips(len(sets), sets.shape[1], _PANEL)
    for panel, start in zip(panels, range(0, len(sets), _PANEL), strict=True):
        panel[:, : len(sets) - start] = sets[start : start + _PANEL].T
    return panels


def _score_panels(panels: Floats, count: int, loss: Loss, block: Block) -> Floats:
    return kernel.active.score_panels(block, panels, count, loss)


def _score(sets: Floats, loss: Loss, block: Block) -> Floats:
    return kernel.active.score(block, sets, loss)
