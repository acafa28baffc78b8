"""The order in which people expect to see groups. It is for display: a model's levels keep theirs."""

from __future__ import annotations

import re
from collections.abc import Sequence

_MOST_LABELS = 2_000  # more are never shown together
_CALENDARS = (
    "monday tuesday wednesday thursday friday saturday sunday",
    "january february march april may june july august september october november december",
)
_NUMBERED = re.compile(r"([^\W\d][^\d:]*)([0-9]+)")


def reading_order(labels: Sequence[str]) -> Sequence[int]:
    """The labels' positions, with Tue before Sat, Jan before Apr, and Store 2 before Store 10.

    Labels that are not in alphabetical order have an order of their own, and keep it.
    """
    positions = range(len(labels))
    if len(labels) > _MOST_LABELS or list(labels) != sorted(labels):
        return positions
    for calendar in _CALENDARS:
        places = {name[:length]: at for at, name in enumerate(calendar.split()) for length in range(3, len(name) + 1)}
        names = [label.lower().removesuffix(".") for label in labels]
        if places.keys() >= set(names):
            return sorted(positions, key=lambda at: places[names[at]])
    return sorted(positions, key=lambda at: _with_padded_number(labels[at]))


def _with_padded_number(label: str) -> str:
    found = _NUMBERED.fullmatch(label)
    return found[1] + found[2].zfill(20) if found else label
