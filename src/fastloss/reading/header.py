"""Finds a table's header among its first rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..convert.labels import fold
from ..convert.text import DURATION, decimal_marks, rough_number
from ..errors import Advice, InputError
from .request import Request

HEADER_ROWS = 100  # the header must be among these, unless the user gives its line
_TIMESTAMP = r"[-\d./]+[ T]\d+:\d"
_TIME = re.compile(f"{DURATION}|{_TIMESTAMP}")
_WORD = re.compile(r"(?<!\w)([^\W\d]{3,}|[^\W\d\0-\x7f]{2})(?!\w)")
_YEAR = re.compile(r"(19|20)\d\d")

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
        elif is_open and _fills(row, header, request):
            is_open = False
            if best[0] == len(names):
                break
    return best, place


def check_above(rows: Sequence[Row], header_at: int, request: Request, source: str) -> None:
    """Refuse to pass over a row that looks like an order, under this header or under an earlier one.

    `rows` go on past the header, if anything stands above it.
    """
    if (asked := request.options.header) is not None:
        if not rows or rows[header_at][0] != asked:
            raise InputError(f"{source} has no row that starts on line {asked}", Advice(": correct {}", "header"))
        return
    if not header_at:
        return
    (header_line, header), earlier = rows[header_at], list[str]()
    orders = [[cell.strip() for cell in row] for _, row in rows[header_at + 1 :]]
    run: Counter[int] = Counter()  # by place, how many rows in a row have had a value there
    for line, row in rows[:header_at]:
        values = [at for at, cell in enumerate(row) if _is_value(cell.strip()) and not _is_dateline(row, at, orders)]
        run = Counter({at: run[at] + 1 for at in values})
        is_table = sum(_is_number(row[at]) for at in values) > 1 or max(run.values(), default=0) > 2
        is_full = sum(map(bool, map(str.strip, row))) >= sum(map(bool, map(str.strip, header)))
        if (
            is_table
            or (is_full and (_fills(row, header, request) or _lines_up(row, header, orders, request)))
            or any(_is_value(row[at].strip()) for at in _places(earlier, request.columns, request) if at < len(row))
            or _resembles(row, header, orders, request)
        ):
            problem = f"{source}, line {line} looks like an order, but the header is below it, on line {header_line}"
            raise InputError(problem, Advice(". To pass over all above the header, give its line as {}", "header"))
        if _places(row, request.columns, request):
            earlier = row


def _resembles(row: list[str], header: list[str], orders: list[list[str]], request: Request) -> bool:
    """Whether a row is like the orders under the header, though it may be narrower or lack some values."""
    cells = {at: cell for at, cell in enumerate(map(str.strip, row)) if cell.lower() not in request.options.missing}
    if any(
        _is_title(cell, _column(orders, at)) for at, cell in cells.items() if not any(cell in each for each in orders)
    ):
        return False
    targets = _places(header, request.targets, request)
    if any(_is_in_range(cell, _column(orders, place)) for at, cell in cells.items() for place in (at, *targets)):
        return True
    alike = [_shape(cell) in map(_shape, _column(orders, at)) for at, cell in cells.items() if not _is_number(cell)]
    return len(alike) > 1 and all(alike)


def _lines_up(row: list[str], header: list[str], orders: list[list[str]], request: Request) -> bool:
    """Whether it has a number where one is read, and another cell shaped like those under it, whatever its words."""
    cells = {at: cell for at, cell in enumerate(map(str.strip, row)) if re.search(r"\d", cell)}
    places = _places(header, request.columns, request)
    numbers = {at for at in places if at in cells and _is_in_range(cells[at], _column(orders, at))}
    alike = {
        at for at, cell in cells.items() if not _is_number(cell) and _shape(cell) in map(_shape, _column(orders, at))
    }
    return bool(numbers and alike)


def _is_dateline(row: list[str], at: int, orders: list[list[str]]) -> bool:
    """Whether the cell is a year or a timestamp after a caption, as in `Year,2026`."""
    cell, caption = row[at].strip(), row[at - 1].strip() if at else ""
    is_date = _YEAR.fullmatch(cell) or re.match(_TIMESTAMP, cell)
    return bool(is_date) and _is_title(caption, _column(orders, at - 1)) and not any(caption in each for each in orders)


def _column(orders: list[list[str]], at: int) -> list[str]:
    return [cells[at] for cells in orders if at < len(cells) and cells[at]]


def _is_title(cell: str, column: list[str]) -> bool:
    """Whether it has a word, and does not stand above names or notes, which could be any words."""
    words = [each for each in column if _WORD.search(each)]
    is_free = len(set(words)) > max(0.8 * len(words), 2)
    return bool(_WORD.search(cell)) and not _is_value(cell) and (cell.endswith(":") or not is_free)


def _is_in_range(cell: str, column: list[str]) -> bool:
    size = abs(rough_number(cell))
    return not _YEAR.fullmatch(cell) and any(size <= 4 * abs(rough_number(each)) for each in column)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "1", cell)


def _is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def _is_value(cell: str) -> bool:
    return _is_number(cell) or bool(_TIME.match(cell))


def _places(header: list[str], columns: Iterable[str], request: Request) -> list[int]:
    """Of those of the columns that are not categories."""
    names = set(map(fold, columns)) - set(map(fold, request.categorical))
    return [at for at, name in enumerate(header) if fold(name) in names]


def _fills(row: list[str], header: list[str], request: Request) -> bool:
    """Whether the row has a value in some column that is read as numbers or times, and a word in none."""
    cells = [row[at].strip() for at in _places(header, request.columns, request) if at < len(row)]
    values = [_is_value(cell) for cell in cells if cell.lower() not in request.options.missing]
    return bool(values) and all(values)
