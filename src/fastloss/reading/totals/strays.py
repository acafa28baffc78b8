"""A grand total, or a count, that was sorted in among its orders. It is the largest row of some column."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...engine.block import Floats
from .ends import Verdict
from .looks import Rows, looks_of
from .sums import CONVINCING, Summary, count_evidence, evidence, is_sum, is_sure

_NEAR = 24  # orders, to compare a row with
_MOST_COPIES = 3


class _Peak(NamedTuple):
    value: float
    number: int
    rows: Rows
    row: int


class Strays:
    """Give it a file's chunks in order."""

    def __init__(self) -> None:
        self._peaks: dict[int, _Peak] = {}  # by column

    def add(self, number: int, rows: Rows, own: Floats, so_far: Floats) -> None:
        """With the sums of the chunk's columns, and those of the file up to its end."""
        for column in {0, *np.flatnonzero((_MOST_COPIES + 2) * own > so_far).tolist()}:
            sizes = rows.sizes(column)
            row = int(sizes.argmax())
            if column not in self._peaks or sizes[row] > self._peaks[column].value:
                self._peaks[column] = _Peak(sizes[row], number, rows, row)

    def find(self, sums: Floats, count: int) -> tuple[tuple[int, int], Verdict] | None:
        """Its chunk and row, given the whole file's sums and rows."""
        for column, peak in self._peaks.items():
            for copies in range(1, _MOST_COPIES + 1):
                rest = sums[column] - copies * peak.value
                may_be_sum = is_sum(np.array(peak.value), Summary(rest, rest, rest, count - copies))
                if (may_be_sum or peak.value == count - copies) and (verdict := _judge(peak, copies, sums, count)):
                    return (peak.number, peak.row), verdict
        return None


def _judge(peak: _Peak, copies: int, sums: Floats, count: int) -> Verdict | None:
    rows, row = peak.rows, peak.row
    table = rows.numbers()
    values, is_copy = table[row], ((table == table[row]) | np.isnan(table[row])).all(axis=1)
    if is_copy.all():
        return None
    near = [at for at in range(max(row - _NEAR, 0), min(row + _NEAR, rows.size)) if not is_copy[at]]
    orders = Summary.of(table[~is_copy])._replace(sums=sums - copies * np.nan_to_num(values), rows=count - copies)
    looks = looks_of(rows, row, near)
    needed = CONVINCING * min(copies, 2) - max((look.bits for look in looks), default=0)
    if evidence(values, orders) >= needed:
        return Verdict(True, copies == 1 and is_sure(values, orders, any(look.is_label for look in looks)))
    return Verdict(is_sum=False) if count_evidence(values, orders) >= needed else None
