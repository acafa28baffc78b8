"""The largest miss, the rows that tie for it, and its slopes."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..engine.block import STRIP, Block, Floats, new_strips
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


def peak_operation(orders: Orders, weights: Floats) -> Operation:
    return Operation(partial(_peak, weights), _higher, 8 * orders.schema.terms + 30, 4 * orders.schema.levels + 256)


def peaks(orders: Orders, sets: Floats, threads: int | None) -> list[Peak]:
    found = orders.scan([peak_operation(orders, each) for each in sets], threads)
    check_range(orders, sets)
    return found


def _peak(weights: Floats, block: Block) -> Peak:
    near = block
    if block.codes is None:
        # Folding over a box as small as the rounding leaves only the few rows that could be the largest.
        half = 8 * kernel.active.rounding_rate(len(weights)) * np.abs(weights)
        strips = new_strips(block.rows + STRIP, block.strips.shape[1])
        rows = kernel.active.fold(block, parse_loss("max"), weights, half, strips)[1]
        near = Block(strips, rows, block.weighted, true_terms=block.true_terms).section(0, rows)
    misses, roundings = kernel.active.misses(near, weights)
    sizes = np.abs(misses)
    tied = np.flatnonzero(sizes + roundings >= (sizes - roundings).max())
    top = tied[sizes[tied].argmax()]
    # A miss of zero grows whichever way a weight moves.
    zero = tied[sizes[tied] <= roundings[tied]]
    signs = np.where(misses[np.append(tied, zero)] < 0, -1.0, 1.0) * np.repeat([1, -1], [len(tied), len(zero)])
    left, right = _slope_range(near.take(np.append(tied, zero)), signs)
    gradient = _slope_range(near.take(top[None]), np.where(misses[top, None] < 0, -1.0, 1.0))[0]
    return Peak(float(sizes[top]), float(roundings[top]), len(tied), gradient, left, right)


def _slope_range(rows: Block, signs: Floats) -> tuple[Floats, Floats]:
    """For each weight, the least and the greatest of its column times `signs`."""
    rates = rows.to_rows()[:, : rows.features + 1].copy()
    rates[:, -1] = 1
    rates *= signs[:, None]
    ends = rates.min(axis=0), rates.max(axis=0)
    if rows.codes is None:
        return ends
    codes, scales = rows.code_rows()
    codes, rates = codes.ravel(), (scales * signs[:, None]).ravel()
    # A level's column is zero in the rows of the others.
    greatest = np.where(np.bincount(codes, minlength=rows.levels) < rows.rows, 0.0, -np.inf)
    least = np.abs(greatest)
    np.minimum.at(least, codes, rates)
    np.maximum.at(greatest, codes, rates)
    return np.append(least, ends[0]), np.append(greatest, ends[1])


def _higher(a: Peak, b: Peak) -> Peak:
    top = a if a.value >= b.value else b
    if abs(a.value - b.value) > a.rounding + b.rounding:
        return top
    return top._replace(rows=a.rows + b.rows, left=np.minimum(a.left, b.left), right=np.maximum(a.right, b.right))
