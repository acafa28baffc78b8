"""Columns of numbers, typed or written out, as floats with NaN for what is missing."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..data.batch import BadValue
from ..errors import Advice, InputError
from .arrow import converted, holds, is_text, plain, to_numpy
from .missing import trimmed

_GAPS = "[ '’\xa0\u202f\u2009]"  # between thousands, whichever mark is the decimal one
_SHAPES = bytes.maketrans(b"23456789", b"11111111")


def _grouped(decimal: str) -> str:
    """The pattern of a number with marks between its thousands."""
    mark = re.escape("," if decimal == "." else ".")
    return rf"^[+-]?[1-9]\d{{0,2}}(({mark}\d{{3}})+|({_GAPS}\d{{3}})+)({re.escape(decimal)}\d*)?$"


def _ungrouped(decimal: str) -> str:
    mark = re.escape(decimal)
    return rf"^[+-]?(\d+({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"


class Evidence:
    """Decides between decimal points and commas by the numbers that read only one way."""

    def __init__(self, source: str, point_by_default: bool = False) -> None:
        self._source, self._point_by_default = source, point_by_default
        self._votes = {".": 0, ",": 0}
        self._either_way: tuple[str, str] | None = None

    @property
    def is_enough(self) -> bool:
        return any(self._votes.values())

    def weigh(self, name: str, column: pa.Array) -> None:
        for start in range(0, len(column), 256):
            texts = column[start : start + 256].to_pylist()
            # Numbers of one shape read alike, so only the first of each is looked at.
            shapes = [text.encode().translate(_SHAPES) for text in texts]
            for shape, count in Counter(shapes).items():
                if b"." in shape or b"," in shape:
                    self._weigh(name, texts[shapes.index(shape)].strip().replace("−", "-"), count)
            if self.is_enough:
                return

    def _weigh(self, name: str, text: str, count: int) -> None:
        marks = [mark for mark, reads in _READS.items() if reads(text)]
        if len(marks) == 1 or (marks and self._point_by_default and "." in text):
            self._votes[marks[0]] += count
        elif marks:
            self._either_way = self._either_way or (name, text)

    def verdict(self) -> str:
        if self._either_way and not self.is_enough:
            name, text = self._either_way
            raise InputError(
                f"{self._source}: {text!r} in column {name!r} may have a decimal mark or a thousands mark, and no "
                "other number tells which",
                Advice(": set {} to '.' or ','", "decimal"),
            )
        return "," if self._votes[","] > self._votes["."] else "."


_READS = {mark: re.compile(f"{_ungrouped(mark)}|{_grouped(mark)}").match for mark in ".,"}


def to_numbers(name: str, array: pa.Array, decimal: str | None, may_be_duration: bool) -> NDArray[Any]:
    array = plain(array)
    kind = array.type
    if pa.types.is_float64(kind):
        return to_numpy(array, np.float64, np.nan)
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        from .times import typed_minutes

        return typed_minutes(array)
    if pa.types.is_decimal(kind):  # by way of text, which rounds correctly
        array, decimal = array.cast(pa.string()), None
    if is_text(array):
        return _from_text(name, trimmed(array), decimal, may_be_duration)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)
    hint = "; for the time between two timestamps, use Between" * (may_be_duration and pa.types.is_temporal(kind))
    raise BadValue(name, 0, f"has the type {kind}, not numbers{hint}")


def _from_text(name: str, text: pa.Array, decimal: str | None, may_be_duration: bool) -> NDArray[Any]:
    import pyarrow.compute as pc

    if may_be_duration and pc.any(pc.match_substring_regex(text, r"\d:\d|^-?P[\dT]|\d days?\b")).as_py():
        from .times import text_minutes

        return text_minutes(name, text)

    if (
        text.null_count < len(text)
        and pc.all(pc.match_substring_regex(text, "^(true|false)$", ignore_case=True)).as_py()
    ):
        return to_numpy(text.cast(pa.bool_()).cast(pa.float64()), np.float64, np.nan)

    def fault(row: int) -> BadValue:
        other = "," if decimal != "," else "."
        if _READS[other](value := text[row].as_py()) or _READS[decimal or "."](value):
            known = f" when the decimal mark is {decimal!r}" if decimal else ""
            return holds(name, text, row, f"which is not a number{known}", Advice("; {} sets that mark", "decimal"))
        advice = None if may_be_duration else Advice("; if the column has levels, name it in {}", "categorical")
        return holds(name, text, row, "which is not a number", advice)

    digits = pc.replace_substring(text, "−", "-")
    if decimal:
        bare = pc.replace_substring(digits, "," if decimal == "." else ".", "")
        bare = pc.replace_substring_regex(bare, _GAPS, "")
        digits = pc.if_else(pc.match_substring_regex(digits, _grouped(decimal)), bare, digits)
    if decimal == ",":  # a point that is left is out of place, and must not parse
        digits = pc.replace_substring(pc.replace_substring(digits, ".", "?"), ",", ".")
    return to_numpy(converted(lambda part: part.cast(pa.float64()), digits, fault), np.float64, np.nan)
