"""Whether a row's numbers are the sums of some orders', and how unlikely that is by chance."""

from __future__ import annotations

from math import gcd, isfinite, log2
from typing import Any, NamedTuple

import numpy as np

from ...engine.block import Floats

CONVINCING = 16  # bits of `evidence`, with those of a label
EXACT = 1e-6  # the most by which equal sums differ
ABOUT = 1.25  # the factor by which a total may be off once orders are deleted, and still look like their sum
DWARFS = 5  # times the largest order, for a lone total that is not exact
DWARFING = 3  # bits, for each doubling of a row over the largest order


class Summary(NamedTuple):
    """Of some orders. Columns are the last axis, and other axes hold other choices of orders."""

    sums: Floats
    lows: Floats
    highs: Floats
    rows: Any

    @classmethod
    def of(cls, values: Floats) -> Summary:
        return cls(np.nansum(values, 0), np.fmin.reduce(values), np.fmax.reduce(values), len(values))

    def plus(self, other: Summary) -> Summary:
        lows, highs = np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs)
        return Summary(self.sums + other.sums, lows, highs, self.rows + other.rows)

    @property
    def largest(self) -> Floats:
        return np.fmax(self.highs, -self.lows)


def is_sum(values: Floats, orders: Summary) -> Any:
    """By column. The leeway is for orders that are shown rounded, and is 0 for one order."""
    leeway = (orders.rows > 1) * (0.02 / orders.rows**0.5 + 0.15 / orders.rows**2)
    return abs(values - orders.sums) <= abs(values) * leeway + EXACT


def is_statistic(values: Floats, orders: Summary) -> Any:
    """By column: the count, 0, or within the orders' range, as a mean, a median or a rate is however it is rounded."""
    is_within = (np.floor(orders.lows) <= values) & (values <= np.ceil(orders.highs))
    return (orders.rows > 1) & (is_within | (values == orders.rows) | (values == 0))


def adds_up(values: Floats, orders: Summary) -> Any:
    """Some column holds the sum, and each other one a statistic or nothing."""
    summed = is_sum(values, orders)
    is_telling = summed & ((values != 0) | summed.all(-1, keepdims=True))
    return is_telling.any(-1) & (summed | is_statistic(values, orders) | np.isnan(values)).all(-1)


def is_partial(values: Floats, orders: Summary) -> Any:
    """Whether some cell holds neither the sum nor a close mean. It may be right, but an order's would pass too."""
    is_mean = abs(values - orders.sums / orders.rows) <= 0.051
    return ~(is_sum(values, orders) | is_mean).all(-1)


def is_in_proportion(shares: Floats, rows: int) -> bool:
    """A total that has lost or gained orders is off by about the same factor in each column. A long trip is not."""
    return bool(shares.max() < (ABOUT if rows >= 10 else ABOUT**2) * shares.min())


def evidence(values: Floats, orders: Summary) -> float:
    """That a row is the total of the orders. An outlier dwarfs them in one column too, so that counts for less."""
    summed = np.where(is_sum(values, orders), values, 0)
    return surprise(summed, orders, DWARFING / 2 if is_partial(values, orders) else DWARFING)


def count_evidence(values: Floats, orders: Summary) -> float:
    """That a row holds the number of the orders in each of its cells."""
    is_given = np.isfinite(values)
    if not (is_given.any() and (values[is_given] == orders.rows).all()):
        return 0
    times = orders.rows / max(float(orders.largest[is_given].min()), 1)
    return log2(orders.rows) * min(int(is_given.sum()), 2) + DWARFING / 2 * log2(times) if times > 1 else 0


def is_sure(values: Floats, orders: Summary, is_labelled: bool) -> bool:
    """Whether a total may be dropped with no other to vouch for it. An outlier may meet the sum of one column."""
    summed = np.where(is_sum(values, orders), values, 0)
    is_exact = abs(values - orders.sums) < EXACT
    if np.count_nonzero(summed) > 1 or (is_labelled and is_exact.any()):
        return True
    is_apart = is_labelled or (is_exact[summed != 0].any() and not is_partial(values, orders))
    return bool(is_apart) and surprise(summed, orders, dwarfing=0) >= CONVINCING / 2


def surprise(values: Floats, orders: Summary, dwarfing: float = DWARFING) -> float:
    """In bits, each of which halves the odds of chance: for the digits that agree, and for dwarfing the orders."""
    digits: dict[float, float] = {}  # by size, since columns that are multiples of each other are one witness
    for value, total, low, high in np.array([values, *orders[:3]]).T.tolist():
        if value and value not in (low, high) and (low or high) and abs(value - total) < 0.05 * abs(value) < 1e200:
            unit = gcd(*(round(each * 1e6) for each in (value, low, high) if isfinite(each * 1e6))) / 1e6
            bits = log2(abs(value) / max(unit + 8 * abs(value - total), EXACT))
            digits[round(abs(value) / max(high, -low), 6)] = max(bits, 0)
    # A sum that wanders about zero meets some order's value far more easily than its digits suggest.
    agreeing = sum(bits if size > 1 else bits / 2 for size, bits in digits.items())
    return agreeing + dwarfing * log2(max(1, *digits, 1))
