"""Collinear weights can trade whole steps with no change in any prediction, so the lattice repeats itself."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from ..engine.block import Floats
from ..losses import Loss
from .bounds import Bounds
from .lattice import Lattice
from .pivoting import holding
from .problem import Problem

_LONGEST = 1000  # steps
_ROUNDING = 1e-9


def periods(lattice: Lattice, problem: Problem, loss: Loss, weights: Floats) -> Bounds:
    """The lattice's bounds, narrowed to one period near `weights` wherever it repeats. A search there has an end."""
    low, high = (each.copy() for each in lattice.bounds)
    idle = lattice.slots[problem.sizes[lattice.slots] == 0]
    low[idle] = high[idle] = lattice.rounded(weights, idle)
    is_held = np.isfinite(low) | np.isfinite(high)  # a trade must not move these
    for slot in np.intersect1d(lattice.slots, problem.undetermined).tolist():
        if is_held[slot] or slot not in holding(problem, loss, problem.start, is_held).undetermined:
            continue
        is_held[slot] = True
        # What least squares does to the others when this one moves is the trade. A long move drowns their rounding.
        before, far = holding(problem, loss, problem.start, is_held).least_squares, problem.start.copy()
        effect = float(lattice.steps[slot]) * problem.sizes[slot]
        steps = 1 + float(np.abs(before) @ problem.sizes) / effect
        far[slot] += steps * float(lattice.steps[slot])
        trade = (holding(problem, loss, far, is_held).least_squares - before) / steps
        counts = [trade[each] / float(step) for each, step in lattice.steps.items()]
        fractions = [Fraction(count).limit_denominator(_LONGEST) for count in counts]
        period = math.lcm(*(each.denominator for each in fractions))
        if period <= _LONGEST and np.allclose(counts, list(map(float, fractions)), 0, _ROUNDING):
            low[slot], high[slot] = (lattice.moved(slot, weights[slot], each) for each in (0, period - 1))
    return Bounds(low, high)
