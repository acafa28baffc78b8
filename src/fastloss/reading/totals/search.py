"""Picks the few rows of a chunk that are worth a closer look. One total is enough, and totals are large."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...convert.text import rough_number
from .looks import TITLE, WORD, Look, Rows, looks_of, marks_of
from .sums import CONVINCING, EXACT, Summary, adds_up, evidence, is_partial, surprise

REACH = 256  # rows on either side of a total, in which its orders are looked for
_GAPS = np.arange(3)  # rows between a total and its orders, such as a mean
_STEPS, _SIGNS = np.concatenate([-_GAPS, 1 + _GAPS]), np.repeat([-1, 1], len(_GAPS))  # for runs above, then below
_TRIED, _KEPT, _SAMPLED = 6, 3, 24  # rows of a window that are tried; matches that are kept; orders to compare with
_LARGE, HUGE = 4, 8  # times a usual order
_APART, FAR_APART = 10, 30  # times the largest order
_WEAKEST = 5  # bits of a partial match that is looked at
_MUCH = 0.4  # of the sum of a window, which has orders on both sides of a total
LARGER = 1.4  # times an order, for the mean of totals of which many have only one


class Suspect(NamedTuple):
    looks: list[Look]
    bits: float = 0  # by the columns that are not read
    is_giant: bool = False  # so that its orders may lie beyond the window
    is_certain: bool = False  # by its numbers alone, wherever its orders end


def telling_columns(rows: Rows) -> list[int]:
    """The first, and since that may hold a mean, the other one whose largest number stands out most."""

    def height(column: int) -> float:
        values = rows.columns[column]
        usual = np.abs(values[:: len(values) // REACH + 1])
        usual = usual[usual > 0]  # so that a rare flag is no peak
        return float(np.fmax.reduce(values) * len(usual) / usual.sum()) if len(usual) else 0

    count = len(rows.columns)
    return [0, max(range(1, count), key=height)] if count > 2 else list(range(count))


def around_peak(rows: Rows, column: int) -> Rows | None:
    """The rows within reach of the largest, unless that is too small to add up several."""
    sizes = rows.sizes(column)
    peak = int(sizes.argmax())
    near = sizes[max(peak - REACH, 0) : peak + REACH]
    times = min(HUGE if column else _LARGE, len(near) / 4)  # features are often skewed
    is_large = sizes[peak] * np.count_nonzero(near) > times * near.sum()
    return rows.part(peak - REACH, peak + REACH) if is_large else None


def dwarfs_all(rows: Rows, column: int) -> bool:
    """Whether the largest row could add up more orders than are within reach."""
    sizes = rows.sizes(column)
    return bool(sizes.max() > min(_MUCH * REACH, rows.size / 4) * sizes.mean())


def outsized(rows: Rows, column: int, is_thorough: bool) -> Iterator[Suspect]:
    """The largest row, if it dwarfs the others: it need not add up within these rows, or at all."""
    sizes = np.abs(rows.columns[column])
    ranked = np.sort(sizes[np.isfinite(sizes) & (sizes > 0) if column else np.isfinite(sizes)])  # a feature may be rare
    if len(ranked) < 3:
        return
    size, middle = ranked[-1], ranked[(len(ranked) - 1) // 2]
    if column and size < HUGE * middle:
        return
    peak = int((sizes == size).argmax())
    usual = ranked[: max(len(ranked) - 5, len(ranked) // 2)]  # a few other totals may be near
    stands_out, is_at_end = size > _APART * usual[-1], peak in (0, rows.size - 1)
    is_huge = size > _MUCH * usual.sum() and size > HUGE * middle
    if is_thorough or stands_out:  # sums of either sign need not be huge, but a title shows
        for at, cell in enumerate(rows.cells(peak)):
            if WORD in marks_of(cell) and not all(marks_of(rows.cell(row, at)) for row in range(len(ranked))[:_TRIED]):
                yield Suspect([Look(at, WORD, TITLE, column=column)], 0, stands_out)
    if is_huge or (is_thorough and size > _LARGE * middle and (is_at_end or ranked[0] > 0)):
        orders = _sampled(np.flatnonzero(sizes <= 1.5 * middle).tolist())
        looks = [look for look in looks_of(rows, peak, orders, column) if look.bits or is_huge]
        if size > FAR_APART * usual[-1] > 0:
            looks.append(Look(size=_APART * usual[-1], column=column))
        yield Suspect(looks, 0, stands_out and (is_huge or is_at_end))


def summing(rows: Rows, columns: list[int], is_thorough: bool) -> Iterator[Suspect]:
    """Large rows that are exactly the sum of a run of rows beside them, in one of some columns."""
    filled, count = np.array(rows.columns), rows.size
    filled[~np.isfinite(filled)] = 0
    before = np.zeros((len(filled), count + 1))
    filled.cumsum(1, out=before[:, 1:])
    own, own_before = filled[columns], before[columns]
    if is_thorough:
        largest = np.abs(own).argsort()[:, -_TRIED:].ravel().tolist()
        tried = np.array(list({*range(min(count, _TRIED)), count - 1, *largest}))
    else:
        tried = np.abs(own).argmax(1)
    # A run has a near end, beside the total, and a far one.
    near = np.minimum(np.maximum(tried[:, None] + _STEPS, 0), count)
    wanted = own_before[:, near] + _SIGNS * own[:, tried, None]
    hits = np.zeros(near.shape, bool)
    for sums, sought in zip(np.sort(own_before), wanted, strict=True):
        hits |= sums.searchsorted(sought - EXACT) < sums.searchsorted(sought + EXACT)
    if not hits.any():
        return
    hit, far = (np.abs(wanted[:, hits, None] - own_before[:, None]) < EXACT).any(0).nonzero()
    which, step = np.argwhere(hits)[hit].T
    values, filled, before = rows.numbers(), filled.T, before.T
    total, near, is_above = tried[which], near[which, step], _STEPS[step] > 0
    first, stop = np.where(is_above, near, far), np.where(is_above, far, near)
    runs = Summary(before[stop] - before[first], filled.min(0), filled.max(0), (stop - first)[:, None])
    fit = (first < stop) & adds_up(values[total], runs)
    loose_ends = _GAPS[step % len(_GAPS)] + (far > 0) * (far < count)  # a gap, and a far end that is not an edge
    ranked = np.array([loose_ends, first - stop, total, first, stop]).T
    is_whole = ~is_partial(values[total], runs)
    # Chance makes many partial matches, which must not crowd out the others. Cells cost far more than numbers.
    kinds = (fit & is_whole, 0), (fit & ~is_whole & (stop - first > 1), _WEAKEST)
    for is_kind, least in kinds:
        for _, _, row, start, end in sorted(ranked[is_kind].tolist())[:_KEPT]:
            orders = Summary.of(values[start:end])
            if (bits := evidence(values[row], orders)) >= (least if is_thorough else CONVINCING):
                column = max(columns, key=lambda at: abs(filled[row, at]) / (orders.largest[at] or np.inf))
                yield _suspect(rows, row, range(start, end), column, bits)


def _sampled(orders: Sequence[int]) -> Sequence[int]:
    return orders[:: len(orders) // _SAMPLED + 1]


def _suspect(rows: Rows, row: int, orders: range, column: int, bits: float) -> Suspect:
    looks, sizes = looks_of(rows, row, _sampled(orders), column), rows.sizes(column)
    if sizes[row] > 2 * (largest := sizes[orders].max()) > 0:
        looks.append(Look(size=(sizes[row] * largest) ** 0.5, column=column))
        if bits >= 2 * CONVINCING:
            return Suspect(looks, is_certain=True)
    # The orders of a total reach to the next one, or to an end of the rows.
    beyond = range(orders.start - 3, orders.start) if row >= orders.stop else range(orders.stop, orders.stop + 3)
    if beyond.start >= 0 and beyond.stop <= rows.size:
        looks = [look for look in looks if look.among(rows.part(beyond.start, beyond.stop)).any()]
    unread_bits = _unread_bits(rows, row, orders) if looks and 1 < len(orders) <= _SAMPLED else 0
    near = rows.part(row - _SAMPLED, row + _SAMPLED)
    least = 8 if rows.size <= 2 * _SAMPLED else TITLE  # bits that are worth a ledger, which costs little for few rows
    looks = [look for look in looks if bits + unread_bits + look.bits >= least or _is_larger(look, near)]
    return Suspect(looks, unread_bits)


def _unread_bits(rows: Rows, row: int, orders: range) -> float:
    own, read = list(map(rough_number, rows.cells(row))), [column[row] for column in rows.columns]
    unread = [at for at, value in enumerate(own) if np.isfinite(value) and value not in read]
    numbers = np.array([[rough_number(rows.cell(each, at)) for at in unread] for each in orders])
    sums = numbers.sum(0)
    exact = np.where(np.abs(np.array(own)[unread] - sums) < EXACT, sums, 0)  # a near miss is no witness
    return surprise(exact, Summary.of(numbers))


def _is_larger(look: Look, rows: Rows) -> bool:
    """Whether several rows have the mark, and are clearly larger than the others on average."""
    if not look.mark or (marked := look.among(rows)).sum() < 2 or marked.all():
        return False
    sizes = rows.sizes(look.column)
    return bool(sizes[marked].mean() > LARGER * sizes[~marked].mean())
