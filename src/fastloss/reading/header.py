"""Finds a table's header among its first rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..convert.text import DURATION, decimal_marks
from ..errors import Advice, InputError
from .names import fold
from .request import Request

HEADER_ROWS = 100  # the header must be among these, unless the user gives its line
_TIME = re.compile(rf"{DURATION}|[-\d./]+[ T]\d+:\d")  # or a timestamp

Row = tuple[int, list[str]]  # the line that it starts on, and its cells


def find_header(rows: Iterable[Row], request: Request) -> tuple[tuple[int, int], int]:
    """How like a header the likeliest of the top rows is, and its position among them.

    It is the first that holds the columns. A title may name one too, so a row with more words takes its
    place, unless an order stands between them.
    """
    names = {fold(name) for name in request.columns if "*" not in name}
    best, place, header, is_open = (-1, 0), 0, list[str](), True
    for at, (line, row) in enumerate(rows):
        if request.options.header not in (None, line):
            continue
        held = len(names.intersection(map(fold, row)))
        merit = held, sum(bool(cell.strip()) and not _is_number(cell) for cell in row) if held >= best[0] else 0
        if held > best[0] or (is_open and merit > best):
            best, place, header, is_open = merit, at, row, True
        elif is_open and _fills(row, header, request.columns, request):
            is_open = False
            if best[0] == len(names):
                break
    return best, place


def check_above(rows: Sequence[Row], header_at: int, request: Request, source: str) -> None:
    """Refuse to pass over a row that looks like an order, under this header or under an earlier one."""
    if (asked := request.options.header) is not None:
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
            or (is_full and _fills(row, header, request.columns, request))
            or _fills(row, earlier, request.targets, request)
        ):
            problem = (
                f"{source}, line {line} looks like an order, but the header is below it, on line {rows[header_at][0]}"
            )
            raise InputError(problem, Advice(". To pass over all above the header, give its line as {}", "header"))
        if fold(request.targets[0]) in map(fold, row):
            earlier = row


def _is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def _is_value(cell: str) -> bool:
    return _is_number(cell) or bool(_TIME.match(cell))


def _fills(row: list[str], header: list[str], columns: Iterable[str], request: Request) -> bool:
    """Whether the row has a value in some of those columns that are not categories, and a word in none."""
    names = set(map(fold, columns)) - set(map(fold, request.categorical))
    cells = [cell.strip() for name, cell in zip(header, row, strict=False) if fold(name) in names]
    values = [_is_value(cell) for cell in cells if cell.lower() not in request.options.missing]
    return bool(values) and all(values)
