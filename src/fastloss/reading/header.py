"""Finds the columns that the user asked for among a table's names, and its header among its first rows."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, Protocol

from ..convert.text import decimal_marks
from ..data.schema import listing
from ..errors import Advice, InputError

HEADER_ROWS = 100  # the header must be among these, unless the user gives its line
_TIME = re.compile(r"-?P[-\dT]|[-\d./]*[ T]?(days?,? )?\+?\d+:\d\d")

Row = tuple[int, list[str]]  # the line that it starts on, and its cells


def label(value: Any) -> str:
    """A cell as a name: without the spaces around it, and a whole number without its point."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def level_name(value: Any) -> str:
    """pandas writes 1 as 1.0 as soon as its column has a blank, and it is still the same level."""
    name = label(value)
    return re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", name) if name.endswith((".0", ",0")) else name


@lru_cache(4096)
def fold(name: str) -> str:
    """A name without what exports change at will: letter case, spacing and a byte-order mark."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold().split())


def expand(features: Sequence[str], header: Sequence[str], taken: Collection[str]) -> list[str]:
    """The features, each pattern replaced by the columns that it matches and nothing else has `taken`."""
    folded = [fold(name) for name in header]
    taken = {*taken, *map(fold, features), ""}
    names = []
    for feature in features:
        if "*" not in feature or fold(feature) in folded:
            names.append(feature)
            continue
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", fold(feature)))))
        found = [at for at, name in enumerate(folded) if name not in taken and pattern.fullmatch(name)]
        if not found and feature != "*":
            raise ValueError(f"no column matches {feature!r}; the columns are {listing(list(header))}")
        names += [label(header[at]) for at in found]
        taken.update(folded[at] for at in found)
    return names


def positions(wanted: Iterable[str], header: Sequence[str], source: str) -> dict[str, int]:
    """Where each wanted column stands. An exact match goes before a loose one."""
    loose: dict[str, list[int]] = {}
    for at, name in enumerate(header):
        loose.setdefault(fold(name), []).append(at)
    found = {}
    if absent := [name for name in wanted if fold(name) not in loose]:
        raise ValueError(f"{source} has no column {listing(absent)}; its columns are {listing(list(header), 40)}")
    for name in wanted:
        matches = [at for at in loose[fold(name)] if label(header[at]) == label(name)] or loose[fold(name)]
        if len(matches) > 1:
            raise ValueError(f"{source} has {len(matches)} columns called {name!r}; rename all but one")
        found[name] = matches[0]
    return found


class Wanted(Protocol):
    """What finding the header needs of a `Request`."""

    @property
    def columns(self) -> Sequence[str]: ...
    @property
    def targets(self) -> Sequence[str]: ...
    @property
    def categorical(self) -> Collection[str]: ...
    @property
    def options(self) -> Any: ...


def find_header(rows: Iterable[Row], wanted: Wanted) -> tuple[tuple[int, int], int]:
    """How like a header the likeliest of the top rows is, and its position among them.

    It is the first that holds the columns. A title may name one too, so a row with more words takes its
    place, unless an order stands between them.
    """
    names = {fold(name) for name in wanted.columns if "*" not in name}
    best, place, header, is_open = (-1, 0), 0, list[str](), True
    for at, (line, row) in enumerate(rows):
        if wanted.options.header not in (None, line):
            continue
        held = len(names.intersection(map(fold, row)))
        merit = held, sum(bool(cell.strip()) and not _is_number(cell) for cell in row) if held >= best[0] else 0
        if held > best[0] or (is_open and merit > best):
            best, place, header, is_open = merit, at, row, True
        elif is_open and _fills(row, header, wanted.columns, wanted):
            is_open = False
            if best[0] == len(names):
                break
    return best, place


def check_above(rows: Sequence[Row], header_at: int, wanted: Wanted, source: str) -> None:
    """Refuse to pass over a row that looks like an order, under this header or under an earlier one."""
    if (asked := wanted.options.header) is not None:
        if not rows or rows[header_at][0] != asked:
            raise InputError(f"{source} has no row that starts on line {asked}", Advice(": correct {}", "header"))
        return
    header, earlier = rows[header_at][1] if rows else [], list[str]()
    run: Counter[int] = Counter()  # by place, how many rows in a row have had a value there
    for line, row in rows[:header_at]:
        run = Counter({at: run[at] + 1 for at, cell in enumerate(row) if _is_value(cell.strip())})
        is_table = sum(map(_is_number, row)) > 1 or max(run.values(), default=0) > 2
        is_full = sum(map(bool, map(str.strip, row))) >= sum(map(bool, map(str.strip, header)))
        if (
            is_table
            or (is_full and _fills(row, header, wanted.columns, wanted))
            or _fills(row, earlier, wanted.targets, wanted)
        ):
            problem = (
                f"{source}, line {line} looks like an order, but the header is below it, on line {rows[header_at][0]}"
            )
            raise InputError(problem, Advice(". To pass over all above the header, give its line as {}", "header"))
        if fold(wanted.targets[0]) in map(fold, row):
            earlier = row


def _is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def _is_value(cell: str) -> bool:
    return _is_number(cell) or bool(_TIME.match(cell))


def _fills(row: list[str], header: list[str], columns: Iterable[str], wanted: Wanted) -> bool:
    """Whether the row has a value in some of those columns that are not categories, and a word in none."""
    names = set(map(fold, columns)) - set(map(fold, wanted.categorical))
    cells = [cell.strip() for name, cell in zip(header, row, strict=False) if fold(name) in names]
    values = [_is_value(cell) for cell in cells if cell.lower() not in wanted.options.missing]
    return bool(values) and all(values)
