"""The evidence that a row is the total of some orders, in bits: each about halves the odds of chance."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import gcd, inf, isclose, isfinite, log2, nan, sqrt
from typing import Any

import numpy as np

from ...convert.text import rough_number
from ...engine.block import Floats
from .labels import STANDS_OUT, Label, Sample
from .table import Column, Table, summarised

LEAST_SHARE = 0.3  # of the sum, for a rough total: under unknown subtotals, an order may count three times
_OUTSIZED = 9.5  # bits at most, for size alone: too few to convince, since an order may be an outlier
_SAMPLED = 8  # orders, whose cells a row's are compared with

_Witness = tuple[float, Column, list[float]]  # in one column: the total's number, the orders' sums, and a few of theirs


class Group:
    """Some consecutive orders, and the row above or below them that may be their total."""

    def __init__(self, table: Table, orders: range, total: int, is_rough: bool = False) -> None:
        """A total `is_rough` if it may also add up rows that were hidden, or that are in other files."""
        self._table, self.orders, self.total, self.is_rough = table, orders, total, is_rough
        self.is_above = total < orders.start
        self.rows = range(min(orders.start, total), max(orders.stop, total + 1))
        self.between = range(total + 1, orders.start) if self.is_above else range(orders.stop, total)
        self.values, first = table.values(total), table.numbers(orders.start, orders[:_SAMPLED].stop).tolist()
        self._read = list(zip(self.values, table.summary(orders.start, orders.stop), first, strict=True))

    @cached_property
    def sample(self) -> Sample:
        rows = {*self.orders[: _SAMPLED // 2], *self.orders[-_SAMPLED // 2 :]}
        return Sample(list(map(self._table.cells, rows)))

    def label(self, row: int, earlier: Group | None = None) -> Label:
        """An `earlier` group gives more orders to compare the row with."""
        sample = Sample(self.sample.rows + earlier.sample.rows) if earlier else self.sample
        return sample.label(self._table.cells(row))

    def is_repeat(self) -> bool:
        """Whether the total only repeats one order, or is all zeros."""
        return not any(column.has_several for value, column, _ in self._read if isfinite(value))

    def read_bits(self) -> float:
        """By the columns that are read. They are far cheaper to look at than the cells."""
        return self._bits(self._read, ())

    def all_bits(self) -> float:
        """By the file's other numbers too, as far as the `sample` shows them."""
        own = enumerate(map(rough_number, self._table.cells(self.total)))
        unread = {at: value for at, value in own if value and isfinite(value) and value not in self.values}
        some = [list(map(rough_number, self.sample.column(at))) for at in unread]
        columns = summarised(list(map(np.array, some)), 0, len(self.sample.rows))
        return self._bits(self._read, list(zip(unread.values(), columns, some, strict=True)))

    def _bits(self, read: Sequence[_Witness], unread: Sequence[_Witness]) -> float:
        sums: dict[float, float] = {}  # by size, since columns that are multiples of each other are one witness
        large: dict[float, float] = {}  # for numbers that are not known to be sums, but are too large for an order
        against = 0  # for those that are neither, nor a mean
        for at, (value, column, some) in enumerate([*read, *unread]):
            if not isfinite(value) or (value and not column.filled):
                continue
            size = round(abs(value) / column.largest, 9) if column.largest else 0
            is_whole = at < len(read) or len(self.orders) <= _SAMPLED
            if is_whole and _is_sum(value, column):
                sums[size] = min(sums.get(size, inf), self._sum_bits(value, column, some))
            elif (self.is_rough or not is_whole) and size > 1.2 and abs(value) > LEAST_SHARE * abs(column.sum):
                large[size] = min(2 * log2(size) + is_whole * _digits(value, column, some, abs(value)), _OUTSIZED)
            elif (is_whole or size) and not _is_mean(value, column) and not (self.is_rough and column.is_signed):
                against += 3 if at < len(read) else 1
        roughly = max(large.values()) + 2 * min(len(large) - 1, 3) if large else 0
        return sum(sums.values()) + roughly - min(against, 8) - 6 * (not sums and not large)

    def _sum_bits(self, value: float, column: Column, some: list[float]) -> float:
        """More for each digit that agrees, and for being larger than every order."""
        if not value or not column.has_several:
            return 0
        size = abs(value) / column.largest
        # The sum of the rows under any outlier passes it sooner or later, in steps of one order.
        is_passing = self.is_above and not self.is_rough
        scale = min(abs(value), column.largest) if is_passing else abs(value)
        digits = min(_digits(value, column, some, scale), 4 + column.filled)
        if size <= 1:  # a sum that wanders about zero meets some row by chance, but seldom the last
            return digits + log2(column.filled) * (0.5 if self.is_rough else -0.5)
        if not (is_exact := isclose(value, column.sum)):  # in 1, 2, 4, 8 and so on, each is nearly the sum
            digits = min(digits, 3 * log2(size))
        if is_passing:
            return digits + min(3 * log2(size), 4) + 2 * is_exact
        return digits + 3 * log2(size)

    def summary_bits(self, row: int) -> float:
        """For a row beside the total being no order either; -inf if it is one."""
        if any(
            isfinite(own) > isfinite(value) for own, value in zip(self.values, self._table.values(row), strict=True)
        ):
            return -inf  # the blanks of a cancelled order stand out too
        if (label := self.label(row)).bits >= STANDS_OUT:
            return 1
        if label.bits < 0:
            return -inf
        if self.is_within(row):
            return -1
        return (-2 if label.marks else -4) if self._is_described_by(row) else -inf

    def is_within(self, row: int) -> bool:
        """Whether the row is large enough to add up this group and more."""
        cells = zip(self._table.values(row), self._read, self._table.summary(0, self._table.count), strict=True)
        summed = [
            (value, column, everything.is_signed)
            for value, (own, column, _), everything in cells
            if isfinite(value) and _is_sum(own, column)
        ]
        if rising := [(abs(value), abs(column.sum)) for value, column, is_signed in summed if not is_signed]:
            return all(value >= 0.95 * total for value, total in rising) and max(rising)[0] > 0
        return any(abs(value) > column.largest for value, column, _ in summed)

    def _is_described_by(self, row: int) -> bool:
        """Whether the row holds the orders' means, medians, extremes, deviations or counts."""
        values, held = self._table.values(row), self._table.numbers(self.orders.start, self.orders.stop)
        fits = [
            _statistics(value, column, numbers[np.isfinite(numbers)])
            for value, (_, column, _), numbers in zip(values, self._read, held, strict=True)
            if isfinite(value) and column.filled
        ]
        return any(values) and len(self.orders) > 1 and any(map(all, zip(*fits, strict=True)))


