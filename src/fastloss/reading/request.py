"""What a piece is asked for: some columns, and the options that settle what a file leaves open."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ..convert.labels import level_name
from ..convert.text import MISSING
from ..engine.threads import positive_count


@dataclass(frozen=True)
class Between:
    """A target that is the minutes from one timestamp column to another."""

    start: str
    end: str

    def __str__(self) -> str:
        return f"{self.start}..{self.end}"


@dataclass(frozen=True)
class Options:
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    timezone: str | None = None
    header: int | None = None
    totals: str | None = None
    date_format: str | None = None
    missing_values: Any = ()

    @cached_property
    def missing(self) -> tuple[str, ...]:
        """All the spellings of a missing value, in lower case."""
        given = [self.missing_values] if np.isscalar(self.missing_values) else self.missing_values
        return (*MISSING, *(level_name(each).lower() for each in (() if given is None else given)))

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if (mark := self.delimiter) is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise ValueError(f"delimiter must be one character, such as ';', not {mark!r}")
        if self.header is not None:
            positive_count(self.header, "header, a line number,")
        if self.totals not in (None, "drop", "keep"):
            raise ValueError(f"totals must be 'drop' or 'keep', not {self.totals!r}")
        if self.date_format is not None and not {"%Y", "%y", "%G"} & set(re.findall("%.", str(self.date_format))):
            raise ValueError(
                f"date_format must be one for strptime, such as '%d.%m.%Y %H:%M', not {self.date_format!r}"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise ValueError(f"unknown encoding {self.encoding!r}; try 'utf-8' or 'cp1252'") from None
        try:
            _ = self.timezone and ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown timezone {self.timezone!r}; use a name such as 'Europe/Berlin'") from None


@dataclass(frozen=True)
class Request:
    """The columns to take from a piece, under the user's names."""

    options: Options
    columns: tuple[str, ...]  # until the header is known, patterns too
    targets: tuple[str, ...] = ()
    categorical: Mapping[str, Sequence[str] | None] = field(default_factory=dict)  # with any listed levels
    text_columns: frozenset[str] = frozenset()  # those, and all others whose spelling matters
    has_patterns: bool = False  # whether some features will be named by the header alone
    number_columns: tuple[str, ...] = ()  # that are used as numbers, even if they are read as text
