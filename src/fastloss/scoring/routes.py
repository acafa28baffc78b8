"""Scores sets of weights by the cheapest exact route."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats
from ..engine.scan import LOOKUP_COST, THREAD_WORK, add
from ..engine.threads import thread_count
from ..losses import Loss
from . import boxes, factor
from .root import take_roots
from .tile import Route, plain_route


def score(orders: Orders, sets: Floats, loss: Loss, threads: int | None) -> Floats:
    orders = seen_by(loss, orders)
    if block := _small_block(orders, len(sets)):
        # An optimiser makes this call thousands of times, and choosing a route would cost more than it.
        if threads is not None:
            thread_count(threads)
        return finish(orders, sets, loss, kernel.active.score(block, sets, loss), threads)
    return _score_together(orders, sets, [loss], threads)[0]


def _small_block(orders: Orders, sets: int) -> Block | None:
    schema = orders.schema
    return orders.small_block(THREAD_WORK / 4 / (sets * (schema.terms + LOOKUP_COST * len(schema.categories)) + 50))


def scan_as_for_one_set(
    orders: Orders, loss: Loss, summarise: Callable[[Block], Any], threads: int | None, merge: Callable[..., Any] = add
) -> Any:
    """A pass in the blocks in which `score` takes one set, so that a score made on the way has the same bits."""
    if block := _small_block(orders, 1):
        return summarise(block)
    (operation,) = plain_route(orders, np.zeros((1, orders.schema.width)), loss).operations
    return orders.scan([operation._replace(summarise=summarise, merge=merge)], threads)[0]


def score_each(orders: Orders, sets: Floats, losses: Sequence[Loss], threads: int | None) -> list[Floats]:
    """The sets' scores under each loss. The losses share a pass unless passes are free; a relative one has its own."""
    shared = [loss for loss in losses if orders.pass_cost and not loss.relative]
    scores = dict(zip(shared, _score_together(orders, sets, shared, threads), strict=True)) if shared else {}
    return [scores[loss] if loss in scores else score(orders, sets, loss, threads) for loss in losses]


def _score_together(orders: Orders, sets: Floats, losses: Sequence[Loss], threads: int | None) -> list[Floats]:
    if len(sets) == 0:
        return [np.empty(0) for _ in losses]
    bounds = orders.known_bounds
    scores = by_routes(orders, sets, losses, [_route(orders, sets, loss, threads) for loss in losses], threads)
    if orders.known_bounds is not bounds and not boxes.in_safe_range(orders.known_bounds, sets):
        # The pass has shown magnitudes that rule folding out.
        return by_routes(orders, sets, losses, [plain_route(orders, sets, loss) for loss in losses], threads)
    return scores


def by_routes(
    orders: Orders, sets: Floats, losses: Sequence[Loss], routes: Sequence[Route], threads: int | None
) -> list[Floats]:
    bounds = orders.known_bounds
    summaries = iter(orders.scan([operation for route in routes for operation in route.operations], threads))
    if orders.known_bounds is not bounds:
        check_range(orders, sets)
    totals = [route.totals([next(summaries) for _ in route.operations]) for route in routes]
    return [finish(orders, sets, loss, total, threads) for loss, total in zip(losses, totals, strict=True)]


def _route(orders: Orders, sets: Floats, loss: Loss, threads: int | None) -> Route:
    """The choice rests on the call alone, never on what is remembered, so a call always gives the same bits."""
    count, width = sets.shape
    if orders.schema.categories:  # the shortcuts are for numbers, and get these orders once they are narrowed
        return plain_route(orders, sets, loss)
    if loss.is_squares:
        if factor.factor_pays(orders.rough_rows, count, width - 1, loss):
            return factor.factor_route(orders, sets, threads)
    elif boxes.planning_pays(orders, sets, loss):
        return boxes.box_route(orders, sets, loss) or plain_route(orders, sets, loss)
    return plain_route(orders, sets, loss)


def finish(orders: Orders, sets: Floats, loss: Loss, totals: Floats, threads: int | None) -> Floats:
    """Scores from weighted totals, in place."""
    if loss.is_mean:
        kernel.active.divide(totals, orders.tally.weight)
    if loss.root:
        take_roots(orders, sets, totals, threads)
    return totals
