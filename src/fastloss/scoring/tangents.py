"""A loss with its derivatives by every weight."""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats
from ..engine.scan import ADDING_COST, Operation, add
from ..losses import Loss
from .peaks import peaks
from .root import root_slopes


def left_and_right(orders: Orders, weights: Floats, loss: Loss, threads: int | None) -> tuple[Floats, Floats]:
    if not loss.is_mean:
        (peak,) = peaks(orders, weights[None], threads)
        return peak.left, peak.right
    values, gradients, gaps = tangents(orders, weights[None], loss, threads, at_kinks=loss.is_kinked)
    if loss.root:
        return root_slopes(orders, weights, values[0], gradients[0], threads)
    return gradients[0] - gaps[0], gradients[0] + gaps[0]


def tangents(
    orders: Orders, sets: Floats, loss: Loss, threads: int | None, at_kinks: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Each set's loss (before any root), a true subgradient, and half the gap between its one-sided slopes."""
    if not loss.is_mean:
        found = peaks(orders, sets, threads)
        return np.array([p.value for p in found]), np.array([p.gradient for p in found]), np.zeros(sets.shape)
    orders = seen_by(loss, orders)
    cost = len(sets) * (4 * (orders.schema.terms + 4) + ADDING_COST * len(orders.schema.categories))
    operation = Operation(partial(_tangent, sets, loss, at_kinks), add, cost, 4 * orders.schema.levels + 256)
    sums = orders.scan([operation], threads)[0]
    check_range(orders, sets)
    if not np.isfinite(sums[:, 1:]).all():
        raise ValueError(f"the slope of {loss.name!r} overflows on these orders. Rescale the columns")
    sums /= orders.tally.weight
    return sums[:, 0], sums[:, 1 : 1 + sets.shape[1]], sums[:, 1 + sets.shape[1] :]


def _tangent(sets: Floats, loss: Loss, at_kinks: bool, block: Block) -> Floats:
    return kernel.active.tangent(block, sets, loss, at_kinks)
