"""The values that stepped weights may take."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from ..engine.block import Floats, Ints
from .bounds import Bounds


class Lattice:
    """A stepped weight is the float nearest to a whole multiple of its step, so three steps of 0.1 are 0.3."""

    def __init__(self, steps: Mapping[int, float], bounds: Bounds) -> None:
        self.slots: Ints = np.array(sorted(steps), np.int64)
        self.steps = {slot: _as_meant(step) for slot, step in steps.items()}
        low, high = bounds.low.copy(), bounds.high.copy()
        for slot in steps:
            low[slot], high[slot] = self._at_least(slot, low[slot]), 0.0 - self._at_least(slot, -high[slot])
        self.bounds = Bounds(low, high)  # drawn in to the outermost multiples; they cross if there is none

    def within(self, bounds: Bounds) -> Lattice:
        """The same steps."""
        return Lattice({slot: float(step) for slot, step in self.steps.items()}, bounds)

    def _at_least(self, slot: int, low: float) -> float:
        if low == -math.inf:
            return low
        count = self.count(slot, low)
        return value if (value := self.value(slot, count)) >= low else self.value(slot, count + 1)

    def count(self, slot: int, value: float) -> int:
        """Of steps in the nearest multiple."""
        return round(Fraction(value) / self.steps[slot])

    def value(self, slot: int, count: int) -> float:
        return float(count * self.steps[slot])

    def moved(self, slot: int, value: float, steps: int) -> float:
        """The multiple that is so many steps from the nearest. It may be out of bounds."""
        return self.value(slot, self.count(slot, value) + steps)

    def rounded(self, weights: Floats, slots: Ints) -> Floats:
        """The nearest values within the bounds, for those slots."""
        return np.array([self.moved(slot, weights[slot], 0) for slot in slots.tolist()]).clip(
            self.bounds.low[slots], self.bounds.high[slots]
        )


def _as_meant(step: float) -> Fraction:
    """A power of two, a simple fraction such as 1/60, or else the decimal that was typed."""
    simple = Fraction(step) if math.frexp(step)[0] == 0.5 else Fraction(step).limit_denominator(10_000)
    return simple if float(simple) == step else Fraction(repr(step))
