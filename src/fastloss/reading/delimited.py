"""CSV and its relatives.

Each block goes first to pyarrow, with every column's type declared. A block that pyarrow refuses, or
might have misread, goes to the `csv` module, which is slower but tells what is wrong and on which line.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import Advice, InputError
from . import textblocks
from .arrow import may_be_blank
from .header import HEADER_ROWS, likeliest, positions
from .missing import MISSING_SPELLINGS
from .numbers import Evidence
from .piece import Chunk, Piece, naming
from .request import Request
from .textblocks import BadRecord, is_blank, records
from .totals import not_an_order, totals_row

_DELIMITERS = ";,\t|"  # a file of one column gets the first, which leaves its decimal commas whole


class _Layout(NamedTuple):
    encoding: str
    delimiter: str
    header: list[str]
    header_lines: int  # lines, and bytes of UTF-8, up to the first row
    header_bytes: int
    line_bytes: float


class TextFile(Piece):
    def __init__(self, path: str) -> None:
        self.name, self._path = path, os.path.abspath(path)
        self._known_layout: _Layout | None = None
        self._known_decimal: str | None = None
        self._line_counts: tuple[int, ...] = ()

    def header(self, request: Request) -> list[str]:
        return self._layout(request).header

    def rough_rows(self, request: Request) -> float:
        size = os.path.getsize(self._path) * (6 if textblocks.is_compressed(self._path) else 1)
        return size / self._layout(request).line_bytes

    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        layout = self._layout(request)
        places = self._positions(request)
        decimal = request.options.decimal or self._decimal(request, places)
        last, index = b"", -1
        for number, data in enumerate(self._blocks(layout)):
            yield partial(self._chunk, request, places, decimal, number, data)
            if data[:4096].strip(b" \r\n" + layout.delimiter.encode()):
                last, index = data, number
        self._check_last_row(layout, last, index)

    def _blocks(self, layout: _Layout) -> Iterator[bytes]:
        with naming(self.name, UnicodeError):
            yield from textblocks.blocks(
                self._path, layout.encoding, layout.header_bytes, layout.delimiter, _named_width(layout)
            )

    def _layout(self, request: Request) -> _Layout:
        """The delimiter and the header are those that show the columns which the user asked for."""
        if self._known_layout is None:
            with naming(self.name, UnicodeError):
                encoding = request.options.encoding or textblocks.guess_encoding(self._path)
                lines = textblocks.first_lines(self._path, encoding, 2 * HEADER_ROWS)
            head = b"".join(lines)
            if not head.removeprefix(b"\xef\xbb\xbf").strip():
                raise ValueError(f"{self.name} is empty")
            choices = []
            for delimiter in request.options.delimiter or [d for d in _DELIMITERS if d == ";" or d.encode() in head]:
                with suppress(BadRecord):
                    rows = list(itertools.islice(records(head, delimiter, checked=False), HEADER_ROWS))
                    merit, at = likeliest([cells for *_, cells in rows], request.columns)
                    choices.append((merit, delimiter, *rows[at][1:]))
            if not choices:
                raise ValueError(f"cannot read {self.name}: its first lines are not those of a table")
            _, delimiter, count, header = max(choices, key=lambda choice: choice[0])
            size = sum(map(len, lines[:count]))
            self._known_layout = _Layout(encoding, delimiter, header, count, size, len(head) / len(lines))
        return self._known_layout

    def _positions(self, request: Request) -> dict[str, int]:
        layout = self._layout(request)
        try:
            return positions(request.columns, layout.header, self.name)
        except ValueError as error:
            advice = None
            if not "".join(layout.header).isascii():
                advice = Advice(f". It was read as {layout.encoding}; if the names look garbled, set {{}}", "encoding")
            elif len(layout.header) == 1:
                advice = Advice(". If those are several columns, set {}", "delimiter")
            raise InputError(str(error), advice) from None

    def _decimal(self, request: Request, places: dict[str, int]) -> str:
        """Read on until some number shows which mark is the decimal one: as a rule, on the first lines."""
        if self._known_decimal is None:
            layout = self._layout(request)
            evidence = Evidence(self.name, point_by_default=layout.delimiter == ",")
            numbers = {name: places[name] for name in request.number_columns}
            for number, data in enumerate(self._blocks(layout) if numbers else ()):
                if b"." in data or (b'"' if layout.delimiter == "," else b",") in data:
                    for name, column in self._parse(layout, numbers, [{}], ".", number, data).items():
                        evidence.weigh(name, column)
                    if evidence.is_enough:
                        break
            self._known_decimal = evidence.verdict()
        return self._known_decimal

    def _chunk(self, request: Request, places: dict[str, int], decimal: str, number: int, data: bytes) -> Chunk:
        layout = self._layout(request)
        as_text = {places[name] for name in request.text_columns}
        floats = {places[name]: pa.float64() for name in request.number_columns if places[name] not in as_text}
        # The target may be a duration, and any number may have thousands marks; then they are read as text.
        but_target = {at: kind for at, kind in floats.items() if at != places[request.targets[0]]}
        columns = self._parse(layout, places, [floats, but_target, {}], decimal, number, data)
        rows = len(next(iter(columns.values())))
        starts = _Starts(partial(self._lines_before, layout, number), data, layout.delimiter)
        return Chunk(columns, rows, starts.line, decimal)

    def _parse(
        self,
        layout: _Layout,
        places: dict[str, int],
        attempts: list[dict[int, pa.DataType]],
        decimal: str,
        number: int,
        data: bytes,
    ) -> dict[str, pa.Array]:
        wanted = sorted(set(places.values()))
        try:
            columns = _by_pyarrow(data, layout, wanted, attempts, decimal) or _by_csv_module(data, layout, wanted)
        except BadRecord as fault:
            line, problem = fault.args
            raise ValueError(f"{self.name}, line {self._lines_before(layout, number) + line} {problem}") from None
        return {name: columns[at] for name, at in places.items()}

    def _lines_before(self, layout: _Layout, block: int) -> int:
        """Counted only when a line must be named, so that reading need not count."""
        counts = self._line_counts
        if len(counts) < block:
            unseen = itertools.islice(self._blocks(layout), len(counts), 2 * block)
            counts = self._line_counts = (*counts, *map(textblocks.line_count, unseen))
        return layout.header_lines + sum(counts[:block])

    def _check_last_row(self, layout: _Layout, data: bytes, number: int) -> None:
        data = data.rstrip(b" \r\n" + layout.delimiter.encode())
        with suppress(BadRecord):
            tail = list(records(data[-4096:], layout.delimiter, checked=False))
            if (at := totals_row([cells for *_, cells in tail])) is not None:
                lines_after = tail[-1][1] - tail[at][0]
                line = self._lines_before(layout, number) + textblocks.line_count(data) + 1 - lines_after
                raise not_an_order(f"{self.name}, line {line}")


class _Starts:
    """The line on which each of a block's rows starts."""

    def __init__(self, lines_before: Callable[[], int], data: bytes, delimiter: str) -> None:
        self._lines_before, self._data, self._delimiter = lines_before, data, delimiter

    @cached_property
    def _firsts(self) -> list[int]:
        before = self._lines_before()
        rows = records(self._data, self._delimiter, checked=False)
        return [before + first for first, _, cells in rows if not is_blank(cells)]

    def line(self, row: int) -> str:
        return f"line {self._firsts[row]}"


