"""One set's misses, added up by group."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.groups import Grouping
from ..data.orders import Orders
from ..data.relative import check_targets
from ..engine.block import Block, Floats, Ints
from ..engine.scan import ADDING_COST, Operation, add
from ..losses import Loss

_ROWS, _WEIGHT, _MISS, _SQUARE, _LOSSES = range(5)  # a record, as in csrc/groups.pxi
_EARLY, _LATE, _ABSOLUTE = -3, -2, -1  # what follows from a group's three records
_BUILT_IN = {"mse": _SQUARE, "rmse": _SQUARE, "mae": _ABSOLUTE}


class GroupSums(NamedTuple):
    fields: Floats  # a column for each group
    largest: Floats  # empty, unless `max` is among the losses

    def overall(self) -> GroupSums:
        with np.errstate(over="ignore", invalid="ignore"):
            return GroupSums(self.fields.sum(axis=1, keepdims=True), self.largest.max(initial=0, keepdims=True))


class GroupMeans(NamedTuple):
    """For the groups that have rows."""

    codes: Ints
    rows: Ints
    bias: Floats
    early: Floats
    late: Floats
    losses: dict[str, Floats]


def sums_by_group(
    orders: Orders, weights: Floats, losses: Sequence[Loss], splits: Sequence[Grouping | None], threads: int | None
) -> list[GroupSums]:
    """For each way to split the rows, in one pass. None is all of them together."""
    firsts = list(accumulate((each.count if each else 1 for each in splits), initial=0))
    with_largest = not all(loss.is_mean for loss in losses)
    summarise = partial(_sums, weights, _added(losses), with_largest, splits, np.array(firsts))
    cost = 3 * orders.schema.terms + 10 * len(losses) + ADDING_COST * len(splits)
    fewest = 16 * firsts[-1] + 256  # to pay for a table of records
    records, largest = orders.scan([Operation(summarise, _merge, cost, fewest, max(fewest, 1 << 18))], threads)[0]
    check_range(orders, weights[None])
    on_time, early, late = records.transpose(0, 2, 1)
    fields = np.empty((len(early) + 3, firsts[-1]))
    with np.errstate(over="ignore", invalid="ignore"):
        fields[:_EARLY] = on_time + early + late
        fields[_EARLY:] = early[_WEIGHT], late[_WEIGHT], early[_MISS] - late[_MISS] + np.abs(on_time[_MISS])
    return [GroupSums(fields[:, first:stop], largest[first:stop]) for first, stop in pairwise(firsts)]


def _added(losses: Sequence[Loss]) -> list[Loss]:
    """Those that need a field of their own."""
    return [loss for loss in losses if loss.is_mean and loss.name not in _BUILT_IN]


def _sums(
    weights: Floats,
    losses: list[Loss],
    with_largest: bool,
    splits: Sequence[Grouping | None],
    firsts: Ints,
    block: Block,
) -> tuple[Floats, Floats]:
    codes = [each and each.codes(block) for each in splits]
    return kernel.active.audit(block, weights, losses, with_largest, codes, firsts)


def _merge(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return add(a[0], b[0]), np.maximum(a[1], b[1])


def means_of(orders: Orders, losses: Sequence[Loss], sums: GroupSums) -> GroupMeans:
    codes = np.flatnonzero(sums.fields[_ROWS])
    fields = sums.fields if len(codes) == sums.fields.shape[1] else sums.fields.take(codes, axis=1)
    places = _BUILT_IN | {loss.name: at for at, loss in enumerate(_added(losses), _LOSSES)}
    totals = {loss: fields[places[loss.name]] if loss.is_mean else sums.largest[codes] for loss in losses}
    check_sums(orders, fields[_MISS], totals)
    rows, weight = fields[_ROWS].astype(np.int64), fields[_WEIGHT]
    means = {loss: total / weight if loss.is_mean else total for loss, total in totals.items()}
    bias, early, late = (fields[each] / weight for each in (_MISS, _EARLY, _LATE))
    return GroupMeans(codes, rows, bias, early, late, with_roots(means))


def check_sums(orders: Orders, misses: Floats, totals: dict[Loss, Floats]) -> None:
    if not np.isfinite(misses).all():
        raise ValueError("the misses overflow on these orders. Rescale the target")
    for loss, total in totals.items():
        if not np.isfinite(total).all():
            check_targets(loss, orders)
            raise ValueError(f"{loss.name!r} overflows on these orders. Rescale the target")


def with_roots(means: dict[Loss, Floats]) -> dict[str, Floats]:
    """The losses by name. MAE must be among them: it shows where squares have underflowed."""
    named = {loss.name: np.sqrt(mean) if loss.root else mean for loss, mean in means.items()}
    for loss, mean in means.items():
        if loss.root and ((mean < 1e-300) & (named["mae"] > 0)).any():
            raise ValueError(f"{loss.name!r} underflows on these orders. Rescale the target")
    return named
