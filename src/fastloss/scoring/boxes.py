"""Scores many sets by folding rows through a tree of boxes (csrc/boxes.pxi)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.narrowed import narrowing, projected
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.sampling import spread_rows
from ..engine.scan import LONGEST_TASK, Operation
from ..losses import Loss
from .tile import Route, merge_of, pair_cost

LEAST_GAIN = 1.5  # a fold must save this many times what it costs
_LEAST_SHARE = 1 / 8  # of the plain tile's work that a task is taken to have, since the sample may mislead


class Costs(NamedTuple):
    """What the planner weighs, in the tile's multiply-adds. `test_box_costs` in the benchmarks measures them."""

    pair: float  # of scoring a row under a set
    row: float  # of folding a row
    box: float  # of a fold, whatever its rows
    set: float  # of a fold, for each of its sets: the polynomial, and half-empty tiles in smaller leaves

    @classmethod
    def of(cls, loss: Loss, width: int) -> Costs:
        pair, hessian = pair_cost(loss, width), width * width * loss.is_curved
        return cls(pair, 8 * pair + 7 * width + hessian, 2000, 16 * pair + width + hessian)

    def on_sample(self, share: float) -> Costs:
        """For a sample that is this share of a block, and with the gain that a fold must bring."""
        return Costs(self.pair, LEAST_GAIN * self.row, LEAST_GAIN * share * self.box, LEAST_GAIN * share * self.set)


class _Batch(NamedTuple):
    """The sets in one subtree, and the plan for them."""

    positions: Ints
    sets: Floats
    centred: Floats
    moves: Ints
    boxes: Floats
    cost: float  # work a row


def planning_pays(orders: Orders, sets: Floats, loss: Loss) -> bool:
    """Whether to plan. That costs half a millisecond, and for each set about what 1,000 rows cost the tile."""
    rows, (count, width) = orders.rough_rows, sets.shape
    work = rows * count * (width + 1)
    if count < 20 or rows < 8192 or work < 2e8 or not in_safe_range(orders.known_bounds, sets):
        return False
    return (work > 1e9 and rows > 65536) or _looks_promising(orders.preview(96), sets, loss)


