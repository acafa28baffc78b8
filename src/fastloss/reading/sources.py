"""From what the user passed as a source to its pieces."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .delimited import TextFile
from .encodings import settle_encodings
from .folders import Found, find_files
from .piece import Piece
from .request import Request
from .typed import ArrowFile, Frame, parquet_pieces

_PARQUET = (".parquet", ".pq", ".parq")
_ARROW = (".arrow", ".arrows", ".feather", ".ipc")
_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def pieces_of(source: Any, request: Request) -> list[Piece]:
    paths = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return [Frame(source)]
    pieces = [piece for path in paths for found in find_files(os.fspath(path)) for piece in _pieces_of_file(found)]
    settle_encodings([piece for piece in pieces if isinstance(piece, TextFile)], request)
    return pieces


def _pieces_of_file(found: Found) -> list[Piece]:
    suffix = Path(found.path).suffix.lower()
    if suffix in _PARQUET:
        return parquet_pieces(found)
    if suffix in _WORKBOOK:
        from .workbook import Workbook

        return [Workbook(found)]
    return [ArrowFile(found) if suffix in _ARROW else TextFile(found)]
