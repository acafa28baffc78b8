"""Finds rows of totals and subtotals by their arithmetic. Each would pass for one huge order.

A row may be a total if it holds the sums of a run: the orders since the top, or since an earlier total. That also
happens by chance, as in 1, 2, 3. So each such row earns points, and a few accounts of the file are followed side by
side, with and without it. The best account is believed if it has `_CONVINCING` points.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import Floats
from .piece import Chunk
from .totals_evidence import NEAR_ROWS, NO_LABEL, arithmetic_points, points_for_label, words_in

MOST_COLUMNS = 8
_CONVINCING = 3  # points, which is also what a total costs, unless it is plainly one of a series
_SURE = 6  # points at which a row is not also followed as an order
_AT_AN_END = 2  # points for standing in the first row or the last; the few above the last get 1
_LAST_ROWS = 4
_MOST_ACCOUNTS = 4
_MOST_STARTS = 512


class Total(NamedTuple):
    chunk: int
    row: int
    earlier: Total | None


class _Account(NamedTuple):
    """Which rows so far were totals. Moments are three rows, with an entry a column: sums, sums of squares, counts."""

    points: float
    of_totals: Floats  # their moments
    starts: Floats  # the orders' moments wherever a run may start
    latest: Total | None = None
    latest_at: int = -2  # its row in the file
    latest_label: Collection[tuple[int, str]] = ()
    first_line: Callable[[], str] | None = None


class Rows:
    """A chunk, with some of its columns as numbers."""

    number: int  # of the chunk
    first: int  # row
    above: Floats  # the moments of all the rows before that

    def __init__(self, chunk: Chunk, columns: Sequence[Any]) -> None:
        self.chunk, self.columns = chunk, [np.require(column, np.float64, ("C", "A")) for column in columns]
        summaries = kernel.active.summaries(self.columns, 0, chunk.rows)
        self.moments, (least, most) = summaries[:3], summaries[3:]
        self.largest, self.rising = most, np.flatnonzero((least == 0) & (most > 0))[:3]
        self._done = 0, np.zeros_like(self.moments)

    @cached_property
    def ends_outsized(self) -> bool:
        """Whether one of the last rows is a third of all, in some column."""
        last = np.abs([column[-_LAST_ROWS:] for column in self.columns])
        return bool((3 * last > np.abs(self.above[0] + self.moments[0])[:, None]).any())

    def at(self, row: int) -> Floats:
        return np.array([column[row] for column in self.columns])

    def moments_of(self, start: int, stop: int) -> Floats:
        return kernel.active.summaries(self.columns, start, stop)[:3]

    def before(self, row: int) -> Floats:
        """The moments above a row. Rows are asked for in order."""
        done, moments = self._done
        if row > done:
            self._done = row, moments + self.moments_of(done, row)
        return self.above + self._done[1]


class TotalsFinder:
    """Give it a file's chunks in order."""

    def __init__(self) -> None:
        self._accounts: list[_Account] = []
        self._top: Rows | None = None
        self._held: Rows | None = None  # until it is known whether it is the last

    def add(self, number: int, rows: Rows | None) -> None:
        if rows is None:
            return
        with np.errstate(all="ignore"):
            if held := self._held:
                self._follow(held, held.chunk.rows)
                rows.first, rows.above = held.first + held.chunk.rows, held.above + held.moments
            else:
                rows.first, rows.above, self._top = 0, np.zeros_like(rows.moments), rows
                self._accounts = [_Account(0, rows.above, rows.above[None])]
        rows.number, self._held = number, rows

    def finish(self) -> tuple[dict[int, list[int]], str]:
        """The rows of totals by chunk, and the line of the first."""
        if not (self._top and (last := self._held)):
            return {}, ""
        with np.errstate(all="ignore"):
            self._follow(last, last.chunk.rows - _LAST_ROWS)
            after = np.array([last.first + last.chunk.rows - 1 - each.latest_at for each in self._accounts])
            points = [each.points for each in self._accounts] + np.where(after, after < _LAST_ROWS, _AT_AN_END)
            best = self._accounts[int(np.argmax(points))]
            if max(points) < _CONVINCING or best.first_line is None:
                return self._total_on_top(self._top, last.above + last.moments)
        found: dict[int, list[int]] = {}
        total = best.latest
        while total:
            found.setdefault(total.chunk, []).append(total.row)
            total = total.earlier
        return found, best.first_line()

    def _total_on_top(self, top: Rows, everything: Floats) -> tuple[dict[int, list[int]], str]:
        rest = everything - top.moments_of(0, 1)
        points = arithmetic_points(top.at(0), rest[None], True)[0] + _AT_AN_END - _CONVINCING
        if points > _AT_AN_END and points + points_for_label(top.chunk, 0, ())[0] >= _CONVINCING:
            return {top.number: [0]}, top.chunk.line(0)
        return {}, ""

    def _follow(self, rows: Rows, last_rows: int) -> None:
        """Fork the accounts at each row that may be a total. From `last_rows` on, any row may be."""
        waiting = [(_next_candidate(each, rows, 0, last_rows), each) for each in self._accounts]
        while (row := min(at for at, _ in waiting)) < rows.chunk.rows:
            forks = [fork for at, each in waiting if at == row for fork in _forks(each, rows, row, row >= last_rows)]
            waiting = [(at, each) for at, each in waiting if at > row]
            waiting += [(_next_candidate(each, rows, row + 1, last_rows), each) for each in forks]
            waiting.sort(key=lambda pair: -pair[1].points)
            fewest = max(waiting[0][1].points - _SURE, -_CONVINCING)
            plain = [pair for pair in waiting if not pair[1].latest]  # the account without totals always stays
            waiting = plain + [pair for pair in waiting if pair[1].latest and pair[1].points >= fewest][:_MOST_ACCOUNTS]
        self._accounts = [each for _, each in waiting]


