"""Columns of numbers, typed or written out, as floats with NaN for what is missing. Durations count in minutes."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import Advice, BadValue
from .arrow import as_arrow, converted, holds, is_text, plain, to_numpy, trimmed
from .text import DURATION, GAPS, MISSING, decimal_marks, grouped, ungrouped


def column_numbers(name: str, column: Any) -> NDArray[Any]:
    """Of a whole column of any kind."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        raise BadValue(name, 0, f"has the type {column.dtype}, not numbers")
    array = as_arrow(name, column)
    parts, first = [np.empty(0, bool)], 0
    for chunk in getattr(array, "chunks", [array]):
        try:
            parts.append(to_numbers(name, chunk))
        except BadValue as fault:
            raise BadValue(name, first + fault.row, fault.fault, fault.advice) from None
        first += len(chunk)
    return parts[1] if len(parts) == 2 else np.concatenate(parts)


def to_numbers(
    name: str, array: pa.Array, decimal: str | None = None, missing: Collection[str] = MISSING, lenient: bool = False
) -> NDArray[Any]:
    """Without a `decimal` mark, text must hold plain numbers. If `lenient`, words count as missing."""
    kind = (array := plain(name, array)).type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        return _without_codes(to_numpy(array, f"{letter}{kind.byte_width}", np.nan), decimal, missing)
    if pa.types.is_boolean(kind):
        return to_numpy(array, bool, np.nan)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(kind):  # by way of text, which rounds correctly
        return to_numbers(name, array.cast(pa.string()).cast(pa.float64()), decimal, missing)
    if is_text(array):
        return _from_text(name, trimmed(array, missing), decimal, missing, lenient)
    if pa.types.is_duration(kind) or pa.types.is_time(kind) or pa.types.is_interval(kind):
        from .durations import typed_minutes

        return typed_minutes(name, array)
    hint = "; for the time between two timestamps, use Between" * pa.types.is_temporal(kind)
    raise BadValue(name, 0, f"has the type {kind}, not numbers{hint}")


def _from_text(name: str, text: pa.Array, decimal: str | None, missing: Collection[str], lenient: bool) -> NDArray[Any]:
    import pyarrow.compute as pc

    nothing = pa.nulls(len(text), text.type)
    if pc.any(is_duration := pc.match_substring_regex(text, DURATION)).as_py():
        from .durations import text_minutes

        return text_minutes(name, pc.if_else(is_duration, text, nothing) if lenient else text)

    digits = pc.replace_substring(text, "−", "-")
    if pc.any(pc.match_substring_regex(text, "^(true|false)$", ignore_case=True)).as_py():
        for word, digit in (("true", "1"), ("false", "0")):
            digits = pc.replace_substring_regex(digits, f"(?i)^{word}$", digit)
    if decimal:
        bare = pc.replace_substring(digits, "," if decimal == "." else ".", "")
        bare = pc.replace_substring_regex(bare, GAPS, "")
        digits = pc.if_else(pc.match_substring_regex(digits, grouped(decimal)), bare, digits)
    if decimal == ",":  # a point that is left is out of place, and must not parse
        digits = pc.replace_substring(pc.replace_substring(digits, ".", "?"), ",", ".")
    if lenient:
        digits = pc.if_else(pc.match_substring_regex(digits, ungrouped(".")), digits, nothing)
    floats = converted(lambda part: part.cast(pa.float64()), digits, lambda row: _fault(name, text, row, decimal))
    return _without_codes(to_numpy(floats, np.float64, np.nan), decimal, missing)


def _without_codes(values: NDArray[Any], decimal: str | None, missing: Collection[str]) -> NDArray[Any]:
    """A number that stands for a missing value, such as -999, may also be typed, or written as -999.0."""
    plain_number = r"-?\d+([.,]\d+)?" if decimal == "," else r"-?\d+(\.\d+)?"
    codes = [
        float(each.replace(",", ".")) for each in missing if each not in MISSING and re.fullmatch(plain_number, each)
    ]
    if not codes:
        return values
    return np.where(
        np.isin(values, np.array(codes, values.dtype if values.dtype.kind == "f" else float)), np.nan, values
    )


def _fault(name: str, text: pa.Array, row: int, decimal: str | None) -> BadValue:
    if decimal_marks(value := text[row].as_py()):
        known = f" when the decimal mark is {decimal!r}" if decimal else ""
        return holds(name, text, row, f"which is not a number{known}", Advice("; {} sets that mark", "decimal"))
    sample, advice = text.drop_null()[:1000].to_pylist(), None
    words = [each for each in sample if not decimal_marks(each)]
    if 2 * len(words) <= len(sample) and not value[0].isdigit():
        advice = Advice("; if it stands for a missing value, name it in {}", "missing_values")
    elif 2 * len(words) > len(sample) and len(set(words)) <= 20 + 0.8 * len(words) and value[0].isalpha():
        advice = Advice("; if the column has levels, name it in {}", "categorical")
    hint = "; for the time between two timestamps, use Between" * bool(re.match(r"\d+[-./]\d+[-./]\d+", value))
    return holds(name, text, row, f"which is not a number{hint}", advice)
