"""Finds the groups that may come next in a file: runs of rows, and beside each a row with about their sum."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.block import Floats
from .evidence import LEAST_SHARE, Group, rounding
from .table import Table

MOST_GAP = 5  # rows before a group, such as totals of totals, and between its orders and its total, such as a mean
_GAPS = [(before, size - before) for size in range(MOST_GAP + 1) for before in range(size + 1)]
_BEFORE, _BETWEEN = np.array(_GAPS).T[..., None]
_SEARCHED_COLUMNS = 3
_FEWEST_ROWS, _MOST_ROWS = 32, 2048  # that are searched at a time
_SHORT = 8  # orders, up to which a first total may be 0
_LONG = 128  # orders, from which a first total must be larger than any of them


def search(
    table: Table, start: int, low: int, sides: tuple[bool, ...], is_expected: bool
) -> tuple[Iterator[Group], int]:
    """The groups that begin near `start`, and end in one of the next rows from `low` on. Also how far those reach.

    `sides` say whether the totals are above their orders. Groups with the fewest rows in their gaps come first.
    """
    size = min(max(low - start, _FEWEST_ROWS), _MOST_ROWS)
    if low == start:
        high, columns = min(low + size, table.count), list(range(min(table.width, _SEARCHED_COLUMNS)))
    else:
        high = table.count
        while (columns := _within_reach(table, start, low, high, is_expected)) and high - low > size:
            high = low + max((high - low) // 8, size)
    found = sorted(_matches(table, start, low, high, columns, sides, is_expected)) if columns else []
    return (Group(table, range(start + first, start + stop), start + total) for _, first, stop, total in found), high


def _within_reach(table: Table, start: int, low: int, high: int, is_expected: bool) -> list[int]:
    """The columns in which a total may be found between `low` and `high`. In most files there soon are none."""
    head = min(start + MOST_GAP + 1, low)
    summaries = table.summary(start, head), table.summary(head, max(head, low - MOST_GAP)), table.summary(low, high)
    columns = []
    for at, top, orders, ahead in zip(range(_SEARCHED_COLUMNS), *summaries, strict=False):
        largest = max(top.largest, ahead.largest)
        is_passed = not orders.merged(ahead).is_signed and abs(orders.sum) >= 1.01 * largest
        is_chance = not is_expected and low - start >= _LONG and largest <= 1.5 * orders.largest
        if not (is_passed or is_chance):
            columns.append(at)
    return columns


def _matches(
    table: Table, start: int, low: int, high: int, columns: list[int], sides: tuple[bool, ...], is_expected: bool
) -> list[list[int]]:
    """Those of the `_candidates` whose total is about the sum in some column."""
    head, back = start + MOST_GAP + 1, low - MOST_GAP
    skipped = max(back - head, 0)  # these rows are taken as one, which is their sum
    if skipped > 1:
        middle = [[column.sum] for column in table.summary(head, back)]
        values = np.hstack([table.numbers(start, head), middle, table.numbers(back, high + 1)])[columns]
    else:
        values = table.numbers(start, high + 1)[columns]
    values[~np.isfinite(values)] = 0
    candidates, tolerances = _candidates(low - start, high - start, sides)
    first, stop, total = places = candidates[1:] - max(skipped - 1, 0) * (candidates[1:] >= back - start)
    sums = np.zeros((len(values), values.shape[1] + 1))
    values.cumsum(axis=1, out=sums[:, 1:])
    totals = values.take(total, axis=1)
    errors = sums.take(stop, axis=1) - sums.take(first, axis=1) - totals
    column, at = np.nonzero(np.abs(errors) <= tolerances * np.abs(totals))
    if len(at):
        at = at[_are_notable(np.abs(values), column, candidates[:, at], places[:, at], is_expected)]
    return list(candidates.T[list(set(at.tolist()))].tolist())


def _are_notable(
    sizes: Floats, column: NDArray[Any], candidates: NDArray[Any], places: NDArray[Any], is_expected: bool
) -> Any:
    """Zeros add up all the time, and so do small numbers if any rows may be left out. This sifts out such matches."""
    gaps, counts, (first, stop, total) = candidates[0], candidates[2] - candidates[1], places
    size, length = sizes[column, total], sizes.shape[1]
    is_cut_short = (total < first) & (stop < length) & (sizes[column, stop % length] == 0)  # before an order of 0
    is_firm = (size > 0) & ~is_cut_short
    if is_expected:
        return is_firm | (gaps <= 1)
    is_largest = size >= np.maximum(sizes[column, first], sizes[column, stop - 1])
    # Rows between the orders and their total sum up several orders. Rows before a group start with a larger total.
    is_likely = np.where(np.minimum(first, total) == 0, counts > 1, sizes[column, 0] >= size)
    return np.where(gaps == 0, is_firm | (counts <= _SHORT), is_firm & is_largest & is_likely)


@lru_cache(8)
def _candidates(low: int, high: int, sides: tuple[bool, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Every group that begins near row 0 and ends between these rows: its gaps, first order, stop, and total.

    Also the share by which each total may be off.
    """
    last, gaps = np.arange(low, high), _BEFORE + _BETWEEN
    forms = {False: (gaps, _BEFORE, last - _BETWEEN, last), True: (gaps, gaps + 1, last + 1, _BEFORE)}
    groups = np.hstack([np.reshape(np.broadcast_arrays(*forms[is_above]), (4, -1)) for is_above in sides])
    groups = groups.compress(groups[1] < groups[2], axis=1)
    return groups, rounding(groups[2] - groups[1])


def rough_groups(table: Table, start: int) -> Iterator[Group]:
    """The rest of a whole file, with its last row or a large one near that as the total. So too for its first row."""
    if (end := table.count) - start < 3:
        return
    footer, header = max(end - MOST_GAP - 1, start + 2), min(MOST_GAP + 1, end - 2)
    places = {(start, end - 1, end - 1)}
    for total in _large_rows(table, range(footer, end), range(start, footer)):
        places |= {(start, stop, total) for stop in range(footer, total + 1)}
    if start == 0:
        places.add((1, end, 0))
        for total in _large_rows(table, range(header), range(header, end)):
            places |= {(first, end, total) for first in range(total + 1, header + 1)}
    yield from (Group(table, range(first, stop), total, is_rough=True) for first, stop, total in sorted(places))


def _large_rows(table: Table, rows: range, orders: range) -> list[int]:
    least = [[LEAST_SHARE * abs(column.sum)] for column in table.summary(orders.start, orders.stop)]
    return [rows[at] for at in np.flatnonzero((np.abs(table.numbers(rows.start, rows.stop)) > least).any(axis=0))]
