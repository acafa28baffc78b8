"""The one test that every fit must pass: a lower bound on the loss, by weak duality.

Each multiplier gives a line that lies below its row's loss. If the lines' slopes balance in every free
column, their sum is the same for all weights, and no weights have a lower loss. This module takes nothing
on trust: it reads the original rows, forces the multipliers into their ranges, and does its own sums.

Within bounds a column need not balance. Its slope can then lower that sum only until the weight meets its bound, and
so not at all if the weight is there already.

In float64 the slopes balance only to rounding. They then balance exactly for a table whose entries differ
from these in the last two digits, which is the usual standard of backward stability.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Generator
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation, add
from ..losses import Loss
from ..scoring.masses import column_bounds, column_masses
from ..scoring.peaks import peaks
from ..scoring.routes import scan_as_for_one_set
from .bounds import Bounds
from .dual import Dual, Proposal

_RELATIVE = 1e-13  # of the loss, for the rounding of its sum
_BALANCE = 256 * sys.float_info.epsilon  # of the sizes of what is added up in a column
_LEAST_WEIGHT = 0.01  # of the mean; in those sizes a lighter row counts as this, so a weightless level need not balance


class Verdict(NamedTuple):
    """`loss` is before any root. `gap` is None unless the proposal is proved."""

    loss: float
    gap: float | None
    allowance: float  # what rounding can do to `loss`
    imbalance: Floats  # by slot: the slope of the lines' mean; 0 for a frozen number
    excess: Floats  # the part of that which is beyond the rounding of its sum
    multipliers: float  # their mean size


# A minimiser yields proposals, and is sent the verdict on each that fails.
Proposals = Generator[Proposal, Verdict, None]


class BoundAboveLoss(RuntimeError):
    """A fault in fastloss, never in the input."""


class _Sums(NamedTuple):
    """As in csrc/certificate.pxi, over the total weight; then two entries for each slot."""

    loss: float
    bound: float
    slack: float
    allowance: float
    multipliers: float
    imbalance: Floats
    sizes: Floats


def certify(
    orders: Orders,
    loss: Loss,
    free: Ints,
    proposal: Proposal,
    seen: float,
    threads: int | None,
    is_last: bool = False,
    bounds: Bounds | None = None,
) -> Verdict:
    """Judge a proposal. Some weights are known to have a loss of at most `seen`; `is_last` if none follows."""
    weights, dual, tolerance = proposal
    check_range(orders, weights[None])
    if bounds and not np.array_equal(bounds.clip(weights), weights):
        raise ValueError("the weights are outside their bounds")
    sums = (_of_mean if loss.is_mean else _of_largest)(orders, loss, free, weights, dual, threads)
    if not math.isfinite(sums.loss + sums.allowance + sums.sizes.sum()):
        raise ValueError(f"{loss.name!r} overflows on these orders. Rescale the target")
    allowance = sums.allowance + _RELATIVE * sums.loss
    excess = np.maximum(np.abs(sums.imbalance) - _BALANCE * sums.sizes, 0)
    unproved = Verdict(
        sums.loss, None, allowance, sums.imbalance, np.copysign(excess, sums.imbalance), sums.multipliers
    )
    # No loss is below zero, so one that is only rounding needs no other proof.
    if (
        sums.loss <= sums.allowance
        or (is_last and sums.loss <= _coarse_allowance(orders, loss, weights, threads))
        or len(free) == 0
    ):
        return unproved._replace(gap=sums.loss if len(free) else 0.0)
    # A slope that is left over may be tiny and still matter, if its weight is huge. So it is paid for, back to zero.
    excess, reach = excess[free], np.abs(weights[free])
    drift = float(excess @ reach)
    if bounds:  # paid for up to its bound, it may be of any size
        room = bounds.room_downhill(weights, sums.imbalance)[free]
        drift, excess = float(excess @ np.minimum(reach, room)), excess * (room > reach)
    if not (
        sums.slack + drift <= min(allowance, tolerance) and _is_negligible(excess, orders, loss, free, sums, threads)
    ):
        return unproved
    bound = sums.bound - drift
    if bound - allowance > min(seen, sums.loss):
        raise BoundAboveLoss(f"a bound of {bound!r} on {loss.name!r} is above its value {min(seen, sums.loss)!r}")
    return unproved._replace(gap=min(sums.loss, max(sums.loss - bound, 0.0) + allowance))


def _coarse_allowance(orders: Orders, loss: Loss, weights: Floats, threads: int | None) -> float:
    """What rounding could do to the loss if every row lay at its steepest part."""
    rate = kernel.active.rounding_rate(orders.schema.terms)
    mean = typical = largest = rate * kernel.active.miss_bound(weights[None], column_bounds(orders, threads))
    if loss.is_mean and largest > 0:  # a huge term or target in light rows must not excuse the others
        first, second = orders.scan([Operation(partial(_moments, weights, largest), add, 60)], threads)[0]
        mean, typical = largest * (first / orders.tally.weight), largest * (second / (first or 1))
    return 4 * mean * loss.steepness(4 * typical * 4 * typical)


def _moments(weights: Floats, unit: float, block: Block) -> Floats:
    """The weighted sums of the misses' roundings, and of their squares."""
    roundings = kernel.active.misses(block, weights)[1] / unit
    weighted = block.row_weights() * roundings
    return np.array([weighted.sum(), weighted @ roundings])


