"""What every kind of source gives: chunks of the asked-for columns, as Arrow arrays."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import plain, with_nulls
from ..errors import Advice
from .folders import Found
from .request import Request

GARBLED = "\ufffd"


class Chunk(NamedTuple):
    columns: Mapping[str, pa.Array]  # by the user's names
    rows: int
    line: Callable[[int], str]  # a row's place in its piece, such as "line 7"; may be slow
    decimal: str | None = None  # of numbers that are text; None allows only plain ones, such as -12.5
    cells: Callable[[int], list[str]] | None = None  # all of a row, if the source is one that may hold totals

    def take(self, rows: NDArray[np.int64]) -> Chunk:
        indices = with_nulls(rows)
        columns = {
            name: (column if pa.types.is_dictionary(column.type) else plain(name, column)).take(indices)
            for name, column in self.columns.items()
        }
        cells = (lambda row: own(int(rows[row]))) if (own := self.cells) else None
        return Chunk(columns, len(rows), lambda row: self.line(int(rows[row])), self.decimal, cells)


Load = Callable[[], Chunk]  # so that the costly part of reading can run on other threads


class Piece(ABC):
    """Rows that can be read alone, from a pickle of this object too: a file, some row groups, a frame."""

    name: str
    found = Found("", {}, ())
    doubtful = GARBLED  # characters that may have been decoded wrongly
    totals: dict[int, list[int]] | None = None  # the rows that are totals, by chunk, once they are known

    @abstractmethod
    def header(self, request: Request) -> list[str]:
        """The columns' names. The request helps to find them, and may not be resolved yet."""

    @abstractmethod
    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        """Of the columns at `places` in the header."""

    def rough_rows(self, request: Request) -> float:
        """About how many rows there are, without reading them; 0 if streaming would save no memory."""
        return 0

    def indexes(self) -> Collection[str]:
        """Columns that are read only if they are asked for by name."""
        return ()

    def has_timestamps(self, columns: Collection[str]) -> bool:
        """Whether all these columns are known to have that type, so that none is text whose form must be found."""
        return not columns

    def advice(self, request: Request) -> Advice | None:
        """For when a column is not found."""
        return None

    def check_unchanged(self) -> None:  # noqa: B027
        pass


class File(Piece):
    def __init__(self, found: Found) -> None:
        self.name, self.found, self.path = found.path, found, os.path.abspath(found.path)
        self._stamp: tuple[int, ...] | None = None
        self.check_unchanged()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stamp": None}  # a worker may have its own copy of the file

    def check_unchanged(self) -> None:
        with naming(self.name):
            status = os.stat(self.path)
        stamp = status.st_size, status.st_mtime_ns, status.st_ino
        if stamp != (first := self._stamp or stamp):
            raise ValueError(f"the rows of {self.name} have changed since it was opened; read it once it is written")
        self._stamp = first


@contextmanager
def naming(source: str, *more: type[Exception]) -> Iterator[None]:
    """Put the file's name on a library's complaint about it."""
    try:
        yield
    except (pa.ArrowException, OSError, *more) as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(f"cannot read {source}: {error}") from None
