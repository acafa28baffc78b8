"""The form in which every source, from an array to a Dask partition, hands over its rows."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray


class Columns(Protocol):
    """One column, of shape (rows,), or several, of shape (rows, count). NaN marks a missing value.

    A NumPy array of any real type will do. Slices are taken a few thousand rows at a time, so an
    object that makes its values on demand (a category's codes) never holds them all.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


# Consecutive rows: side by side, the entries make up `Schema.columns`. Then come the codes, one
# entry a category, in the order of `Schema.level_slots`.
Batch: TypeAlias = Sequence[Columns]


class Part(Protocol):
    """A share of a stream that can be pickled and read alone: a file, a row group, a partition."""

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        """The rows in order, a few megabytes at a time."""

    def locate(self, row: int) -> str:
        """Where this part's 0-based `row` stands, for a message: "orders.csv, line 7"."""
