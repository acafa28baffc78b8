"""Durations, and the time between two timestamps, in minutes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.batch import BadValue
from ..engine.block import Floats
from ..errors import Advice
from .arrow import converted, holds, is_text, plain, to_numpy
from .missing import trimmed
from .request import Between

_TICKS_A_MINUTE = {"s": 60, "ms": 60e3, "us": 60e6, "ns": 60e9}

# As clocks, pandas and Python write a duration. With days, the sign belongs to them alone.
_CLOCK = (
    r"^(?:(?P<days>-?\d+) days?,? ?)?(?:(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>[0-5]\d):"
    r"(?P<seconds>[0-5]\d(?:[.,]\d+)?))?$"
)
_ISO = (
    r"^(?P<sign>-?)P(?:(?P<days>\d+)D)?(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?"
    r"(?:(?P<seconds>\d+(?:[.,]\d+)?)S)?)?$"
)


def typed_minutes(array: pa.Array) -> Floats:
    ticks = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).cast(pa.float64(), safe=False)
    minutes: Floats = to_numpy(ticks, np.float64, np.nan) / _TICKS_A_MINUTE[array.type.unit]
    return minutes


def text_minutes(name: str, text: pa.Array) -> Floats:
    is_iso = pc.any(pc.match_substring_regex(text, r"^-?P[\dT]")).as_py()
    parts = pc.extract_regex(text, _ISO if is_iso else _CLOCK)
    if parts.null_count > text.null_count:
        row = pc.indices_nonzero(pc.and_(parts.is_null(), text.is_valid()))[0].as_py()
        if text[row].as_py().count(":") == 1:
            raise holds(
                name,
                text,
                row,
                "which is ambiguous: hours and minutes, or minutes and seconds? Write HH:MM:SS",
            )
        raise holds(name, text, row, "which is not a duration such as 00:24:18, as others in the column are")

    def part(field: str) -> Floats:
        digits = pc.replace_substring(pc.struct_field(parts, field), ",", ".")
        return to_numpy(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()), np.float64, np.nan)

    negative = to_numpy(pc.starts_with(pc.struct_field(parts, "sign"), "-").cast(pa.uint8()), np.uint8, 0)
    sign, days = np.where(negative, -1, 1), 86400 * part("days")
    seconds = 3600 * part("hours") + 60 * part("minutes") + part("seconds")
    return (sign * (days + seconds) if is_iso else days + sign * seconds) / 60


def minutes_between(span: Between, columns: Mapping[str, pa.Array], timezone: str | None) -> Floats:
    (start, start_fixed), (end, end_fixed) = (_instants(n, columns[n], timezone) for n in (span.start, span.end))
    mixed = pc.not_equal(start_fixed, end_fixed)
    if pc.any(mixed).as_py():
        row = pc.indices_nonzero(mixed)[0].as_py()
        local = span.end if start_fixed[row].as_py() else span.start
        problem = "a local time, while the other end has a UTC offset"
        raise holds(local, columns[local], row, problem, Advice(": set {}", "timezone"))

    def too_long(row: int) -> BadValue:
        return holds(span.end, columns[span.end], row, f"which is centuries from {span.start!r}")

    both = pa.table([end, start], ["end", "start"])
    gaps = converted(lambda rows: pc.subtract_checked(rows["end"], rows["start"]), both, too_long)
    return typed_minutes(gaps.combine_chunks().view(pa.duration("ns")))


def _instants(name: str, array: pa.Array, timezone: str | None) -> tuple[pa.Array, pa.Array]:
    """Nanoseconds since 1970, and whether each is counted in UTC rather than on an unknown local clock."""
    array = plain(array)
    nothing = pa.nulls(len(array), array.type)
    if is_text(array):
        array = trimmed(array)
        has_offset = pc.match_substring_regex(array, r"[T ]\d[\d:.,]* ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")
        tidy = pc.replace_substring_regex(pc.replace_substring(array, "UTC", "Z"), r" ([Z+-])", r"\1")
        fixed, local = pc.if_else(has_offset, tidy, nothing), pc.if_else(has_offset, nothing, tidy)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type) or pa.types.is_null(array.type):
        fixed, local = (array, nothing) if getattr(array.type, "tz", None) else (nothing, array)
    else:
        raise BadValue(name, 0, f"has the type {array.type}, not timestamps")

    def unreadable(row: int) -> BadValue:
        return holds(name, array, row, "which is not a time from 1678 to 2261 in ISO 8601, such as 2026-03-29 14:05:00")

    def at_a_clock_change(row: int) -> BadValue:
        return holds(name, array, row, f"which clocks in {timezone} skipped or showed twice: add its UTC offset")

    fixed = converted(lambda part: part.cast(pa.timestamp("ns", "UTC")), fixed, unreadable).view(pa.int64())
    local = converted(lambda part: part.cast(pa.timestamp("ns")), local, unreadable)
    if timezone:
        local = converted(lambda part: pc.assume_timezone(part, timezone), local, at_a_clock_change)
    instants = pc.coalesce(fixed, local.view(pa.int64()))
    is_fixed = (instants if timezone else fixed).is_valid()
    return instants, pc.if_else(instants.is_valid(), is_fixed, pa.nulls(len(array), pa.bool_()))
