"""From what the user passed as a source to its pieces."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any

from .delimited import TextFile
from .piece import Piece
from .typed import ArrowFile, Frame, parquet_pieces

_PARQUET = (".parquet", ".pq", ".parq")
_ARROW = (".arrow", ".arrows", ".feather", ".ipc")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def pieces_of(source: Any) -> list[Piece]:
    if isinstance(source, str | os.PathLike):
        return [piece for path in _files(os.fspath(source)) for piece in _pieces_of_file(path)]
    if isinstance(source, list | tuple) and source and all(isinstance(each, str | os.PathLike) for each in source):
        return [piece for each in source for piece in pieces_of(each)]
    return [Frame(source)]


def _files(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    found = []
    for match in [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True):
        if os.path.isdir(match):
            inside = [path.relative_to(match) for path in Path(match).rglob("*") if not path.is_dir()]
            # Writers leave markers, checksums and locks beside the data.
            found += [os.path.join(match, p) for p in inside if not any(n[0] in "._~" for n in p.parts)]
        elif os.path.isfile(match):
            found.append(match)
        else:
            raise ValueError(f"{match} is not an ordinary file; save what it gives to a file first")
    if not found:
        raise ValueError(f"no file matches {pattern!r}")
    return sorted(dict.fromkeys(map(os.path.normpath, found)), key=_counting_order)


def _counting_order(path: str) -> tuple[list[Any], str]:
    """So that part-2 comes before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", path))], path


def _pieces_of_file(path: str) -> list[Piece]:
    suffix = Path(path).suffix.lower()
    if suffix in _PARQUET:
        return parquet_pieces(path)
    if suffix in _EXCEL:
        from .excel import Workbook

        return [Workbook(path)]
    return [ArrowFile(path) if suffix in _ARROW else TextFile(path)]
