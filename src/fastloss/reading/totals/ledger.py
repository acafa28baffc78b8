"""Checks every row that has some look against the orders between such rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from math import log2
from typing import Any

import numpy as np

from .looks import TITLE, WORD, Look, Rows, marks_of
from .search import peak_of
from .sums import CONVINCING, adds_up, surprise

_NEAR = 5  # rows on either side of a total that may be no orders either, such as a mean or a total of totals
_TRIMS = np.array(sorted(np.ndindex(_NEAR + 1, _NEAR + 1), key=sum))  # rows off each end of a stretch, fewest first
_MOST_PARTS = 1000  # subtotals under one total, unless it reaches to an end of the file
_SURE = 10  # bits of digits, from which an order is not a statistic by chance


class Ledger:
    """Its entries are the marked rows and those near them, and one for each run of other rows."""

    def __init__(self, look: Look, chunks: Iterable[tuple[int, Rows]]) -> None:
        self.look = look
        parts = [np.concatenate(each) for each in zip(*(self._entries(*each) for each in chunks), strict=True)]
        self.places, self.marked, self._labels, self._counts, self._values, self._sums, self._lows, self._highs = parts
        self.direct: set[int] = set()  # the totals of just the orders up to the next marked row
        self.summed: dict[int, range] = {}  # the totals, each with the entries that it adds up
        self.described: dict[int, bool] = {}  # the statistics beside them, each with whether that is certain
        self.doubtful = self.marked.copy()  # the entries that may be no orders
        self._covered = np.zeros_like(self.marked)  # the orders of some subtotal

        loose = [stretch for stretch in _runs(~self.marked) if not self._match(stretch)]
        self._known = frozenset[str]().union(*map(marks_of, set(self._labels[self._covered])))
        for stretch in loose if self.summed else ():
            self._doubt(stretch)
        self._match_outer_totals()
        for block in _runs(self.doubtful):
            self._match_statistics(block)

    def unproven(self) -> list[int]:
        doubtful = np.flatnonzero(self.doubtful).tolist()
        return [at for at in doubtful if at not in self.summed and not self.described.get(at)]

    def repeats(self) -> list[int]:
        """Totals of one order, which a redelivery looks like too, unless a total of several vouches for them.

        It does so by sharing a word, or by adding up the orders around without them.
        """
        lone = {at for at, orders in self.summed.items() if self._summary(orders)[3] == 1}
        words, is_within = set[str](), np.zeros(len(self.marked) + 1, bool)
        for at in self.summed.keys() - lone:
            words |= marks_of(self._labels[at]) - {WORD}
            is_within[self.summed[at].start : self.summed[at].stop] |= at not in self.direct
        return [
            at for at in sorted(lone) if self.look.mark and not (is_within[at] or marks_of(self._labels[at]) & words)
        ]

    def surprises(self) -> list[float]:
        """For each total, in bits, less 3 where the orders could have been picked in many other ways."""
        return [
            surprise(self._values[at], *self._summary(orders)[:3]) - 3 * (at not in self.direct)
            for at, orders in self.summed.items()
        ]

    def count_misfits(self) -> int:
        """The rows that would have to be no orders, although nothing shows it."""
        return sum(self.marked[at] or not self._is_odd(at) for at in self.unproven() if at not in self.described)

    def growth(self) -> float:
        """How much larger than an order a marked row is, on average."""
        sizes, counts = abs(self._sums[:, 0]), self._counts
        return float(sizes[self.marked].mean() * counts[~self.marked].sum() / sizes[~self.marked].sum())

    def count_outsized(self, times: float, share: float, enough: float = np.inf) -> int:
        """The marked rows that are, in every column, so many `times` the largest row of a stretch beside them.

        They must also hold that `share` of its sum, unless they are `enough` times as large.
        """
        found = set()
        for stretch in _runs(~self.marked):
            sums, lows, highs = self._sums[stretch].sum(0), self._lows[stretch], self._highs[stretch]
            largest = np.fmax.reduce(np.fmax(highs, -lows))
            least = np.fmax(times * largest, np.fmin(share * abs(sums), enough * largest))
            if len(stretch) > 1 and sums.any() and (self.look.bits == TITLE or not (lows[:, 0] < 0).any()):
                beside = [at for at in self._beside(stretch) if self._sums[at].any()]
                found |= {at for at in beside if not (abs(self._values[at]) < least).any()}
        return len(found)

    def _entries(self, number: int, rows: Rows) -> tuple[Any, ...]:
        values, look = rows.numbers(), self.look
        marked = look.among(rows)
        peak = peak_of(rows._replace(columns=[values[:, 0] * ~marked]))
        held = np.array([-1, *np.flatnonzero(marked), peak, rows.size])[:, None] + np.arange(-_NEAR, _NEAR + 2)
        starts = np.unique(held.clip(0, rows.size - 1))
        labels = np.array([rows.cell(row, look.at) if look.mark else "" for row in starts.tolist()], object)
        places = np.column_stack([np.full(len(starts), number), rows.start + starts])
        sums = np.add.reduceat(np.where(np.isnan(values), 0, values), starts)
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        return places, marked[starts], labels, np.diff(starts, append=rows.size), values[starts], sums, lows, highs

    def _beside(self, stretch: range) -> list[int]:
        """The marked rows right above and below it."""
        above, below = range(stretch.start - 1, -1, -1), range(stretch.stop, len(self.marked))
        return [at for side in (above, below) for at in takewhile(self.marked.__getitem__, side[: 2 * _NEAR])]

    def _summary(self, entries: range) -> tuple[Any, Any, Any, int]:
        orders = entries.start + np.flatnonzero(~self.doubtful[entries.start : entries.stop])
        lows, highs = (
            np.fmin.reduce(self._lows[orders], initial=np.nan),
            np.fmax.reduce(self._highs[orders], initial=np.nan),
        )
        return self._sums[orders].sum(0), lows, highs, self._counts[orders].sum()

    def _match(self, stretch: range) -> bool:
        """Find the marked row beside the stretch that adds it up, but for a few rows at its ends."""
        beside = [at for at in self._beside(stretch) if at not in self.summed]
        trims = _TRIMS[_TRIMS.sum(1) < len(stretch)]
        entries = np.column_stack([self._sums[stretch], self._counts[stretch]])
        before = np.vstack([0 * entries[:1], entries.cumsum(0)])
        left = (before[len(stretch) - trims[:, 1]] - before[trims[:, 0]])[:, None]
        sums, counts, values = left[..., :-1], left[..., -1:], self._values[beside]
        # An order may well be about the sum of a few others, or 0 like the one before it.
        is_exact = ((abs(values - sums) < 1e-6) & ((values != 0) | (self._lows[stretch] < 0).any(0))).any(-1)
        may_be_rounded = ~trims.any(1)[:, None] & (self.look.is_word or len(stretch) > _NEAR)
        fits = adds_up(values, sums, counts) & (is_exact | may_be_rounded)
        fits &= (counts[..., 0] > 1) | bool(self.look.mark)
        if not fits.any():
            return False
        trim, total = np.unravel_index((fits * (1 + is_exact)).argmax(), fits.shape)
        orders = self.summed[beside[total]] = stretch[trims[trim, 0] : len(stretch) - trims[trim, 1]]
        self.doubtful[stretch], self.doubtful[orders], self._covered[orders] = True, False, True
        if orders == stretch:
            self.direct.add(beside[total])
        return True

    def _doubt(self, stretch: range) -> None:
        """Of rows that no subtotal vouches for: very large ones, and those at the ends with labels of their own."""
        labels = Counter(self._labels[stretch])
        for side in (stretch[:_NEAR], stretch[::-1][:_NEAR]):
            odd = takewhile(lambda at: not self.look.mark or (labels[self._labels[at]] == 1 and self._is_odd(at)), side)
            self.doubtful[list(odd)] = True
        self.doubtful[stretch] |= (abs(self._values[stretch, 0]) > 3 * self._largest) & (self._counts[stretch] == 1)

    @cached_property
    def _largest(self) -> float:
        return float(np.fmax.reduce(np.fmax(self._highs, -self._lows)[self._covered, 0]))

    def _is_odd(self, at: int) -> bool:
        return bool(marks_of(self._labels[at]) - self._known)

    def _match_outer_totals(self) -> None:
        """Such a row adds up all the orders from itself to some other total, or to an end of the file."""
        entries = np.column_stack([self._sums, self._counts]) * ~self.doubtful[:, None]
        before, doubtful = np.vstack([0 * entries[:1], entries.cumsum(0)]), np.flatnonzero(self.doubtful)
        for index, at in enumerate(doubtful.tolist()):
            if at not in self.summed:
                ends = np.concatenate([[0, len(entries)], doubtful[max(index - _MOST_PARTS, 0) : index + _MOST_PARTS]])
                spans = (before[ends] - before[at]) * np.sign(ends - at)[:, None]
                for end in ends[adds_up(self._values[at], spans[:, :-1], spans[:, -1:]) & (spans[:, -1] > 0)][:1]:
                    orders, has_title = range(*sorted([at, end])), self.marked[at] and self.look.is_word
                    if has_title or surprise(self._values[at], *self._summary(orders)[:3]) >= CONVINCING:
                        self.summed[at] = orders

    def _match_statistics(self, block: range) -> None:
        """The mean, an extreme or the count of the orders of a total in the same block of rows."""
        for at in [at for at in block if at not in self.summed]:
            given = np.isfinite(self._values[at])
            values = self._values[at, given]
            units = np.array([0.1 ** len(f"{value:f}".rstrip("0").partition(".")[2]) for value in values])
            for total in (each for each in range(at - _NEAR, at + _NEAR + 1) if each in block and each in self.summed):
                sums, lows, highs, count = self._summary(self.summed[total])
                exact = [(abs(each[given] - values) < 1e-6).all() for each in (lows, highs, 0 * sums + count)]
                if given.any() and (any(exact) or (abs(sums[given] / count - values) <= 0.51 * units).all()):
                    has_digits = sum(map(log2, abs(values) / units + 1)) >= _SURE
                    has_title = self.marked[at] and self.look.is_word
                    is_named_often = has_title and (self._labels == self._labels[at]).sum() > 1
                    is_apart = has_title or (bool(self.look.mark) and self._is_odd(at))
                    self.described[at] = is_named_often or (has_title and any(exact)) or (has_digits and is_apart)


def _runs(flags: Any) -> list[range]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))
