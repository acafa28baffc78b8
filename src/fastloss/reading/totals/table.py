"""The rows in which totals are looked for. Of a long file only a few chunks are held, and the sums of the others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ... import kernel
from ...engine.block import Floats
from ..piece import Chunk

_MOST_CELLS = 48  # of a row, that are looked at
_MARGIN = 32  # rows that stay held on either side of one that is still needed


class Column(NamedTuple):
    """Of some rows' numbers. `least` and `most` are of those and 0."""

    sum: float
    squares: float
    filled: float
    least: float
    most: float

    @property
    def largest(self) -> float:
        return max(self.most, -self.least)

    @property
    def is_signed(self) -> bool:
        return self.least < 0 < self.most

    @property
    def has_several(self) -> bool:
        """Whether more than one is not 0."""
        return self.squares > self.largest * self.largest * (1 + 1e-9)

    def merged(self, other: Column) -> Column:
        sums = self.sum + other.sum, self.squares + other.squares, self.filled + other.filled
        return Column(*sums, min(self.least, other.least), max(self.most, other.most))


def summarised(columns: Sequence[Floats], start: int, stop: int) -> list[Column]:
    return list(map(Column._make, kernel.active.summaries(columns, start, stop).T.tolist()))


def _merged(a: list[Column], b: list[Column]) -> list[Column]:
    return list(map(Column.merged, a, b))


class Rows:
    """A chunk, with some of its columns as numbers."""

    def __init__(self, chunk: Chunk, columns: Sequence[Any]) -> None:
        self.chunk, self.columns = chunk, [np.require(column, np.float64, ("C", "A")) for column in columns]
        self.summary = summarised(self.columns, 0, chunk.rows)


class _Stretch(NamedTuple):
    start: int
    stop: int
    summary: list[Column]
    rows: Rows | None = None  # if they are held
    number: int = -1  # of the chunk


class Table:
    """Rows are counted from the top of the file."""

    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []
        self.count = 0

    def add(self, number: int, rows: Rows, needed: Collection[int]) -> None:
        """From now on, only the new rows and those near the `needed` ones can be looked at."""
        kept: list[_Stretch] = []
        for each in self._stretches:
            if any(each.start - _MARGIN <= row < each.stop + _MARGIN for row in (*needed, self.count)):
                kept.append(each)
            elif kept and kept[-1].rows is None:
                kept[-1] = _Stretch(kept[-1].start, each.stop, _merged(kept[-1].summary, each.summary))
            else:
                kept.append(each._replace(rows=None))
        self._stretches = [*kept, _Stretch(self.count, self.count + rows.chunk.rows, rows.summary, rows, number)]
        self.count += rows.chunk.rows

    @property
    def width(self) -> int:
        return len(self._stretches[0].summary)

    def _shares(self, start: int, stop: int) -> Iterator[tuple[_Stretch, int, int]]:
        for each in self._stretches:
            if each.start < stop and start < each.stop:
                yield each, max(start - each.start, 0), min(stop, each.stop) - each.start

    def summary(self, start: int, stop: int) -> list[Column]:
        parts = [
            summarised(each.rows.columns, low, high)
            if each.rows and high - low < each.stop - each.start
            else each.summary
            for each, low, high in self._shares(start, stop)
        ]
        return reduce(_merged, parts) if parts else [Column(0, 0, 0, 0, 0)] * self.width

    def numbers(self, start: int, stop: int) -> Floats:
        """By column, of those of the rows that are held."""
        shares = self._shares(start, stop)
        parts = [np.array([c[low:high] for c in each.rows.columns]) for each, low, high in shares if each.rows]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def values(self, row: int) -> list[float]:
        _, rows, at = self.place(row)
        return [column.item(at) for column in rows.columns]

    def cells(self, row: int) -> list[str]:
        _, rows, at = self.place(row)
        assert rows.chunk.cells is not None
        return rows.chunk.cells(at)[:_MOST_CELLS]

    def place(self, row: int) -> tuple[int, Rows, int]:
        """The number of its chunk, the chunk's rows, and its position among them."""
        stretch, at, _ = next(self._shares(row, row + 1))
        assert stretch.rows is not None
        return stretch.number, stretch.rows, at
