"""Gives a result its printed form, its table in a notebook, and its frame."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from .parts import Part, Picture, Table
from .text import BRIEF, FULL, table, visible

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """A subclass defines `_table`, and `_parts` if it has more to say."""

    def _table(self) -> Table:
        """The result's values, whole."""
        raise NotImplementedError

    def _parts(self, digits: int) -> list[Part]:
        return [self._table()]

    def to_frame(self) -> pd.DataFrame:
        """The result's table as a pandas frame, with every row and digit. Its first column is the index."""
        try:
            import pandas as pd
        except ImportError:
            raise ImportError("to_frame needs pandas: install it") from None
        first, *others = self._table().columns
        frame = pd.DataFrame(dict(enumerate(each.values for each in others)), pd.Index(first.values, name=first.name))
        frame.columns = [each.name for each in others]  # two may have one name
        return frame

    def __str__(self) -> str:
        return as_text(self._parts(FULL), FULL)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from .markup import fragment

        return fragment(self._parts(BRIEF), BRIEF)


def as_text(parts: Iterable[Part], digits: int) -> str:
    """Sentences that follow one another make a paragraph. Pictures are left out."""
    paragraphs = []
    for is_table, run in groupby((p for p in parts if not isinstance(p, Picture)), lambda p: isinstance(p, Table)):
        texts = [_table_text(part, digits) if isinstance(part, Table) else visible(part) for part in run]
        paragraphs += texts if is_table else ["\n".join(texts)]
    return "\n\n".join(paragraphs)


def _table_text(part: Table, digits: int) -> str:
    lines = table(part.header, part.cells(digits)).split("\n")
    if part.total:
        lines.insert(-1, lines[1])
    return "\n".join([f"{visible(part.caption)}:"] * bool(part.caption) + lines + [f"({part.note})"] * bool(part.note))
