"""The loss of one set or of many, by the cheapest exact route."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import kernel
from ..data.candidates import as_sets, check_range
from ..data.dataset import Dataset
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import THREAD_WORK, Operation
from ..engine.threads import thread_count
from ..losses import Kind, Loss, parse_loss
from .shortcuts import boxes, factor
from .tile import Route, tile_route

# Below this a miss's square loses digits to underflow.
SMALLEST_SQUARED = 1e-135


def evaluate(orders: Orders, weights: Any, loss: str, *, threads: int | None = None) -> Any:
    """The loss of one set of weights as a float, or of K sets as an array of K floats.

    One set is a sequence in the order of `orders.names`, or a mapping or Series by name. Many are a
    (K, P) array, a list of mappings or a dataframe.
    """
    sets, single = as_sets(orders, weights)
    scores = score(orders, sets, parse_loss(loss), threads)
    return float(scores[0]) if single else scores


def score(orders: Orders, sets: Floats, loss: Loss, threads: int | None) -> Floats:
    if type(orders) is Dataset and orders.block.rows * (sets.size + 50) * 4 < THREAD_WORK:
        # An optimiser makes this call thousands of times, and choosing a route would cost more than it.
        if threads is not None:
            thread_count(threads)
        return finish(orders, sets, loss, kernel.active.score(orders.block, sets, loss), threads)
    return score_each(orders, sets, [loss], threads)[0]


def score_each(orders: Orders, sets: Floats, losses: Sequence[Loss], threads: int | None) -> list[Floats]:
    """The sets' scores under each loss. A stream is read once for all of them."""
    if len(sets) == 0:
        return [np.empty(0) for _ in losses]
    if len(losses) > 1 and isinstance(orders, Dataset):
        return [score(orders, sets, loss, threads) for loss in losses]
    scores = by_routes(orders, sets, losses, [_route(orders, sets, loss, threads) for loss in losses], threads)
    if not isinstance(orders, Dataset) and not boxes.in_safe_range(orders.tally.bounds, sets):
        # Only now are the stream's magnitudes known, and they rule folding out.
        return by_routes(orders, sets, losses, [tile_route(sets, loss) for loss in losses], threads)
    return scores


def by_routes(
    orders: Orders, sets: Floats, losses: Sequence[Loss], routes: Sequence[Route], threads: int | None
) -> list[Floats]:
    operations = [operation for route in routes for operation in route.operations]
    summaries = iter(orders.scan(operations, threads) if operations else [])
    if not isinstance(orders, Dataset):
        check_range(orders, sets)
    totals = [route.totals([next(summaries) for _ in route.operations]) for route in routes]
    return [finish(orders, sets, loss, total, threads) for loss, total in zip(losses, totals, strict=True)]


def _route(orders: Orders, sets: Floats, loss: Loss, threads: int | None) -> Route:
    """The choice rests on the call alone, never on what is cached, so a call always gives the same bits."""
    count, width = sets.shape
    if loss.kind is Kind.SQUARE:
        if factor.factor_pays(orders.rough_rows, count, width - 1, loss):
            return factor.factor_route(orders, sets, threads)
    elif boxes.planning_pays(orders, sets, loss):
        return boxes.box_route(orders, sets, loss) or tile_route(sets, loss)
    return tile_route(sets, loss)


def finish(orders: Orders, sets: Floats, loss: Loss, totals: Floats, threads: int | None) -> Floats:
    """Scores from weighted totals, in place."""
    if not loss.is_mean:
        return totals
    kernel.active.divide(totals, orders.tally.weight)
    if loss.root:
        np.sqrt(totals, out=totals)
        for k in np.flatnonzero(totals < SMALLEST_SQUARED):
            if too_small_to_square(orders, sets[k]):
                totals[k] = _tiny_root_mean_square(orders, sets[k], threads)
    return totals


def too_small_to_square(orders: Orders, weights: Floats) -> bool:
    return 0 < kernel.active.miss_bound(weights[None], orders.tally.bounds) < SMALLEST_SQUARED


def _tiny_root_mean_square(orders: Orders, weights: Floats, threads: int | None) -> float:
    operation = Operation(partial(_magnified_squares, weights), np.add, len(weights))
    return math.sqrt(orders.scan([operation], threads)[0] / orders.tally.weight) * 2.0**-700


def _magnified_squares(weights: Floats, block: Block) -> float:
    misses = kernel.active.misses(block, weights)[0] * 2.0**700
    return float((misses * misses * block.row_weights()).sum())
