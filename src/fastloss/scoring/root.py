"""RMSE from MSE, with its edge cases: misses too small to square, and misses that are all zero."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation
from .factor import by_weight, column_norms, triangle_of
from .masses import column_bounds, level_norms

_SMALLEST_SQUARED = 1e-135  # below this a miss's square loses digits to underflow


def take_roots(orders: Orders, sets: Floats, mean_squares: Floats, threads: int | None) -> None:
    """In place."""
    roots = np.sqrt(mean_squares, out=mean_squares)
    if len(small := np.flatnonzero(roots < _SMALLEST_SQUARED)) == 0:
        return
    bounds = column_bounds(orders, threads)
    for k in small:
        if _too_small_to_square(bounds, sets[k]):
            total = orders.scan(
                [Operation(partial(_magnified_squares, sets[k]), np.add, orders.schema.terms)], threads
            )[0]
            roots[k] = math.sqrt(total / orders.tally.weight) * 2.0**-700


def root_with_gap(
    orders: Orders, weights: Floats, mean_square: float, gap: float, threads: int | None
) -> tuple[float, float]:
    """RMSE and how far it can be above its minimum, from the same for MSE."""
    root = np.array([mean_square])
    take_roots(orders, weights[None], root, threads)
    floor = math.sqrt(mean_square - gap) if root[0] >= _SMALLEST_SQUARED else 0.0
    return float(root[0]), float(root[0] - floor)


def root_slopes(
    orders: Orders, weights: Floats, mean_square: float, gradient: Floats, threads: int | None
) -> tuple[Floats, Floats]:
    """The left and right slopes, from MSE's gradient. RMSE is smooth, but where every miss is zero it is a cone."""
    root = math.sqrt(mean_square)
    if root == math.inf or (root < _SMALLEST_SQUARED and _too_small_to_square(column_bounds(orders, threads), weights)):
        raise ValueError("the misses are too large or too small to square. Rescale the target")
    rounding = kernel.active.rounding_rate(orders.schema.terms) * kernel.active.miss_bound(
        weights[None], orders.tally.bounds
    )
    if root <= rounding and orders.scan([Operation(partial(_all_on_target, weights), min, 50)], threads)[0]:
        sides = column_norms(by_weight(triangle_of(orders, threads)))[:-1]
        if orders.schema.levels:
            sides = np.append(level_norms(orders, threads), sides)
        sides /= math.sqrt(orders.tally.weight)
        return -sides, sides
    slopes = gradient / (2 * root) if root else gradient
    return slopes, slopes


def _too_small_to_square(bounds: Floats, weights: Floats) -> bool:
    return 0 < kernel.active.miss_bound(weights[None], bounds) < _SMALLEST_SQUARED


def _magnified_squares(weights: Floats, block: Block) -> float:
    misses = kernel.active.misses(block, weights)[0] * 2.0**700
    return float((misses * misses * block.row_weights()).sum())


def _all_on_target(weights: Floats, block: Block) -> bool:
    misses, roundings = kernel.active.misses(block, weights)
    return bool((np.abs(misses) <= roundings).all())
