"""Exact minimisers, one for each shape of loss. `Problem` gives them all the same well-scaled coordinates."""

from __future__ import annotations

import math

from ..losses import Loss, Shape
from ..scoring.routes import score
from .kinked import minimise_kinked
from .minimax import minimise_largest
from .problem import Problem, Solution
from .smooth import minimise_smooth
from .squares import minimise_squares

__all__ = ["Problem", "minimise"]


def minimise(problem: Problem, loss: Loss) -> Solution:
    if len(problem.columns) == 0:
        solution = Solution(
            problem.start, float(score(problem.orders, problem.start[None], loss, problem.threads)[0]), 0.0
        )
    elif loss.is_squares:
        solution = minimise_squares(problem, loss)
    elif loss.shape is Shape.GENERAL or loss.relative:
        raise ValueError(f"there is no exact fit under {loss.name!r}")
    elif loss.is_kinked and loss.is_mean:
        solution = minimise_kinked(problem, loss)
    else:
        solution = minimise_smooth(problem, loss) if loss.is_mean else minimise_largest(problem, loss)
    if not math.isfinite(solution.loss):
        raise ValueError(f"{loss.name!r} overflows on these orders. Rescale the target")
    return solution
