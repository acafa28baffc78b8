"""The notation for features and groups: `km`, `bin(km,0.5)`, `hour(placed)`, `km:zone`. It is parsed, never run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import TypeAlias

ROW = "row()"  # a column that every source has: each row's position in the input
TIME_PARTS = ("hour", "weekday", "week", "month", "date")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MOST_FACTORS = 8
OWN_OFFSETS = "their own offsets"  # the clock of times that show their offsets from UTC, but no zone

Level: TypeAlias = str | tuple[str, ...]  # a tuple where a term crosses several categories
IsColumn: TypeAlias = Callable[[str], bool]

_CALL = re.compile(rf"\s*({'|'.join(['bin', *TIME_PARTS])})\s*\((.+)\)\s*", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Factor:
    """A column as it is, or a function of one. Every function gives levels."""

    column: str
    has_levels: bool = False
    function: str | None = None
    width: str | None = None  # of a bin, as a decimal
    is_duration: bool = field(default=False, compare=False)  # in the orders of a fit; only SQL needs to know

    def __post_init__(self) -> None:
        if self.function not in (None, "bin", *TIME_PARTS) or (self.function and not self.has_levels):
            raise ValueError(f"there is no term {self.function!r}")
        if self.function == "bin":
            object.__setattr__(self, "width", _plain_width(self.column, str(self.width)))

    @property
    def name(self) -> str:
        if self.function is None:
            return self.column
        return f"{self.function}({self.column}{f',{self.width}' if self.width else ''})"

    @property
    def is_time(self) -> bool:
        return self.function in TIME_PARTS


@dataclass(frozen=True)
class Term:
    """A product. Its numbers multiply, and its categories make one category of the combinations that occur."""

    factors: tuple[Factor, ...]

    @classmethod
    def of_column(cls, column: str, has_levels: bool = False) -> Term:
        return cls((Factor(column, has_levels),))

    @cached_property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        return tuple(factor.column for factor in self.factors if not factor.has_levels)

    @cached_property
    def categories(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.has_levels)

    def with_levels_in(self, has_levels: IsColumn) -> Term:
        return Term(tuple(replace(each, has_levels=True) if has_levels(each.column) else each for each in self.factors))

    def weight_names(self, levels: Iterable[Level]) -> list[str]:
        """Such as "km:zone=North" and "zone=North:hour(t)=17"."""
        names = (factor.name.replace("%", "%%") + "=%s" * factor.has_levels for factor in self.factors)
        return list(map(":".join(names).__mod__, levels))


def parts_of(level: Level) -> tuple[str, ...]:
    """One for each of a term's categories."""
    return (level,) if isinstance(level, str) else level


def level_text(level: Level) -> str:
    return level if isinstance(level, str) else ":".join(level)


def reads_like_a_term(name: str) -> bool:
    return ":" in name or "=" in name or bool(_CALL.fullmatch(name))


def parse_term(text: str, is_column: IsColumn) -> Term:
    """A column whose name reads like a term is that column."""
    term, level = parse_weight_name(text, is_column)
    return term if level is None else Term.of_column(text)


def parse_weight_name(text: str, is_column: IsColumn) -> tuple[Term, Level | None]:
    """Where no reading has only known columns, the plainest is given, so that the caller can name the unknown one."""
    if not reads_like_a_term(text) or is_column(text):
        return Term.of_column(text), None
    if text.count(":") > 2 * MOST_FACTORS:
        raise ValueError(f"{text!r:.80} is no column, and a term may have at most {MOST_FACTORS} factors")
    found = _factors(text, is_column) or _factors(text, lambda name: bool(name) and not reads_like_a_term(name))
    if not found:
        return Term.of_column(text), None
    if len(found) > MOST_FACTORS:
        raise ValueError(f"{text!r:.80} has over {MOST_FACTORS} factors, which is the limit")
    levels = tuple(level for _, level in found if level is not None)
    return Term(tuple(factor for factor, _ in found)), (levels[0] if len(levels) == 1 else levels or None)


def _factors(text: str, is_column: IsColumn) -> list[tuple[Factor, str | None]]:
    """Each with its level, if it has one. Columns and levels may hold the signs too, so each cut is tried."""
    for end in reversed([sign.start() for sign in re.finditer(r"[:=]|\Z", text)]):
        if (factor := _factor(text[:end], is_column)) is None:
            continue
        sign, rest = text[end : end + 1], text[end + 1 :]
        if sign == "=":
            factor = replace(factor, has_levels=True)
            for colon in re.finditer(":", rest):
                if others := _factors(rest[colon.end() :], is_column):
                    return [(factor, rest[: colon.start()]), *others]
            return [(factor, rest)]
        if (others := _factors(rest, is_column) if sign else []) or not sign:
            return [(factor, None), *others]
    return []


def _factor(text: str, is_column: IsColumn) -> Factor | None:
    if is_column(text.strip()):
        return Factor(text.strip())
    if not (call := _CALL.fullmatch(text)):
        return None
    function, column, width = call[1].lower(), call[2], None
    if function == "bin":
        column, width = column.rsplit(",", 1) if "," in column else (column, "")
    return Factor(column.strip(), True, function, width) if is_column(column.strip()) else None


def _plain_width(column: str, width: str) -> str:
    """So that bin(km,.50) and bin(km,0.5) name the same weights."""
    is_number = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?\s*", width, re.ASCII)
    if not is_number or not 1e-15 <= float(width) <= 1e15 or len(Decimal(width).normalize().as_tuple().digits) > 7:
        raise ValueError(
            f"a bin of {column!r} needs a width above 0 with up to 7 digits, as in bin({column},0.5), not {width!r}"
        )
    return f"{Decimal(width).normalize():f}"
