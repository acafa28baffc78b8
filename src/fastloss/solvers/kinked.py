"""MAE and quantiles, after Portnoy and Koenker (1997).

Fit a sample. Fold the rows that keep their sign over a box around that fit, and solve exactly with the
few that are left. If the solution lies inside the box, it is the solution for all rows; if not, move
the box there and fold again. If too many rows are left, a sample of them shows where to move it.

Targets are jittered by a hair, which breaks ties: otherwise a million rows on one plane could never be
folded. The rows that pin the jittered solution then give the true one, and the gap checks it.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.dataset import Dataset
from ..data.schema import Schema
from ..engine.block import STRIP, Block, Floats
from ..engine.sampling import noise
from ..engine.scan import Operation
from ..losses import Loss
from ..scoring.sample import draw_sample
from . import region, simplex
from .problem import Problem, Solution, chart, not_reached, precise_misses
from .squares import least_squares

DIRECT_ROWS = 25_000  # up to here, sampling and folding save nothing
_MOST_ATTEMPTS = 8  # with one jitter or another
_MOST_ROUNDS = 200  # of folding and solving, in one attempt
_LOOSE_ROUNDS = 6  # whose walls stand outside the box
_ROUNDS_TO_DOUBLE = 10  # the rows that a fold may keep
_GENTLE_STRETCH, _BOLD_STRETCH = 4.0, 3000.0
_STREAM_VALUES = 1_500_000  # in a stream's sample, and in the rows that one of its folds keeps


class _Found(NamedTuple):
    jittered: Floats  # the jittered problem's minimiser
    pinned: Floats  # the weights that put the same rows on the plane without the jitter
    floor: float  # no weights have a lower loss


class _Folded(NamedTuple):
    """One fold: the polynomial of the rows that folded, and the others. If too many, only `rate` of them."""

    moments: Floats
    rate: float
    pieces: list[Floats]  # each row's stored columns, its jitter, and its lot in [0, 1)

    @property
    def kept(self) -> int:
        return sum(map(len, self.pieces))


def minimise_kinked(problem: Problem, loss: Loss) -> Solution:
    if problem.least_misses <= 2 * problem.rounding(problem.least_squares):  # one plane may hold every row
        weights = least_squares(problem)
        (value,) = problem.score(weights[None], loss)
        if value <= 2 * problem.rounding_of_predictions(weights):
            return Solution(weights, value, value)
    start = _better_start(problem)
    jitter = _jitter(problem, start)
    for _ in range(_MOST_ATTEMPTS):  # the first nearly always serves
        try:
            found = _minimise(problem, loss, start, jitter)
        except simplex.Stalled:  # too little jitter leaves ties
            jitter = max(100 * jitter, 16 * problem.rounding(start))
            continue
        options = np.stack([found.pinned, found.jittered])
        values = problem.score(options, loss)
        for weights, value in zip(options, values, strict=True):
            allowance = problem.allowance(weights, loss, value)
            floor = found.floor - problem.allowance(start, loss, value) / 4  # it was worked out from `start`
            if value - max(floor, 0.0) <= 2 * allowance or value == math.inf:
                return Solution(weights, value, min(value, max(value - floor, 0.0) + allowance))
        # Too much jitter moves the solution, and a start far from it blurs the floor.
        start = options[int(values[1] < values[0])]
        jitter = min(jitter / 256, _jitter(problem, start))
    raise not_reached(loss)


def _typical_miss(problem: Problem, weights: Floats) -> tuple[float, float]:
    """The median size of a miss, and of its rounding."""
    misses, roundings = kernel.active.misses(problem.orders.preview(128), weights)
    roundings = np.sort(roundings[roundings > 0])
    rounding = roundings[len(roundings) // 2] if len(roundings) else problem.rounding(weights)
    return float(np.sort(np.abs(misses))[len(misses) // 2]), float(rounding)


def _better_start(problem: Problem) -> Floats:
    """Least squares, unless a wild outlier has thrown it far further off than weights of zero."""
    zero = problem.start.copy()
    zero[problem.columns] = 0
    thrown = _typical_miss(problem, problem.least_squares)[0] > 1000 * _typical_miss(problem, zero)[0] > 0
    return zero if thrown else problem.least_squares


def _jitter(problem: Problem, weights: Floats) -> float:
    """Far above a typical row's rounding, but so far below its miss that the harm is within rounding."""
    miss, rounding = _typical_miss(problem, weights)
    return max(16 * rounding, min(math.sqrt(rounding) * math.sqrt(miss) / 16, 2**14 * rounding), 1e-300)


