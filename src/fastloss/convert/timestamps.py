"""Timestamps, typed or written out: the minutes between two, and the time that a clock showed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import Advice, BadValue
from .arrow import holds, is_text, plain, to_numpy, trimmed
from .durations import TICKS_A_SECOND, fields, numbers_in
from .functions import by_day
from .text import MISSING

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_DATE = r"^(?P<a>\d{4}|\d\d?)(?P<mark>[-./])(?P<b>\d\d?)[-./](?P<c>\d{4}|\d\d?)"
_TIME = (
    r"(?:(?:T|[.,]? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60)(?P<fraction>[.,]\d+)?)?"
    r"[ \x{202f}]?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|(?P<zone_hours>[-+][01]\d)(?::?(?P<zone_minutes>[0-5]\d))?)?)?$"
)
_YEAR_LAST = re.compile(r"%([dm])([-./])%[dm]\2%([Yy])([ ,T]+%[HI]:%M.*)?")
_DATE_FORMAT = Advice(": set {}, as in '%d.%m.%Y %H:%M'", "date_format")


class Instants(NamedTuple):
    """Since 1970. Whole seconds are exact in a float, in any year, so nothing can wrap round."""

    seconds: NDArray[Any]  # NaN where missing
    fraction: NDArray[Any]
    is_utc: NDArray[np.bool_]  # or else it is counted on an unknown local clock
    offset: NDArray[Any]  # from UTC, as it was written; 0 unless it is asked for


def minutes_between(
    ends: Mapping[str, pa.Array], timezone: str | None, date_format: str | None, missing: Collection[str]
) -> NDArray[np.float64]:
    """From the first of two columns to the second."""
    names = list(ends)
    start, end = (
        _in_utc(name, ends[name], _instants(name, ends[name], date_format, missing), timezone)
        for name in (names[0], names[-1])
    )
    seconds = end.seconds - start.seconds + (end.fraction - start.fraction)
    if (is_mixed := (start.is_utc != end.is_utc) & ~np.isnan(seconds)).any():
        local = names[int(start.is_utc[row := int(is_mixed.argmax())])]
        problem = "a local time, while the other end has a UTC offset"
        raise holds(local, ends[local], row, problem, Advice(": set {}", "timezone"))
    return np.asarray(seconds / 60)


class ClockTimes(NamedTuple):
    seconds: NDArray[np.float64]  # since 1970, as a clock showed them
    fraction: NDArray[np.float64]
    zone: str | None  # that clock's name, if it has one
    has_offsets: bool


def clock_time(
    name: str, array: pa.Array, timezone: str | None, date_format: str | None, missing: Collection[str]
) -> ClockTimes:
    """On the clock of `timezone`, or else on the column's own."""
    timezone = timezone or getattr(getattr(array.type, "value_type", array.type), "tz", None)
    found = _instants(name, array, date_format, missing, with_offsets=not timezone)
    if not found.is_utc.any():
        return ClockTimes(found.seconds, found.fraction, timezone, False)
    offset = _offsets(found.seconds, partial(_offset_at_utc, _zone(timezone))) if timezone else found.offset
    if not timezone or timezone[0] in "+-":
        timezone = None if np.nan_to_num(offset).any() else "UTC"
    return ClockTimes(found.seconds + offset * found.is_utc, found.fraction, timezone, True)


def _zone(name: str) -> tzinfo | None:
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def find_date_format(chunks: Iterable[Mapping[str, pa.Array]]) -> str | None:
    """Read on until a day past the 12th shows the order of day and month, or the times are not written so."""
    for columns in chunks:
        may_show = False
        for name, column in columns.items():
            if not is_text(column := plain(name, column)):
                may_show |= column.null_count == len(column)
                continue
            has_four_digits = pc.match_substring_regex(column[:1000], r"^\s*\d{4}")
            if pc.any(has_four_digits).as_py():
                continue
            may_show, groups = True, fields(column, r"^\s*(?P<a>\d\d?)(?P<mark>[-./])(?P<b>\d\d?)[-./]\d{4}")[1]
            first, second = numbers_in(groups["a"]) > 12, numbers_in(groups["b"]) > 12
            if (first ^ second).any():
                row = int((first ^ second).argmax())
                return str(groups["mark"][row].as_py().join(["%d", "%m", "%Y"] if first[row] else ["%m", "%d", "%Y"]))
        if not may_show:
            break
    return None


