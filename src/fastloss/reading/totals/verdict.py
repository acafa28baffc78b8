"""Whether the rows that a ledger has marked are totals."""

from __future__ import annotations

from .ledger import Ledger, Outsized
from .looks import TITLE
from .search import FAR_APART, HUGE, LARGER
from .sums import ABOUT, CONVINCING, DWARFS, is_in_proportion

_WEAK, _STRONG = 6, 8  # bits, up to which a sum is common among rounded orders, and above which it is rare
_MISFIT = 3  # bits against a look, for each row that has it and is no total
_IN_SERIES, _FLAW = 2, 8  # bits for each further total of a series, and against it for each misfit
_BALANCED = 4  # bits if those take in every order, which leaves chance no choice of rows
_FEWEST_STALE = 3  # totals that add up nothing, unless a title or their place sets them apart


def is_convincing(ledger: Ledger, unread_bits: float, is_at_edge: bool) -> bool:
    needed, surprises = CONVINCING - ledger.look.bits - unread_bits, ledger.surprises()
    if surprises and max(_of_the_best(ledger, surprises), _of_the_series(ledger, surprises)) >= needed:
        return True
    return bool(ledger.look.mark) and _are_stale(ledger, is_at_edge)


def _of_the_best(ledger: Ledger, surprises: list[float]) -> float:
    """One total may be proof enough. Among rounded orders weak sums abound, so those lend it no support."""
    best, *others = sorted(surprises, reverse=True)
    support = sum(max(bits - _WEAK, 0) for bits in others) - _MISFIT * ledger.count_misfits()
    return best + _MISFIT * bool(ledger.described) + max(min(support, 0), -CONVINCING)


def _of_the_series(ledger: Ledger, surprises: list[float]) -> float:
    """So are many weak ones, even of single orders. Orders may come in pairs, but not under a title."""
    look = ledger.look
    if not (look.bits == TITLE or max(surprises) > _STRONG or (look.mark and ledger.growth() > LARGER)):
        return -CONVINCING
    series = sum(surprises) + _IN_SERIES * (len(ledger.direct) - 1)
    return series + _BALANCED * ledger.is_balanced - _FLAW * ledger.count_misfits()


def _are_stale(ledger: Ledger, is_at_edge: bool) -> bool:
    """Totals of rows that were deleted, or are elsewhere, add up nothing. Their look and their size betray them."""
    look, marked = ledger.look, int(ledger.marked.sum())
    if look.bits == TITLE:
        return 2 * len({each.at for each in ledger.outsized() if _fits_a_title(each)}) > marked
    if marked == 1 and is_at_edge and look.is_word and look.bits and ledger.marked[[0, -1]].any():
        return any(each.times >= DWARFS and _may_sum_more_orders(each) for each in ledger.outsized())
    # Long trips may have a word of their own too, but they do not follow the sums of the orders between them.
    rows = [each for each in ledger.outsized() if each.times >= 2]
    near = [each for each in rows if _is_about_the_sum(each)]
    found = max(
        len({each.stretch for each in near if each.at < each.stretch.start}),
        len({each.stretch for each in near if each.at >= each.stretch.stop}),
        len({each.at for each in rows if look.is_word and _may_sum_scattered_orders(each)}),
    )
    return found >= _FEWEST_STALE and 2 * found > marked


def _fits_a_title(row: Outsized) -> bool:
    """Under a title it is enough to be a good part of the sum, or huge."""
    return row.times >= HUGE or (row.times >= LARGER and row.shares.min() >= 0.3)


def _may_sum_scattered_orders(row: Outsized) -> bool:
    """As those of a list by store under all the orders do."""
    return row.times >= (HUGE if len(row.shares) > 1 else FAR_APART) and is_in_proportion(row.shares, row.rows)


def _may_sum_more_orders(row: Outsized) -> bool:
    return row.shares.min() >= 1 / ABOUT and is_in_proportion(row.shares, row.rows)


def _is_about_the_sum(row: Outsized) -> bool:
    """A lone column has no proportions to show, so it must be closer."""
    return _may_sum_more_orders(row) and (len(row.shares) > 1 or row.shares[0] < ABOUT)
