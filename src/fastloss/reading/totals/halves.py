"""Totals that stand apart from their orders: a grand total sorted in among them, or a summary at an end of the file.

Either is half of a column's sum. So the place to look is the row at which the running sum passes its half.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...engine.block import Floats
from .ends import Verdict
from .looks import Rows, looks_of
from .sums import CONVINCING, Summary, evidence, is_sum, is_sure, surprise

_NEAR = 24  # orders, to compare a row with
_FEWEST_ORDERS = 10
_NEARLY_HALF = 0.45


class _Held(NamedTuple):
    number: int
    rows: Rows
    rows_before: int
    sums_before: Floats
    sums: Floats


class Halves:
    """Give it a file's chunks in order. It holds on to the few in which such totals could begin."""

    def __init__(self) -> None:
        self._held: list[_Held] = []
        self._rows, self._sums = 0, np.zeros(1)

    def add(self, number: int, rows: Rows) -> None:
        sums = np.array([_sum(column) for column in rows.columns])
        new = _Held(number, rows, self._rows, self._sums + 0 * sums, sums)
        self._rows, self._sums = self._rows + rows.size, self._sums + sums
        heavy = [each for each in self._held[:-1] if (each.sums > _NEARLY_HALF * self._sums.clip(0)).any()]
        self._held = [*heavy[-2:], *self._held[-1:], new]  # a summary may begin in the chunk before the last

    def find(self) -> tuple[tuple[int, int], Verdict] | None:
        """The chunk and row of the first total."""
        for held, column, row, before, after in self._middles():
            own, half = held.rows.part(row, row + 1).numbers()[0], self._sums[column] / 2
            if self._is_half(own[column], column, self._rows - 1) and (verdict := self._judge_one(held.rows, row)):
                return (held.number, row), verdict
            edge = row + (after - half < half - before)  # the nearer side of that row
            above = held.rows_before + edge
            is_lopsided = 0 < 3 * min(above, self._rows - above) < self._rows
            is_balanced = self._is_half(after if edge > row else before, column, max(above, self._rows - above))
            if is_lopsided and is_balanced and self._is_summary(held, edge):
                return (held.number, edge - (2 * above < self._rows)), Verdict(is_sum=True)
        return None

    def _middles(self) -> Iterator[tuple[_Held, int, int, float, float]]:
        """For each column, the row that passes the half, with the running sum before and after it."""
        for held in self._held if self._rows > _FEWEST_ORDERS else ():
            is_inside = (held.sums_before < self._sums / 2) & (self._sums / 2 <= held.sums_before + held.sums)
            for column in np.flatnonzero(is_inside).tolist():
                values = _finite(held.rows.columns[column])
                running = values.cumsum(dtype=np.float64) + held.sums_before[column]
                row = int((running >= self._sums[column] / 2).argmax())
                yield held, column, row, running[row] - values[row], running[row]

    def _is_half(self, value: float, column: int, orders: int) -> bool:
        rest = np.array(self._sums[column] - value)
        return bool(is_sum(np.array(value), Summary(rest, rest, rest, orders)))

    def _judge_one(self, rows: Rows, row: int) -> Verdict | None:
        near = [at for at in range(max(row - _NEAR, 0), min(row + _NEAR, rows.size)) if at != row]
        values, looks = rows.part(row, row + 1).numbers()[0], looks_of(rows, row, near)
        orders = Summary.of(np.delete(rows.numbers(), row, 0) if near else 0 * values[None])
        orders = orders._replace(sums=self._sums - np.nan_to_num(values), rows=self._rows - 1)
        if evidence(values, orders) + max((look.bits for look in looks), default=0) < CONVINCING:
            return None
        return Verdict(True, is_sure(values, orders, any(look.is_label for look in looks)))

    def _is_summary(self, held: _Held, edge: int) -> bool:
        """Some running sum is often about half by chance. So a label must change there too, or many digits agree."""
        rows, above = held.rows, held.rows_before + edge
        sums = held.sums_before + np.nansum(rows.part(0, edge).numbers(), 0)
        totals, orders = range(edge, min(edge + _NEAR, rows.size)), range(max(edge - _NEAR, 0), edge)
        if is_on_top := 2 * above < self._rows:
            totals, orders = orders, totals
        own, rest = (sums, self._sums - sums) if is_on_top else (self._sums - sums, sums)
        if not (totals and orders):
            return False
        shared = rows.part(totals.start, totals.stop)
        label = max((look.bits for look in looks_of(rows, totals[0], orders) if look.among(shared).all()), default=0)
        near = Summary.of(rows.part(orders.start, orders.stop).numbers())
        digits = surprise(own, near._replace(sums=rest), dwarfing=0)
        return digits + label >= CONVINCING if label else digits >= 2 * CONVINCING


def _sum(column: Floats) -> float:
    total = float(column.sum(dtype=np.float64))
    return total if np.isfinite(total) else float(_finite(column).sum(dtype=np.float64))


def _finite(column: Floats) -> Floats:
    """With 0 for all else."""
    is_finite = np.isfinite(column)
    return column if is_finite.all() else np.where(is_finite, column, 0)
