"""How a source's columns are written, which no one chunk can tell of the others."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import plain
from ..convert.numbers import DURATION
from ..errors import BadValue


class Forms:
    """Threads may share it."""

    def __init__(self) -> None:
        self._is_duration: dict[str, bool] = {}
        self._timezones: dict[str, set[str | None]] = {}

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

    def note_times(self, column: str, array: pa.Array) -> None:
        from ..convert.timestamps import own_timezone

        if array.null_count < len(array):
            self._timezones.setdefault(column, set()).add(own_timezone(array))

    def timezone(self, columns: Iterable[str]) -> str | None:
        """The named zone that the types of all these columns give, if there is one."""
        zones = {zone for column in columns for zone in self._timezones.get(column, ())}
        zone = zones.pop() if len(zones) == 1 else None
        return zone if zone and zone[0] not in "+-" else None
