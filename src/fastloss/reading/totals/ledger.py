"""Checks every row that has some look against the orders between such rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from math import log2
from typing import Any, NamedTuple

import numpy as np

from ...engine.block import Floats
from .looks import BLANK, TITLE, WORD, Look, Rows, marks_of
from .sums import CONVINCING, EXACT, Summary, adds_up, evidence, is_partial, is_sure

_NEAR = 5  # rows on either side of a total that may be no orders either, such as a mean or a total of totals
_TRIMS = np.array(sorted(np.ndindex(_NEAR + 1, _NEAR + 1), key=sum))  # rows off each end of a stretch, fewest first
_MOST_PARTS = 1000  # subtotals under one total, unless it reaches to an end of the file
_SURE = 10  # bits of digits, from which an order is not a statistic by chance


class Outsized(NamedTuple):
    at: int
    stretch: range
    rows: int  # in the stretch
    times: float  # the largest of those, at least
    shares: Floats  # its numbers over the stretch's sums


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
        self._trimmed = self.doubtful & ~self.marked  # off a stretch, so that it adds up
        self._known = frozenset[str]().union(*map(marks_of, set(self._labels[self._covered])))
        for stretch in loose if self.summed else ():
            self._doubt(stretch)
        self._match_outer_totals()
        for block in _runs(self.doubtful):
            self._match_statistics(block)

    def unproven(self) -> list[int]:
        doubtful = np.flatnonzero(self.doubtful).tolist()
        return [at for at in doubtful if at not in self.summed and not self.described.get(at)]

    def unvouched(self) -> list[int]:
        """Weak totals, such as those of one order, which a redelivery looks like too, unless a sound one vouches.

        It does so by sharing a word, or by adding up the orders around without them. Blanks need one on each side.
        """
        weak = set(filter(self._is_weak, self.summed))
        sound = sorted(self.summed.keys() - weak)
        words, is_within = set[str](), np.zeros(len(self.marked) + 1, bool)
        for at in sound:
            words |= marks_of(self._labels[at]) - {WORD, BLANK}
            is_within[self.summed[at].start : self.summed[at].stop] |= at not in self.direct
        if sound and self.look.mark == BLANK:
            is_within[sound[0] : sound[-1]] = True
        return [at for at in sorted(weak) if not (is_within[at] or marks_of(self._labels[at]) & words)]

    def _is_weak(self, at: int) -> bool:
        values, orders = self._values[at], self._summary(self.summed[at])
        if orders.rows == 1:
            return bool(self.look.mark)
        is_in_series = len(self.direct) > 1 and not is_partial(values, orders)
        return not (is_in_series or is_sure(values, orders, self.look.is_label))

    def surprises(self) -> list[float]:
        """For each total, in bits, less 3 where the orders could have been picked in many other ways."""
        return [
            evidence(self._values[at], self._summary(orders)) - 3 * (at not in self.direct)
            for at, orders in self.summed.items()
        ]

    @property
    def is_balanced(self) -> bool:
        """Whether every order is part of some subtotal, and more than one column is read."""
        return bool((self._covered | self.marked).all()) and self._values.shape[1] > 1

    def count_misfits(self) -> int:
        """The rows that would have to be no orders, although nothing shows it. The largest may be a grand total."""
        sizes = np.nan_to_num(abs(self._values[:, self.look.column])) * self.marked
        excused = {*self.described, *([int(sizes.argmax())] if self.look.is_word else [])}
        return sum(
            bool(self.marked[at] or (self._trimmed[at] and not self._is_odd(at)))
            for at in self.unproven()
            if at not in excused
        )

    def growth(self) -> float:
        """How much larger than an order a marked row is, on average."""
        sizes, counts = abs(self._sums[:, self.look.column]), self._counts
        return float(sizes[self.marked].mean() * counts[~self.marked].sum() / sizes[~self.marked].sum())

    def outsized(self) -> Iterator[Outsized]:
        """The marked rows that are larger, in every column, than all of a stretch beside them."""
        for stretch in _runs(~self.marked):
            orders = self._summary(stretch, ~self.marked)
            is_signed, used = orders.lows[self.look.column] < 0, orders.largest > 0
            if len(stretch) > 1 and orders.sums.any() and (self.look.bits == TITLE or not is_signed):
                for at in self._beside(stretch):
                    sizes = abs(self._values[at, used])
                    if (times := (sizes / orders.largest[used]).min()) > 1:
                        yield Outsized(at, stretch, orders.rows, times, sizes / abs(orders.sums[used]))

    def _entries(self, number: int, rows: Rows) -> tuple[Any, ...]:
        values, look = rows.numbers(), self.look
        marked = look.among(rows)
        peak = (rows.sizes(look.column) * ~marked).argmax()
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

    def _summary(self, entries: range, are_orders: Any = None) -> Summary:
        span = slice(entries.start, entries.stop)
        orders = entries.start + np.flatnonzero(~self.doubtful[span] if are_orders is None else are_orders[span])
        lows = np.fmin.reduce(self._lows[orders], initial=np.nan)
        highs = np.fmax.reduce(self._highs[orders], initial=np.nan)
        return Summary(self._sums[orders].sum(0), lows, highs, self._counts[orders].sum())

    def _match(self, stretch: range) -> bool:
        """Find the marked row beside the stretch that adds it up, but for a few rows at its ends."""
        beside = [at for at in self._beside(stretch) if at not in self.summed]
        trims = _TRIMS[_TRIMS.sum(1) < len(stretch)]
        entries = np.column_stack([self._sums[stretch], self._counts[stretch]])
        before = np.vstack([0 * entries[:1], entries.cumsum(0)])
        left = (before[len(stretch) - trims[:, 1]] - before[trims[:, 0]])[:, None]
        lows, highs = np.fmin.reduce(self._lows[stretch]), np.fmax.reduce(self._highs[stretch])
        runs, values = Summary(left[..., :-1], lows, highs, left[..., -1:]), self._values[beside]
        # An order may well be about the sum of a few others, or 0 like the one before it.
        is_exact = ((abs(values - runs.sums) < EXACT) & ((values != 0) | (lows < 0))).any(-1)
        is_whole = ~is_partial(values, runs)
        may_be_rounded = ~trims.any(1)[:, None] & (self.look.is_word or is_whole & (len(stretch) > _NEAR))
        fits = adds_up(values, runs) & (is_exact | may_be_rounded)
        fits &= (runs.rows[..., 0] > 1) | bool(self.look.mark)
        if not fits.any():
            return False
        trim, total = np.unravel_index((fits * (1 + is_exact + 2 * is_whole)).argmax(), fits.shape)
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
        is_large = abs(self._values[stretch, self.look.column]) > 3 * self._largest
        self.doubtful[stretch] |= is_large & (self._counts[stretch] == 1)

    @cached_property
    def _largest(self) -> float:
        return float(np.fmax.reduce(np.fmax(self._highs, -self._lows)[self._covered, self.look.column]))

    def _is_odd(self, at: int) -> bool:
        return bool(marks_of(self._labels[at]) - self._known)

    def _match_outer_totals(self) -> None:
        """Such a row adds up all the orders from itself to some other total, or to an end of the file."""
        entries = np.column_stack([self._sums, self._counts]) * ~self.doubtful[:, None]
        before, doubtful = np.vstack([0 * entries[:1], entries.cumsum(0)]), np.flatnonzero(self.doubtful)
        every = self._summary(range(len(entries)))
        for index, at in enumerate(doubtful.tolist()):
            if at not in self.summed:
                ends = np.concatenate([[0, len(entries)], doubtful[max(index - _MOST_PARTS, 0) : index + _MOST_PARTS]])
                spans = (before[ends] - before[at]) * np.sign(ends - at)[:, None]
                runs, values = every._replace(sums=spans[:, :-1], rows=spans[:, -1:]), self._values[at]
                fits = (adds_up(values, runs) & (spans[:, -1] > 0)) * (2 - is_partial(values, runs))
                if fits.any():
                    orders = range(*sorted([at, ends[fits.argmax()]]))
                    has_title = self.marked[at] and self.look.is_word
                    if has_title or evidence(values, self._summary(orders)) >= CONVINCING:
                        self.summed[at] = orders

    def _match_statistics(self, block: range) -> None:
        """The mean, an extreme or the count of the orders of a total in the same block of rows."""
        for at in [at for at in block if at not in self.summed]:
            given = np.isfinite(self._values[at])
            values = self._values[at, given]
            units = np.array([0.1 ** len(f"{value:f}".rstrip("0").partition(".")[2]) for value in values])
            for total in (each for each in range(at - _NEAR, at + _NEAR + 1) if each in block and each in self.summed):
                sums, lows, highs, count = self._summary(self.summed[total])
                exact = [(abs(each[given] - values) < EXACT).all() for each in (lows, highs, 0 * sums + count)]
                if given.any() and (any(exact) or (abs(sums[given] / count - values) <= 0.51 * units).all()):
                    has_digits = sum(map(log2, abs(values) / units + 1)) >= _SURE
                    has_title = self.marked[at] and self.look.is_word
                    is_named_often = has_title and (self._labels == self._labels[at]).sum() > 1
                    is_apart = has_title or (bool(self.look.mark) and self._is_odd(at))
                    self.described[at] = is_named_often or (has_title and any(exact)) or (has_digits and is_apart)


def _runs(flags: Any) -> list[range]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))
