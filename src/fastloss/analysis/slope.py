"""The derivatives of a loss by every weight."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..data.candidates import as_one_set, check_range
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Loss, parse_convex_loss, parse_loss
from ..text import number, table
from .evaluate import too_small_to_square
from .shortcuts.factor import by_weight, column_norms, triangle_of


@dataclass(frozen=True, eq=False, repr=False)
class Slope:
    """The derivatives from the left and from the right, one entry a weight. They differ at a kink."""

    names: tuple[str, ...]
    left: Floats
    right: Floats

    def __repr__(self) -> str:
        rows = zip(self.names, map(number, self.left), map(number, self.right), strict=True)
        return table(["weight", "left slope", "right slope"], rows)


def slope(orders: Orders, weights: Any, loss: str, *, threads: int | None = None) -> Slope:
    """How the loss changes with each weight alone. Slopes around zero do not prove an overall minimum."""
    left, right = one_sided(orders, as_one_set(orders, weights), parse_convex_loss(loss, "slope"), threads)
    count = len(orders.names)
    return Slope(orders.names, left[:count], right[:count])


def one_sided(orders: Orders, weights: Floats, loss: Loss, threads: int | None) -> tuple[Floats, Floats]:
    if not loss.is_mean:
        (peak,) = peaks(orders, weights[None], threads)
        return peak.left, peak.right
    values, gradients, gaps = tangents(orders, weights[None], loss, threads, at_kinks=loss.is_kinked)
    if loss.root:
        return _of_root(orders, weights, math.sqrt(values[0]), gradients[0], threads)
    return gradients[0] - gaps[0], gradients[0] + gaps[0]


def tangents(
    orders: Orders, sets: Floats, loss: Loss, threads: int | None, at_kinks: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Each set's loss (before any root), a true subgradient, and half the gap between its one-sided slopes."""
    if not loss.is_mean:
        found = peaks(orders, sets, threads)
        return np.array([p.value for p in found]), np.array([p.gradient for p in found]), np.zeros(sets.shape)
    operation = Operation(partial(_tangent, sets, loss, at_kinks), add, 4 * (sets.size + 4 * len(sets)))
    sums = orders.scan([operation], threads)[0]
    check_range(orders, sets)
    if not np.isfinite(sums[:, 1:]).all():
        raise ValueError(f"the slope of {loss.name!r} overflows on these orders. Rescale the columns")
    sums /= orders.tally.weight
    return sums[:, 0], sums[:, 1 : 1 + sets.shape[1]], sums[:, 1 + sets.shape[1] :]


def _tangent(sets: Floats, loss: Loss, at_kinks: bool, block: Block) -> Floats:
    return kernel.active.tangent(block, sets, loss, at_kinks)


def _of_root(
    orders: Orders, weights: Floats, root: float, gradient: Floats, threads: int | None
) -> tuple[Floats, Floats]:
    """RMSE is smooth, except that where every miss is zero it is a cone."""
    if root == math.inf or too_small_to_square(orders, weights):
        raise ValueError("the misses are too large or too small to square. Rescale the target")
    rounding = len(weights) * sys.float_info.epsilon * kernel.active.miss_bound(weights[None], orders.tally.bounds)
    if root <= rounding and orders.scan([Operation(partial(_all_on_target, weights), min, 50)], threads)[0]:
        sides = column_norms(by_weight(triangle_of(orders, threads)))[:-1] / math.sqrt(orders.tally.weight)
        return -sides, sides
    return gradient / (2 * root), gradient / (2 * root)


def _all_on_target(weights: Floats, block: Block) -> bool:
    misses, roundings = kernel.active.misses(block, weights)
    return bool((np.abs(misses) <= roundings).all())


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
    half = 8 * len(weights) * sys.float_info.epsilon * np.abs(weights)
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
