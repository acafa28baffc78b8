"""A model for others to use: as text to read, and as one SQL expression that DuckDB and PostgreSQL both run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from ..show.text import visible
from .terms import WEEKDAYS, Factor, Level, Term, parts_of

_WITH_OFFSET = "(.*:[0-9.]+) ?([-+Z]|UTC).*"
_FIELDS = {"hour": "HOUR", "weekday": "ISODOW", "week": "WEEK", "month": "MONTH"}


class Summand(NamedTuple):
    term: Term
    weights: Mapping[Level, float]  # by level; a term without levels has the one level ()
    baseline: Level | None = None
    has_every_level: bool = False  # typed weights do not, so a level that they leave out adds 0


def formula(summands: Sequence[Summand], intercept: float | None, timezone: str | None) -> str:
    products, notes = [] if intercept is None else [(intercept, "")], []
    for term, weights, baseline, _ in summands:
        for level, weight in weights.items():
            tests = [f"[{each.name}={part}]" for each, part in zip(term.categories, parts_of(level), strict=True)]
            if level == baseline:
                notes.append(f"The baseline of {term.name} is {' '.join(tests)}, which adds nothing.")
            else:
                products.append((weight, "".join(f" * {each}" for each in (*term.numbers, *tests))))
    lines = [
        f"{'-' if weight < 0 else '+'} {_digits(abs(weight))}{factors}" for weight, factors in products or [(0, "")]
    ]
    lines = [f"predicted = {lines[0].removeprefix('+ ')}", *(f"  {each}" for each in lines[1:])]
    if any(each.term.categories for each in summands):
        notes.insert(0, "A bracket is 1 where it holds, and else 0.")
    notes += [f"Times are read on the clock of {timezone}."] * bool(timezone)
    return "\n".join(map(visible, lines + [""] * bool(notes) + notes))


def sql(summands: Sequence[Summand], intercept: float | None, timezone: str | None) -> str:
    lines = [] if intercept is None else [_number(intercept)]
    for term, weights, _, has_every_level in summands:
        weight = _lookup(
            term.categories, [(parts_of(level), each) for level, each in weights.items()], timezone, "\n    "
        )
        if term.categories and not has_every_level:
            is_known = " AND ".join(f"{_quoted(each.column)} IS NOT NULL" for each in term.categories)
            weight = f"CASE WHEN {is_known} THEN COALESCE({weight}, 0) END"
        lines.append(" * ".join([weight, *(_value(each) for each in term.factors if not each.has_levels)]))
    return "(" + "\n  + ".join(lines or ["0"]) + ")"


def _lookup(
    factors: Sequence[Factor], weights: Iterable[tuple[tuple[str, ...], float]], timezone: str | None, indent: str
) -> str:
    """The weight of a row's levels. A CASE has no ELSE, so an unseen level gives NULL."""
    if not factors:
        return _number(next(iter(weights))[1])
    by_level: dict[str, list[tuple[tuple[str, ...], float]]] = {}
    for parts, weight in weights:
        by_level.setdefault(parts[0], []).append((parts[1:], weight))
    subject, tests = _tests(factors[0], list(by_level), timezone)
    results = (_lookup(factors[1:], each, timezone, indent + "  ") for each in by_level.values())
    branches = "".join(f"{indent}WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True))
    return f"CASE{' ' * bool(subject)}{subject}{branches} END" if branches else "NULL"


def _tests(factor: Factor, levels: list[str], timezone: str | None) -> tuple[str, list[str]]:
    """What stands after CASE, and what after WHEN for each level."""
    text = f"CAST({_quoted(factor.column)} AS TEXT)"
    if factor.width:
        value, width = _value(factor), Decimal(factor.width)
        return "", [
            f"{value} >= {_number(float(each))} AND {value} < {_number(float(Decimal(each) + width))}"
            for each in levels
        ]
    if factor.function == "date":
        return f"CAST({_clock_time(factor.column, timezone)} AS DATE)", [f"DATE {_literal(each)}" for each in levels]
    if factor.function:
        keys = [WEEKDAYS.index(each) + 1 if factor.function == "weekday" else int(each) for each in levels]
        return f"EXTRACT({_FIELDS[factor.function]} FROM {_clock_time(factor.column, timezone)})", list(map(str, keys))
    lowered = [each.lower() for each in levels]
    if set(lowered) <= {"true", "false"} and len(set(lowered)) == len(levels):
        return f"LOWER(TRIM({text}))", list(map(_literal, lowered))
    if any(re.fullmatch("-?[0-9]+", each) for each in levels):  # 1.0 is the level 1
        return rf"REGEXP_REPLACE(TRIM({text}), '^(-?[0-9]+)[.,]0$', '\1')", list(map(_literal, levels))
    return f"TRIM({text})", list(map(_literal, levels))


def _value(factor: Factor) -> str:
    """A duration that the database holds as a bare number could be in any unit, so it gives NULL."""
    column = _quoted(factor.column)
    text = f"CAST({column} AS TEXT)"
    if factor.is_duration:
        seconds = f"CAST(EXTRACT(EPOCH FROM CAST({text} AS INTERVAL)) AS DOUBLE PRECISION)"
        return f"CASE WHEN {text} ~ '.*[:A-Zd].*' THEN {seconds} / 60 END"
    return (
        f"CAST({text if factor.width else column} AS DOUBLE PRECISION)"  # by way of text, 0.7 stays on its bin's edge
    )


def _clock_time(column: str, timezone: str | None) -> str:
    """The column's type is not known here, so its text tells whether it has an offset."""
    text = f"CAST({_quoted(column)} AS TEXT)"
    as_shown = rf"CAST(REGEXP_REPLACE({text}, '{_WITH_OFFSET}', '\1') AS TIMESTAMP)"
    if timezone is None:
        return as_shown
    moved = f"CAST({_quoted(column)} AS TIMESTAMPTZ) AT TIME ZONE {_literal(timezone)}"
    return f"CASE WHEN {text} ~ '{_WITH_OFFSET}' THEN {moved} ELSE {as_shown} END"


def _digits(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _number(value: float) -> str:
    """With an exponent, DuckDB takes it for a float rather than a decimal of limited range."""
    return _digits(value) + "e0" * ("e" not in _digits(value))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
