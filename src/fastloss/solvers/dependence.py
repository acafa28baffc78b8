"""Which levels depend on the others, and which only nearly do, as a slope's may.

A Gram matrix cannot tell the two apart below 1e-8, but the rows can.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.sampling import noise
from ..engine.scan import ADDING_COST, Operation, add
from .levels import Levels
from .scaling import Scaling

_ROUNDING = 2e-14  # of a move's terms


def nearly_dependent(orders: Orders, levels: Levels, counts: Floats, threads: int | None) -> Ints:
    """Those that only seem to be dependent. `counts` is the levels' Gram matrix, without the rows' weights."""
    slots, pattern = levels.seemingly_dependent, levels.unweighted_pattern
    if len(slots) == 0:
        return slots
    factor, lengths = kernel.active.Cholesky(pattern, 0), np.sqrt(kernel.active.gram_diagonal(pattern, counts))
    factor.factorise(counts, 0, 0)

    def explained(sums: Floats) -> Floats:
        factor.solve(fit := sums.copy())
        return fit

    def change_predictions(blends: Floats) -> Ints:
        """Which of these blends of the `slots` do, once the other levels have made up for them."""
        moves = np.zeros((len(blends), len(lengths) + 1))
        moves[:, slots] = blends / lengths[slots]
        for move in moves[:, :-1]:
            move -= explained(kernel.active.gram_times(pattern, 0, counts, move))
        cost = 2 * ADDING_COST * len(orders.schema.categories) * len(moves)
        operation = Operation(partial(_left_over, levels.scaling, moves), add, cost, len(lengths) + 256, 1 << 15)
        # The levels may explain more of what is left, since the Gram matrix is rounded.
        squares = [sums[-1] - sums[:-1] @ explained(sums[:-1]) for sums in orders.scan([operation], threads)[0]]
        return np.flatnonzero(squares > _ROUNDING**2 * np.square(moves[:, :-1] * lengths).sum(axis=1))

    if len(slots) > 1 and len(change_predictions(1 + noise(len(slots))[None])) == 0:
        return slots[:0]
    each = np.eye(len(slots))
    return np.concatenate([slots[at:][change_predictions(each[at : at + 64])] for at in range(0, len(slots), 64)])


def _left_over(scaling: Scaling, moves: Floats, block: Block) -> Floats:
    """For each move: its predictions times each level's column, and then times themselves."""
    left = scaling.rows(block).project(moves, keeps_codes=True)
    squares = np.square(left.strips[:, : len(moves)]).sum(axis=(0, 2))
    return np.column_stack([kernel.active.level_sums(left, left.padded(1.0)).T, squares])
