"""Decides whether a file has totals, and which rows they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

import numpy as np

from ...errors import Advice, InputError
from .ends import End, is_proven, large_ends
from .ledger import Ledger
from .looks import TITLE, Look, Rows
from .search import REACH, dwarfs_all, outsized, peak_of, summing
from .sums import CONVINCING

_WEAK = 6  # bits, up to which a sum is common among rounded orders
_MISFIT = 3  # bits against a look, for each row that has it and is no total
_MOST_PASSES = 3  # over the file, for rows that are too large to check on the spot


class TotalsFinder:
    """Give it a file's chunks in order. `again` reads them once more, and is called only for a likely total."""

    def __init__(self, name: str, again: Callable[[], Iterator[tuple[int, Rows]]]) -> None:
        self._name, self._again = name, again
        self._look: Look | None = None  # of the totals, once one is proven
        self._giants: dict[tuple[int, str], Look] = {}
        self._last: tuple[int, Rows] | None = None  # the latest chunk that was searched
        self._top: list[End] = []

    @np.errstate(all="ignore")
    def add(self, number: int, rows: Rows | None) -> None:
        if rows is None or self._look:
            return
        is_first, self._last = self._last is None, (number, rows)
        if is_first:
            self._top = large_ends(number, rows, is_first=True)
            self._search(rows.part(0, 2 * REACH))
        if not is_first or rows.size > 2 * REACH:
            peak = peak_of(rows)
            near = rows.part(peak - REACH, peak + REACH)
            if not abs(rows.columns[0][peak]) < min(4, near.size / 4) * np.abs(near.columns[0]).mean():  # NaN passes
                self._search(near, around_peak_of=rows)

    @np.errstate(all="ignore")
    def refuse_any(self) -> None:
        if ledger := self._finish(is_whole=False):
            place, is_sum = (
                ledger.places[min([*ledger.summed, *ledger.described, int(ledger.marked.argmax())])],
                bool(ledger.summed),
            )
        elif found := self._grand_total():
            place, is_sum = found
        else:
            return
        why = "it adds up the rows beside it" if is_sum else "it is unlike the rows beside it, and dwarfs them"
        problem = f"{self._place(place)} is a row of totals, not an order: {why}"
        raise InputError(problem, Advice(". Set {} to 'drop', or to 'keep' if that is chance", "totals"))

    @np.errstate(all="ignore")
    def rows_to_drop(self) -> dict[int, list[int]]:
        """By chunk. It is all or nothing: a row that is neither plainly an order nor proven to be none is an error."""
        if ledger := self._finish(is_whole=True):
            if unproven := ledger.unproven() + ledger.repeats():
                raise self._doubt(ledger.places[next((at for at in unproven if ledger.marked[at]), unproven[0])])
            places = ledger.places[ledger.doubtful].tolist()
        elif found := self._grand_total():
            places, (number, row) = [found[0]], found[0]
            if not found[1] or (self._last and row and (number, row + 1) != (self._last[0], self._last[1].size)):
                raise self._doubt(found[0])  # it is only near the sum, or rows follow it that may be no orders either
        else:
            return {}
        dropped: dict[int, list[int]] = {}
        for number, row in places:
            dropped.setdefault(number, []).append(row)
        # Totals with another look may be left among the rest.
        rest = TotalsFinder(self._name, lambda: _without(self._again(), dropped))
        for number, rows in rest._again():
            rest.add(number, rows)
        if other := rest._finish(is_whole=False):
            raise rest._doubt(other.places[other.marked.argmax()])
        return dropped

    def _grand_total(self) -> tuple[Sequence[int], bool] | None:
        """Its chunk and row, and whether it is exact."""
        for end in self._top + (large_ends(*self._last, is_first=False) if self._last else []):
            if (is_exact := is_proven(end, self._again())) is not None:
                return (end.chunk, end.rows.start + end.row), is_exact
        return None

    def _doubt(self, place: Sequence[int]) -> InputError:
        problem = f"{self._place(place)} may be a row of totals, but that is too uncertain to drop it"
        remedy = ". Correct the file, or leave such rows out with `where`, as in id!=Total, and set {} to 'keep'"
        return InputError(problem, Advice(remedy, "totals"))

    def _search(self, rows: Rows, around_peak_of: Rows | None = None) -> None:
        """Thoroughly at the ends of the file. Elsewhere only a chunk's largest row is tried."""
        if self._look:
            return
        is_at_edge = around_peak_of is None
        ranks: dict[Look, tuple[bool, bool, bool, int, int]] = {}
        for suspect in (*summing(rows, is_at_edge), *outsized(rows, is_at_edge)):
            # One late order in a quiet hour stands out too, but is no match for the whole chunk.
            is_outlier = around_peak_of is not None and suspect.is_giant and not dwarfs_all(around_peak_of)
            for look in (look for look in suspect.looks if look.bits == TITLE or not is_outlier):
                if look not in ranks:
                    ledger = Ledger(look, [(0, rows)])  # the best look takes in the most totals
                    is_proven = _is_convincing(ledger, suspect.bits, is_at_edge)
                    ranks[look] = is_proven, look.is_word, bool(look.mark), len(ledger.summed), ledger.marked.sum()
                if suspect.is_giant:
                    self._giants.setdefault((look.at, look.mark), look)
        self._look = max((look for look in ranks if ranks[look][0]), key=ranks.__getitem__, default=None)

    def _finish(self, is_whole: bool) -> Ledger | None:
        if self._last is None:
            return None
        last, rows = self._last
        if last or rows.size > 2 * REACH:
            self._search(rows.part(rows.size - 2 * REACH, rows.size))
        if self._look:
            return Ledger(self._look, takewhile(lambda chunk: is_whole or chunk[0] <= last, self._again()))
        for look in sorted(self._giants.values(), key=lambda look: -look.bits)[:_MOST_PASSES]:
            if _is_convincing(ledger := Ledger(look, self._again()), 0, is_at_edge=True):
                return ledger
        return None

    def _place(self, place: Sequence[int]) -> str:
        number, row = map(int, place)
        return f"{self._name}, {next(rows for each, rows in self._again() if each == number).chunk.line(row)}"


