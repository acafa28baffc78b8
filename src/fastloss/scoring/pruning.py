"""Rules out sets by convexity: a convex loss lies above each of its tangent planes."""

from __future__ import annotations

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats, Ints
from ..engine.scan import ADDING_COST, READ_COST
from ..losses import Kind, Loss
from .boxes import in_safe_range
from .tangents import tangents

# Planes are lowered by this share of the magnitudes in them, which is far more than their rounding.
_MARGIN = 2e-12
_PASS_COST = READ_COST  # of fetching the rows, in sets scored by the tile


def pruning_pays(orders: Orders, sets: Floats, loss: Loss, top: int) -> bool:
    wanted = loss.is_convex and not loss.is_squares  # the factor has already made squares cheap
    affordable = len(sets) > 8 * _plane_cost(orders, sets, len(sets)) * (top + 4)
    return wanted and affordable and in_safe_range(seen_by(loss, orders).tally.bounds, sets)


def _plane_cost(orders: Orders, sets: Floats, alive: int) -> float:
    """The cost of one plane, in sets scored by the tile."""
    schema = orders.schema
    of_pass = 5 + 2 * ADDING_COST * len(schema.categories) / schema.terms
    return of_pass + (6 * alive * sets.shape[1] + 2e6) / schema.terms / orders.rough_rows + orders.pass_cost


def _favourites(orders: Orders, sets: Floats, loss: Loss) -> Ints:
    """The sets that do best on ever larger samples. They tend to surround the winner, so their planes rule out most."""
    if not loss.is_mean:  # a sample says little about the largest miss
        return np.arange(1)
    enough = 2 * int(kernel.active.varying(sets).sum())
    count = max(1, int(min(enough, 32, 0.02 * len(sets) / _plane_cost(orders, sets, len(sets)))))
    picks, rows = np.arange(len(sets)), 32
    while len(picks) > count:
        sample = orders.preview(min(rows, max(32, orders.rough_rows // 64)))
        totals = kernel.active.score(sample, sets.take(picks, axis=0) if rows > 32 else sets, loss)
        kept = max(count, len(picks) // 10)
        picks, rows = picks[np.argpartition(totals, kept - 1)[:kept]], 8 * rows
    return picks


def contenders(orders: Orders, sets: Floats, loss: Loss, top: int, threads: int | None) -> Ints:
    """The ascending indices of some sets, among which are the `top` and all that tie with them."""
    orders, width = seen_by(loss, orders), sets.shape[1]
    magnitudes = np.einsum("kj,j->k", np.abs(sets), np.append(orders.tally.bounds[: width - 1], 1.0))
    magnitudes += orders.tally.bounds[width - 1]
    # As the rows of a block, the sets get their height on a plane from the kernel's projection.
    table, alive = Block.from_rows(np.column_stack([sets, magnitudes])), np.arange(len(sets))
    floors = np.zeros(len(sets))  # a set that has been scored gets an infinite floor
    scored: dict[int, tuple[float, float]] = {}  # by index: the least and the most that its loss can be
    picks, spent = _favourites(orders, sets, loss), 0.0
    curvature = sum(bend.size for bend in loss.of_kind(Kind.BEND))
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
        is_few = len(left) < 4 * (_PASS_COST + _plane_cost(orders, sets, 0))
        if is_few or spent > 0.04 * len(sets) + 0.2 * pruned + 30 * top:
            return np.union1d(alive[left], np.array([k for k, (least, _) in scored.items() if least <= bar], np.int64))
        if len(left) < 0.7 * table.rows:
            table, alive, floors = table.take(left), alive[left], floors[left]
        # Late in a long search the lowest floors lie far apart, and one pass can serve several of them.
        count = min(1 + len(scored) // 12, 8, len(left))
        picks = np.argpartition(floors, count - 1)[:count] if count > 1 else np.array([floors.argmin()])
