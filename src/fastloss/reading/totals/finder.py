"""Decides whether a file has totals, and which rows they are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, takewhile

import numpy as np

from ...errors import Advice, InputError
from .ends import End, Verdict, judge, large_ends
from .ledger import Ledger
from .looks import TITLE, Look, Rows
from .search import REACH, Suspect, around_peak, dwarfs_all, outsized, summing, telling_columns
from .strays import Strays
from .summaries import Summaries
from .verdict import is_convincing

_MOST_PASSES = 3  # over the file, for rows that are too large to check on the spot
_FEWEST_ORDERS = 10


class TotalsFinder:
    """Give it a file's chunks in order. `again` reads them once more, and is called only for a likely total."""

    def __init__(self, name: str, again: Callable[[], Iterator[tuple[int, Rows]]]) -> None:
        self._name, self._again = name, again
        self._look: Look | None = None  # of the totals, once one is proven
        self._giants: dict[tuple[int, str], Look] = {}
        self._last: tuple[int, Rows] | None = None  # the latest chunk that was searched
        self._top: list[End] = []
        self._strays, self._summaries = Strays(), Summaries()
        self._sums, self._count = np.zeros(1), 0  # of the columns, and of the rows

    @np.errstate(all="ignore")
    def add(self, number: int, rows: Rows | None) -> None:
        if rows is None or self._look:
            return
        is_first, self._last = self._last is None, (number, rows)
        sums = rows.sums()
        self._sums, self._count = self._sums + sums, self._count + rows.size
        for each in (self._strays, self._summaries):
            each.add(number, rows, sums, self._sums)
        if is_first:
            self._top = large_ends(number, rows, is_first=True)
            self._search_end(rows.part(0, 2 * REACH))
        if not is_first or rows.size > 2 * REACH:
            for column in telling_columns(rows):
                self._search_peak(rows, column)

    @np.errstate(all="ignore")
    def refuse_any(self, up_to: tuple[int, int] | None = None) -> None:
        """Name the first total, unless it comes after the chunk and row `up_to`."""
        if ledger := self._finish(is_whole=False):
            first = min([*ledger.summed, *ledger.described, int(ledger.marked.argmax())])
            place, is_sum = ledger.places[first], bool(ledger.summed)
        elif found := self._grand_total() or self._apart():
            place, (is_sum, _) = found
        else:
            return
        if up_to and tuple(place) > up_to:
            return
        why = "it adds up other rows" if is_sum else "it is unlike the rows beside it, and dwarfs them"
        problem = f"{self._place(place)} is a row of totals, not an order: {why}"
        raise InputError(problem, Advice(". Set {} to 'drop', or to 'keep' if that is chance", "totals"))

    @np.errstate(all="ignore")
    def rows_to_drop(self) -> dict[int, list[int]]:
        """By chunk. It is all or nothing: a row that is neither plainly an order nor proven to be none is an error."""
        if ledger := self._finish(is_whole=True):
            if unproven := ledger.unproven() + ledger.unvouched():
                raise self._doubt(ledger.places[next((at for at in unproven if ledger.marked[at]), unproven[0])])
            places = ledger.places[ledger.doubtful].tolist()
        elif found := self._grand_total():
            places, (number, row) = [found[0]], found[0]
            if not found[1].is_sure or (
                self._last and row and (number, row + 1) != (self._last[0], self._last[1].size)
            ):
                raise self._doubt(found[0])  # it may be an order, or rows follow it that may be no orders either
        elif found := self._apart():
            if not found[1].is_sure:
                raise self._doubt(found[0])
            places = [found[0]]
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
        if apart := rest._apart():
            raise rest._doubt(apart[0])
        return dropped

    def _grand_total(self) -> tuple[Sequence[int], Verdict] | None:
        """With its chunk and row."""
        for end in self._top + (large_ends(*self._last, is_first=False) if self._last else []):
            if verdict := judge(end, self._again()):
                return (end.chunk, end.rows.start + end.row), verdict
        return None

    def _apart(self) -> tuple[Sequence[int], Verdict] | None:
        """A total that stands far from its orders, with its chunk and row."""
        if self._count <= _FEWEST_ORDERS:
            return None
        return self._strays.find(self._sums, self._count) or self._summaries.find(self._sums, self._count)

    def _doubt(self, place: Sequence[int]) -> InputError:
        problem = f"{self._place(place)} may be a row of totals, but that is too uncertain to drop it"
        remedy = ". Correct the file, or leave such rows out with `where`, as in id!=Total, and set {} to 'keep'"
        return InputError(problem, Advice(remedy, "totals"))

    def _search_end(self, rows: Rows) -> None:
        """The ends of the file are searched thoroughly."""
        columns = telling_columns(rows)
        large = (suspect for column in columns for suspect in outsized(rows, column, is_thorough=True))
        self._try(rows, chain(summing(rows, columns, is_thorough=True), large), is_at_edge=True)

    def _search_peak(self, chunk: Rows, column: int) -> None:
        """Elsewhere only a chunk's largest row is tried."""
        if rows := around_peak(chunk, column):
            # One late order in a quiet hour stands out too, but is no match for the whole chunk.
            large = (
                each._replace(looks=[look for look in each.looks if look.bits == TITLE])
                if each.is_giant and not dwarfs_all(chunk, column)
                else each
                for each in outsized(rows, column, is_thorough=False)
            )
            self._try(rows, chain(summing(rows, [column], is_thorough=False), large), is_at_edge=False)

    def _try(self, rows: Rows, suspects: Iterable[Suspect], is_at_edge: bool) -> None:
        """Keep the proven look that takes in the most totals, and those of giants for a pass of their own."""
        if self._look:
            return
        ranks: dict[Look, tuple[bool, bool, bool, int, int]] = {}
        for suspect in suspects:
            for look in suspect.looks:
                if look not in ranks:
                    ledger = Ledger(look, [(0, rows)])
                    is_proven = is_convincing(ledger, suspect.bits, is_at_edge) or (
                        suspect.is_certain and not look.mark
                    )
                    ranks[look] = is_proven, look.is_word, bool(look.mark), len(ledger.summed), ledger.marked.sum()
                if suspect.is_giant:
                    self._giants.setdefault((look.at if look.mark else look.column, look.mark), look)
        self._look = max((look for look in ranks if ranks[look][0]), key=ranks.__getitem__, default=None)

    def _finish(self, is_whole: bool) -> Ledger | None:
        if self._last is None:
            return None
        last, rows = self._last
        if last or rows.size > 2 * REACH:
            self._search_end(rows.part(rows.size - 2 * REACH, rows.size))
        if self._look:
            return Ledger(self._look, takewhile(lambda chunk: is_whole or chunk[0] <= last, self._again()))
        for look in sorted(self._giants.values(), key=lambda look: -look.bits)[:_MOST_PASSES]:
            if is_convincing(ledger := Ledger(look, self._again()), 0, is_at_edge=True):
                return ledger
        return None

    def _place(self, place: Sequence[int]) -> str:
        number, row = map(int, place)
        return f"{self._name}, {next(rows for each, rows in self._again() if each == number).chunk.line(row)}"


def _without(chunks: Iterator[tuple[int, Rows]], dropped: dict[int, list[int]]) -> Iterator[tuple[int, Rows]]:
    for number, rows in chunks:
        if len(kept := np.delete(np.arange(rows.size), dropped.get(number, []))):
            yield number, Rows(rows.chunk.take(kept), [column[kept] for column in rows.columns])