def _instants(
    name: str, array: pa.Array, date_format: str | None, missing: Collection[str], with_offsets: bool = False
) -> Instants:
    if is_text(array := plain(name, array)):
        found = _from_text(name, array, date_format, missing, with_offsets)
    elif array.null_count == len(array):
        found = _from_typed(pa.nulls(len(array), pa.date32()))
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        found = _from_typed(array)
    else:
        raise BadValue(name, 0, f"has the type {array.type}, not timestamps")
    if (is_far := np.abs(found.seconds) > 2.6e11).any():  # as databases write infinity
        raise BadValue(name, int(is_far.argmax()), "holds a time that is thousands of years off")
    return found


def _in_utc(name: str, array: pa.Array, found: Instants, timezone: str | None) -> Instants:
    if timezone and len(local := np.flatnonzero(~found.is_utc & ~np.isnan(found.seconds))):
        offsets = _offsets(found.seconds[local], partial(_offset_at_local, ZoneInfo(timezone)))
        if np.isnan(offsets).any():
            problem = f"which clocks in {timezone} skipped or showed twice: add its UTC offset"
            raise holds(name, array, int(local[np.isnan(offsets).argmax()]), problem)
        found.seconds[local], found.is_utc[local] = found.seconds[local] - offsets, True
    return found


