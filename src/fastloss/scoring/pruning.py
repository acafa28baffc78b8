"""Rules out sets by convexity: a convex loss lies above each of its tangent planes."""

from __future__ import annotations

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats, Ints
from ..engine.scan import ADDING_COST
from ..losses import Kind, Loss
from .boxes import in_safe_range
from .tangents import tangents

# Planes are lowered by this share of the magnitudes in them, which is far more than their rounding.
_MARGIN = 2e-12


def pruning_pays(orders: Orders, sets: Floats, loss: Loss, top: int) -> bool:
    wanted = loss.is_convex and not loss.is_squares  # the factor has already made squares cheap
    affordable = len(sets) > 8 * _plane_cost(orders, sets, len(sets)) * (top + 4)
    return wanted and affordable and in_safe_range(seen_by(loss, orders).tally.bounds, sets)


def _plane_cost(orders: Orders, sets: Floats, alive: int) -> float:
    """The cost of one plane, in sets scored by the tile."""
    schema = orders.schema
    of_pass = 5 + 2 * ADDING_COST * len(schema.categories) / schema.terms
    return of_pass + (6 * alive * sets.shape[1] + 2e6) / schema.terms / orders.rough_rows + orders.pass_cost


def contenders(orders: Orders, sets: Floats, loss: Loss, top: int, threads: int | None) -> Ints:
    """The ascending indices of some sets, among which are the `top` and all that tie with them."""
    orders, width = seen_by(loss, orders), sets.shape[1]
    magnitudes = np.einsum("kj,j->k", np.abs(sets), np.append(orders.tally.bounds[: width - 1], 1.0))
    magnitudes += orders.tally.bounds[width - 1]
    # As the rows of a block, the sets get their height on a plane from the kernel's projection.
    table, alive = Block.from_rows(np.column_stack([sets, magnitudes])), np.arange(len(sets))
    floors = np.zeros(len(sets))  # a set that has been scored gets an infinite floor
    scored: dict[int, tuple[float, float]] = {}  # by index: the least and the most that its loss can be
    picks, spent, curvature = np.arange(1), 0.0, sum(bend.size for bend in loss.of_kind(Kind.BEND))
    while True:
        chosen = alive[picks]
        values, gradients, _ = tangents(orders, sets[chosen], loss, threads)
        # Rounding can move a miss onto a bend, so its curvature adds to the slope.
        slopes = np.array([loss.steepness(value) for value in values]) + curvature * _MARGIN * magnitudes[chosen]
        doubts = _MARGIN * orders.mean_reweighting * slopes
        margins = _MARGIN * values + doubts * magnitudes[chosen]
        scored |= zip(chosen.tolist(), zip(values - 2 * margins, values + 2 * margins, strict=True), strict=True)
        heights = values - margins - (gradients * sets[chosen]).sum(axis=1)
        kernel.active.raise_floors(table, np.column_stack([gradients, -doubts, heights]), floors)
        floors[picks] = np.inf
        spent += len(picks) * _plane_cost(orders, sets, table.rows)

        bar = sorted(most for _, most in scored.values())[top - 1] if len(scored) >= top else np.finfo(float).max
        left = np.flatnonzero(floors <= bar)
        # Stop when scoring the rest is cheaper than going on, or when the planes have not earned their cost.
        pruned = len(sets) - len(left)
        if len(left) < 4 * _plane_cost(orders, sets, 0) or spent > 0.04 * len(sets) + 0.2 * pruned + 30 * top:
            return np.union1d(alive[left], np.array([k for k, (least, _) in scored.items() if least <= bar], np.int64))
        if len(left) < 0.7 * table.rows:
            table, alive, floors = table.take(left), alive[left], floors[left]
        # Late in a long search the lowest floors lie far apart, and one pass can serve several of them.
        count = min(1 + len(scored) // 12, 8, len(left))
        picks = np.argpartition(floors, count - 1)[:count] if count > 1 else np.array([floors.argmin()])