def _looks_promising(sample: Block, sets: Floats, loss: Loss) -> bool:
    """A quick guess at whether most rows would fold in a leaf of the tree, or most weights are frozen."""
    rows, few = sample.to_rows(), sets[spread_rows(len(sets), 32)]
    x = rows[:, : sample.features]
    misses = kernel.active.misses(sample, few[len(few) // 3])[0]
    if few[0, -1] != few[-1, -1]:
        few[:, -1] += few[:, :-1] @ (origin := x.mean(axis=0))
        x = x - origin
    few.sort(axis=0)
    halves = few[len(few) * 3 // 4] - few[len(few) // 4]
    moving = int(np.count_nonzero(halves))
    reaches = (np.abs(x) @ halves[:-1] + halves[-1]) * min(1.0, 50 / len(sets)) ** (1 / max(moving, 1))
    room = loss.room(misses) if loss.is_mean else (np.abs(misses) - reaches).max() - np.abs(misses)
    return bool(3 * moving < len(halves) or np.count_nonzero(room > reaches) > 0.55 * len(room))


def in_safe_range(bounds: Floats, sets: Floats) -> bool:
    """Whether the boxes' polynomials, which multiply several of these, can neither overflow nor vanish."""
    columns_fit = bool(((bounds == 0) | ((bounds > 1e-60) & (bounds < 1e60))).all())
    return columns_fit and kernel.active.miss_bound(sets, np.ones(len(bounds))) < 1e60


def box_route(orders: Orders, sets: Floats, loss: Loss) -> Route | None:
    """None if a sample of the rows shows no gain over the plain tile."""
    sample = orders.preview(min(1024, max(256, orders.rough_rows // 32)))
    features, matrix = sample.features, None
    varies = kernel.active.varying(sets)
    moving = np.flatnonzero(varies[:features])
    # Steps count by each row's own rounding, which a projection would change.
    if loss.is_convex and (features - len(moving)) * len(sets) > 40 * (len(moving) + 2) * features:
        matrix = narrowing(sets[0], moving)
        sample, sets = sample.project(matrix), np.ascontiguousarray(sets[:, [*moving, features]])
    origin, spreads = _centre(sample, bool(varies[-1]))
    block_rows = max(4096, (1 << 18) // sets.shape[1])
    costs = Costs.of(loss, sets.shape[1]).on_sample(sample.rows / min(block_rows, orders.rough_rows))
    # A task is a subtree on some rows. Tasks must be short, and a small table needs several to fill the threads.
    sections = -(-orders.rough_rows // (block_rows // 4))
    most = max(256, int(min(2 * LONGEST_TASK / _LEAST_SHARE / costs.pair / block_rows, 0.6 * len(sets) * sections)))

    centred = sets.copy()
    centred[:, -1] += np.einsum("kj,j->k", sets, origin)
    batches = []
    for positions, part in _subtrees(np.arange(len(sets)), centred, spreads, most):
        moves, boxes, cost = kernel.active.plan_boxes(sample, loss, part, positions, origin, spreads, costs)
        cost = max(cost, _LEAST_SHARE * costs.pair * len(part))
        batches.append(_Batch(positions, sets[positions], part, moves, boxes, cost))
    if matrix is None and not any(len(batch.boxes) for batch in batches):
        return None

    operations = []
    for batch in batches:
        score = partial(_score, batch.sets, loss, origin, batch.moves, batch.boxes)
        operation = Operation(score, merge_of(loss), batch.cost, block_rows // 4, block_rows)
        operations.append(operation if matrix is None else projected(operation, matrix, features + 1))
    return Route(operations, partial(_totals, batches, loss, len(sets)))


def _centre(sample: Block, intercept_varies: bool) -> tuple[Floats, Floats]:
    """The origin from which to measure features, and how far a unit of each weight moves a prediction."""
    few = sample.take(np.arange(0, sample.rows, max(1, sample.rows // 100)))
    x, origin = few.to_rows()[:, : few.features], np.zeros(few.features + 1)
    if intercept_varies:  # otherwise a new origin would make it vary, and add a side to every box
        # The origin's rounding reaches every row, so take the smaller of the medians by count and by weight.
        order = np.argsort(x, axis=0)
        ranked, below = np.take_along_axis(x, order, 0), np.cumsum(few.row_weights()[order], axis=0)
        by_count, by_weight = ranked[len(x) // 2], ranked[(below < below[-1] / 2).sum(axis=0), np.arange(few.features)]
        origin[:-1] = np.where(np.abs(by_count) < np.abs(by_weight), by_count, by_weight)
    return origin, np.append(np.abs(x - origin[:-1]).mean(axis=0), 1.0)


def _subtrees(positions: Ints, sets: Floats, spreads: Floats, most: int) -> Iterator[tuple[Ints, Floats]]:
    """Views of at most `most` sets each, unless more are equal, and their positions."""
    waiting = [(positions, sets)]
    while waiting:
        positions, sets = waiting.pop()
        first = kernel.active.split(sets, positions, spreads) if len(sets) > most else 0
        if first:
            waiting += [(positions[first:], sets[first:]), (positions[:first], sets[:first])]
        else:
            yield positions, sets


def _score(sets: Floats, loss: Loss, origin: Floats, moves: Ints, boxes: Floats, block: Block) -> Floats:
    return kernel.active.score_boxes(block, sets, loss, origin, moves, boxes)


def _totals(batches: list[_Batch], loss: Loss, count: int, summaries: list[Floats]) -> Floats:
    totals = np.empty(count)
    for batch, summary in zip(batches, summaries, strict=True):
        if loss.is_mean:
            kernel.active.unfold(summary, batch.centred, loss, batch.moves, batch.boxes)
        totals[batch.positions] = summary[: len(batch.sets)]
    return totals