def _minimise(problem: Problem, loss: Loss, start: Floats, jitter: float) -> _Found:
    orders, count = problem.orders, len(problem.columns)
    if count == 0:
        return _Found(start, start, 0.0)
    # A larger sample leaves fewer rows unfolded. This size makes the two equal.
    size = int((4 * orders.tally.rows) ** (2 / 3) * count ** (1 / 3))
    most = 3 * size + 2 * DIRECT_ROWS
    if not isinstance(orders, Dataset):  # its memory must not grow with it
        size = most = min(most, max(_STREAM_VALUES // (len(start) + 2), 400 * count))
    elif orders.block.rows <= max(3 * size, DIRECT_ROWS):
        return _solve(problem, loss, start, problem.basis, orders.block, jitter * noise(orders.block.rows))[0]
    origin, basis = _rehearse(problem, loss, start, jitter, size)

    most_met = 0.0  # unfolded rows, over the rounds since a wall first blocked the way
    for number in range(_MOST_ROUNDS):
        # A solution a little outside the box is usually still right, so at first the walls stand further out.
        # A search that drags on is allowed ever more rows, which ends it in the worst case.
        walls, patience = 2 + math.sqrt(count) if number < _LOOSE_ROUNDS else 1.0, 2 ** (number // _ROUNDS_TO_DOUBLE)
        moments, rate, rows, shifts = _fold_all(problem, loss, origin, basis, jitter, most * patience)
        found, vertex = _solve(problem, loss, origin, basis, rows, shifts, moments, rate, walls)
        inside = rows.rows == orders.tally.rows or np.abs(vertex.z).max() <= 1 + 1e-9
        if rate == 1 and inside and not vertex.blocked.any():
            return found
        origin = found.jittered
        if vertex.blocked.any():  # lengthen the box gently while that meets new rows, and boldly if not
            stretch = _BOLD_STRETCH if rows.rows / rate < 1.2 * most_met else _GENTLE_STRETCH
            most_met = max(most_met, rows.rows / rate, 1)
            basis = region.stretched(basis, vertex.inverse[:, vertex.blocked], stretch)
        else:
            share = min(1.0, patience * region.share_to_keep(max(rows.rows, 1), count))
            most_met = 0
            if rows.rows > 40 * count:
                basis = region.box_keeping(share, rows, shifts, origin, basis)
    raise simplex.Stalled


def _rehearse(problem: Problem, loss: Loss, start: Floats, jitter: float, size: int) -> tuple[Floats, Floats]:
    """Fit a sample of about `size` rows, and give the box around that fit."""
    orders = problem.orders
    sample = draw_sample(orders, min(size, orders.tally.rows), problem.threads)
    dataset = Dataset.from_sample(Schema(orders.schema.features), sample)
    rehearsal = Problem(dataset, start, problem.columns, loss, problem.threads)
    origin = _minimise(rehearsal, loss, start, jitter).jittered
    share = region.share_to_keep(sample.rows, len(problem.columns))
    shifts = jitter * noise(sample.rows)
    return origin, region.box_keeping(share, sample, shifts, origin, region.sample_basis(problem, rehearsal))


def _fold_all(
    problem: Problem, loss: Loss, origin: Floats, basis: Floats, jitter: float, most: int
) -> tuple[Floats, float, Block, Floats]:
    """The folded rows' unjittered total and its gradient; the rate; and the other rows with their jitter."""
    matrix, count = chart(origin, basis, spare=1), basis.shape[1]
    fold = partial(_fold, loss, matrix, jitter, most)
    operation = Operation(fold, partial(_merge, most), matrix.size + 200, most_rows=(1 << 18) // len(matrix))
    moments, rate, pieces = problem.orders.scan([operation], problem.threads)[0]
    table = np.concatenate(pieces)
    weighted = problem.orders.schema.sample_weight is not None
    return moments[: count + 1], rate, Block.from_rows(table[:, :-2], weighted), table[:, -2].copy()


def _fold(loss: Loss, matrix: Floats, jitter: float, most: int, block: Block) -> _Folded:
    charted, count, seed = block.project(matrix), len(matrix) - 2, int(block.ids[0])
    shifts = noise(len(block.strips) * STRIP, seed)
    charted.strips[:, count] = shifts.reshape(-1, STRIP)
    centre, half = np.zeros((2, count + 2))
    jitter *= 1 - noise(1, seed + 2)[0] / 1024  # blocks share the noise, and equal rows must not tie again
    centre[count], half[:count] = jitter, 1
    moments, kept = kernel.active.fold(charted, loss, centre, half)
    moments[0] -= jitter * moments[count + 1]  # the jitter is a feature, so this is its part of the total
    rows = np.column_stack([block.take(kept).to_rows(), jitter * shifts[kept], noise(len(kept), seed + 1)])
    return _thinned(_Folded(moments, 1.0, [rows]), 1.0, most)


def _merge(most: int, a: _Folded, b: _Folded) -> _Folded:
    rate = min(a.rate, b.rate)
    pieces = _thinned(a, rate, most).pieces + _thinned(b, rate, most).pieces
    return _thinned(_Folded(a.moments + b.moments, rate, pieces), rate, most)


def _thinned(folded: _Folded, rate: float, most: int) -> _Folded:
    """With no more than `rate` of the unfolded rows, and no more than `most`."""
    while rate < folded.rate or folded.kept > most:
        rate = min(rate, folded.rate * 0.7) if folded.kept > most else rate
        folded = _Folded(folded.moments, rate, [piece[piece[:, -1] < rate] for piece in folded.pieces])
    return folded


def _solve(
    problem: Problem,
    loss: Loss,
    origin: Floats,
    basis: Floats,
    rows: Block,
    jitter: Floats,
    moments: Floats | None = None,
    rate: float = 1.0,
    walls: float | None = None,
) -> tuple[_Found, simplex.Vertex]:
    """Minimise the loss of `rows`, each standing for 1 / `rate`, plus the folded rows' plane `moments`."""
    moments = np.zeros(basis.shape[1] + 1) if moments is None else moments
    weights = rows.row_weights() / rate
    vertex = simplex.solve(
        rows,
        chart(origin, basis),
        jitter,
        loss.terms[0].low * weights,
        loss.terms[0].high * weights,
        moments[1:],
        walls,
    )
    pinned = jittered = origin + basis @ vertex.z
    is_row = vertex.basis >= 0
    pins, moves = rows.take(vertex.basis[is_row]), basis @ vertex.inverse[:, is_row]
    for _ in range(2):
        pinned = (pinned - moves @ precise_misses(pins, pinned)[1]).astype(float)
    return _Found(jittered, pinned, float(moments[0] + vertex.floor) / problem.orders.tally.weight), vertex
