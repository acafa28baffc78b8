"""Lengths of time, typed or written out, in minutes."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .arrow import holds, to_numpy

TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_CLOCK = r"(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"


def _designated(*units: str) -> str:
    return "".join(rf"(?:(?P<{unit}>[-+]?\d+(?:[.,]\d+)?){unit[0].upper()})?" for unit in units)


# The sign rules all that follows it.
_FORMS = (
    rf"^(?:(?P<first_days>-?\d+) days?,? ?)?(?:(?P<sign>[+-]?){_CLOCK})?$",  # clocks, pandas and Python
    rf"^(?P<sign>[+-]?)P{_designated('years', 'months', 'weeks', 'days')}"
    rf"(?:T{_designated('hours', 'minutes', 'seconds')})?$",  # ISO 8601
    r"^(?P<sign>[+-]?)P(?P<years>\d{4})-?(?P<months>\d\d)-?(?P<days>\d\d)"
    r"T(?P<hours>\d\d):?(?P<minutes>\d\d):?(?P<seconds>\d\d(?:[.,]\d+)?)$",  # its alternative form
)
_NO_LENGTH = "but months and years have no fixed length: write days"


def typed_minutes(name: str, array: pa.Array) -> NDArray[np.float64]:
    kind = array.type
    if pa.types.is_interval(kind):
        if kind != pa.month_day_nano_interval():
            raise ValueError(f"column {name!r} has the type {kind}; cast it to a duration")
        layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
        parts = to_numpy(array, layout, np.zeros((), layout))
        if parts["months"].any():
            raise holds(name, array, int(parts["months"].nonzero()[0][0]), _NO_LENGTH)
        return np.where(
            to_numpy(array.is_valid(), bool, False), parts["days"] * 1440.0 + parts["nanoseconds"] / 6e10, np.nan
        )
    minutes: NDArray[np.float64] = to_numpy(array, f"i{kind.byte_width}", np.nan) / (60 * TICKS_A_SECOND[kind.unit])
    return minutes


def text_minutes(name: str, text: pa.Array) -> NDArray[np.float64]:
    text, seconds = pc.replace_substring(text, "−", "-"), np.full(len(text), np.nan)
    unread = to_numpy(text.is_valid(), bool, False)
    for form in _FORMS:
        if not unread.any():
            break
        matches, groups = fields(text, form)
        sign = np.where(to_numpy(pc.starts_with(groups.pop("sign"), "-"), bool, False), -1, 1)
        parts = {unit: numbers_in(group) for unit, group in groups.items()}
        if "years" in parts:  # a bare P or PT has no length
            matches = matches & to_numpy(pc.match_substring_regex(text, r"\d"), bool, False)
        if len(vague := np.flatnonzero(np.abs(parts.get("years", 0)) + np.abs(parts.get("months", 0)))):
            raise holds(name, text, int(vague[0]), _NO_LENGTH)
        signed = sign * sum(size * parts[unit] for unit, size in _SECONDS.items() if unit in parts)
        np.copyto(seconds, 86_400 * parts.get("first_days", 0) + signed, where=matches)
        unread = unread & ~matches
    if unread.any():
        if text[row := int(unread.argmax())].as_py().count(":") == 1:
            raise holds(
                name, text, row, "which is ambiguous: hours and minutes, or minutes and seconds? Write HH:MM:SS"
            )
        raise holds(name, text, row, "which is not a duration such as 00:24:18, as others in the column are")
    return seconds / 60


def fields(text: pa.Array, pattern: str) -> tuple[NDArray[np.bool_], dict[str, pa.Array]]:
    """Which values match, and the text of each named group."""
    parts = pc.extract_regex(text, pattern)
    groups = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    return to_numpy(parts.is_valid(), bool, False), groups


def numbers_in(group: pa.Array) -> NDArray[np.float64]:
    """0 where it is empty."""
    digits = pc.ascii_lpad(pc.replace_substring(group, ",", "."), 1, "0")
    return to_numpy(digits.cast(pa.float64()), np.float64, 0.0)