def _next_candidate(account: _Account, rows: Rows, start: int, last_rows: int) -> int:
    """The first row from `start` on in which some number is about the sum of a run."""
    if rows.first + start == account.latest_at + 1 or start >= last_rows:
        return start
    columns = rows.rising if len(rows.rising) else np.zeros(1, int)
    sums = rows.before(start)[0] - account.of_totals[0] - account.starts[[0, -1] if account.latest else [0], 0]
    sums, size = sums[:, columns, None], 128
    # Once a rising sum has passed every value, it can meet none.
    while start < last_rows and not (len(rows.rising) and (sums[..., 0] > 1.02 * rows.largest[columns]).all()):
        values = np.array([rows.columns[at][start : min(start + size, last_rows)] for at in columns])
        values[~np.isfinite(values)] = 0
        sums = sums + values.cumsum(axis=1)
        if (is_near := (np.abs(sums - 2 * values) < 0.01 * np.abs(values)).any(axis=(0, 1))).any():
            return start + int(is_near.argmax())
        start, size, sums = start + values.shape[1], 4 * size, sums[..., -1:]
    return max(start, last_rows)


def _forks(account: _Account, rows: Rows, row: int, is_near_end: bool) -> list[_Account]:
    values, orders = rows.at(row), rows.before(row) - account.of_totals
    follows_a_total, is_convincing = rows.first + row == account.latest_at + 1, account.points >= _CONVINCING
    starts = account.starts if follows_a_total else account.starts[[0, -1]]
    if follows_a_total and is_convincing:  # a careless grand total adds up the subtotals too
        starts = np.concatenate([starts, [-account.of_totals]])
    by_start = arithmetic_points(values, orders - starts, is_near_end and row == rows.chunk.rows - 1)
    may_precede_a_total = is_near_end and row < rows.chunk.rows - 1 and rows.ends_outsized
    if (points := by_start[which := int(by_start.argmax())]) < 0 and not may_precede_a_total:
        return [account]
    label_points, label = points_for_label(rows.chunk, row, _recent(account, rows.number, row))
    if shared := words_in(rows.chunk, row).intersection(account.latest_label):
        label_points, label = 3, shared
    gain = points + label_points - (1 if is_convincing and label_points in (3, NO_LABEL) else _CONVINCING)
    if points <= 0:  # a row of means or counts is no evidence, but a total may follow it
        if label_points < 1:
            return [account]
        gain = 0 if points == 0 and follows_a_total and is_near_end else -1.5
    elif points <= 1 and not is_convincing:  # nor is a row that repeats another
        gain = min(gain, -0.25)
    still_open = account.starts[: which + 1] if follows_a_total else account.starts
    with_it = _Account(
        account.points + gain,
        account.of_totals + rows.moments_of(row, row + 1),
        np.concatenate([still_open[:1], still_open[1:][-_MOST_STARTS:], [orders]]),
        Total(rows.number, row, account.latest),
        rows.first + row,
        label,
        account.first_line or partial(rows.chunk.line, row),
    )
    return [with_it] if gain >= _SURE and account.latest else [account, with_it]


def _recent(account: _Account, chunk: int, row: int) -> set[int]:
    rows, total = set(), account.latest
    while total and total.chunk == chunk and total.row >= row - NEAR_ROWS:
        rows.add(total.row)
        total = total.earlier
    return rows
