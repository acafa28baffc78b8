"""The ways to write a column of plain values. Each takes the values and the digits to show."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .text import FULL, number, percent

Form = Callable[[Sequence[Any], int], list[str]]


def plain(values: Sequence[Any], digits: int) -> list[str]:
    return [_cell(value, digits) for value in values]


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else number(value, digits)
    return "" if value is None else str(value)


def apart(values: Sequence[float], digits: int) -> list[str]:
    """With more digits where it takes them to tell the values apart."""
    distinct = len(set(plain(values, FULL)))
    return next(texts for more in range(digits, FULL + 1) if len(set(texts := plain(values, more))) >= distinct)


def typed(values: Sequence[float], digits: int) -> list[str]:
    """Like `apart`, but a value that looks typed, such as 3.0002, is not rounded."""
    pairs = zip(values, apart(values, digits), strict=True)
    return [number(value) if _looks_typed(value) else text for value, text in pairs]


def _looks_typed(value: Any) -> bool:
    return isinstance(value, float) and number(value) == number(value, 13)


def alike(values: Sequence[float], digits: int) -> list[str]:
    """For values to compare by eye: all with the decimals that suit the larger of them."""
    sizes = sorted(abs(value) for value in values if math.isfinite(value))
    if not sizes or not 1e-3 < (typical := sizes[len(sizes) * 3 // 4]) <= sizes[-1] < 1e9:
        return plain(values, digits)
    decimals = max(0, digits - 1 - math.floor(math.log10(typical)))
    return [f"{value:z.{decimals}f}" if math.isfinite(value) else _cell(value, digits) for value in values]


def rough(form: Form) -> Form:
    """With three digits, which is all that an error deserves."""
    return lambda values, digits: form(values, 3)


def counts(values: Sequence[int], digits: int) -> list[str]:
    return [f"{value:,}" for value in values]


def shares(values: Sequence[float], digits: int) -> list[str]:
    return list(map(percent, values))


def shares_alike(values: Sequence[float], digits: int) -> list[str]:
    return [f"{value:.1%}" for value in values]


def level_weights(values: Sequence[float | None], digits: int) -> list[str]:
    """A baseline has no weight."""
    return ["baseline" if value is None else _cell(value, FULL if _looks_typed(value) else digits) for value in values]
