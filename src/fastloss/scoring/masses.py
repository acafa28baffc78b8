"""How large each weight's column is, by measures that take a pass."""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import kernel
from ..data.narrowed import has_loose_bounds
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


def column_bounds(orders: Orders, threads: int | None) -> Floats:
    """Like the tally's bounds, but each is reached."""
    if not has_loose_bounds(orders):
        return orders.tally.bounds
    operation = Operation(_largest, np.maximum, 100 * len(orders.schema.categories), 4 * orders.schema.levels + 256)
    bounds: Floats = orders.scan([operation], threads)[0]
    return bounds


def _largest(block: Block) -> Floats:
    (codes, scales), largest = block.code_rows(), np.zeros(block.levels)
    np.maximum.at(largest, codes.ravel(), np.abs(scales).ravel())
    return np.append(largest, kernel.active.measure(block))


def level_norms(orders: Orders, threads: int | None) -> Floats:
    """For each level, the root of the weighted sum of its column's squares."""
    units = np.maximum(column_bounds(orders, threads)[: orders.schema.levels], 1e-300)  # keep the squares in range
    operation = Operation(partial(_squares, units), add, 20, 4 * len(units) + 256)
    norms: Floats = np.sqrt(orders.scan([operation], threads)[0]) * units
    return norms


def _squares(units: Floats, block: Block) -> Floats:
    if block.codes and block.codes.scales is not None:
        codes, scales = block.code_rows()
        block = block.with_scales(Block.from_rows(np.square(scales / units[codes])).strips)
    return _masses(0, block)[: block.levels]
