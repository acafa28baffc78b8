"""Follows a few accounts of which rows are totals, and believes the best if it has `_CONVINCING` bits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from .evidence import Group
from .labels import STANDS_OUT, TITLE, Marks
from .search import MOST_GAP, rough_groups, search
from .table import Rows, Table

_CONVINCING = 12
_GROUP_COST = 3
_UNGROUPED_COST = 5  # for an order that stands between groups
_WHOLE_FILE = 5  # bits for an account that leaves no rows at the end
_HOPELESS = -4  # bits, below which an account is given up
_HABIT = 3  # totals that are labelled alike, after which the next is expected to be
_MOST_ACCOUNTS = 4
_PATIENCE = 1024  # rows, for which an account without evidence waits for its next group


class _Found(NamedTuple):
    chunk: int
    row: int
    earlier: _Found | None


@dataclass
class _Account:
    """Which rows down to `stop` are no orders."""

    bits: float = 0
    stop: int = 0
    searched: int = 0  # down to this row, for the next group
    group: Group | None = None  # the latest
    marks: Marks = frozenset()  # that its totals share
    streak: int = 0  # how many of them do
    found: _Found | None = None
    first_line: Callable[[], str] | None = None

    def continued(self, marks: Marks, bits: float) -> tuple[Marks, int, float]:
        """The marks and the streak after a total with this label, and what it gains by being like the others."""
        if shared := marks & self.marks:
            return shared, self.streak + 1, max(min(self.streak + 2, TITLE) - bits, 0)
        if self.streak >= _HABIT:
            return self.marks, self.streak, -min(self.streak, 6)
        return marks, 1, -3 * (self.streak > 1)


class TotalsFinder:
    """Give it a file's chunks in order."""

    def __init__(self) -> None:
        self._table, self._accounts = Table(), [_Account()]

    @np.errstate(all="ignore")
    def add(self, number: int, rows: Rows | None) -> None:
        if rows is None:
            return
        self._table.add(number, rows, [each.stop for each in self._accounts])
        while (behind := min(self._accounts, key=lambda each: each.searched)).searched < self._table.count:
            self._accounts = _likeliest(self._accounts + self._advanced(behind))

    @np.errstate(all="ignore")
    def finish(self) -> tuple[dict[int, list[int]], str]:
        """The rows of totals by chunk, and the line of the first."""
        endings = [ending for each in self._accounts for ending in self._endings(each)] if self._table.count else []
        best = max(endings, key=lambda each: each.bits, default=_Account())
        if best.bits < _CONVINCING or best.first_line is None:
            return {}, ""
        rows: dict[int, list[int]] = {}
        found = best.found
        while found:
            rows.setdefault(found.chunk, []).append(found.row)
            found = found.earlier
        return rows, best.first_line()

    def _advanced(self, account: _Account) -> list[_Account]:
        """Search some more rows for the account's next group."""
        is_first_search = account.searched == account.stop
        is_expected = account.bits > 0 or (account.searched == 0 and self._starts_with_a_title())
        sides = (account.group.is_above,) if account.group else (False, True)
        groups, account.searched = search(self._table, account.stop, account.searched, sides, is_expected)
        longer = list(self._extended(account, groups, is_expected))
        if is_first_search and account.group and account.bits > 0 and all(each.bits < account.bits for each in longer):
            longer += self._resumed(account)
        return longer

    def _starts_with_a_title(self) -> bool:
        """Among numbers of either sign, a total on top does not show by its size."""
        table = self._table
        rows = range(3, min(5, table.count)) if table.summary(0, table.count)[0].is_signed else ()
        return any(Group(table, range(row, row + 1), 0).label(0).bits >= STANDS_OUT for row in rows)

    def _extended(self, account: _Account, groups: Iterable[Group], is_expected: bool) -> Iterator[_Account]:
        """The account with each of the groups, if that is worth following."""
        least_gain = max(_HOPELESS - account.bits, -_CONVINCING)
        for group in groups:
            gaps = group.rows.start - account.stop + len(group.between)
            if (
                gaps and min(least_gain, account.bits) > _CONVINCING and not group.is_rough
            ):  # the series plainly went on
                break
            hope = _CONVINCING if is_expected else 3 * group.is_rough  # of what its cells may add
            if group.read_bits() - 2 * gaps + hope <= least_gain:
                continue
            if longer := self._with_group(account, group, gaps, least_gain):
                least_gain = max(least_gain, longer.bits - account.bits - _CONVINCING)
                yield longer

    def _with_group(self, account: _Account, group: Group, gaps: int, least_gain: float) -> _Account | None:
        """`gaps` counts the rows before the group, and between its orders and its total."""
        label, marks = group.label(group.total, account.group)
        if group.is_rough and label < 0:
            return None
        marks, streak, alike = account.continued(marks, label) if not group.is_rough else (marks, 1, 0)
        if group.is_above and (label >= STANDS_OUT or streak > 1) and not self._is_followed(group, marks):
            return None
        is_repeat = (bits := group.all_bits()) <= 0 and group.is_repeat()
        gain = bits + label + alike - _GROUP_COST * (not is_repeat)
        if is_repeat and account.bits < _CONVINCING:  # orders may come in pairs
            usual = -0.5 if any(group.values) else -3
            gain = min(gain, 3 if label >= TITLE else usual) - gaps
        if gain + gaps < least_gain:
            return None
        owner = group if group.is_above else account.group or group
        before = {row: owner.summary_bits(row) for row in range(account.stop, group.rows.start)}
        between = {row: group.summary_bits(row) for row in group.between}
        gain += sum(between.values()) + sum(max(bits, -_UNGROUPED_COST) for bits in before.values())
        if gain < least_gain:
            return None
        rows = [group.total, *between, *(row for row, bits in before.items() if bits > -inf)]
        return replace(self._with(account, rows, gain, group.rows.stop), group=group, marks=marks, streak=streak)

    def _is_followed(self, group: Group, marks: Marks) -> bool:
        """Under a labelled total, the orders go on to the next such row or to the end, wherever their sum meets it."""
        rows = range(group.rows.stop, group.rows.stop + 3)
        return rows.stop > self._table.count or any(
            group.label(row).marks >= marks or group.summary_bits(row) > -inf for row in rows
        )

    def _resumed(self, account: _Account) -> Iterator[_Account]:
        """Past a subtotal that does not add up, as when it was rounded or typed over. Its label gives it away."""
        group = account.group
        assert group is not None
        rows = range(account.stop, account.searched if account.streak >= _HABIT else 0)
        marked = [row for row in rows if group.label(row).marks >= account.marks]
        if len(marked) > group.is_above:
            stop = marked[1] if group.is_above else marked[0] + 1
            others = [row for row in range(account.stop, marked[0]) if group.summary_bits(row) > 0]
            yield self._with(account, [*others, marked[0]], 0.5, stop)

    def _with(self, account: _Account, rows: Iterable[int], gain: float, stop: int) -> _Account:
        found, first_line = account.found, account.first_line
        for number, held, row in map(self._table.place, sorted(rows)):
            found, first_line = _Found(number, row, found), first_line or partial(held.chunk.line, row)
        return replace(account, bits=account.bits + gain, stop=stop, searched=stop, found=found, first_line=first_line)

    def _endings(self, account: _Account) -> Iterator[_Account]:
        """The account as it is, and with each rough total that the file may end with."""
        yield (account := self._with_rows_under(account))
        for each in self._extended(account, rough_groups(self._table, account.stop), account.bits > 0):
            each.bits -= _WHOLE_FILE * bool(account.group)
            yield self._with_rows_under(each)

    def _with_rows_under(self, account: _Account) -> _Account:
        """With the rows that follow its last group and are no orders."""
        if (group := account.group) is None:
            return account
        is_under_grand_total = False
        for row in range(account.stop, min(account.stop + 2 * MOST_GAP, self._table.count)):
            is_in_footer = is_under_grand_total and self._table.count - row <= MOST_GAP and group.label(row).bits >= 0
            if (bits := group.summary_bits(row)) == -inf and not is_in_footer:
                break
            is_under_grand_total |= group.is_within(row)
            account = self._with(account, [row], max(bits, -1), row + 1)
        return replace(account, bits=account.bits + _WHOLE_FILE * (account.stop == self._table.count))


def _likeliest(accounts: list[_Account]) -> list[_Account]:
    """The best few. The account without totals always stays."""
    kept: dict[tuple[int, bool], _Account] = {}
    for each in sorted(accounts, key=lambda each: -each.bits):
        better = [other for other in kept.values() if other.stop <= each.searched]  # that it could have caught up
        is_outrun = sum(other.stop >= each.stop for other in better) >= _MOST_ACCOUNTS
        is_beaten = any(other.bits > each.bits + _CONVINCING for other in better)
        is_stale = each.bits <= 0 and each.searched - each.stop > _PATIENCE
        if not each.group or not (is_outrun or is_beaten or is_stale):
            kept.setdefault((each.stop, bool(each.group and each.group.is_above)), each)
    return list(kept.values())
