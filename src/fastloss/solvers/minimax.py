"""The largest miss: solve for the worst rows alone, add the rows that are now worse, and repeat."""

from __future__ import annotations

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..engine.sampling import noise
from ..losses import Loss
from ..scoring.worst import worst_operation
from . import simplex
from .problem import EPSILON, Problem, Solution, chart, not_reached, precise_misses

_MOST_ROUNDS = 200


def minimise_largest(problem: Problem, loss: Loss) -> Solution:
    weights, floor, repeats = problem.least_squares, 0.0, 0
    known: dict[int, Floats] = {}
    each_round, jitter = 192 + 6 * len(problem.columns), 2.0**12 * EPSILON
    for _ in range(_MOST_ROUNDS):
        worst = problem.orders.scan([worst_operation(weights, loss, each_round, True)], problem.threads)[0]
        largest = float(np.abs(worst.misses).max())
        values = np.column_stack([worst.features, worst.actual])
        misses, roundings = kernel.active.misses(Block.from_rows(values), weights)
        allowance = 1e-13 * largest + 2 * float(roundings[np.abs(misses) + 2 * roundings >= largest].max())
        if repeats > 1:  # solving again no longer helps: the floor is blurred by the rounding of other rows
            allowance += problem.allowance(weights, loss, largest) + 2 * float(roundings.max())
        if largest - floor <= allowance:
            (value,) = problem.score(weights[None], loss)
            return Solution(weights, value, min(value, max(value - floor, 0.0) + allowance))
        before = len(known)
        known |= zip(worst.ids.tolist(), values, strict=True)
        if len(known) == before:  # the rows are the same, so the jitter must have moved the solution
            jitter, repeats = jitter / 16, repeats + 1
        try:
            weights, floor = _solve(problem, Block.from_rows(np.array(list(known.values()))), weights, jitter)
        except simplex.Stalled:
            jitter *= 64
    raise not_reached(loss)


def _solve(problem: Problem, rows: Block, origin: Floats, jitter: float) -> tuple[Floats, float]:
    """The weights with the least largest miss on `rows`, and a floor under it.

    The unknowns are z and a bound t on the misses. We minimise t plus twice each miss's excess over t,
    which is never a bargain.
    """
    charted = rows.project(chart(origin, problem.basis)).to_rows()
    count, largest = len(problem.columns), np.abs(charted[:, -1]).max()
    table = np.zeros((2 * rows.rows, count + 2))
    table[:, :count], table[:, count] = np.vstack([charted[:, :-1], -charted[:, :-1]]), -1
    table[:, -1] = np.concatenate([charted[:, -1], -charted[:, -1]]) + largest
    linear, ones = np.append(np.zeros(count), 1.0), np.ones(len(table))
    shifts, as_they_are = -jitter * largest * noise(len(table)), np.eye(count + 2, count + 3)
    # The best weights miss by at most `largest`, as `origin` does, so they lie well within the walls.
    vertex = simplex.solve(Block.from_rows(table), as_they_are, shifts, 0 * ones, 2 * ones, linear, 4 * largest)

    weights, bound = origin + problem.basis @ vertex.z[:-1], largest + vertex.z[-1]
    is_row = vertex.basis >= 0
    side, pinned = np.divmod(vertex.basis[is_row], rows.rows)
    for _ in range(2):  # put the pinning rows on the bound without the jitter
        move = vertex.inverse[:, is_row] @ ((1 - 2 * side) * precise_misses(rows.take(pinned), weights)[1] - bound)
        weights, bound = (weights - problem.basis @ move[:-1]).astype(float), bound - move[-1]
    return weights, 0.0 if vertex.blocked.any() else float(largest + vertex.floor)
