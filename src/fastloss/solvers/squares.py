"""MSE and RMSE: the factor has already solved them, up to iterative refinement."""

from __future__ import annotations

import numpy as np

from ..engine.block import Floats
from ..losses import Loss
from . import direct
from .certificate import Proposals
from .dual import Dual, Proposal
from .problem import Problem, precise_misses

_MOST_REFINED_VALUES = 8192
_MOST_ROUNDS = 12


def least_squares(problem: Problem) -> Floats:
    orders, weights = problem.orders, problem.least_squares
    if block := orders.small_block(_MOST_REFINED_VALUES / (orders.schema.levels + len(orders.schema.columns))):
        # On a small table, refinement in long doubles is nearly free and wins about three digits.
        shares = block.row_weights() / problem.total_weight
        basis = problem.basis
        charted = np.column_stack([block.design(), np.ones(block.rows, np.longdouble)]) @ basis
        for _ in range(2):
            weights = weights - basis @ basis.solve(((shares * precise_misses(block, weights)) @ charted).astype(float))
    return weights


def propose(problem: Problem, loss: Loss) -> Proposals:
    """Rounded weights need not balance the slopes, so the dual carries its corrections apart from them."""
    weights, shift = least_squares(problem), None
    for _ in range(_MOST_ROUNDS):
        verdict = yield Proposal(weights, Dual(weights, shift))
        if shift is not None and np.abs(shift) @ problem.sizes > problem.rounding(weights):  # the weights are off too
            weights, shift = weights + shift, None
            continue
        step = problem.basis @ problem.basis.solve(verdict.imbalance @ problem.basis / -2)
        shift = step if shift is None else shift + step
    # Along near copies of a column, the rounding of the shift itself can upset the balance.
    yield from direct.propose(problem, loss)
