"""Spots a spreadsheet's closing row of totals, which would pass for one huge order."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .header import fold

_LABEL = re.compile(r"(grand |sub|общий )?((totals?|sum|summe|всего|сумма)\b|gesamt|итог)")


def totals_row(last_rows: Sequence[Sequence[str]]) -> int | None:
    """The position of a row, among the last four, that is labelled as a total and has numbers to match."""
    labels = [next((fold(cell) for cell in row if cell.strip()), "") for row in last_rows]
    for at in range(max(1, len(labels) - 4), len(labels)):
        if _LABEL.match(labels[at]) and labels[at] not in labels[:at] and _tops(last_rows[at], last_rows[:at]):
            return at
    return None


def _tops(row: Sequence[str], earlier: Sequence[Sequence[str]]) -> bool:
    """Whether at least half of the row's numbers are the largest in their columns."""
    tops = [
        size >= max(_size(other[at]) if at < len(other) else -1 for other in earlier)
        for at, size in enumerate(map(_size, row))
        if size >= 0
    ]
    return bool(tops) and 2 * sum(tops) >= len(tops)


def _size(cell: str) -> float:
    """Roughly a number's size, whatever its marks; -1 for text."""
    whole = re.fullmatch(r"[-+]?([0-9][0-9., \xa0]*?)([.,][0-9]{1,2}|[.,][0-9]{4,})?", cell.strip())
    return float(re.sub(r"\D", "", whole[1])) if whole else -1.0


def not_an_order(place: str) -> ValueError:
    return ValueError(f"{place} is a row of totals, not an order: delete it")
