"""The functions of the term notation. Each gives whole numbers in their natural order, and NaN for NaN."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import BadValue

_HOUR = 3600


def bin_numbers(name: str, values: NDArray[Any], width: str) -> NDArray[np.float64]:
    """Bin k starts at the float nearest to k widths, so a value that was typed on an edge starts its bin."""
    with np.errstate(over="ignore"):
        bins = np.floor(values / np.float64(width))
    if (is_far := np.abs(bins) > 2**53 // Decimal(width).as_integer_ratio()[0] // 16).any():
        row = int(is_far.argmax())
        problem = (
            "is infinite" if np.isinf(values[row]) else f"holds {values[row]:g}, which is too large for bins of {width}"
        )
        raise BadValue(name, row, problem)
    precision = values.dtype if values.dtype.kind == "f" else np.float64
    bins += values >= bin_edges(bins + 1, width).astype(precision, copy=False)
    bins -= values < bin_edges(bins, width).astype(precision, copy=False)
    return np.asarray(bins)


def bin_edges(bins: NDArray[np.float64], width: str) -> NDArray[np.float64]:
    numerator, denominator = Decimal(width).as_integer_ratio()
    return bins * float(numerator) / float(denominator)


class Tabled(NamedTuple):
    """Row i has `table[places[i]]`, so what is too slow for every row can be worked out on the table."""

    table: NDArray[np.float64]
    places: NDArray[np.intp]

    @classmethod
    def spanning(cls, whole_numbers: NDArray[np.float64], widest: int) -> Tabled | None:
        """All numbers from the least to the greatest, unless they are too many, and then NaN."""
        first, last = np.fmin.reduce(whole_numbers, initial=np.inf), np.fmax.reduce(whole_numbers, initial=-np.inf)
        if not 0 <= last - first < widest:
            return None
        places = whole_numbers - first
        np.fmin(places, last + 1 - first, out=places)
        return cls(np.append(np.arange(first, last + 1), np.nan), places.astype(np.intp))


def hours_of(seconds: NDArray[np.float64]) -> Tabled:
    """Every part of a time follows from its hour since 1970."""
    hours = seconds / _HOUR
    np.floor(hours, out=hours)
    return Tabled.spanning(hours, len(hours)) or Tabled(hours, np.arange(len(hours)))


def time_part(part: str, hours: Tabled) -> Tabled:
    """Weekdays count from 0 for Monday, and dates in days since 1970."""
    days = np.floor(hours.table / 24)
    if part == "hour":
        return hours._replace(table=hours.table - 24 * days)
    return hours._replace(table=days if part == "date" else by_day(days, _OF_DAYS[part]))


def by_day(days: NDArray[np.float64], function: Callable[[NDArray[np.int64]], NDArray[Any]]) -> NDArray[np.float64]:
    """A function that is too slow for every row, worked out once a day."""
    table, places = Tabled.spanning(days, min(len(days), 2000)) or np.unique(days, return_inverse=True)
    return np.append(function(table[~np.isnan(table)].astype(np.int64)), np.nan).take(places)


def _weekday(days: NDArray[np.int64]) -> NDArray[np.int64]:
    return (days + 3) % 7


def _week(days: NDArray[np.int64]) -> NDArray[np.int64]:
    """An ISO week belongs to the year of its Thursday."""
    thursdays = (days - _weekday(days) + 3).view("M8[D]")
    return (thursdays - thursdays.astype("M8[Y]")).view(np.int64) // 7 + 1


def _month(days: NDArray[np.int64]) -> NDArray[np.int64]:
    return days.view("M8[D]").astype("M8[M]").view(np.int64) % 12 + 1


_OF_DAYS = {"weekday": _weekday, "week": _week, "month": _month}