def rounding(count: Any) -> Any:
    """The share by which a total may differ from the sum of so many orders, since those may be rounded."""
    return 1e-9 + (count > 1) * (0.02 / count**0.5 + 0.15 / count**2)


def _is_sum(value: float, column: Column) -> bool:
    return bool(abs(value - column.sum) <= rounding(column.filled or 1) * abs(value) + 1e-9 * column.largest)


def _is_mean(value: float, column: Column) -> bool:
    return column.filled > 1 and _is_about(value, column.sum / column.filled)


def _is_about(shown: float, value: float) -> bool:
    decimals = len(f"{shown:f}".rstrip("0").partition(".")[2])
    return bool(abs(shown - value) <= max(0.002 * abs(shown), 0.51 / 10**decimals))


def _digits(value: float, column: Column, some: list[float], scale: float) -> float:
    """To how many bits of the scale it is the sum. Orders that are all multiples of 10, or of a price, agree easily."""
    unit = gcd(*(round(each * 1e6) for each in (value, *some) if abs(each) < 1e300)) / 1e6
    return -log2(min((unit + 4 * abs(value - column.sum)) / scale + 1e-12, 0.5)) - 1


def _statistics(value: float, column: Column, held: Floats) -> list[bool]:
    """Which of them the value is. The extremes and the median of a long file are judged by its rows that are held."""
    count, mean = column.filled, column.sum / column.filled
    squares = max(column.squares - column.sum * mean, 0)
    leeway = 0 if len(held) == count else 0.1
    low, high = np.quantile(held, [0.5 - leeway, 0.5 + leeway]) if len(held) else (nan, nan)
    least, most = held.min(initial=inf), held.max(initial=-inf)
    return [
        _is_mean(value, column),
        _is_about(value, low) or low <= value <= high,
        value <= least if leeway else _is_about(value, least),
        value >= most if leeway else _is_about(value, most),
        any(_is_about(value, sqrt(squares / n)) for n in (count, count - 1) if n),
        value == count,
    ]
