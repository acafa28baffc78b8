"""The exact minimum along one weight, for a loss with steps: branch and bound over cells of the line.

Between two neighbouring crossings (csrc/crossings.pxi) the steps add a constant, so the loss is least at
the point nearest to the bottom of its convex part. A pass counts the crossings in each cell. That gives
the loss in the gaps between the cells, and a lower bound inside each; the next pass splits only the cells
whose bound is below the best gap.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import check_range, with_values
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation
from ..losses import Kind, Loss
from ..scoring.cells import along

_CELLS = 2048  # at first; a loss that is nearly level all along gets more
_MOST_CELLS = 1 << 20


def lowest_gap(
    orders: Orders, weights: Floats, column: int, loss: Loss, bottom: tuple[float, float], threads: int | None
) -> tuple[float, float]:
    """An interval on which the loss is least. `bottom` is the interval on which its convex part is."""
    rest = with_values(weights, column, [0.0])[0]
    edges, cells = _first_edges(orders.preview(_CELLS // 2), rest, column, loss), _CELLS
    least, interval, open_stretches = math.inf, bottom, np.array([-math.inf, math.inf])
    while True:
        padded = np.concatenate([edges[:1], edges, edges[-1:]])
        operation = Operation(partial(_count, rest, column, padded, loss), _merge, 500, 8 * len(edges))
        found = orders.scan([operation], threads)[0]
        check_range(orders, rest[None])
        rises, falls, first, last, plain_first, plain_last = found[found[:, 2] <= found[:, 3]].T
        risen = np.append(0, np.cumsum(rises)) / orders.tally.weight
        to_fall = np.append(np.cumsum(falls[::-1])[::-1], 0) / orders.tally.weight

        # Gap k lies before cell k. Where crossings coincide within rounding, it is a single point.
        starts, ends = np.append(-math.inf, plain_last), np.append(plain_first, math.inf)
        squeezed = np.flatnonzero(starts > ends)
        starts[squeezed] = ends[squeezed] = last[squeezed - 1] / 2 + first[squeezed] / 2
        lows, highs = np.clip(bottom[0], starts, ends), np.clip(bottom[1], starts, ends)
        in_gaps, in_cells = risen + to_fall, risen[:-1] + to_fall[1:]
        if loss.without_steps.terms:
            centre = float(np.clip(weights[column], *bottom))
            points = np.concatenate([np.clip(centre, lows, highs), np.clip(centre, first, last)])
            convex = _convex_part(orders, weights, column, points, loss, threads)
            in_gaps, in_cells = in_gaps + convex[: len(lows)], in_cells + convex[len(lows) :]

        with np.errstate(invalid="ignore"):
            best = np.lexsort((lows - highs, in_gaps))[0]  # of equal gaps, the widest
        if in_gaps[best] < least:
            least, interval = in_gaps[best], (float(lows[best]), float(highs[best]))
        undecided = (in_cells < least * (1 - 1e-13)) & (first < last)
        undecided &= np.searchsorted(open_stretches, first, "right") % 2 == 1  # the others were ruled out before
        if not undecided.any():
            return interval
        count = int(np.count_nonzero(undecided))
        cells = min(max(cells, 16 * count), _MOST_CELLS)
        open_stretches = np.column_stack([first[undecided], np.nextafter(last[undecided], math.inf)]).ravel()
        inner = np.linspace(first[undecided], last[undecided], max(3, cells // count))
        edges = np.unique(np.concatenate([np.nextafter(open_stretches[:1], -math.inf), open_stretches, inner.ravel()]))


def _first_edges(sample: Block, rest: Floats, column: int, loss: Loss) -> Floats:
    """The sample's own crossings, which cut all of them into about equal shares."""
    x = sample.weight_column(column)
    thresholds = np.array([(term.low, term.high) for term in loss.of_kind(Kind.STEP)]).reshape(-1, 1)
    with np.errstate(all="ignore"):
        points = (thresholds - kernel.active.misses(sample, rest)[0]) / x
    return np.unique(np.append(points[np.isfinite(points)], 0.0))


def _convex_part(
    orders: Orders, weights: Floats, column: int, points: Floats, loss: Loss, threads: int | None
) -> Floats:
    """Infinite at points so far out that predictions would overflow."""
    size = orders.tally.bounds[column] if column < len(weights) - 1 else 1.0
    within, values = np.abs(points) < 1e299 / max(size, 1.0), np.full(len(points), math.inf)
    values[within] = along(orders, weights, column, points[within], loss.without_steps, threads)
    return values


def _count(rest: Floats, column: int, edges: Floats, loss: Loss, block: Block) -> Floats:
    return kernel.active.crossings(block, rest, column, edges, loss)


def _merge(a: Floats, b: Floats) -> Floats:
    both = a.copy()
    both[:, :2] += b[:, :2]
    np.copyto(both[:, 2::2], b[:, 2::2], where=b[:, 2:3] < a[:, 2:3])
    np.copyto(both[:, 3::2], b[:, 3::2], where=b[:, 3:4] > a[:, 3:4])
    return both
