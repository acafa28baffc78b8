"""The best weights on a lattice: by branch and bound for a few stepped weights, and else by a local search.

Both rest on fits in which some stepped weights are pinned to the lattice, and the others may take any value.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.block import Floats, Ints
from ..losses import Loss
from .bounds import Bounds
from .lattice import Lattice
from .levels import whole_categories
from .minimise import Solution
from .neighbours import better_neighbour
from .periods import periods
from .pivoting import Pressed, minimise_within
from .problem import Problem

MOST_EXACT = 6  # stepped weights
MOST_FITS = 5000  # along nearly collinear columns, there can be no end of candidates
_STAGES = 8


class Rounded(NamedTuple):
    """`solution` is before any root. Its gap reaches down to the lattice's minimum, or further."""

    solution: Solution
    is_exact: bool


def minimise_on(lattice: Lattice, problem: Problem, loss: Loss, relaxed: Pressed) -> Rounded:
    """`relaxed` is the minimum within bounds that are no tighter than the lattice's."""
    weights, (low, high) = relaxed.solution.weights, lattice.bounds
    is_slack = (low < weights) & (weights < high) & (np.isfinite(low) | np.isfinite(high))
    if len(problem.undetermined) and is_slack.any() and len(lattice.slots) <= MOST_EXACT:
        # A bound keeps the lattice from repeating along collinear weights. A minimum without it may well keep it.
        loose = Bounds(np.where(is_slack, -math.inf, low), np.where(is_slack, math.inf, high))
        found = minimise_on(lattice.within(loose), problem, loss, relaxed)
        if found.is_exact and np.array_equal(lattice.bounds.clip(found.solution.weights), found.solution.weights):
            return found
    search, floor = _Search(lattice, problem, replace(loss, root=False)), relaxed.solution.loss - relaxed.solution.gap
    slots = _coarsest_first(lattice, problem)
    search.round_in_stages(relaxed, [slots])
    if len(slots) <= MOST_EXACT:
        bounds = periods(lattice, problem, loss, relaxed.solution.weights)
        lowest = search.branch(bounds, slots, search.fit(bounds, relaxed.solution.weights))
        if search.fits <= MOST_FITS:
            return Rounded(_with_floor(search.best, lowest), True)
    else:
        search.round_in_stages(relaxed, np.array_split(slots, min(_STAGES, len(slots))))
    search.descend()
    return Rounded(_with_floor(search.best, floor), search.is_hopeless(*relaxed.solution[1:]))


def _with_floor(best: Solution, floor: float) -> Solution:
    return best._replace(gap=min(best.loss, max(best.gap, best.loss - floor)))


def _coarsest_first(lattice: Lattice, problem: Problem) -> Ints:
    """By what one step does to the predictions, once the other weights have made up for it.

    Those that come late then have many values with which to make up for the early ones.
    """
    basis, effects = problem.basis, []
    whole = whole_categories(problem.orders, problem.free) if basis.levels else []
    for slot in lattice.slots.tolist():
        parts = np.eye(1, len(problem.start), slot)[0]
        for levels, baseline in whole:  # in z the baseline moves, and the intercept and the levels count from it
            parts[baseline] += parts[-1] - parts[levels].sum()
        row = parts @ basis * problem.sizes[slot]
        looseness = math.sqrt(max(row @ basis.solve(row), 0))
        effects.append(float(lattice.steps[slot]) * float(problem.sizes[slot]) / looseness if looseness else math.inf)
    return lattice.slots[np.argsort(np.negative(effects), kind="stable")]


class _Search:
    """`best` is the best so far with every stepped weight on the lattice."""

    def __init__(self, lattice: Lattice, problem: Problem, loss: Loss) -> None:
        self._lattice, self._problem, self._loss = lattice, problem, loss
        self.best, self.fits = Solution(problem.start, math.inf, 0.0), 0

    def fit(self, bounds: Bounds, guess: Floats) -> Pressed:
        self.fits += 1
        found, slots = minimise_within(self._problem, self._loss, bounds, guess), self._lattice.slots
        if (bounds.low == bounds.high)[slots].all() and found.solution.loss < self.best.loss - self.best.gap:
            self.best = found.solution
        return found

    def round_in_stages(self, found: Pressed, stages: list[Ints]) -> None:
        """Round each group of weights in turn, and fit those that are left (Babai, 1986)."""
        bounds = self._lattice.bounds
        for slots in stages:
            bounds = bounds.pinning(slots, self._lattice.rounded(found.solution.weights, slots))
            found = self.fit(bounds, found.solution.weights)

    def descend(self) -> None:
        """Until no step of one or two weights helps. Weights without a step are fitted again after each."""
        lattice, slots = self._lattice, self._lattice.slots
        trail: list[Floats] = []
        while (weights := better_neighbour(lattice, self._problem, self._loss, self.best, trail)) is not None:
            trail.append((before := self.best).weights)
            self.fit(lattice.bounds.pinning(slots, weights[slots]), weights)
            if self.best is before:  # the gain was only rounding
                return

    def branch(self, bounds: Bounds, slots: Ints, found: Pressed) -> float:
        """Search the `slots`, given the fit in which they are free (Schnorr and Euchner, 1994). Gives a floor.

        The least loss is convex in the first one's value. So each side is walked outward until nothing can be gained.
        """
        weights, loss, gap = found.solution
        if len(slots) == 0 or self.is_hopeless(loss, gap):
            return loss - gap
        lattice, slot, floor = self._lattice, int(slots[0]), math.inf
        nearest = lattice.count(slot, weights[slot])
        toward = 1 if lattice.value(slot, nearest) >= weights[slot] else -1
        sides = [(loss, 0, nearest, toward, gap), (loss, 1, nearest - toward, -toward, gap)]
        while sides and self.fits <= MOST_FITS:
            sides.remove(side := min(sides))
            least, turn, count, direction, doubt = side
            if not bounds.low[slot] <= (value := lattice.value(slot, count)) <= bounds.high[slot]:
                continue
            if self.is_hopeless(least, doubt):
                floor = min(floor, least - doubt)
                continue
            child = self.fit(pinned := bounds.pinning(slot, value), weights)
            floor = min(floor, self.branch(pinned, slots[1:], child))
            _, least, doubt = child.solution
            # The dual's plane lies below the loss further out, which often saves the fit there.
            rise = max(float(child.slopes[slot]) * (lattice.value(slot, count + direction) - value), 0)
            sides.append((least + 0.999 * rise, turn + 2, count + direction, direction, doubt))
        return floor

    def is_hopeless(self, least: float, doubt: float) -> bool:
        """Whether a loss of `least`, give or take `doubt`, is no better than the best."""
        return least + doubt >= self.best.loss - self.best.gap
