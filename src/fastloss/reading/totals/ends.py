"""A grand total in the first row or among the last ones. One column can prove it, whatever the others hold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...engine.block import Floats
from .looks import Rows, looks_of
from .sums import ABOUT, CONVINCING, DWARFS, Summary, evidence, is_in_proportion, is_statistic, is_sure

_LAST_ROWS = 4  # a mean or a count may follow it
_NEAR = 24  # orders, to compare a row with
_FEWEST_ORDERS = 10  # for a total that is not exact
_LEAST_SHARE = 0.4  # of their sum, for a total above which more orders were inserted


class End(NamedTuple):
    chunk: int
    rows: Rows
    row: int
    orders: range  # some beside it, among the same rows

    @property
    def values(self) -> Floats:
        values: Floats = self.rows.part(self.row, self.row + 1).numbers()[0]
        return values


def large_ends(chunk: int, rows: Rows, is_first: bool) -> list[End]:
    """The first row, or the last ones, if in some column they are twice as large as the orders beside them."""
    part = rows.part(0, _NEAR) if is_first else rows.part(rows.size - _NEAR, rows.size)
    sizes = np.abs(part.numbers())
    if is_first:
        places = [0] if (sizes[0] > 2 * np.fmax.reduce(sizes[1:], initial=0)).any() else []
    else:
        places = (np.flatnonzero((sizes[1:] > 2 * np.fmax.accumulate(sizes)[:-1]).any(axis=1)) + 1).tolist()
        places = [row for row in places if row >= part.size - _LAST_ROWS]
    return [End(chunk, part, row, range(1, part.size) if is_first else range(row)) for row in places]


class Verdict(NamedTuple):
    is_sum: bool  # or else it is about that, as when some orders were deleted or are in other files
    is_sure: bool = False


def judge(end: End, chunks: Iterable[tuple[int, Rows]]) -> Verdict | None:
    """None if it is an order."""
    parts, row = [], end.rows.start + end.row
    for number, rows in chunks:
        if number == end.chunk:
            rows = rows.part(1, rows.size) if row == 0 else rows.part(0, row)
        if rows.size:
            parts.append(Summary.of(rows.numbers()))
    if not parts:
        return None
    orders, looks = reduce(Summary.plus, parts), looks_of(end.rows, end.row, end.orders)
    label = max((look.bits for look in looks), default=0)
    if evidence(end.values, orders) + label >= CONVINCING:
        return Verdict(True, is_sure(end.values, orders, any(look.is_label for look in looks)))
    if not looks or orders.rows < _FEWEST_ORDERS:  # an order may be wild in several columns at once
        return None
    counts = end.values[np.isfinite(end.values)]  # of the orders, among which its subtotals have been counted here
    if label and len(counts) > 1 and (counts == counts[0]).all() and orders.rows / ABOUT < counts[0] <= orders.rows:
        return Verdict(is_sum=False)
    shares = end.values / orders.sums
    is_large = (abs(end.values) > DWARFS * orders.largest) & (shares > _LEAST_SHARE) & np.isfinite(shares)
    is_apart = is_large[0] or any(look.is_label for look in looks)  # a bulk order has a note, and takes no longer
    if is_apart and is_large.sum() > 1 and is_in_proportion(shares[is_large], orders.rows):
        return Verdict(is_sum=False)
    is_near = (shares > 1 / ABOUT) & (shares < ABOUT)
    if label and (is_large & is_near).any() and (is_near | is_statistic(end.values, orders)).all():
        return Verdict(is_sum=False)
    return None
