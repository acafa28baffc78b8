"""A loss that charges only one side, such as `late`, mostly falls to zero once one weight has moved far enough."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..engine.scan import Operation
from ..losses import Loss
from .dual import Dual, Proposal
from .problem import Problem


def free_of_charge(problem: Problem, loss: Loss) -> Proposal | None:
    """Weights under which the first free one leaves no row that it moves with any loss, if it can."""
    column, weights = int(problem.columns[0]), problem.unfitted()
    side = 1 if loss.terms[0].high > 0 else -1
    edge = min(side * term.knot for term in loss.terms)
    operation = Operation(partial(_limits, weights, column, side, edge), np.maximum, 200, most_rows=1 << 15)
    low, high = problem.orders.scan([operation], problem.threads)[0] * [1, -1]
    weights[column] = low if low > -math.inf else high
    if not (low <= high and math.isfinite(weights[column])):
        return None
    # The multipliers are taken further in, since the last row lies on its kink here and could get either slope.
    reach = max(abs(weights[column]), problem.least_misses / problem.sizes[column])
    inside = weights.copy()
    inside[column] = np.clip(0.5 * (low + high), weights[column] - reach, weights[column] + reach)
    return Proposal(weights, Dual(inside))


def _limits(weights: Floats, column: int, side: int, edge: float, block: Block) -> Floats:
    """The least value of the weight that keeps side * miss <= edge in every row, and minus the greatest."""
    x = side * block.weight_column(column)
    with np.errstate(all="ignore"):
        limits = (edge - side * kernel.active.misses(block, weights)[0]) / x
    return np.array([limits.max(initial=-math.inf, where=x < 0), -limits.min(initial=math.inf, where=x > 0)])
