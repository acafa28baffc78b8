"""The largest miss, the rows that tie for it, and its slopes."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation
from ..losses import parse_loss


class Peak(NamedTuple):
    """The rows that tie, within their rounding, for the largest miss."""

    value: float
    rounding: float
    rows: int
    gradient: Floats
    left: Floats
    right: Floats


def peak_operation(weights: Floats) -> Operation:
    return Operation(partial(_peak, weights), _higher, 8 * len(weights) + 30)


def peaks(orders: Orders, sets: Floats, threads: int | None) -> list[Peak]:
    found = orders.scan([peak_operation(each) for each in sets], threads)
    check_range(orders, sets)
    return found


def _peak(weights: Floats, block: Block) -> Peak:
    # Folding over a box as small as the rounding leaves only the few rows that could be the largest.
    half = 8 * kernel.active.rounding_rate(len(weights)) * np.abs(weights)
    near = block.take(kernel.active.fold(block, parse_loss("max"), weights, half)[1])
    misses, roundings = kernel.active.misses(near, weights)
    sizes = np.abs(misses)
    tied = np.flatnonzero(sizes + roundings >= (sizes - roundings).max())
    rates = near.take(tied).to_rows()[:, : len(weights)].copy()
    rates[:, -1] = 1
    rates *= np.where(misses[tied] < 0, -1.0, 1.0)[:, None]
    both_ways = np.concatenate([rates, -rates[sizes[tied] <= roundings[tied]]])
    top = sizes[tied].argmax()
    value, rounding = float(sizes[tied[top]]), float(roundings[tied[top]])
    return Peak(value, rounding, len(tied), rates[top].copy(), both_ways.min(axis=0), both_ways.max(axis=0))


def _higher(a: Peak, b: Peak) -> Peak:
    top = a if a.value >= b.value else b
    if abs(a.value - b.value) > a.rounding + b.rounding:
        return top
    return top._replace(rows=a.rows + b.rows, left=np.minimum(a.left, b.left), right=np.maximum(a.right, b.right))