def _is_convincing(ledger: Ledger, unread_bits: float, is_at_edge: bool) -> bool:
    """Whether the rows with this look are totals."""
    look, marked, surprises = ledger.look, int(ledger.marked.sum()), ledger.surprises()
    needed = CONVINCING - look.bits - unread_bits
    if surprises:
        # One total may be proof enough. Among rounded orders weak sums abound, so those lend it no support.
        best, *others = sorted(surprises, reverse=True)
        support = sum(max(bits - _WEAK, 0) for bits in others) - _MISFIT * ledger.count_misfits()
        best += _MISFIT * bool(ledger.described)
        if best + max(min(support, 0), -CONVINCING) >= needed:
            return True
        # So is a series with no flaw, even of single orders. Orders may come in pairs, but not under a title.
        is_series = len(ledger.direct) == marked and (
            look.bits == TITLE or (bool(look.mark) and (max(surprises) > _WEAK + 2 or ledger.growth() > 1.4))
        )
        if is_series and sum(surprises) + 2 * (marked - 1) >= needed:
            return True
    # Totals of rows that were deleted, or that are in other files, add up nothing. A word and their size betray them.
    if not look.is_word:
        return False
    if look.bits == TITLE:
        return 2 * ledger.count_outsized(1.5, 0.3, 8) > marked
    is_alone_at_edge = marked == 1 and is_at_edge and look.bits and ledger.marked[[0, -1]].any()
    return (
        bool(ledger.count_outsized(5, 0.8))
        if is_alone_at_edge
        else 2 * ledger.count_outsized(2.1, 0.8, 8) > max(marked, 4)
    )


def _without(chunks: Iterator[tuple[int, Rows]], dropped: dict[int, list[int]]) -> Iterator[tuple[int, Rows]]:
    for number, rows in chunks:
        if len(kept := np.delete(np.arange(rows.size), dropped.get(number, []))):
            yield number, Rows(rows.chunk.take(kept), [column[kept] for column in rows.columns])
