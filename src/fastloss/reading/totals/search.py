"""Picks the few rows of a chunk that are worth a closer look. One total is enough, and totals are large."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...convert.text import rough_number
from .looks import TITLE, WORD, Look, Rows, looks_of, marks_of
from .sums import CONVINCING, adds_up, surprise

REACH = 256  # rows on either side of a total, in which its orders are looked for
_GAPS = np.arange(3)  # rows between a total and its orders, such as a mean
_STEPS, _SIGNS = np.concatenate([-_GAPS, 1 + _GAPS]), np.repeat([-1, 1], len(_GAPS))  # for runs above, then below
_TRIED, _KEPT, _SAMPLED = 6, 3, 24  # rows of a window that are tried; matches that are kept; orders to compare with


class Suspect(NamedTuple):
    looks: list[Look]
    bits: float = 0  # by the columns that are not read
    is_giant: bool = False  # so that its orders may lie beyond the window


def peak_of(rows: Rows) -> int:
    sizes = np.abs(rows.columns[0])
    return int(peak if np.isfinite(sizes[peak := sizes.argmax()]) else np.nan_to_num(sizes, posinf=0).argmax())


def dwarfs_all(rows: Rows) -> bool:
    """Whether the largest row could add up more orders than are within reach."""
    sizes = np.abs(np.nan_to_num(rows.columns[0], posinf=0, neginf=0))
    return bool(sizes.max() > min(0.4 * REACH, rows.size / 4) * sizes.mean())


def outsized(rows: Rows, is_thorough: bool) -> Iterator[Suspect]:
    """The largest row, if it dwarfs the others: it need not add up within these rows, or at all."""
    sizes, peak = np.abs(rows.columns[0]), peak_of(rows)
    ranked = np.sort(sizes[np.isfinite(sizes)])
    if len(ranked) < 3:
        return
    middle = ranked[(len(ranked) - 1) // 2]
    usual = ranked[: max(len(ranked) - 5, len(ranked) // 2)]  # a few other totals may be near
    stands_out, is_at_end = sizes[peak] > 10 * usual[-1], peak in (0, rows.size - 1)
    is_huge = sizes[peak] > 0.4 * usual.sum() and sizes[peak] > 8 * middle
    if is_thorough or stands_out:  # sums of either sign need not be huge, but a title shows
        for at, cell in enumerate(rows.cells(peak)):
            if WORD in marks_of(cell) and not all(marks_of(rows.cell(row, at)) for row in range(len(ranked))[:_TRIED]):
                yield Suspect([Look(at, WORD, TITLE)], 0, stands_out)
    if is_huge or (is_thorough and sizes[peak] > 4 * middle and (is_at_end or ranked[0] > 0)):
        orders = np.flatnonzero(sizes <= 1.5 * middle).tolist()
        looks = [look for look in looks_of(rows, peak, orders[:: len(orders) // _SAMPLED + 1]) if look.bits or is_huge]
        if sizes[peak] > 30 * usual[-1] > 0:
            looks.append(Look(0, size=10 * usual[-1]))
        yield Suspect(looks, 0, stands_out and (is_huge or is_at_end))


def summing(rows: Rows, is_thorough: bool) -> Iterator[Suspect]:
    """Large rows that are exactly the sum of a run of rows beside them, in one of the first two columns."""
    filled, count = np.array(rows.columns), rows.size
    filled[~np.isfinite(filled)] = 0
    before = np.zeros((len(filled), count + 1))
    filled.cumsum(1, out=before[:, 1:])
    if is_thorough:
        largest = np.abs(filled[:2]).argsort()[:, -_TRIED:].ravel().tolist()
        tried = np.array(list({*range(min(count, _TRIED)), count - 1, *largest}))
    else:
        tried = np.array([peak_of(rows)])
    # A run has a near end, beside the total, and a far one.
    near = np.minimum(np.maximum(tried[:, None] + _STEPS, 0), count)
    wanted = before[:2, near] + _SIGNS * filled[:2, tried, None]
    hits = np.zeros(near.shape, bool)
    for sums, sought in zip(np.sort(before[:2]), wanted, strict=True):
        hits |= sums.searchsorted(sought - 1e-6) < sums.searchsorted(sought + 1e-6)
    if not hits.any():
        return
    hit, far = (np.abs(wanted[:, hits, None] - before[:2, None]) < 1e-6).any(0).nonzero()
    which, step = np.argwhere(hits)[hit].T
    values, filled, before = rows.numbers(), filled.T, before.T
    total, near, is_above = tried[which], near[which, step], _STEPS[step] > 0
    first, stop = np.where(is_above, near, far), np.where(is_above, far, near)
    fit = (first < stop) & adds_up(values[total], before[stop] - before[first], (stop - first)[:, None])
    ranks = [_GAPS[step % len(_GAPS)] + (far > 0) * (far < count), first - stop]  # no gap, from an edge, and long
    for _, _, row, start, end in sorted(np.array([*ranks, total, first, stop]).T[fit].tolist())[:_KEPT]:
        orders = filled[start:end]
        bits = surprise(values[row], orders.sum(0), orders.min(0), orders.max(0))
        if is_thorough or bits >= CONVINCING:  # cells cost far more than numbers
            yield _suspect(rows, row, range(start, end), bits)


def _suspect(rows: Rows, row: int, orders: range, bits: float) -> Suspect:
    looks, sizes = looks_of(rows, row, orders[:: len(orders) // _SAMPLED + 1]), np.abs(rows.columns[0])
    if sizes[row] > 2 * (largest := np.fmax.reduce(sizes[orders])):
        looks.append(Look(0, size=(sizes[row] * largest) ** 0.5))
    # The orders of a total reach to the next one, or to an end of the rows.
    beyond = range(orders.start - 3, orders.start) if row >= orders.stop else range(orders.stop, orders.stop + 3)
    if beyond.start >= 0 and beyond.stop <= rows.size:
        looks = [look for look in looks if look.among(rows.part(beyond.start, beyond.stop)).any()]
    unread_bits = _unread_bits(rows, row, orders) if looks and 1 < len(orders) <= _SAMPLED else 0
    near = rows.part(row - _SAMPLED, row + _SAMPLED)
    least = 8 if rows.size <= 2 * _SAMPLED else TITLE  # bits that are worth a ledger, which costs little for few rows
    looks = [look for look in looks if bits + unread_bits + look.bits >= least or is_larger(look, near)]
    return Suspect(looks, unread_bits)


def _unread_bits(rows: Rows, row: int, orders: range) -> float:
    own, read = list(map(rough_number, rows.cells(row))), [column[row] for column in rows.columns]
    unread = [at for at, value in enumerate(own) if np.isfinite(value) and value not in read]
    numbers = np.array([[rough_number(rows.cell(each, at)) for at in unread] for each in orders])
    sums = numbers.sum(0)
    exact = np.where(np.abs(np.array(own)[unread] - sums) < 1e-6, sums, 0)  # a near miss is no witness
    return surprise(exact, sums, numbers.min(0), numbers.max(0))


def is_larger(look: Look, rows: Rows) -> bool:
    """Whether several rows have the mark, and are clearly larger than the others on average."""
    if not look.mark or (marked := look.among(rows)).sum() < 2 or marked.all():
        return False
    return bool(np.abs(rows.columns[0][marked]).mean() > 1.4 * np.abs(rows.columns[0][~marked]).mean())