def _from_typed(array: pa.Array) -> Instants:
    kind = array.type
    ticks, rate = to_numpy(array, f"i{kind.byte_width}", 0), TICKS_A_SECOND[getattr(kind, "unit", "ms")]
    seconds = ticks * float(_DAY) if pa.types.is_date32(kind) else (whole := ticks // rate).astype(np.float64)
    fraction = np.zeros(len(array)) if pa.types.is_date32(kind) else (ticks - whole * rate) / rate
    if array.null_count:
        seconds[~to_numpy(array.is_valid(), bool, False)] = np.nan
    return Instants(seconds, fraction, np.full(len(array), bool(getattr(kind, "tz", None))), np.zeros(len(array)))


def _from_iso(text: pa.Array, with_offsets: bool) -> Instants | None:
    """The commonest forms, quickly."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            text[:8].cast(kind)  # pyarrow is slow to give up on a whole column
            found = _from_typed(text.cast(kind))
            if zone and with_offsets:
                shown = _from_typed(
                    pc.utf8_slice_codeunits(text, 0, len("2026-03-29 14:05:00")).cast(pa.timestamp("s"))
                )
                found = found._replace(offset=shown.seconds - found.seconds)
            return found
    return None


def _from_text(
    name: str, text: pa.Array, date_format: str | None, missing: Collection[str], with_offsets: bool
) -> Instants:
    year_last = _YEAR_LAST.fullmatch(date_format or "")
    own_format = None if year_last else date_format
    if not own_format and set(missing) <= set(MISSING) and (found := _from_iso(text, with_offsets)):
        return found
    text = pc.replace_substring(trimmed(text, missing), "−", "-")
    if not own_format and (found := _from_iso(text, with_offsets)):
        return found
    found = _from_typed(pa.nulls(len(text), pa.date32())) if own_format else _from_digits(name, text, year_last)
    unread = np.flatnonzero(np.isnan(found.seconds) & to_numpy(text.is_valid(), bool, False))
    for row, value in zip(unread.tolist(), text.take(unread).to_pylist() if len(unread) else (), strict=True):
        try:
            time = _from_one(value, own_format)
        except (ValueError, re.error):
            form = f"in the form {date_format!r}" if date_format else "in ISO 8601, such as 2026-03-29 14:05:00"
            raise holds(name, text, row, f"which is not a time {form}", _DATE_FORMAT) from None
        since = time.replace(tzinfo=None) - _EPOCH - (time.utcoffset() or timedelta())
        found.seconds[row], found.fraction[row] = since.days * _DAY + since.seconds, since.microseconds / 1e6
        found.is_utc[row], found.offset[row] = (
            time.tzinfo is not None,
            (time.utcoffset() or timedelta()).total_seconds(),
        )
    return found


def _from_digits(name: str, text: pa.Array, year_last: re.Match[str] | None) -> Instants:
    """A date in three numbers, with any time after it. Others are left as NaN."""
    is_read, groups = fields(text, _DATE + _TIME)

    def holds_text(group: str, pattern: str) -> NDArray[np.bool_]:
        return to_numpy(pc.match_substring_regex(groups[group], pattern), bool, False)

    a, b, c, hour, minute, second, fraction, zone_hours, zone_minutes = (
        numbers_in(group) for key, group in groups.items() if key not in ("mark", "half", "zone")
    )
    is_year_first, has_long_year = holds_text("a", "...."), holds_text("c", "....")
    is_settled = is_year_first | (has_long_year & (a == b))
    if year_last:
        is_settled |= holds_text("mark", re.escape(year_last[2])) & (has_long_year | (year_last[3] == "y"))
    if (is_read & ~is_settled).any():
        row = int((is_read & ~is_settled).argmax())
        raise holds(name, text, row, "in which the order of day, month and year is not certain", _DATE_FORMAT)
    day, month = (a, b) if year_last and year_last[1] == "d" else (b, a)
    year = np.where(has_long_year, c, c + np.where(c < 69, 2000, 1900))
    year, month, day = np.where(is_year_first, [a, b, c], [year, month, day])
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).view("M8[M]")
    first, following = (each.astype("M8[D]").view(np.int64) for each in (months, months + np.timedelta64(1, "M")))
    has_half = holds_text("half", ".")
    clock = 3600 * np.where(has_half, hour % 12 + 12 * holds_text("half", "[Pp]"), hour) + 60 * minute + second
    is_read = is_read & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    is_read &= (clock + fraction * (second < 60) <= _DAY) & ~(has_half & (hour > 12))
    offset = 3600 * zone_hours + 60 * np.copysign(zone_minutes, zone_hours)
    seconds = np.where(is_read, (first + day - 1) * _DAY + clock - offset, np.nan)
    return Instants(seconds, fraction.copy(), holds_text("zone", ".").copy(), offset)


def _from_one(value: str, date_format: str | None) -> datetime:
    if date_format:
        return datetime.strptime(value, date_format)
    if ordinal := re.fullmatch(r"(\d{4})-?(\d{3})([T ].*)?", value):
        found = date(int(ordinal[1]), 1, 1) + timedelta(int(ordinal[2]) - 1)
        value = f"{found}{ordinal[3] or ''}" if found.year == int(ordinal[1]) else value
    # Python would take any sign for the T, and a fraction of an hour or a minute for one of a second.
    form = re.fullmatch(r"(\d{4}-?(?:\d\d-?\d\d|W\d\d-?\d))(?:[T ]([\d:]+)([.,]\d+)? ?(Z|UTC|[+-][\d:]+)?)?", value)
    if form is None:
        raise ValueError(value)
    day, clock, fraction, zone = form.groups("")
    whole = datetime.fromisoformat(f"{day}T{clock or '00'}{zone.replace('UTC', 'Z')}")
    return whole + timedelta(seconds=float(f"0.{fraction[1:]}") * 60 ** (3 - len(clock.replace(":", "")) // 2))


def _offsets(seconds: NDArray[Any], at: Callable[[float], float]) -> NDArray[Any]:
    """From UTC, as Python's tables give them. pyarrow's own end in 2037."""

    def of_days(days: NDArray[np.int64]) -> NDArray[Any]:
        starts, ends = (np.array([at(day * _DAY + second) for day in days.tolist()]) for second in (0, _DAY - 1))
        return np.where(starts == ends, starts, np.nan)

    offsets = by_day(np.floor(seconds / _DAY), of_days)
    changing = np.flatnonzero(np.isnan(offsets) & ~np.isnan(seconds))
    distinct, places = np.unique(seconds[changing], return_inverse=True)
    offsets[changing] = np.array(list(map(at, distinct.tolist())))[places]
    return offsets


def _as_datetime(second: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(second, -6e10), 2.534e11))  # the years that Python knows


def _offset_at_local(zone: tzinfo, second: float) -> float:
    """NaN where the clocks skipped or repeated that time."""
    offset, other = (zone.utcoffset(_as_datetime(second).replace(fold=fold)) for fold in (0, 1))
    return offset.total_seconds() if offset is not None and offset == other else np.nan


def _offset_at_utc(zone: tzinfo | None, second: float) -> float:
    return (_as_datetime(second).replace(tzinfo=UTC).astimezone(zone).utcoffset() or timedelta()).total_seconds()
