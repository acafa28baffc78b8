"""Goes back to a source for the lines or the values of a few rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..convert.arrow import plain
from ..convert.labels import label
from ..errors import check_legible
from .chunks import chunks_of, placing, watching
from .piece import Chunk, Piece
from .request import Request


def describe(
    pieces: Sequence[Piece], request: Request, rows: Sequence[int], columns: Sequence[str] = ()
) -> list[tuple[str, ...]]:
    """For rows of the input: the values in `columns`, or else the line, with the file if there are several."""
    has_several = len({piece.name for piece in pieces}) > 1
    wanted = tuple(dict.fromkeys([*request.columns, *columns]))
    request = replace(request, columns=wanted, text_columns=request.text_columns.union(columns))
    found: dict[int, tuple[str, ...]] = {}
    waiting, seen = sorted(rows, reverse=True), 0
    for piece in (each for each in pieces if waiting):
        with watching(piece):
            for chunk in (load() for load in chunks_of(piece, request)):
                while waiting and (row := waiting[-1] - seen) < chunk.rows:
                    with placing(piece, chunk):
                        texts = tuple(_text(piece, chunk, each, row) for each in columns)
                    found[waiting.pop()] = texts or (f"{piece.name}, " * has_several + chunk.line(row),)
                seen += chunk.rows
                if not waiting:
                    break
    return [found[row] for row in rows]


def _text(piece: Piece, chunk: Chunk, column: str, row: int) -> str:
    value = plain(column, chunk.columns[column][row : row + 1])[0].as_py()
    text = "" if value is None else label(value)
    check_legible(column, text, piece.doubtful, lambda: row)
    return text
