"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from ..data.schema import listing
from ..errors import Advice, InputError
from .header import HEADER_ROWS, label, likeliest, positions
from .numbers import Evidence
from .piece import Chunk, Piece, naming
from .request import Request
from .totals import not_an_order, totals_row
from .typed import from_cells


class Workbook(Piece):
    """The sheet that holds the asked-for columns. It is parsed once: a sheet has at most a million rows."""

    def __init__(self, path: str) -> None:
        self.name, self._path = path, os.path.abspath(path)
        self._found: tuple[list[str], list[tuple[int, list[Any]]]] | None = None

    def header(self, request: Request) -> list[str]:
        return self._table(request)[0]

    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        header, rows = self._table(request)
        places = positions(request.columns, header, self.name)
        cells = {name: [None if row[at] == "" else row[at] for _, row in rows] for name, at in places.items()}
        evidence = Evidence(self.name)
        for name in request.number_columns:
            if texts := [cell for cell in cells[name] if isinstance(cell, str)]:
                evidence.weigh(name, pa.array(texts))
        decimal = request.options.decimal or evidence.verdict()
        columns = {name: from_cells(cells[name], None if name in request.text_columns else decimal) for name in cells}
        yield partial(Chunk, columns, len(rows), lambda row: f"line {rows[row][0]}", decimal)

    def rough_rows(self, request: Request) -> float:
        return 0  # streaming would not help

    def _table(self, request: Request) -> tuple[list[str], list[tuple[int, list[Any]]]]:
        """The header, and the rows under it that are not empty, with the numbers that the sheet shows."""
        if self._found is None:
            rows = self._sheet(request)
            at = likeliest(_first_rows(rows), request.columns)[1]
            numbered = itertools.islice(enumerate(rows, 1), at + 1, None)
            body = [(number, row) for number, row in numbered if any(str(cell).strip() for cell in row)]
            if (total := totals_row([list(map(str, row)) for _, row in body[-50:]])) is not None:
                raise not_an_order(f"{self.name}, line {body[-50:][total][0]}")
            self._found = list(map(label, rows[at])) if rows else [], body
        return self._found

    def _sheet(self, request: Request) -> list[list[Any]]:
        with naming(self.name, CalamineError), CalamineWorkbook.from_path(self._path) as book:
            names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if (asked := request.options.sheet) is not None:
                if asked not in names and str(asked).isdecimal():
                    asked = int(asked)
                if asked not in names and asked not in range(len(names)):
                    raise ValueError(f"{self.name} has no sheet {asked!r}; its sheets are {listing(names)}")
                names = [asked if isinstance(asked, str) else names[asked]]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
        held = {name: likeliest(_first_rows(rows), request.columns)[0][0] for name, rows in sheets.items()}
        fullest = [name for name in names if held[name] == max(held.values())]
        if len(fullest) > 1 and held[fullest[0]] >= sum("*" not in name for name in request.columns):
            problem = f"{self.name} has these columns on the sheets {listing(fullest)}"
            raise InputError(problem, Advice("; choose one with {}", "sheet"))
        return sheets[fullest[0]] if fullest else []


def _first_rows(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(label, row)) for row in rows[:HEADER_ROWS]]
