"""CSV and its relatives.

Each block goes first to pyarrow, with every column's type declared. A block that pyarrow refuses, or
might have misread, goes to the `csv` module, which is slower but tells what is wrong and on which line.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from ..convert.arrow import is_text, to_numpy
from ..convert.frames import stored_indexes
from ..convert.labels import fold
from ..errors import Advice
from . import textblocks
from .header import HEADER_ROWS, check_above, find_header
from .marks import Evidence
from .piece import Chunk, File, Load, naming
from .request import Request
from .textblocks import BadRecord, is_blank, records

_DELIMITERS = ";,\t|"  # a file of one column gets the first, which leaves its decimal commas whole
_FIRST_LINES = 12  # that are kept, to show the decimal mark
_LEVELS = pa.dictionary(pa.int32(), pa.string())


class _Layout(NamedTuple):
    delimiter: str
    header: list[str]
    header_lines: int  # lines, and bytes of UTF-8, up to the first row
    header_bytes: int
    line_bytes: float
    first_lines: bytes  # under the header


class TextFile(File):
    encoding = "utf-8"
    _known_layout: _Layout | None = None
    _known_decimal: str | None = None
    _line_counts: tuple[int, ...] = ()

    def header(self, request: Request) -> list[str]:
        return self._layout(request).header

    def indexes(self) -> Collection[str]:
        return stored_indexes(self._known_layout.header if self._known_layout else ())

    def rough_rows(self, request: Request) -> float:
        size = os.path.getsize(self.path) * (6 if textblocks.is_compressed(self.path) else 1)
        return size / self._layout(request).line_bytes

    def advice(self, request: Request) -> Advice | None:
        if not "".join(header := self.header(request)).isascii():
            return Advice(f". It was read as {self.encoding}; if the names look garbled, set {{}}", "encoding")
        return Advice(". If those are several columns, set {}", "delimiter") if len(header) == 1 else None

    def words_that_matter(self, request: Request) -> list[bytes]:
        """The first levels, and the columns' names if the user gave not all of them; as yet undecoded."""
        layout, names = self._find_layout(request, "latin-1"), set(map(fold, request.categorical))
        with suppress(BadRecord):
            data = next(self._blocks(layout, "latin-1", textblocks.HEAD_BYTES), b"")
            places = [at for at, name in enumerate(layout.header) if fold(name) in names]
            rows = records(data, layout.delimiter, checked=False) if places else ()
            words = [cells[at] for *_, cells in rows for at in places if at < len(cells)]
            return [word.encode("latin-1") for word in layout.header * request.has_patterns + words]
        return []

    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        layout = self._layout(request)
        decimal = request.options.decimal or self._decimal(request, places)
        as_text = {at: pa.string() for name, at in places.items() if name in request.text_columns}
        levels = {at: _LEVELS for name, at in places.items() if name in request.categorical}
        # Durations and thousands marks are read as text.
        types = [dict.fromkeys(places.values(), kind) | as_text | levels for kind in (pa.float64(), pa.string())]
        types.insert(1, types[0] | {at: pa.string() for name, at in places.items() if name in request.targets})
        for number, data in enumerate(self._blocks(layout, self.encoding)):
            yield partial(self._chunk, layout, places, types, request.options.missing, decimal, number, data)

    def _blocks(self, layout: _Layout, encoding: str, size: int = 0) -> Iterator[bytes]:
        with naming(self.name, UnicodeError):
            yield from textblocks.blocks(
                self.path, encoding, layout.header_bytes, layout.delimiter, _named_width(layout), size
            )

    def _layout(self, request: Request) -> _Layout:
        self._known_layout = self._known_layout or self._find_layout(request, self.encoding)
        return self._known_layout

    def _find_layout(self, request: Request, encoding: str) -> _Layout:
        """The delimiter and the header are those that show the columns which the user asked for."""
        with naming(self.name, UnicodeError):
            lines = textblocks.first_lines(self.path, encoding, (request.options.header or HEADER_ROWS) + 20)
        head = b"".join(lines)
        if not head.removeprefix(b"\xef\xbb\xbf").strip():
            raise ValueError(f"{self.name} is empty")
        merits: dict[str, tuple[tuple[int, int], int]] = {}
        delimiters = request.options.delimiter or [d for d in _DELIMITERS if d.encode() in head]
        for delimiter in delimiters if request.options.delimiter else dict.fromkeys([*delimiters, ";"]):
            if delimiter not in delimiters and any(merit > (len(request.columns), 1) for merit, _ in merits.values()):
                break
            rows = itertools.islice(records(head, delimiter, checked=False), request.options.header or HEADER_ROWS)
            merits[delimiter] = find_header(((line, cells) for line, _, cells in rows), request)
        delimiter = max(merits, key=lambda each: (merits[each][0], each == ";"))
        at = merits[delimiter][1]
        top = list(itertools.islice(records(head, delimiter, checked=False), None if at else 1))
        check_above([(line, cells) for line, _, cells in top], at, request, self.name)
        _, count, header = top[at]
        first_lines = b"".join(lines[count : count + _FIRST_LINES])
        return _Layout(delimiter, header, count, sum(map(len, lines[:count])), len(head) / len(lines), first_lines)

    def _decimal(self, request: Request, places: Mapping[str, int]) -> str:
        """Read on until some number shows which mark is the decimal one: as a rule, on the first lines."""
        if self._known_decimal is None:
            layout = self._layout(request)
            evidence = Evidence(self.name, point_by_default=layout.delimiter == ",")
            numbers = {name: at for name, at in places.items() if name in request.number_columns}
            for texts in self._texts_with_marks(layout, list(numbers.values())) if numbers else ():
                for name, column in zip(numbers, texts, strict=True):
                    evidence.weigh(name, column)
                if evidence.is_enough:
                    break
            self._known_decimal = evidence.verdict()
        return self._known_decimal

    def _texts_with_marks(self, layout: _Layout, places: list[int]) -> Iterator[list[list[str]]]:
        """Some columns as text: on the first lines, and then in each block that may have a point or a comma there."""
        rows = [cells for *_, cells in records(layout.first_lines, layout.delimiter, checked=False)]
        yield [[cells[at] for cells in rows if at < len(cells)] for at in places]
        with suppress(BadRecord):  # it is met again, and named, when the rows are read
            for data in self._blocks(layout, self.encoding, 2048):
                if b"." in data or (b'"' if layout.delimiter == "," else b",") in data:
                    columns = _parsed(data, layout, [dict.fromkeys(places, pa.string())], (), ".")
                    yield [_with_marks(columns[at]) for at in places]

    def _chunk(
        self,
        layout: _Layout,
        places: Mapping[str, int],
        types: list[dict[int, pa.DataType]],
        missing: Collection[str],
        decimal: str,
        number: int,
        data: bytes,
    ) -> Chunk:
        lines_before = partial(self._lines_before, layout, number)
        try:
            columns = _parsed(data, layout, types, missing, decimal)
        except BadRecord as fault:
            raise ValueError(f"{self.name}, line {lines_before() + fault.args[0]} {fault.args[1]}") from None
        rows = _Rows(lines_before, data, layout.delimiter, len(next(iter(columns.values()))))
        return Chunk({name: columns[at] for name, at in places.items()}, rows.count, rows.line, decimal, rows.cells)

    def _lines_before(self, layout: _Layout, block: int) -> int:
        """Counted only when a line must be named, so that reading need not count."""
        counts = self._line_counts
        if len(counts) < block:
            unseen = itertools.islice(self._blocks(layout, self.encoding), len(counts), 2 * block)
            counts = self._line_counts = (*counts, *map(textblocks.line_count, unseen))
        return layout.header_lines + sum(counts[:block])


