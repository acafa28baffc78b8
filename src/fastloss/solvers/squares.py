"""MSE and RMSE: the factor has already solved them, up to iterative refinement."""

from __future__ import annotations

import numpy as np

from ..engine.block import Floats
from ..losses import Loss, parse_loss
from ..scoring.tangents import tangents
from . import direct
from .certificate import Proposals
from .dual import Dual, Proposal
from .problem import Problem, precise_misses

_MOST_REFINED_VALUES = 8192
_MOST_ROUNDS = 12
_FAINT = 1e-15  # of a column's largest value, as its weighted size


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


def _with_faint_ones_refined(problem: Problem, weights: Floats) -> Floats:
    """The factor's rounding swamps a column that only light rows have. The loss cannot tell, but predictions can."""
    orders, columns = problem.orders, problem.columns
    if orders.schema.sample_weight is None:
        return weights
    faint = columns[problem.sizes[columns] < _FAINT * np.append(orders.tally.bounds[: len(weights) - 1], 1)[columns]]
    if len(faint):
        gradient, weights = tangents(orders, weights[None], parse_loss("mse"), problem.threads)[1][0], weights.copy()
        weights[faint] -= (problem.basis @ problem.basis.solve(gradient @ problem.basis / 2))[faint]
    return weights


def propose(problem: Problem, loss: Loss) -> Proposals:
    """Rounded weights need not balance the slopes, so the dual carries its corrections apart from them."""
    weights, shift = _with_faint_ones_refined(problem, least_squares(problem)), None
    for _ in range(_MOST_ROUNDS):
        verdict = yield Proposal(weights, Dual(weights, shift))
        if shift is not None and np.abs(shift) @ problem.sizes > problem.rounding(weights):  # the weights are off too
            weights, shift = weights + shift, None
            continue
        step = problem.basis @ problem.basis.solve(verdict.imbalance @ problem.basis / -2)
        shift = step if shift is None else shift + step
    # Along near copies of a column, the rounding of the shift itself can upset the balance.
    yield from direct.propose(problem, loss)
