"""A sample of the orders, in which each row's chance follows its weight."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.sampling import noise, spread_rows
from ..engine.scan import Operation


def draw_sample(orders: Orders, size: int, threads: int | None) -> Block:
    """About `size` rows, without their weights. A heavy row may come many times."""
    operation = Operation(partial(_draw, size / orders.tally.weight), list.__add__, 0)
    pieces = orders.scan([operation], threads)[0]
    return Block.from_rows(np.concatenate(pieces)) if pieces else draw_sample(orders, 2 * size, threads)


def _draw(rate: float, block: Block) -> list[Floats]:
    seed = int(block.ids[0])
    ends = np.cumsum(block.column(-1)) if block.weighted else None
    weight = block.rows if ends is None else ends[-1]
    count = int(rate * weight + noise(1, seed + 1)[0])
    if count == 0:
        return []
    if ends is None:
        rows = spread_rows(block.rows, count, seed)
    else:
        rows = np.searchsorted(ends[:-1], (np.arange(count) + noise(count, seed)) * (weight / count), "right")
    return [block.take(rows).to_rows()[:, : block.features + 1]]
