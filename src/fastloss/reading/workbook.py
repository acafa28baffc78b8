"""Excel and OpenDocument workbooks, through calamine."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ..convert.arrow import from_cells
from ..convert.labels import label
from ..data.schema import listing
from ..errors import Advice, BadValue, InputError
from .formulas import unstored_formulas
from .header import HEADER_ROWS, check_above, find_header
from .marks import Evidence
from .piece import Chunk, File, Load, naming
from .request import Request


class Workbook(File):
    """The sheet that holds the asked-for columns. It is parsed once: a sheet has at most a million rows."""

    _sheet: str | None = None
    _header: list[str]
    _header_line: int
    _rows: list[list[Any]]  # under the header

    def header(self, request: Request) -> list[str]:
        if self._sheet is None:
            sheet, rows = self._choose_sheet(request)
            top = _top(rows, request)
            at = find_header(top, request)[1]
            check_above(top, at, request, self.name)
            self._header, self._header_line, self._rows = top[at][1] if top else [], top[at][0] if top else 0, rows
            self._sheet = sheet
        return self._header

    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        sums = self._unstored_sums(request, places)
        lines = [line for line in self._filled_lines() if line not in sums]
        cells = {name: [self._rows[line - 1][at] for line in lines] for name, at in places.items()}
        evidence = Evidence(self.name)
        for name, column in cells.items():
            if CellError in (kinds := set(map(type, column))):
                column[:] = (None if type(cell) is CellError else cell for cell in column)
            if name in request.number_columns and kinds & {datetime.time, datetime.date, datetime.datetime}:
                self._restore_durations(column, places[name], lines)
            if name in request.number_columns and str in kinds:
                evidence.weigh(name, [cell for cell in column if type(cell) is str])
        decimal = request.options.decimal or evidence.verdict()
        columns = {
            name: from_cells(name, cells[name], decimal if name in request.number_columns else None) for name in cells
        }
        yield partial(
            Chunk,
            columns,
            len(lines),
            lambda row: f"line {lines[row]}",
            decimal,
            lambda row: _texts(self._rows[lines[row] - 1]),
        )

    def _filled_lines(self) -> list[int]:
        rows = list(enumerate(self._rows[self._header_line :], self._header_line + 1))
        lines = [line for line, row in rows if float in map(type, row) or any(_texts(row))]
        if lines and self.path.lower().endswith((".xls", ".ods")):
            # Here calamine may show an error, or a formula with no stored result, as empty text. So are a form's
            # spare rows shown, but those come after the orders.
            lines = sorted({*lines, *(line for line, row in rows if line < lines[-1] and "" in row)})
        return lines

    def _choose_sheet(self, request: Request) -> tuple[str, list[list[Any]]]:
        with naming(self.name, CalamineError), CalamineWorkbook.from_path(self.path) as book:
            sheets = {each.name: each.visible for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
            names = [name for name, visible in sheets.items() if visible == SheetVisibleEnum.Visible]
            if (asked := request.options.sheet) is not None:
                if asked not in sheets and str(asked).isdecimal() and int(asked) < len(names):
                    asked = names[int(asked)]
                if asked not in sheets:
                    raise ValueError(f"{self.name} has no sheet {asked!r}; its sheets are {listing(names)}")
                names = [str(asked)]
            read = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True, empty_as_none=True
                )
                for name in names
            }
        held = {name: find_header(_top(rows, request), request)[0][0] for name, rows in read.items()}
        fullest = [name for name in names if held[name] == max(held.values())]
        if len(fullest) > 1 and held[fullest[0]] >= sum("*" not in name for name in request.columns):
            problem = f"{self.name} has these columns on the sheets {listing(fullest)}"
            raise InputError(problem, Advice("; choose one with {}", "sheet"))
        return (fullest[0], read[fullest[0]]) if fullest else ("", [])

    def _restore_durations(self, column: list[Any], at: int, lines: list[int]) -> None:
        """calamine shows a time below zero as one before midnight, and one past a day as a date in 1900."""
        import fastexcel

        with naming(self.name, fastexcel.FastExcelError):
            sheet = fastexcel.read_excel(self.path).load_sheet(
                self._sheet or 0,
                header_row=None,
                skip_rows=0,
                use_columns=lambda each: each.absolute_index == at,
                dtypes="duration",
            )
            durations = sheet.to_arrow().column(0).to_pylist()
        for row, cell in enumerate(column):
            if isinstance(cell, datetime.time) or (
                isinstance(cell, datetime.date) and cell.year in (1900, 1904) and cell.month < 5
            ):
                duration = durations[lines[row] - 1]
                column[row] = cell if duration is None else duration

    def _unstored_sums(self, request: Request, places: Mapping[str, int]) -> set[int]:
        """The lines of totals to drop whose formulas have no stored result. Any other such formula is an error."""
        sums = set()
        for line, columns, is_sum in unstored_formulas(self.path, self._sheet, self.name):
            for name in (name for name, at in places.items() if at in columns and line > self._header_line):
                if not (is_sum and request.options.totals == "drop"):
                    problem = "holds a formula with no stored result: open the workbook in a spreadsheet, and save it"
                    raise BadValue(name, 0, problem).at(f"{self.name}, line {line}")
                sums.add(line)
        return sums


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else cell.value if type(cell) is CellError else label(cell) for cell in row]


def _top(rows: list[list[Any]], request: Request) -> list[tuple[int, list[str]]]:
    return list(enumerate(map(_texts, rows[: request.options.header or HEADER_ROWS]), 1))
