"""How far a row's cells stand out from those of some orders, whatever they say. Each bit halves the odds of chance."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from math import log2
from typing import NamedTuple

from ...convert.text import MISSING, decimal_marks

STANDS_OUT = 4  # bits, from which a row has a kind of cell that no order has
TITLE = 8  # for a word where the orders have none
_LIKE_AN_ORDER = -3
_DIGIT = re.compile(r"\d")
# The kinds of cells. Each has a space, so it is not taken for one of their words.
_BLANK, _NUMBER, _CODE, _WORD, _LETTER = "a blank", "a number", "a code", "a word", "a letter"

Marks = frozenset[tuple[int, str]]  # the words of a row, and their kinds, each with the position of its cell


class Label(NamedTuple):
    bits: float
    marks: Marks  # that no order has


class Sample:
    """The cells of a few orders."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows, self._seen = rows, frozenset().union(*map(_marks, rows))

    def column(self, at: int) -> list[str]:
        return [cells[at] if at < len(cells) else "" for cells in self.rows]

    def label(self, cells: list[str]) -> Label:
        own = _marks(cells) - self._seen
        has_text = any(mark in (_WORD, _CODE, _LETTER) for _, mark in self._seen)
        bits = max(self._bits(own), default=_LIKE_AN_ORDER * has_text)
        if bits < TITLE and any((at, _CODE) in self._seen and _DIGIT.search(mark) for at, mark in own):
            bits = max(bits - STANDS_OUT, _LIKE_AN_ORDER)  # it has an order number or a date of its own
        return Label(bits, own)

    def _bits(self, own: Marks) -> Iterator[float]:
        for at, mark in own:
            if (at, _BLANK) in self._seen:  # a column of notes
                yield 0
            elif mark == _WORD:
                yield TITLE
            elif mark == _BLANK:
                yield 3 + log2(len(self.rows) + 1)
            elif " " not in mark and not _DIGIT.search(mark):  # a new word, where the orders may repeat theirs
                yield min(log2(len(self.rows) / len(set(self.column(at)))), 3)


def _marks(cells: list[str]) -> Marks:
    return frozenset().union(*map(_marks_of, range(len(cells)), cells))


@lru_cache(4096)
def _marks_of(at: int, cell: str) -> Marks:
    if cell.lower() in MISSING:
        return frozenset([(at, _BLANK)])
    if decimal_marks(cell):
        return frozenset([(at, _NUMBER)])
    words = cell.split()
    kinds = (_CODE if _DIGIT.search(w) else _WORD if len(w) > 2 or not w.isascii() else _LETTER for w in words)
    return frozenset((at, mark) for mark in (*words, *kinds))
