"""How values are written as text: missing ones, durations, and the marks within numbers."""

from __future__ import annotations

import re
from functools import lru_cache
from math import nan

MISSING = ("", "na", "n/a", "nan", "null", "-", "#n/a")
DURATION = r"^[-+−]?(\d+:\d|P[-+]?[\dT]|\d+ days?\b)"  # how one begins
GAPS = "[ '’\xa0\u202f\u2009]"  # between thousands, whichever mark is the decimal one


def grouped(decimal: str) -> str:
    """The pattern of a number with marks between its thousands."""
    mark = re.escape("," if decimal == "." else ".")
    return rf"^[+-]?[1-9]\d{{0,2}}(({mark}\d{{3}})+|({GAPS}\d{{3}})+)({re.escape(decimal)}\d*)?$"


def ungrouped(decimal: str) -> str:
    mark = re.escape(decimal)
    return rf"^[+-]?(\d+({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"


_READS = {mark: re.compile(f"{ungrouped(mark)}|{grouped(mark)}").match for mark in ".,"}


def decimal_marks(text: str) -> list[str]:
    """Those under which the text is a number."""
    text = text.strip().replace("−", "-")
    return [mark for mark, reads in _READS.items() if reads(text)]


@lru_cache(4096)
def rough_number(text: str) -> float:
    """NaN if it is none. Where the marks read both ways this guesses, so it is only for weighing evidence."""
    marks = decimal_marks(text)
    return float(re.sub(rf"[^-\deE{marks[0]}]", "", text.replace("−", "-")).replace(",", ".")) if marks else nan
