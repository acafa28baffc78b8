"""Huber and expectiles, by Newton's method.

Both losses are piecewise quadratic, so once every row is on its final piece one more step is exact.
Steps are judged by slopes alone: the loss itself may be swamped by one wild outlier.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Loss, Shape, parse_loss
from ..scoring.narrowing import projected
from .kinked import minimise_kinked
from .problem import EPSILON, Problem, Solution, chart, not_reached

_MOST_STEPS = 500
_MOST_TRIALS = 100


class _Point(NamedTuple):
    weights: Floats
    value: float
    gradient: Floats
    hessian: Floats


def minimise_smooth(problem: Problem, loss: Loss) -> Solution:
    point = _look(problem, loss, problem.least_squares)
    if loss.shape is Shape.HUBER and np.linalg.eigvalsh(point.hessian)[0] < 0.15:
        # In some direction few rows are on the curved piece, so the loss is much like MAE. Start from its minimum.
        kinked = minimise_kinked(problem, parse_loss("mae"))
        point = _look(problem, loss, kinked.weights)
        if loss.terms[0].high <= 4 * problem.rounding_of_predictions(kinked.weights):
            (value,) = problem.score(point.weights[None], loss)
            return Solution(
                point.weights, value, min(value, loss.terms[0].high * (kinked.gap + loss.terms[0].high / 2))
            )

    for _ in range(_MOST_STEPS):
        curvatures, axes = np.linalg.eigh(point.hessian)
        slopes = point.gradient @ axes
        flat = curvatures <= 1e-13 * max(curvatures[-1], 1e-3)
        # What rounding leaves in a slope: from the misses on curved pieces, and from adding up.
        doubt = 64 * EPSILON * loss.steepness(point.value) + np.abs(curvatures) * problem.rounding_of_predictions(
            point.weights
        )
        real = np.abs(slopes) > doubt
        newton = -axes[:, ~flat] @ (slopes[~flat] / curvatures[~flat])
        if not real.any():
            return _finish(problem, loss, point, newton)
        if (real & flat).any():  # straight downhill, until some row comes onto a curved piece
            downhill = -axes[:, real & flat] @ slopes[real & flat] / np.abs(slopes[real & flat]).max()
            point = _line_search(problem, loss, point, downhill * min(loss.terms[0].high, problem.least_misses))
        else:
            point = _line_search(problem, loss, point, newton)
    raise not_reached(loss)


def _finish(problem: Problem, loss: Loss, point: _Point, newton: Floats) -> Solution:
    weights = point.weights + problem.basis @ newton
    (value,) = problem.score(weights[None], loss)
    # The quadratic through the point falls by half of this, and holds over a step as short as rounding.
    decrement = -float(point.gradient @ newton)
    gap = max(value - point.value + decrement, 0.0) + problem.allowance(weights, loss, value)
    return Solution(weights, value, min(value, gap))


def _line_search(problem: Problem, loss: Loss, start: _Point, step: Floats) -> _Point:
    """A point along `step` at which the slope has nearly levelled out."""
    move, direction = problem.basis @ step, step / np.abs(step).max()
    first_slope = float(start.gradient @ direction)
    low, high, length, below = 0.0, math.inf, 1.0, start
    for _ in range(_MOST_TRIALS):
        point = _look(problem, loss, start.weights + length * move)
        slope, curvature = float(point.gradient @ direction), float(direction @ point.hessian @ step)
        if 0.5 * first_slope <= slope <= -0.05 * first_slope:
            return point
        if slope < 0:
            low, below = length, point
        else:
            high = length
        guess = length - slope / curvature if curvature > 0 else math.inf
        if high == math.inf:
            length = max(guess, 2 * length) if guess < 64 * length else 64 * length
        else:
            length = guess if low < guess < high else math.sqrt(low * high) if low else high / 8
        if (high - low) * np.abs(step).max() <= problem.rounding_of_predictions(point.weights) / 16:
            return point if below is start else below
    raise not_reached(loss)


def _look(problem: Problem, loss: Loss, weights: Floats) -> _Point:
    """The loss with its first two derivatives by z."""
    count = len(problem.columns)
    operation = Operation(partial(_moments, loss), add, 2 * (count + 1) ** 2 + 100)
    moments = problem.orders.scan([projected(operation, chart(weights, problem.basis))], problem.threads)[0]
    if not np.isfinite(moments).all():
        raise ValueError(f"{loss.name!r} overflows on these orders. Rescale the target")
    moments /= problem.orders.tally.weight
    lower = moments[count + 2 :].reshape(count + 1, count + 1)[:count, :count]
    return _Point(weights, float(moments[0]), moments[1 : count + 1], lower + np.tril(lower, -1).T)


def _moments(loss: Loss, block: Block) -> Floats:
    return kernel.active.fold(block, loss, np.zeros(block.features + 1), np.append(np.zeros(block.features), -1.0))[0]
