"""MAE and quantiles, after Portnoy and Koenker (1997).

Fit a sample. Fold the rows that keep their sign over a box around that fit, and solve exactly with the
few that are left. If the solution lies inside the box, it is the solution for all rows; if not, move
the box there and fold again.

Targets are jittered by a hair, which breaks ties: otherwise a million rows on one plane could never be
folded. The rows that pin the jittered solution then give the true one, and the gap checks it.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import kernel
from ...data.dataset import Dataset
from ...data.schema import Schema
from ...engine.block import STRIP, Block, Floats
from ...engine.sampling import draw, noise
from ...engine.scan import Operation
from ...losses import Loss
from ..shortcuts.factor import triangulate
from . import simplex
from .problem import Problem, Solution, chart, not_reached, precise_misses

DIRECT_ROWS = 6000  # up to here, sampling and folding save nothing
_MOST_ROUNDS = 300
_STREAM_VALUES = 2_500_000  # in a stream's sample, and in the rows that its folds aim to keep


class _Found(NamedTuple):
    jittered: Floats  # the jittered problem's minimiser
    pinned: Floats  # the weights that put the same rows on the plane without the jitter
    floor: float  # no weights have a lower loss


class _Folded(NamedTuple):
    """One fold: the polynomial of the rows that folded, and the others, unless they were too many."""

    moments: Floats
    kept: int
    pieces: list[tuple[Floats, Floats]] | None  # stored columns, and jitter


def minimise_kinked(problem: Problem, loss: Loss) -> Solution:
    start, jitter = _opening(problem)
    # Too much jitter can move the solution, and too little leaves ties. The first nearly always serves.
    for size in (jitter, jitter / 256, jitter * 256, jitter / 65536, 16 * problem.rounding(start)):
        try:
            found = _minimise(problem, loss, start, size)
        except simplex.Stalled:
            continue
        options = np.stack([found.pinned, found.jittered])
        for weights, value in zip(options, problem.score(options, loss), strict=True):
            allowance = problem.allowance(weights, loss, value)
            floor = found.floor - problem.allowance(start, loss, value) / 4
            if value - max(floor, 0.0) <= 2 * allowance or value == math.inf:
                return Solution(weights, value, min(value, max(value - floor, 0.0) + allowance))
        start = found.jittered
    raise not_reached(loss)


def _opening(problem: Problem) -> tuple[Floats, float]:
    """Where to start, and a jitter far above a typical row's rounding but far below its miss."""
    rows = problem.orders.preview(128)
    zero = problem.start.copy()
    zero[problem.columns] = 0
    options = []
    for weights in (problem.least_squares, zero):  # a wild outlier can make least squares the worse start
        misses, roundings = kernel.active.misses(rows, weights)
        roundings = np.sort(roundings[roundings > 0])
        rounding = roundings[len(roundings) // 2] if len(roundings) else problem.rounding(weights)
        options.append((np.sort(np.abs(misses))[len(misses) // 2], rounding, weights))
    miss, rounding, start = options[bool(options[0][0] > 1000 * options[1][0] > 0)]
    return start, max(rounding, min(math.sqrt(rounding) * math.sqrt(miss) / 16, 2**14 * rounding), 1e-300)


def _minimise(problem: Problem, loss: Loss, start: Floats, jitter: float) -> _Found:
    orders, count = problem.orders, len(problem.columns)
    if count == 0:
        return _Found(start, start, 0.0)
    rows = orders.tally.rows
    # A larger sample leaves fewer rows unfolded. This size makes the two equal.
    size = int((4 * rows) ** (2 / 3) * count ** (1 / 3))
    if isinstance(orders, Dataset):
        if rows <= max(3 * size, DIRECT_ROWS):
            whole = orders.block, jitter * noise(rows)
            return _Reduced(problem, loss, start, problem.basis, *whole).solve(np.zeros(count), None, None)[0]
    else:  # one size for any large stream, so that memory does not grow with it
        size = min(max(_STREAM_VALUES // (len(start) + 2), 400 * count), max(size, rows // 8))

    drawn = orders.scan([Operation(partial(draw, rate=size / orders.tally.weight), list.__add__, 0)], problem.threads)
    sample = Block.from_rows(np.concatenate(drawn.pop() or [orders.preview(64).to_rows()[:, : len(start)]]))
    schema = Schema(orders.schema.features)
    rehearsal = Problem(Dataset.from_sample(schema, sample), start, problem.columns, problem.threads)
    origin = _minimise(rehearsal, loss, start, jitter).jittered
    basis = _shape(problem, rehearsal)
    share = min(1.0, max(4 * math.sqrt(count / sample.rows), DIRECT_ROWS / 4 / rows))
    if not isinstance(orders, Dataset):
        share = min(1.0, size / rows)
    half = _half_width(sample, origin, basis, jitter, share)
    del sample, rehearsal
    return _search(problem, loss, origin, basis, jitter, np.full(count, half), math.ceil(share * rows))


def _shape(problem: Problem, rehearsal: Problem) -> Floats:
    """Coordinates in which the sample's error is alike in every direction.

    They are the sample's own, with a little of the whole table for the directions that it missed.
    """
    columns = problem.columns
    both = np.vstack([rehearsal.design[:, columns], 1e-3 * problem.design[:, columns]])
    return problem.basis_from(triangulate(both / problem.sizes[columns]))


def _half_width(sample: Block, origin: Floats, basis: Floats, jitter: float, share: float) -> float:
    """The half-width of the box that leaves `share` of the sample unfolded."""
    step = max(1, int(sample.rows * share) // 200)
    rows = sample.take(np.arange(0, sample.rows, step)).project(chart(origin, basis)).to_rows()
    misses = np.abs(jitter * noise(sample.rows)[::step] - rows[:, -1])
    widths = np.sort(misses / np.maximum(np.abs(rows[:, :-1]).sum(axis=1), 1e-9))
    return max(float(widths[min(int(share * len(widths)), len(widths) - 1)]), 1e-6 * jitter)


def _search(
    problem: Problem, loss: Loss, origin: Floats, basis: Floats, jitter: float, half: Floats, aim: int
) -> _Found:
    """Fold and solve, moving and resizing the box, until a solution lies inside it."""
    matrix, centre = chart(origin, basis, spare=1), np.zeros(len(half))
    most = 4 * aim + 20_000
    # A solution somewhat outside the box is usually still right, so the walls stand further out for as
    # long as that lowers the loss. With the walls on the box, every round is sure to lower it.
    slack, last_value = 2 + math.sqrt(len(half)), math.inf
    for _ in range(_MOST_ROUNDS):
        fold = partial(_fold, loss, matrix, np.append(centre, [jitter, 0]), np.append(half, [0, 0]), most)
        operation = Operation(fold, partial(_merge, most), matrix.size + 200, most_rows=1 << 15)
        moments, kept, pieces = problem.orders.scan([operation], problem.threads)[0]
        if pieces is None:
            half = half * max(min(aim / kept, 0.25), 1e-3)
            continue
        rows = Block.from_rows(
            np.concatenate([piece[0] for piece in pieces]), problem.orders.schema.sample_weight is not None
        )
        reduced = _Reduced(problem, loss, origin, basis, rows, jitter * np.concatenate([piece[1] for piece in pieces]))
        del pieces, rows
        value = moments[0] + reduced.value_at(centre)
        slack, last_value = slack if value < last_value else 1, value
        # The polynomial's derivative by the jitter's weight takes the jitter back out of its value.
        polynomial = moments[0] - jitter * moments[len(half) + 1], moments[1 : len(half) + 1]
        found, vertex = reduced.solve(centre, polynomial, half * slack)
        if not len(vertex.blocked) and (
            kept == problem.orders.tally.rows or (np.abs(vertex.z) <= half * (1 + 1e-9)).all()
        ):
            return found
        centre = centre + vertex.z
        if len(vertex.blocked):
            half[vertex.blocked] *= 4 if kept > aim / 2 else 32
        else:
            half = half / 4
    raise simplex.Stalled


def _fold(loss: Loss, matrix: Floats, centre: Floats, half: Floats, most: int, block: Block) -> _Folded:
    charted = block.project(matrix)
    jitter = noise(len(block.strips) * STRIP, int(block.ids[0]))
    charted.strips[:, len(matrix) - 2] = jitter.reshape(-1, STRIP)
    moments, kept = kernel.active.fold(charted, loss, centre, half)
    return _Folded(moments, len(kept), [(block.take(kept).to_rows(), jitter[kept])] if len(kept) <= most else None)


def _merge(most: int, a: _Folded, b: _Folded) -> _Folded:
    kept = a.kept + b.kept
    pieces = None if a.pieces is None or b.pieces is None or kept > most else a.pieces + b.pieces
    return _Folded(a.moments + b.moments, kept, pieces)


class _Reduced:
    """The rows that did not fold, ready for the simplex method."""

    def __init__(
        self, problem: Problem, loss: Loss, origin: Floats, basis: Floats, rows: Block, jitter: Floats
    ) -> None:
        self.origin, self.basis, self.rows, self.jitter = origin, basis, rows, jitter
        self.charted = rows.project(chart(origin, basis))
        self.total_weight = problem.orders.tally.weight
        self.low, self.high = -loss.late * rows.row_weights(), loss.early * rows.row_weights()

    def _misses(self, z: Floats) -> Floats:
        return self.charted.project(np.append(z, [-1.0, 0.0])[None]).column(0)

    def value_at(self, z: Floats) -> float:
        misses = self._misses(z) + self.jitter
        return float(np.maximum(self.low * misses, self.high * misses).sum())

    def solve(
        self, centre: Floats, polynomial: tuple[float, Floats] | None, walls: Floats | None
    ) -> tuple[_Found, simplex.Vertex]:
        """`polynomial` is the folded rows' unjittered total at `centre`, and its gradient."""
        constant, linear = polynomial or (0.0, np.zeros(len(centre)))
        vertex = simplex.solve(self.charted, self._misses(centre) + self.jitter, self.low, self.high, linear, walls)
        z = centre + vertex.z
        pinned = jittered = self.origin + self.basis @ z
        is_row = vertex.basis >= 0
        pins, moves = self.rows.take(vertex.basis[is_row]), self.basis @ vertex.inverse[:, is_row]
        for _ in range(2):
            pinned = (pinned - moves @ precise_misses(pins, pinned)[1]).astype(float)
        # Each row's loss is at least its slope times its miss, and with balanced slopes that sum is constant.
        floor = constant + linear @ vertex.z + (vertex.slopes * self._misses(z)).sum()
        return _Found(jittered, pinned, float(floor) / self.total_weight), vertex
