"""Totals by store, day or the like, in a run of rows above or below all the orders.

Each such summary adds up to what the orders do, or to a little more once some are deleted. Its run begins where the
rows change their size, or else where the running sum passes its half.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from math import log2
from typing import NamedTuple

import numpy as np

from ...engine.block import Floats, Ints
from .ends import Verdict
from .looks import RARE, TITLE, Look, Rows, looks_of
from .sums import ABOUT, CONVINCING, DWARFING, DWARFS, Summary, is_in_proportion, surprise

_NEAR = 24  # rows on either side of a run's edge, to compare
_LEAST_PART = 0.28  # of a column's sum, in the rows at an end
_LEAST_SHARE = 0.8  # of the orders' sums, in a run that has a title
_LARGER = 1.8  # times the mean of the orders
_MOST_SUMMARIES = 4
_MOST_STATISTICS = 6


class _Held(NamedTuple):
    number: int
    rows: Rows
    sums: Floats


class _End:
    """Some chunks at an end of the file. Rows count from that end inward."""

    def __init__(self, held: list[_Held], is_top: bool) -> None:
        self._held, self._is_top = held, is_top
        self._starts = np.cumsum([0, *(each.rows.size for each in held)])
        columns = [np.concatenate(each) for each in zip(*(each.rows.columns for each in held), strict=True)]
        chunk = held[0].rows.chunk._replace(cells=self._cells)
        self.rows = Rows(chunk, [each[:: 1 if is_top else -1] for each in columns])

    def _locate(self, row: int) -> tuple[_Held, int]:
        row = row if self._is_top else self.rows.size - 1 - row
        at = int(self._starts.searchsorted(row, "right")) - 1
        return self._held[at], row - int(self._starts[at])

    def _cells(self, row: int) -> list[str]:
        held, row = self._locate(row)
        return held.rows.cells(row)

    def place(self, row: int) -> tuple[int, int]:
        held, row = self._locate(row)
        return held.number, row

    def lengths(self, sums: Floats, count: int) -> Iterator[int]:
        """That a run may have, given the whole file's sums and rows."""
        most = min(self.rows.size - 1, count * 2 // 5)
        for column, total in enumerate(sums.tolist()):
            values = self.rows.columns[column][:most]
            if not (total > 0 and np.nansum(values) > total * max(_LEAST_PART, 1.08 * most / count)):
                continue
            running = np.nan_to_num(values, posinf=0, neginf=0).cumsum(dtype=np.float64)
            # The likeliest change of mean, were the sizes exponential.
            inside, outside = np.arange(1, most + 1), count - np.arange(1, most + 1)
            means, others = running / inside, (total - running) / outside
            costs = np.where((means > others) & (others > 0), inside * np.log(means) + outside * np.log(others), np.inf)
            edges = int(abs(running - total / 2).argmin()), int(costs.argmin())
            yield from (at + 1 for at in edges if means[at] > _LARGER * others[at] and running[at] > total / 5)

    def sums(self, length: int) -> Floats:
        return self.rows.part(0, length).sums()


class Summaries:
    """Give it a file's chunks in order. It holds on to two at each end."""

    def __init__(self) -> None:
        self._top: list[_Held] = []
        self._bottom: list[_Held] = []

    def add(self, number: int, rows: Rows, own: Floats, so_far: Floats) -> None:
        """With the sums of the chunk's columns, and those of the file up to its end."""
        held = _Held(number, rows, own)
        if len(self._bottom) < 2:
            self._top.append(held)
        elif not _are_heavy(self._top, so_far):
            self._top = []
        self._bottom = [*self._bottom[-1:], held]

    def find(self, sums: Floats, count: int) -> tuple[tuple[int, int], Verdict] | None:
        """The chunk and row of one of its totals, given the whole file's sums and rows."""
        sides = [(self._top, True), (self._bottom, False)]
        ends = [_End(held, is_top) for held, is_top in sides if _are_heavy(held, sums)]
        runs = [(end, length) for end in ends for length in dict.fromkeys(end.lengths(sums, count))]
        for end, length in runs:
            for other, beyond in [(end, 0), *(run for run in runs if run[0] is not end)]:  # each end may have one
                rest = sums - end.sums(length) - other.sums(beyond)
                if (row := _total_in(end, length, rest, count - length - beyond)) is not None:
                    return end.place(row), Verdict(is_sum=True)
        for end in dict.fromkeys(end for end, _ in runs):
            if (row := _total_among_statistics(end.rows, sums, count)) is not None:
                return end.place(row), Verdict(is_sum=True)
        return None


def _are_heavy(held: list[_Held], sums: Floats) -> bool:
    return bool(held) and bool((sum(each.sums for each in held) > _LEAST_PART * sums.clip(0)).any())


def _total_in(end: _End, length: int, rest: Floats, orders: int) -> int | None:
    """A row of the run that is a total, if it is a summary of so many orders with the sums `rest`."""
    if length < 2:
        return None
    own, inner = end.sums(length), end.rows.part(max(length - _NEAR, 0), length)
    near = Summary.of(end.rows.part(length, length + _NEAR).numbers())._replace(sums=rest, rows=orders)
    shares = own / rest
    is_large = np.isfinite(shares) & (shares * orders / length > _LARGER)
    if not is_large.any():
        return None
    shares = shares[is_large]
    summaries = min(max(round(float(np.median(shares))), 1), _MOST_SUMMARIES)
    digits = surprise(own / summaries, near, dwarfing=0)
    # Orders that are sorted by size have a large end too, but no leap at its edge.
    sizes = (np.nan_to_num(inner.numbers()) / near.largest)[:, is_large].min(axis=1)
    giants = np.flatnonzero(sizes > DWARFS)
    # Means and the like may stand among the sums. Sentinels are giants too, but all alike.
    has_giants = len(np.unique(sizes[giants])) > max(len(giants) / 2, inner.size / 5, 1)
    likely = giants if has_giants else np.arange(inner.size)
    leap = float(np.quantile(sizes[likely[-8:]], 0.5, method="lower"))
    look = _shared_look(end.rows, inner, likely)
    bits = digits + look.bits + DWARFING * log2(leap if 1 < leap < np.inf else 1)
    is_whole = is_large.all() and (len(shares) > 1 or has_giants) and is_in_proportion(shares, orders)
    least = 0.95 - min(length / orders, 0.15) * has_giants  # a mean for each sum may count among the orders
    if is_whole and least * summaries < shares.min() < ABOUT * summaries:
        is_summary = bits + _agreement(shares) >= CONVINCING * (1 if look.bits or leap > 2 else 1.5)
    elif look.bits == TITLE and not look.is_note:
        is_summary = bool((shares > _LEAST_SHARE).any()) and bits >= CONVINCING
    else:  # a run of sentinels or of long trips is large too
        is_summary = digits >= CONVINCING / 2 and bits >= CONVINCING * (1 if look.bits or leap > 2 else 2)
    if not is_summary:
        return None
    return inner.start + int((likely[look.among(inner)[likely]] if look.mark else likely)[-1])


def _total_among_statistics(rows: Rows, sums: Floats, count: int) -> int | None:
    """In a run with a look, that has several statistics of each group: one statistic after another, or in turns.

    Small groups' sums are then hardly larger than their maxima. But they add up to exactly what the orders do.
    """
    most = min(rows.size - 1, count // 2)
    for look in looks_of(rows, 0, range(most, min(most + _NEAR, rows.size))):
        length = _marked_length(rows, look, most)
        run = np.nan_to_num(rows.part(0, length).numbers())
        orders = Summary.of(rows.part(length, length + _NEAR).numbers())._replace(sums=sums - run.sum(axis=0))
        for statistics in range(2, min(_MOST_STATISTICS, length // 2) + 1):
            places = np.arange(length - length % statistics)
            for one in (*places.reshape(statistics, -1), *places.reshape(-1, statistics).T):
                if surprise(run[one].sum(axis=0), orders, dwarfing=0) >= CONVINCING - min(look.bits, RARE):
                    return int(one[0])
    return None


def _marked_length(rows: Rows, look: Look, most: int) -> int:
    return bisect_left(range(most), True, key=lambda row: not look.among(rows.part(row, row + 1))[0])


def _shared_look(rows: Rows, inner: Rows, likely: Ints) -> Look:
    """What most of the `likely` ones of a run's inner rows have, and the orders lack. The edge may be off a little."""
    length = inner.start + inner.size
    orders = range(min(length + 2, rows.size - 1), min(length + _NEAR, rows.size))
    looks = looks_of(rows, inner.start + int(likely[len(likely) // 2]), orders)
    return next((look for look in looks if look.among(inner)[likely].mean() > 0.7), Look())


def _agreement(shares: Floats) -> float:
    """In bits, how much closer the columns' shares lie than proportion asks."""
    return min(log2((ABOUT - 1) / max(shares.max() / shares.min() - 1, 1e-9)), 4)
