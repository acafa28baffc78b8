"""Conditions that pick rows, such as `km<100` and `weekday(placed)!=Sun`. They are parsed, never run."""

from __future__ import annotations

import operator
import re
from contextlib import suppress
from datetime import date, datetime
from typing import Literal, NamedTuple

from ..convert.labels import level_name
from ..convert.text import MISSING, ungrouped
from ..data.terms import WEEKDAYS, IsColumn, Term, parse_term

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}

_SIGN = re.compile("|".join(COMPARISONS))
_RANGES = {"hour": range(24), "week": range(1, 54), "month": range(1, 13)}


class Condition(NamedTuple):
    term: Term
    sign: str
    kind: Literal["number", "function", "time", "text"]  # what the term is compared as
    value: float | str  # a time in seconds since 1970, a date in days, and a weekday from 0
    is_quoted: bool = False  # so that it is meant letter for letter, whatever it looks like
    names_a_column: bool = False


def split_condition(text: str, is_column: IsColumn) -> tuple[str, str, str]:
    """The term, the sign and the value. A column's name may hold a sign too."""
    cuts = [(text[: sign.start()].strip(), sign[0], text[sign.end() :].strip()) for sign in _SIGN.finditer(text)]
    if not cuts or not cuts[0][0]:
        hint = "; equality is ==" * ("=" in text)
        raise ValueError(f"cannot read the condition {text!r}: write a term, one of < <= > >= == !=, and a value{hint}")
    return next((cut for cut in reversed(cuts) if is_column(cut[0])), cuts[0])


def parse_condition(text: str, is_column: IsColumn, has_levels: IsColumn) -> Condition:
    name, sign, value = split_condition(text, is_column)
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and value[0] not in value[1:-1]
    try:
        if not is_quoted and re.search(r"[<>=]|^['\"]", value):
            raise ValueError("give each comparison as a condition of its own, and put text with a sign in quotes")
        term = parse_term(name, is_column)
        compared = _compared(term, sign, value[1:-1] if is_quoted else value, is_quoted, has_levels)
        return Condition(term, sign, *compared, is_quoted, not is_quoted and is_column(value))
    except ValueError as error:
        raise ValueError(f"cannot use the condition {text!r}: {error}") from None


def _compared(
    term: Term, sign: str, value: str, is_quoted: bool, has_levels: IsColumn
) -> tuple[Literal["number", "function", "time", "text"], float | str]:
    first, is_equality = term.factors[0], sign in ("==", "!=")
    if len(term.factors) > 1:
        if term.categories or any(map(has_levels, term.numbers)):
            raise ValueError("compare each category on its own")
        return "number", _number(value)
    if first.function:
        return "function", _key(first.function, value, is_equality)
    if not is_quoted and value.lower() in MISSING and not (value and has_levels(first.column)):
        raise ValueError("a missing value cannot be compared; `missing` leaves such rows out")
    if not (is_equality and (is_quoted or has_levels(first.column))) and (seconds := _time(value)) is not None:
        return "time", seconds
    if not is_equality:
        return "number", _number(value)
    if not (is_quoted or has_levels(first.column)):
        with suppress(ValueError):
            if abs(number := _number(value)) < 2**53:  # longer ids are told apart only as text
                return "number", number
    if not is_quoted and re.search(r",|^\d+[./]\d+[./]\d+", value):
        raise ValueError("it takes one value: a number with a decimal point, a date as 2026-03-29, or text in quotes")
    return "text", level_name(value)


def _number(value: str) -> float:
    digits = {"true": "1", "false": "0"}.get(value.lower(), value)
    if not re.match(ungrouped("."), digits) and digits.lower().lstrip("+-") != "inf":
        raise ValueError(f"{value!r} is neither a number with a decimal point, nor a time such as 2026-03-29")
    return float(digits)


def _time(value: str) -> float | None:
    if not re.match(r"\d{4}-\d\d-\d\d", value):
        return None
    if (time := datetime.fromisoformat(value)).tzinfo:
        raise ValueError("times are compared on the orders' own clock, so leave the offset out")
    return (time - datetime(1970, 1, 1)).total_seconds()


def _key(function: str, value: str, is_equality: bool) -> float:
    if function == "weekday":
        if value.title() not in WEEKDAYS:
            raise ValueError(f"a weekday is one of {', '.join(WEEKDAYS)}")
        return WEEKDAYS.index(value.title())
    if function == "date":
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            raise ValueError("a date is written as 2026-03-29")
        return (date.fromisoformat(value) - date(1970, 1, 1)).days
    number, values = _number(value), _RANGES.get(function)
    if is_equality and values and number not in values:
        raise ValueError(f"{function} counts from {values[0]} to {values[-1]}")
    return number
