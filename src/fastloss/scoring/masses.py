"""How much of the rows' weight stands in each weight's column."""

from __future__ import annotations

from functools import partial

from .. import kernel
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add


def column_masses(orders: Orders, extra_weight: float, threads: int | None) -> Floats:
    """For each weight, the weighted sum of its column's sizes. Every row weighs `extra_weight` more."""
    masses: Floats = orders.scan(
        [Operation(partial(_masses, extra_weight), add, 20, 4 * orders.schema.levels + 256)], threads
    )[0]
    return masses


def _masses(extra_weight: float, block: Block) -> Floats:
    return kernel.active.column_sums(block, block.padded(block.row_weights() + extra_weight), True)
