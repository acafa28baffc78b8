"""A piece's rows as the user counts them: with the columns that its folders name, and without dropped totals."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..convert.labels import fold
from ..convert.numbers import to_numbers
from ..convert.text import ungrouped
from ..errors import BadValue, InputError
from .names import positions
from .piece import Chunk, Load, Piece, naming
from .request import Request
from .totals import MOST_COLUMNS, Rows, TotalsFinder


def header_of(piece: Piece, request: Request) -> list[str]:
    """Its own columns, and then those that only its folders name."""
    own = piece.header(request)
    folded = set(map(fold, own)) if piece.found.partitions else ()
    return own + [key for key in piece.found.partitions if fold(key) not in folded]


def chunks_of(piece: Piece, request: Request) -> Iterator[Load]:
    if request.options.totals == "drop" and piece.totals is None:
        finder = finder_for(piece, request)
        for number, rows in _summable_chunks(piece, request):
            finder.add(number, rows)
        piece.totals = finder.rows_to_drop()
    for number, load in enumerate(_all_chunks(piece, request)):
        totals = (piece.totals or {}).get(number)
        yield partial(_without, load, totals) if totals else load


def finder_for(piece: Piece, request: Request) -> TotalsFinder:
    return TotalsFinder(piece.name, partial(_summable_chunks, piece, request))


def summable(piece: Piece, request: Request, chunk: Chunk, converted: Mapping[str, Any]) -> Rows | None:
    """The numbers in which to look for totals. Some columns may be `converted` already."""
    if not (chunk.cells and chunk.rows):
        return None
    partitions = set(map(fold, piece.found.partitions))
    names = dict.fromkeys([*request.targets, *request.number_columns])
    columns = [
        converted[name]
        if name in converted
        else to_numbers(name, chunk.columns[name], chunk.decimal, request.options.missing, lenient=True)
        for name in [n for n in names if n in request.number_columns and fold(n) not in partitions][:MOST_COLUMNS]
    ]
    return Rows(chunk, [np.asarray(column, np.float64) for column in columns]) if columns else None


@contextmanager
def watching(piece: Piece) -> Iterator[None]:
    """If the file changes, that is the cause to report, whatever else goes wrong."""
    piece.check_unchanged()
    try:
        yield
    except ValueError:
        piece.check_unchanged()
        raise
    piece.check_unchanged()


@contextmanager
def placing(piece: Piece, chunk: Chunk) -> Iterator[None]:
    """Name the file and the line of a bad value."""
    try:
        with naming(piece.name, OverflowError):
            yield
    except BadValue as fault:
        raise fault.at(piece.name + (f", {chunk.line(fault.row)}" if chunk.rows else "")) from None


def _all_chunks(piece: Piece, request: Request) -> Iterator[Load]:
    header, count = header_of(piece, request), len(piece.header(request))
    try:
        places = positions(request.columns, header, piece.name)
    except ValueError as error:
        raise InputError(str(error), piece.advice(request)) from None
    constants: dict[str, Any] = {}
    for name in [name for name, at in places.items() if at >= count]:
        value = piece.found.partitions[header[places.pop(name)]]
        # A folder's name has a decimal point, whatever mark its files have.
        is_number = (
            name in request.number_columns and name not in request.categorical and re.match(ungrouped("."), value or "")
        )
        constants[name] = float(value) if value and is_number else value
    for load in piece.chunks(request, places or {"": 0}):
        yield partial(_with_constants, load, constants) if constants else load


def _summable_chunks(piece: Piece, request: Request) -> Iterator[tuple[int, Rows]]:
    for number, load in enumerate(_all_chunks(piece, request)):
        if not (chunk := load()).cells:
            return
        with placing(piece, chunk):
            rows = summable(piece, request, chunk, {})
        if rows:
            yield number, rows


def _with_constants(load: Load, constants: Mapping[str, Any]) -> Chunk:
    chunk = load()
    return chunk._replace(
        columns={**chunk.columns, **{name: pa.repeat(v, chunk.rows) for name, v in constants.items()}}
    )


def _without(load: Load, rows: list[int]) -> Chunk:
    chunk = load()
    return chunk.take(np.delete(np.arange(chunk.rows), rows))
