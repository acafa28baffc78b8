"""MSE and RMSE: the factor has already solved them."""

from __future__ import annotations

from ..engine.block import Floats
from ..losses import Loss
from .problem import Problem, Solution, precise_misses

_MOST_REFINED_VALUES = 8192


def least_squares(problem: Problem) -> Floats:
    orders, weights = problem.orders, problem.least_squares
    if block := orders.small_block(_MOST_REFINED_VALUES / len(orders.schema.columns)):
        # On a small table, refinement in long doubles is nearly free and wins about three digits.
        shares = block.row_weights() / orders.tally.weight
        for _ in range(2):
            table, misses = precise_misses(block, weights)
            weights = (weights - problem.basis @ ((shares * misses) @ (table @ problem.basis))).astype(float)
    return weights


def minimise_squares(problem: Problem, loss: Loss) -> Solution:
    weights = least_squares(problem)
    (value,) = problem.score(weights[None], loss)
    # No weights do better than the factor's last diagonal entry.
    least = problem.least_misses if loss.root else problem.least_misses * problem.least_misses
    allowance = problem.allowance(weights, loss, value)
    return Solution(weights, value, min(value, max(value - least, 0.0) + allowance))