def _is_negligible(excess: Floats, orders: Orders, loss: Loss, free: Ints, sums: _Sums, threads: int | None) -> bool:
    """Whether slopes that are beyond the rounding of their own columns are within that of an ordinary one."""
    if not excess.any():
        return True
    scale = _BALANCE * sums.multipliers
    bounds = orders.tally.bounds if loss.is_mean else column_bounds(orders, threads)
    largest = np.append(bounds[: orders.schema.width - 1], 1.0)[free]
    if not (excess <= scale * (1 + _LEAST_WEIGHT) * largest).all() or not loss.is_mean:
        return bool((excess <= scale * largest).all())
    total = orders.tally.weight * orders.mean_reweighting
    masses = column_masses(orders, _LEAST_WEIGHT * total / orders.tally.rows, threads)[free] / total
    return bool((excess <= scale * masses).all())


def _of_mean(orders: Orders, loss: Loss, free: Ints, weights: Floats, dual: Dual, threads: int | None) -> _Sums:
    totals = scan_as_for_one_set(orders, loss, partial(_add_up, loss, free, weights, dual), threads)
    return _divided(totals, orders.tally.weight)


def _of_largest(orders: Orders, loss: Loss, free: Ints, weights: Floats, dual: Dual, threads: int | None) -> _Sums:
    """The largest miss is at least any weighted mean of signed misses."""
    summarise = partial(_largest_and_listed, loss, free, weights, dual)
    totals = scan_as_for_one_set(orders, loss, summarise, threads, _merge_largest)
    largest, sums = float(totals[0]), _divided(totals, totals[4] or 1.0)
    allowance = sums.allowance
    if largest - sums.bound > allowance + _RELATIVE * largest:  # the rows on top may have a coarser rounding
        allowance += 4 * peaks(orders, weights[None], threads)[0].rounding
    return _Sums(largest, sums.bound, largest - sums.bound, allowance, 1, *sums[5:])


def _divided(totals: Floats, weight: float) -> _Sums:
    kernel.active.divide(totals, weight)
    return _Sums(*totals[:5].tolist(), totals[5::3], totals[7::3])  # type: ignore[call-arg]


def _listed(dual: Dual, block: Block) -> tuple[Ints, Floats]:
    """The block's rows that have listed multipliers, and those."""
    first, last = dual.ids.searchsorted((block.ids[0], block.ids[-1] + 1))
    ids, given = dual.ids[first:last], dual.multipliers[first:last]
    if isinstance(block.ids, range):
        return ids - block.ids.start, given
    rows = block.ids.searchsorted(ids)
    is_there = block.ids[rows] == ids
    return rows[is_there], given[is_there]


def _numbers(free: Ints, block: Block) -> Ints:
    """The kernel adds up the levels' columns unasked."""
    return free[free.searchsorted(block.levels) :] if block.codes else free


def _add_up(loss: Loss, free: Ints, weights: Floats, dual: Dual, block: Block) -> Floats:
    return kernel.active.certificate(block, weights, loss, dual, *_listed(dual, block), _numbers(free, block))


def _largest_and_listed(loss: Loss, free: Ints, weights: Floats, dual: Dual, block: Block) -> Floats:
    rows, given = _listed(dual, block)
    taken = block.take(rows)
    table = np.column_stack([taken.to_rows()[:, : block.features + 1], np.abs(given)])
    listed, signs = Block.from_rows(table, True, taken.codes), np.sign(given)
    totals = kernel.active.certificate(listed, weights, loss, dual, np.arange(len(rows)), signs, _numbers(free, block))
    totals[0] = kernel.active.score(block, weights[None], loss)[0]
    return totals


def _merge_largest(a: Floats, b: Floats) -> Floats:
    both = a + b
    both[0] = max(a[0], b[0])
    return both
