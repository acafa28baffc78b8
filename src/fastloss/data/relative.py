"""The orders as a relative loss sees them: each row's weight is divided by the size of its target."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats, Ints, new_strips
from ..engine.scan import Operation
from ..errors import BadValue
from ..losses import Loss
from .orders import Orders
from .packing import Tally


def seen_by(loss: Loss, orders: Orders) -> Orders:
    """The orders over which the loss is a plain weighted sum."""
    return Relative(orders) if loss.relative and not orders.is_reweighted else orders


def check_targets(loss: Loss, orders: Orders) -> None:
    """Raise the error that names the row, if the loss has a target that it cannot divide by."""
    seen_by(loss, orders).tally.require_rows()


class _Weighed(NamedTuple):
    summary: Any
    heaviest: float
    total: float
    bad_row: tuple[int, float] | None  # the id and target of the first row that cannot be divided by


class Relative(Orders):
    """Blocks are reweighted as they are scanned. Sums are still divided by the original total weight."""

    is_reweighted = True

    def __init__(self, orders: Orders) -> None:
        self._orders, self.pass_cost = orders, orders.pass_cost
        self.schema = replace(orders.schema, sample_weight=orders.schema.sample_weight or "sample_weight")
        self._bounds = Tally.of_no_rows(self.schema).bounds
        self._tally: Tally | None = None

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            self.scan([Operation(len, max, 0)], 1)
        assert self._tally is not None
        return self._tally

    @property
    def rough_rows(self) -> int:
        return self._orders.rough_rows

    @property
    def known_bounds(self) -> Floats:
        return self._bounds

    def scan(self, operations: Sequence[Operation], threads: int | None) -> list[Any]:
        found: list[_Weighed] = self._orders.scan(list(map(_reweighted, operations)), threads)
        if found and found[0].bad_row:
            row, target = int(self.row_numbers(np.array(found[0].bad_row[:1]))[0]), found[0].bad_row[1]
            why = "too small to divide by without overflow" if target else "which mape cannot divide by"
            raise BadValue(self.schema.target, row, f"is {target:g}, {why}: leave such rows out, or use mae")
        if found and self._tally is None:
            self._bounds = np.append(self._orders.tally.bounds[: len(self._bounds) - 1], found[0].heaviest)
            self._tally = self._orders.tally._replace(bounds=self._bounds)
            self.mean_reweighting = found[0].total / self._tally.weight
        return [each.summary for each in found]

    def preview(self, count: int) -> Block:
        return _weigh(self._orders.preview(count))[0]

    def sample(self, count: int) -> Block:
        return _weigh(self._orders.sample(count))[0]

    def row_numbers(self, ids: Ints) -> Ints:
        return self._orders.row_numbers(ids)


_HEAVIEST = 1e290  # so that sums of weights stay finite


def _reweighted(operation: Operation) -> Operation:
    return operation._replace(
        summarise=partial(_summarise, operation.summarise),
        merge=partial(_merge, operation.merge),
        most_rows=min(operation.most_rows, max(operation.fewest_rows, 1 << 14)),  # the copy stays in the cache
        key=None,
    )


def _weigh(block: Block) -> tuple[Block, float, float]:
    strips = new_strips(block.rows, block.features + 2)
    return block._replace(strips=strips, weighted=True), *kernel.active.weigh_by_target(block, strips)


def _summarise(summarise: Callable[[Block], Any], block: Block) -> _Weighed:
    weighed, heaviest, total = _weigh(block)
    if heaviest <= _HEAVIEST:
        return _Weighed(summarise(weighed), heaviest, total, None)
    targets = block.column(block.features)
    row = np.argmax(np.abs(targets) <= block.row_weights() / (_HEAVIEST / 2), keepdims=True)
    return _Weighed(None, math.inf, math.inf, (int(block.ids_of(row)[0]), float(targets[row[0]])))


def _merge(merge: Callable[[Any, Any], Any], a: _Weighed, b: _Weighed) -> _Weighed:
    if a.bad_row or b.bad_row:
        return a if a.bad_row else b
    return _Weighed(merge(a.summary, b.summary), max(a.heaviest, b.heaviest), a.total + b.total, None)
