"""The range that each weight must stay in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Floats, Ints


class Bounds(NamedTuple):
    """By slot; infinite where there is none."""

    low: Floats
    high: Floats

    @classmethod
    def none(cls, width: int) -> Bounds:
        return cls(np.full(width, -np.inf), np.full(width, np.inf))

    def clip(self, weights: Floats) -> Floats:
        return np.where(weights <= self.low, self.low, np.where(weights >= self.high, self.high, weights))

    def nearest(self, weights: Floats) -> Floats:
        """Each weight's nearer bound."""
        return np.where(weights - self.low <= self.high - weights, self.low, self.high)

    def touches(self, weights: Floats) -> NDArray[np.bool_]:
        touches: NDArray[np.bool_] = (weights == self.low) | (weights == self.high)
        return touches

    def room_downhill(self, weights: Floats, slopes: Floats) -> Floats:
        """How far each weight could move against its slope."""
        return np.where(slopes > 0, weights - self.low, self.high - weights)

    def pinning(self, slots: Ints | int, values: Floats | float) -> Bounds:
        """These bounds, with no room at all for some weights."""
        low, high = self.low.copy(), self.high.copy()
        low[slots] = high[slots] = values
        return Bounds(low, high)
