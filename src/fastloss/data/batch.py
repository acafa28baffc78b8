"""The form in which every source, from an array to a Dask partition, hands over its rows."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from ..engine.block import Ints


class Columns(Protocol):
    """One column, of shape (rows,), or several, of shape (rows, count). NaN marks a missing value.

    A NumPy array of any real type will do. Slices are taken a few thousand rows at a time, so an
    object that makes its values on demand (a category's codes) never holds them all.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


class Counts(NamedTuple):
    """What became of some rows of the input."""

    input_rows: int = 0
    kept: int = 0
    dropped: int = 0  # for a missing value
    filtered: int = 0  # by `where`
    unseen: int = 0  # with a level that is new to the weights, whether kept or not

    def plus(self, other: Counts) -> Counts:
        return Counts(*map(int.__add__, self, other))


class Batch(NamedTuple):
    """The rows that are kept from a stretch of the input."""

    counts: Counts
    numbers: Sequence[Columns]  # side by side, they make up `Schema.columns`
    codes: Sequence[Columns] = ()  # in the order of `Schema.level_slots`
    scales: Sequence[Columns | None] = ()  # likewise; they are finite
    groups: Sequence[Columns] = ()  # in the order of `Schema.groups`, each counted from 0
    positions: Ints | None = None  # within the stretch, unless all its rows are here


class Part(Protocol):
    """A share of a stream that can be pickled and read alone: a file, a row group, a partition."""

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        """The rows in order, a few megabytes at a time."""

    def locate(self, row: int) -> str:
        """Where this part's 0-based `row` stands, for a message: "orders.csv, line 7"."""
