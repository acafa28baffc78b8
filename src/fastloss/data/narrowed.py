"""Orders without categories, for a question in which only a few weights move.

Each moving weight gets a column of numbers, and the frozen ones move into the target. So every shortcut
that is made for numbers serves tables with categories too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import kernel
from ..engine.block import STRIP, Block, Floats, Ints, new_strips
from ..engine.scan import Operation, scan_block
from ..losses import Loss
from .dataset import Dataset
from .orders import Orders
from .packing import Packed, Tally
from .relative import seen_by
from .schema import Schema


def scaled_slots(schema: Schema) -> list[range]:
    """Those of each category that is a slope by level."""
    return [slots for name, slots in schema.level_slots.items() if name in schema.scaled]


def has_loose_bounds(orders: Orders) -> bool:
    """Whether the bounds in its tally may lie far above the columns' largest magnitudes."""
    return isinstance(orders, Narrowed) or bool(scaled_slots(orders.schema))


def narrowing(weights: Floats, kept: Ints) -> Floats:
    """The projection to the `kept` slots' columns, and what the other `weights` leave of the target.

    The intercept stays as it is.
    """
    last = len(weights) - 1
    matrix = np.zeros((len(kept) + 1, last + 2))
    matrix[np.arange(len(kept)), kept] = 1
    matrix[-1, :last] = -weights[:last]
    matrix[-1, kept] = 0
    matrix[-1, last] = 1
    return matrix


def projected(operation: Operation, matrix: Floats, terms: int, true_terms: int = 0) -> Operation:
    """The operation, on each block's projection by `matrix`. A row of the block has `terms` terms."""
    return operation._replace(
        summarise=partial(_project_first, operation.summarise, matrix, true_terms),
        cost=operation.cost + len(matrix) * (terms + 1),
        most_rows=min(operation.most_rows, max(operation.fewest_rows, (1 << 18) // len(matrix))),
        key=None,
    )


def _project_first(summarise: Callable[[Block], Any], matrix: Floats, true_terms: int, block: Block) -> Any:
    return summarise(block.project(matrix)._replace(true_terms=true_terms))


def _without_cancelling(schema: Schema, weights: Floats) -> list[Floats]:
    """The levels' weights as a sum: a part for each slope by level, and one for each sign of the others."""
    rest, parts = weights.copy(), []
    for slots in scaled_slots(schema):
        parts.append(part := np.zeros(len(weights)))
        part[slots], rest[slots] = weights[slots], 0
    return [*parts, np.maximum(rest, 0), np.minimum(rest, 0)]


def dwarfs_what_is_left(orders: Orders, weights: Floats, moving: Ints) -> bool:
    """Whether, in some previewed row, the frozen weights leave little of the target but its rounding."""
    sample, left = orders.preview(256), weights.copy()
    left[moving], left[-1] = 0, 0
    misses, roundings = kernel.active.misses(sample, left)
    return bool((np.abs(misses) < 1e9 * roundings).any())


class Narrowed(Orders):
    """The orders as `loss` sees them, while all but the `moving` slots and the intercept stay as in `weights`.

    If it `keeps_target`, the frozen weights' sum is a column instead, with a weight of 1. A solver needs that, to
    tell a miss that is only the rounding of a large target from a small one.
    """

    def __init__(self, orders: Orders, loss: Loss, weights: Floats, moving: Ints, keeps_target: bool = False) -> None:
        self._orders = orders = seen_by(loss, orders)
        self.pass_cost, self.is_reweighted, schema = orders.pass_cost, orders.is_reweighted, orders.schema
        self.kept, self._true_terms = moving[moving < schema.width - 1], 0 if loss.is_convex else schema.terms
        # A step counts by the sizes of a row's terms. So the numbers keep their columns, and the frozen levels
        # get some in which nothing cancels.
        if not loss.is_convex:
            self.kept = np.union1d(self.kept, np.arange(schema.levels, schema.width - 1))
        self._matrix = narrowing(weights, self.kept)
        if keeps_target or not loss.is_convex:
            frozen, self._matrix[-1, :-2] = np.append(-self._matrix[-1, :-2], [0, 0]), 0
            parts = [frozen] if loss.is_convex else _without_cancelling(schema, frozen)
            self._matrix = np.insert(self._matrix, -1, parts, axis=0)
        names = tuple(map(str, range(len(self._matrix) - 1)))
        self.schema = Schema(names, True, schema.target, schema.sample_weight)
        self._bounds = np.empty(0), np.empty(0)  # the orders' own, and what follows from them

    def sets(self, columns: Floats, intercepts: Floats) -> Floats:
        """Sets for these orders, from the values that they have in the `kept` slots and for the intercept."""
        sets = np.ones((len(columns), self.schema.width))
        sets[:, : len(self.kept)], sets[:, -1] = columns, intercepts
        return sets

    def for_many_passes(self, threads: int | None) -> Orders:
        """A copy of the narrow rows, if they are in memory and that is not much larger than they are."""
        block = self._orders.small_block(np.inf)
        if block is None or len(self._matrix) > self._orders.schema.terms + 3:
            return self
        strips = new_strips(block.rows, len(self.schema.columns))

        def fill(section: Block) -> Floats:
            out = strips[section.ids[0] // STRIP :]
            kernel.active.project(section, self._matrix, out)
            return kernel.active.measure(Block(out, section.rows))

        operation = Operation(fill, np.maximum, 40 * len(self._matrix), most_rows=1 << 15)  # measured in the cache
        bounds = scan_block(block._replace(ids=range(block.rows)), [operation], threads)[0]
        narrow = Block(strips, block.rows, block.weighted, block.ids, None, self._true_terms)
        return Dataset.from_packed(self.schema, Packed(narrow, self._orders.tally._replace(bounds=bounds)))

    @property
    def mean_reweighting(self) -> float:  # type: ignore[override]
        return self._orders.mean_reweighting

    @property
    def tally(self) -> Tally:
        return self._orders.tally._replace(bounds=self.known_bounds)

    @property
    def rough_rows(self) -> int:
        return self._orders.rough_rows

    @property
    def known_bounds(self) -> Floats:
        if (bounds := self._orders.known_bounds) is not self._bounds[0]:
            schema, sizes = self._orders.schema, np.abs(self._matrix[:, :-1])
            with np.errstate(over="ignore"):
                own = (sizes[:, schema.levels :] * bounds[schema.levels : schema.width]).sum(axis=1)
                for slots in schema.level_slots.values():
                    own += (sizes[:, slots.start : slots.stop] * bounds[slots.start : slots.stop]).max(axis=1)
            self._bounds = bounds, np.append(own, bounds[schema.width :])
        return self._bounds[1]

    def scan(self, operations: Sequence[Operation], threads: int | None) -> list[Any]:
        terms = self._orders.schema.terms
        return self._orders.scan(
            [projected(each, self._matrix, terms, self._true_terms) for each in operations], threads
        )

    def preview(self, count: int) -> Block:
        return self._orders.preview(count).project(self._matrix)._replace(true_terms=self._true_terms)

    def row_numbers(self, ids: Ints) -> Ints:
        return self._orders.row_numbers(ids)
