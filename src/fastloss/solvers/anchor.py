"""Weights near the minimum, found cheaply. Only speed depends on how near they are."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .. import kernel
from ..data.candidates import with_values
from ..engine.block import Block, Floats
from ..losses import Loss
from .interior import Units, ordinary_miss
from .problem import Problem

_PATIENCE = 3  # steps in which the gradient must halve

Tangent = Callable[[Floats], tuple[float, Floats]]  # the mean loss and its gradient, by weight


def first_anchor(problem: Problem, loss: Loss, sample: Block) -> tuple[Floats, Units]:
    """Least squares, with its first weight moved to suit a lopsided loss."""
    anchor, zero, few = problem.least_squares, problem.unfitted(), sample.thinned(200)
    miss = ordinary_miss(few, anchor)
    if loss.steepness(math.inf) < math.inf and miss > 1000 * (unfitted := ordinary_miss(few, zero)) > 0:
        anchor, miss = zero, unfitted  # a wild outlier has thrown least squares further off than no fit at all
    if not loss.is_symmetric:
        column = problem.columns[0]
        x = few.weight_column(column)
        with np.errstate(all="ignore"):
            moves = (np.array(loss.breakpoints)[:, None] - kernel.active.misses(few, anchor)[0]) / x
            moves = np.sort(moves[np.abs(moves * problem.sizes[column]) < 1e6 * miss])
        moves = np.concatenate([[0], moves[:4], moves[4 : -4 : 1 + len(moves) // 32], moves[-4:]])
        sets = with_values(anchor, column, anchor[column] + moves)
        anchor = sets[kernel.active.score(few, sets, loss).argmin()]
    return anchor, units_at(problem, loss, sample, anchor)


def units_at(problem: Problem, loss: Loss, sample: Block, weights: Floats) -> Units:
    miss = ordinary_miss(sample, weights) or problem.rounding(weights) or 1.0
    return Units.of(loss.terms, miss, problem.total_weight / problem.orders.tally.rows)


class QuasiNewton:
    """BFGS without a line search. Over many rows a loss is all but smooth, and in z its curvature is nearly round.

    A step costs a tenth of the interior-point method's or less. It works in ordinary misses and slopes.
    """

    def __init__(self, basis: Floats, weights: Floats, units: Units) -> None:
        self.weights, self._basis, self._units = weights, basis, units
        self._inverse, self._is_scaled = 2 * np.eye(basis.shape[1]), False

    def descend(self, tangent: Tangent, tolerance: float) -> float:
        """Go on until the gradient's length is `tolerance`, or stops falling. Gives that length."""
        value, gradient = self._look(tangent, self.weights)
        length = mark = math.sqrt(gradient @ gradient)
        waited = 0
        while length > tolerance and waited < _PATIENCE:
            step = -self._inverse @ gradient
            weights = self.weights + self._basis @ step * self._units.miss
            new_value, new_gradient = self._look(tangent, weights)
            self._learn(step, new_gradient - gradient)
            if new_value < value or new_gradient @ step <= 0:  # a wild outlier can swamp the values
                self.weights, value, gradient = weights, new_value, new_gradient
                length = math.sqrt(gradient @ gradient)
            mark, waited = (length, 0) if length < mark / 2 else (mark, waited + 1)
        if length <= tolerance:
            self.weights = self.weights - self._basis @ (self._inverse @ gradient) * self._units.miss
        return length

    def step_for(self, gradient: Floats) -> Floats:
        """By weight, like the gradient."""
        return self._basis @ (self._inverse @ (gradient @ self._basis)) * (-self._units.miss / self._units.slope)

    def _look(self, tangent: Tangent, weights: Floats) -> tuple[float, Floats]:
        value, gradient = tangent(weights)
        return value, gradient @ self._basis / self._units.slope

    def _learn(self, step: Floats, change: Floats) -> None:
        curvature = float(step @ change)
        if not curvature > 1e-6 * float(step @ step):  # no row met a breakpoint
            self._inverse *= 4
            return
        if not self._is_scaled:
            self._inverse, self._is_scaled = np.eye(len(step)) * (curvature / float(change @ change)), True
        foreseen = self._inverse @ change
        half = step[:, None] * ((0.5 + 0.5 * float(change @ foreseen) / curvature) * step - foreseen) / curvature
        self._inverse += half + half.T
