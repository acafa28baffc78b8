"""A grand total in the first row or among the last ones. One column can prove it, whatever the others hold."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...engine.block import Floats
from .looks import Rows, looks_of
from .sums import CONVINCING, is_sum, surprise

_LAST_ROWS = 4  # a mean or a count may follow it
_NEAR = 24  # orders, to compare a row with
_FEWEST_ORDERS = 10  # for a total that is not exact
_DWARFS = 5  # times the largest order, likewise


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


def is_proven(end: End, chunks: Iterable[tuple[int, Rows]]) -> bool | None:
    """True if it is the orders' sum. False if it is about that, as when some were deleted or are in other files."""
    parts, row = [], end.rows.start + end.row
    for number, rows in chunks:
        if number == end.chunk:
            rows = rows.part(1, rows.size) if row == 0 else rows.part(0, row)
        if rows.size:
            values = rows.numbers()
            parts.append(
                [
                    np.nansum(values, axis=0),
                    np.fmin.reduce(values),
                    np.fmax.reduce(values),
                    [rows.size] * len(rows.columns),
                ]
            )
    if not parts:
        return None
    sums, lows, highs, counts = np.array(parts).transpose(1, 0, 2)
    sums, lows, highs, values = sums.sum(axis=0), np.fmin.reduce(lows), np.fmax.reduce(highs), end.values
    looks, count = looks_of(end.rows, end.row, end.orders), counts[:, 0].sum()
    label = max((look.bits for look in looks), default=0)
    summed = np.where(is_sum(values, sums, count), values, 0)
    if summed.any() and surprise(summed, sums, lows, highs) + label >= CONVINCING:
        return True
    if not looks or count < _FEWEST_ORDERS:  # an order may be wild in several columns at once
        return None
    shares = (values / sums)[np.abs(values) > _DWARFS * np.fmax(highs, -lows)]
    shares = shares[(shares > 0.8) & np.isfinite(shares)]
    is_alike = len(shares) > 1 and shares.max() < 1.25 * shares.min()
    return False if is_alike or (label and (shares < 1.25).any()) else None
