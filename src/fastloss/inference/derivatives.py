"""Each row's slope and curvature at a fit. At a kink, the curvature is a kernel estimate of the misses' density."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Kind, Loss, Term
from ..solvers.basis import Metric
from ..solvers.problem import Problem

_SHIFT = 49  # what is left of a float's bits is its exponent and three more: eight cells to a doubling
_CELLS = 1 << 63 - _SHIFT
_SHARES = 128  # at which a window's width is tabulated


class Window(NamedTuple):
    """Around one kink, by the rows that are not on it."""

    above: float  # their share on its upper side
    tied: float  # of the rows on it, the share that the fit did not put there
    least_share: float
    most_share: float
    widths: Floats  # to either side, that hold evenly spaced shares of them from the least to the most


class Derivatives(NamedTuple):
    slopes: Floats
    squared_slopes: Floats  # on a kink, where the slope may be any of a range, its mean square
    curvatures: Floats


def find_windows(problem: Problem, loss: Loss, weights: Floats) -> list[Window | None]:
    """For each kink; None if no rows lie on one of its sides. It takes a pass, if there are kinks."""
    if not (kinks := loss.of_kind(Kind.KINK)):
        return []
    operation = Operation(partial(_distances, kinks, weights), add, 150 * len(kinks), 2 * _CELLS, 1 << 16)
    return [_window(counts, problem.basis.rank) for counts in problem.orders.scan([operation], problem.threads)[0]]


def _distances(kinks: tuple[Term, ...], weights: Floats, block: Block) -> Floats:
    """Counts by kink, side and cell; the first cell is the kink. They are exact, so a stream finds the same."""
    misses, rounding = kernel.active.misses(block, weights)
    counts = np.empty((len(kinks), 2, _CELLS))
    for own, kink in zip(counts, kinks, strict=True):
        distances = _off_kink(misses, rounding, kink)
        own[:] = np.bincount((distances.view(np.uint64) >> _SHIFT).view(np.int64), minlength=2 * _CELLS).reshape(2, -1)
    return counts


def _off_kink(misses: Floats, rounding: Floats, kink: Term) -> Floats:
    """Zero on it. The solver leaves a row that belongs there within a few hundred roundings."""
    distances = misses - kink.knot
    distances[np.abs(distances) <= 1000 * rounding] = 0
    return distances


def _window(counts: Floats, rank: int) -> Window | None:
    from statistics import NormalDist

    on_kink, counts[:, 0] = counts[:, 0].sum(), 0
    above, below = counts.sum(axis=1).tolist()
    if not (above and below):
        return None
    rows, normal = above + below, NormalDist()
    place = normal.inv_cdf(above / rows)
    # Hall and Sheather's share to either side, widened to suit Epanechnikov's kernel.
    half = 1.27 * (1.96**2 * 1.5 * normal.pdf(place) ** 2 / (2 * place**2 + 1) / rows) ** (1 / 3)
    most = 1.6 * min(above, below) / rows
    cells = np.flatnonzero(both := counts.sum(axis=0))
    edges = (np.column_stack([cells, cells + 1]).astype(np.uint64) << _SHIFT).view(np.float64).ravel()
    within = np.append(0, both[cells].cumsum().repeat(2)[:-1]) / rows
    shares = np.linspace(least := min(2 * half, most), most, _SHARES)
    return Window(above / rows, 1 - rank / max(on_kink, rank, 1), least, most, np.interp(shares, within, edges))


def derivatives(
    loss: Loss,
    weights: Floats,
    unit: float,
    windows: list[Window | None],
    metric: Metric | None,
    rows: int,
    block: Block,
) -> Derivatives:
    """Slopes are in `unit`."""
    misses, rounding = kernel.active.misses(block, weights)
    slopes, spreads, curvatures = np.zeros((3, block.rows))
    for _, knot, low, high, size in loss.of_kind(Kind.BEND):
        clipped = (distances := misses - knot).clip(low, high)
        slopes += size * clipped
        curvatures += size * (clipped == distances)
    if windows:
        # A row of high leverage, as in a small level, has few others like it, and needs a wider window.
        wanted = 3.5 * np.cbrt(np.square(kernel.active.squared_lengths(block, metric).astype(np.float32) / rows))
    for kink, window in zip(loss.of_kind(Kind.KINK), windows, strict=True):
        distances, jump = _off_kink(misses, rounding, kink), kink.high - kink.low
        slopes += kink.low + jump * (distances > 0)
        on_kink = np.flatnonzero(distances == 0)
        if window is None:
            slopes[on_kink] -= kink.low
            continue
        slopes[on_kink] += jump * window.above
        spreads[on_kink] += (jump / unit) ** 2 * window.above * (1 - window.above)
        span = (window.most_share - window.least_share) or 1.0
        places = ((wanted - window.least_share) * ((_SHARES - 1) / span)).clip(0, _SHARES - 1).astype(np.intp)
        near = np.flatnonzero(np.abs(distances) < window.widths[places.max()])
        widths = window.widths[places[near]]
        heights = np.where(distances[near] == 0, window.tied, np.maximum(1 - np.square(distances[near] / widths), 0))
        curvatures[near] += 0.75 * jump * heights / widths
    slopes /= unit
    return Derivatives(slopes, slopes * slopes + spreads, curvatures)
