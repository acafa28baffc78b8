"""Whether a row's numbers are the sums of some orders', and how unlikely that is by chance."""

from __future__ import annotations

from math import gcd, isfinite, log2
from typing import Any

import numpy as np

from ...engine.block import Floats

CONVINCING = 16  # bits of `surprise`, with those of a label


def is_sum(value: Any, total: Any, count: Any) -> Any:
    """Of so many orders. The leeway is for orders that are shown rounded, and is 0 for a `count` of 1."""
    return abs(value - total) <= abs(value) * (count > 1) * (0.02 / count**0.5 + 0.15 / count**2) + 1e-6


def adds_up(values: Floats, sums: Floats, counts: Any) -> Any:
    """Some column holds the sum, and each other one the mean, the count or nothing. Columns are the last axis."""
    summed = is_sum(values, sums, counts)
    is_other = (counts > 1) & ((abs(values - sums / counts) <= 0.051 + 0.002 * abs(values)) | (values == counts))
    is_telling = summed & ((values != 0) | summed.all(-1, keepdims=True))
    return is_telling.any(-1) & (summed | is_other | np.isnan(values)).all(-1)


def surprise(values: Floats, sums: Floats, lows: Floats, highs: Floats) -> float:
    """In bits, each of which halves the odds of chance: for the digits that agree, and for dwarfing the orders."""
    digits: dict[float, float] = {}  # by size, since columns that are multiples of each other are one witness
    for value, total, low, high in zip(values.tolist(), sums.tolist(), lows.tolist(), highs.tolist(), strict=True):
        if value and value not in (low, high) and (low or high) and abs(value - total) < 0.05 * abs(value) < 1e200:
            unit = gcd(*(round(each * 1e6) for each in (value, low, high) if isfinite(each * 1e6))) / 1e6
            bits = log2(abs(value) / max(unit + 8 * abs(value - total), 1e-6))
            digits[round(abs(value) / max(high, -low), 6)] = max(bits, 0)
    # A sum that wanders about zero meets some order's value far more easily than its digits suggest.
    agreeing = sum(bits if size > 1 else bits / 2 for size, bits in digits.items())
    return agreeing + 3 * log2(max(1, *digits, 1))
