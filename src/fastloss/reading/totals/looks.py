"""What sets a row apart from some orders, whatever its words mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...convert.text import MISSING
from ...engine.block import Floats
from ..piece import Chunk

BLANK, WORD = "a blank", "a word"  # marks with a space, so that they are not taken for words themselves
RARE, TITLE = 5, 12  # bits: for a blank, or a new word where orders repeat theirs; for a word where orders have none
_MOST_LOOKS = 4


class Rows(NamedTuple):
    """Consecutive rows of a chunk, with some of its columns as numbers."""

    chunk: Chunk
    columns: Sequence[Floats]
    start: int = 0  # in the chunk

    @property
    def size(self) -> int:
        return len(self.columns[0])

    def part(self, start: int, stop: int) -> Rows:
        start = max(start, 0)
        return Rows(self.chunk, [column[start:stop] for column in self.columns], self.start + start)

    def numbers(self) -> Floats:
        """By row, with NaN for all that is not finite."""
        values = np.array(self.columns, np.float64).T
        return np.where(np.isfinite(values), values, np.nan)

    def sums(self) -> Floats:
        """By column, of all that is finite."""
        sums = np.array([column.sum(dtype=np.float64) for column in self.columns])
        return sums if np.isfinite(sums).all() else np.nansum(self.numbers(), 0)

    def sizes(self, column: int) -> Floats:
        """With 0 for all that is not finite."""
        sizes = np.abs(self.columns[column])
        return sizes if sizes.max(initial=0) < np.inf else np.where(sizes < np.inf, sizes, 0)

    def cells(self, row: int) -> list[str]:
        assert self.chunk.cells is not None
        return self.chunk.cells(self.start + row)

    def cell(self, row: int, at: int) -> str:
        return cells[at] if at < len(cells := self.cells(row)) else ""


class Look(NamedTuple):
    """A `mark` in the cell `at` some place. Without one, a number of at least some `size`."""

    at: int = 0
    mark: str = ""
    bits: float = 0
    size: float = 0
    column: int = 0  # of numbers, in which such rows are large
    is_note: bool = False  # a word where orders have blanks, which an odd order is the likeliest to have

    @property
    def is_word(self) -> bool:
        """Orders have a blank, or are large, far more often than they have the word of the totals."""
        return self.mark not in ("", BLANK)

    @property
    def is_label(self) -> bool:
        return bool(self.mark) and not self.is_note

    def among(self, rows: Rows) -> NDArray[np.bool_]:
        if self.mark:
            return np.array([self.mark in marks_of(rows.cell(row, self.at)) for row in range(rows.size)], bool)
        return rows.sizes(self.column) >= self.size


@lru_cache(4096)
def marks_of(cell: str) -> frozenset[str]:
    """Numbers, dates and codes have none, and neither has a single letter."""
    if cell.lower() in MISSING:
        return frozenset([BLANK])
    words = [word for word in cell.split() if not any(map(str.isdigit, word)) and (len(word) > 1 or not word.isascii())]
    has_word = any(len(word) > 2 or not word.isascii() for word in words)  # two letters may be a code, as UA beside B6
    return frozenset(words + [WORD] * has_word)


def looks_of(rows: Rows, row: int, orders: Sequence[int], column: int = 0) -> list[Look]:
    """Each mark that the row has and the orders lack, the most telling first."""
    looks = []
    for at, cell in enumerate(rows.cells(row)):
        if marks := marks_of(cell):
            cells = Counter(rows.cell(order, at) for order in orders)
            seen = frozenset[str]().union(*map(marks_of, cells))
            is_repetitive = 4 * list(cells.values()).count(1) <= len(orders)
            is_note = seen == {BLANK}
            extends_a_label = bool(marks & seen - {WORD})  # as "North total" does
            is_rare = BLANK in marks or extends_a_label or (is_repetitive and not is_note)
            for mark in [WORD] if WORD in marks and not seen else sorted(marks - seen - {WORD}):
                looks.append(Look(at, mark, TITLE if mark == WORD else RARE * is_rare, 0, column, is_note))
    return sorted(looks, key=lambda look: (-look.bits, look.mark == BLANK))[:_MOST_LOOKS]