def _named_width(layout: _Layout) -> int:
    return max((at + 1 for at, name in enumerate(layout.header) if name.strip()), default=0)


def _by_pyarrow(
    data: bytes, layout: _Layout, wanted: list[int], attempts: list[dict[int, pa.DataType]], decimal: str
) -> dict[int, pa.Array] | None:
    first_line = re.split(rb"[\r\n]", data[: textblocks.HEAD_BYTES].lstrip(b"\r\n"), maxsplit=1)[0]
    width = len(next(records(first_line, layout.delimiter, checked=False), (0, 0, layout.header))[2])
    if width < _named_width(layout):
        return None
    beyond = range(len(layout.header), width)  # trailing separators: these cells must be empty
    names = list(map(str, range(width)))
    for types in attempts:
        declared = {names[at]: types.get(at, pa.string()) for at in wanted} | {names[at]: pa.null() for at in beyond}
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(data),
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pa.csv.ParseOptions(delimiter=layout.delimiter),
                pa.csv.ConvertOptions(
                    column_types=declared,
                    include_columns=list(declared),
                    null_values=MISSING_SPELLINGS,
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            continue
        if table.column(0).num_chunks != 1:
            break
        columns = {at: table.column(names[at]).chunk(0) for at in wanted}
        quotes_sound = b'"' not in data or _quotes_are_sound(data, layout.delimiter, table.num_rows)
        return columns if quotes_sound and not _may_have_blank_rows(list(columns.values())) else None
    return None


def _quotes_are_sound(data: bytes, delimiter: str, rows: int) -> bool:
    """pyarrow lets a quote that is never closed swallow the lines after it, without a word."""
    data = data.rstrip(b"\r\n")
    if rows != textblocks.line_count(data) + 1 or f'{delimiter} "'.encode() in data:
        return False
    last_line = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :] + b"\n"
    return not any(cells[-1].endswith("\n") for *_, cells in records(last_line, delimiter, checked=False) if cells)


def _may_have_blank_rows(columns: list[pa.Array]) -> bool:
    """An empty row is no order, but one that only lacks the wanted values is. It takes all cells to tell."""
    if any(column.null_count == 0 and not pa.types.is_string(column.type) for column in columns):
        return False
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank &= may_be_blank(column)
    return bool(blank.any())


def _by_csv_module(data: bytes, layout: _Layout, wanted: list[int]) -> dict[int, pa.Array]:
    least, most = _named_width(layout), len(layout.header)
    rows = [(line, cells) for line, _, cells in records(data, layout.delimiter) if not is_blank(cells)]
    # Where rows may end in an empty value, one more cell need not be a mere trailing separator.
    ends_empty = any(len(cells) == most and not cells[-1].strip() for _, cells in rows)
    for line, cells in rows:
        if len(cells) < least or (len(cells) > most and (ends_empty or not is_blank(cells[most:]))):
            hint = "; a decimal comma must be in quotes" * (len(cells) > most and layout.delimiter == ",")
            raise BadRecord(line, f"has {len(cells)} values, but the header has {least}{hint}")
    return {at: pa.array([cells[at] for _, cells in rows], pa.string()) for at in wanted}
