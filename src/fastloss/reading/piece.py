"""What every kind of source gives: chunks of the asked-for columns, still in the source's own types."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from .request import Request


class Chunk(NamedTuple):
    columns: Mapping[str, pa.Array]  # by the user's names
    rows: int
    line: Callable[[int], str]  # a row's place in its piece, such as "line 7"; may be slow
    decimal: str | None = None  # of numbers that are text; None allows only plain ones, such as -12.5


class Piece(ABC):
    """Rows that can be read alone, from a pickle of this object too: a file, some row groups, a frame."""

    name: str

    @abstractmethod
    def header(self, request: Request) -> list[str]:
        """The columns' names. The request helps to find them, and may not be resolved yet."""

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        """Functions that give the chunks, so that the costly part of reading can run on other threads."""

    @abstractmethod
    def rough_rows(self, request: Request) -> float:
        """About how many rows there are, without reading them."""


@contextmanager
def naming(source: str, *more: type[Exception]) -> Iterator[None]:
    """Put the file's name on a library's complaint about it."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, *more) as error:
        raise ValueError(f"cannot read {source}: {error}") from None
