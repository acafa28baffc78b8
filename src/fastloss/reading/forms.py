"""How a source's columns are written, which no one chunk can tell of the others."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import plain
from ..convert.numbers import DURATION
from ..data.terms import OWN_OFFSETS, Term
from ..errors import BadValue

if TYPE_CHECKING:
    from ..convert.timestamps import ClockTimes


class Forms:
    """Threads may share it."""

    def __init__(self) -> None:
        self._is_duration: dict[str, bool] = {}
        self._clocks: dict[str, set[str | None]] = {}

    def note_numbers(self, column: str, array: pa.Array, numbers: NDArray[Any]) -> None:
        """Beside durations, a plain number could count in any unit."""
        if not len(numbers):
            return
        row = int(np.isnan(numbers).argmin()) if math.isnan(numbers[0]) else 0
        if math.isnan(numbers[row]):
            return
        is_duration = False
        if not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
            first = plain(column, array[row : row + 1])
            is_duration = pa.types.is_temporal(first.type) or bool(re.match(DURATION, str(first[0]).strip()))
        if self._is_duration.setdefault(column, is_duration) != is_duration:
            here, elsewhere = ("durations", "plain numbers")[:: 1 if is_duration else -1]
            raise BadValue(column, row, f"holds {here} here, but {elsewhere} in other rows: write them all alike")

    def note_times(self, column: str, times: ClockTimes) -> None:
        if not np.isnan(times.seconds).all():
            self._clocks.setdefault(column, set()).add(times.zone or (OWN_OFFSETS if times.has_offsets else None))

    def clock(self, columns: Iterable[str]) -> str | None:
        """That these columns were read on. None if their times have no offsets."""
        clocks = {clock for column in columns for clock in self._clocks.get(column, ())} - {None}
        return OWN_OFFSETS if len(clocks) > 1 else next(iter(clocks), None)

    def with_durations(self, term: Term) -> Term:
        """With its factors marked whose columns hold durations."""
        if not any(self._is_duration.get(each.column) for each in term.factors):
            return term
        return Term(
            tuple(replace(each, is_duration=self._is_duration.get(each.column, False)) for each in term.factors)
        )