class _Rows:
    """A block's rows one by one, for the few that must be named or looked at."""

    def __init__(self, lines_before: Callable[[], int], data: bytes, delimiter: str, count: int) -> None:
        self._lines_before, self._data, self._delimiter, self.count = lines_before, data, delimiter, count

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        return textblocks.line_starts(self._data)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b, cells in records(self._data, self._delimiter, checked=False) if not is_blank(cells)]

    def _span(self, row: int) -> tuple[int, int]:
        return (row + 1, row + 1) if len(self._starts) == self.count + 1 else self._spans[row]

    def line(self, row: int) -> str:
        return f"line {self._lines_before() + self._span(row)[0]}"

    def cells(self, row: int) -> list[str]:
        first, last = self._span(row)
        data = self._data[self._starts[first - 1] : self._starts[last]]
        if b'"' in data:
            return [cell.strip() for cell in next(records(data, self._delimiter, checked=False))[2]]
        return list(map(str.strip, data.decode(errors="replace").split(self._delimiter)))


def _with_marks(column: pa.Array) -> list[str]:
    text = column.buffers()[2].to_pybytes() if len(column) else b""
    return list(column.to_pylist()) if b"." in text or b"," in text else []


def _parsed(
    data: bytes, layout: _Layout, types: list[dict[int, pa.DataType]], missing: Collection[str], decimal: str
) -> dict[int, pa.Array]:
    return _by_pyarrow(data, layout, types, missing, decimal) or _by_csv_module(data, layout, list(types[0]))


def _named_width(layout: _Layout) -> int:
    return max((at + 1 for at, name in enumerate(layout.header) if name.strip()), default=0)


def _by_pyarrow(
    data: bytes, layout: _Layout, attempts: list[dict[int, pa.DataType]], missing: Collection[str], decimal: str
) -> dict[int, pa.Array] | None:
    first_line = re.split(rb"[\r\n]", data[: textblocks.HEAD_BYTES].lstrip(b"\r\n"), maxsplit=1)[0]
    width = len(next(records(first_line, layout.delimiter, checked=False), (0, 0, layout.header))[2])
    if width < _named_width(layout):
        return None
    beyond = range(len(layout.header), width)  # trailing separators: these cells must be empty
    names = list(map(str, range(width)))
    for types in attempts:
        declared = {names[at]: kind for at, kind in types.items()} | {names[at]: pa.null() for at in beyond}
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(data),
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pa.csv.ParseOptions(delimiter=layout.delimiter),
                pa.csv.ConvertOptions(
                    column_types=declared,
                    include_columns=list(declared),
                    null_values=[*missing, *map(str.upper, missing), "NaN", "Null"],  # others go the slower way
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            continue
        if table.column(0).num_chunks != 1:
            break
        columns = {at: table.column(names[at]).chunk(0) for at in types}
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
    if any(column.null_count == 0 and pa.types.is_floating(column.type) for column in columns):
        return False
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank &= _may_be_blank(column)
    return bool(blank.any())


def _may_be_blank(array: pa.Array) -> Any:
    """It needs no `pyarrow.compute`, whose import takes as long as reading half a million rows."""
    if pa.types.is_dictionary(array.type):
        return _may_be_blank(array.dictionary)[to_numpy(array.indices, np.int32, 0)]
    if not is_text(array):
        return np.isnan(to_numpy(array, np.float64, np.nan))
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int32)[array.offset : array.offset + len(array) + 1]
    text = np.frombuffer(data or b" ", np.uint8)
    first, second = (text[np.minimum(starts[:-1] + at, len(text) - 1)] for at in (0, 1))
    spaced = ((first <= 32) & ((second <= 32) | (np.diff(starts) == 1))) | (first == 0xC2) | (second == 0xC2)
    return spaced | (starts[1:] == starts[:-1])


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
