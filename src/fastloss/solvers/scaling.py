"""The form in which a fit sees the levels' columns.

The normal equations square a column's magnitude, and its nearness to another. A slope's column may have any magnitude,
and that of `t:zone=A`, for a timestamp, is all but a multiple of that of `zone=A`. So each is standardised:

    (scale - centre) * unit

Its centre is its mean where free levels of a plain category can make up for that, and otherwise zero.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..data.narrowed import scaled_slots
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints, new_strips
from ..engine.scan import ADDING_COST, Operation, add
from ..scoring.factor import finite, row_factors


class Scaling:
    """For plain categories, whose columns stay as they are. Arrays have an entry for each level on their last axis."""

    def rows(self, block: Block) -> Block:
        return block

    def weights(self, z: Floats) -> Floats:
        """Those that predict on the given rows as `z` does on the standard ones."""
        return z

    def z(self, weights: Floats) -> Floats:
        """The inverse of `weights`."""
        return weights

    def slopes(self, by_weight: NDArray[Any]) -> NDArray[Any]:
        """The transpose of `weights`."""
        return by_weight

    def masses(self, shares: Floats) -> Floats:
        """Each level's share of the rows' weight, given the mean squares of the standard columns."""
        return shares

    def ordinary_scales(self, shares: Floats) -> Floats:
        """The root mean square of each level's given scales, from the same."""
        return np.ones(len(shares))

    def moved(self, z: Floats, weights: Floats) -> tuple[Floats, float]:
        """The sum of the two moves in units that make the levels alike, and the size of what may cancel in it."""
        return z + weights, 0.0


class Standard(Scaling):
    """For orders with slopes by level. It takes a pass. The kernel reads it as the `Scaling` of csrc/scales.pxi."""

    def __init__(self, orders: Orders, is_free: NDArray[np.bool_], weighted: bool, threads: int | None) -> None:
        categories, scaled = list(orders.schema.level_slots.values()), scaled_slots(orders.schema)
        self.is_scaled = np.array([slots in scaled for slots in categories], np.int64)
        self.plain = int(self.is_scaled.argmin())
        cost = ADDING_COST * len(categories) * (2 + 2 * len(scaled))
        summarise = partial(_survey, np.flatnonzero(self.is_scaled), weighted)
        operation = Operation(summarise, _merge, cost, 8 * len(is_free) + 256, 1 << 17)
        (masses, sums), ranges = orders.scan([operation], threads)[0]
        self._masses: Floats = masses / masses[categories[0]].sum()
        self.centres, self.units = np.zeros(len(is_free)), np.ones(len(is_free))
        self._parts: list[tuple[Ints, Ints]] = []  # plain levels, and the slope's level that each lies within
        for slots, (negated_least, most) in zip(scaled, ranges.transpose(0, 2, 1), strict=True):
            least, used = -negated_least, slots.start + np.flatnonzero(masses[slots] > 0)
            nested = (each for each in categories if each not in scaled and (least[each] >= most[each]).all())
            if (plain := min(nested, key=len, default=None)) is not None:
                parts = plain.start + np.flatnonzero(least[plain] == most[plain])
                self._parts.append((parts, wholes := least[parts].astype(np.int64)))
                # A mean that is kept within the scales leaves exact zeros where those are all the same.
                self.centres[used] = (finite(sums[used]) / masses[used]).clip(least[used], most[used])
                self.centres[wholes[~(is_free[parts] & is_free[wholes])]] = 0
            centres = self.centres[used]
            with np.errstate(over="ignore"):
                reach = finite(np.maximum(most[used] - centres, centres - least[used]))
            self.units[used] = np.ldexp(1.0, -np.frexp(np.where(reach > 0, reach, centres))[1].clip(-1000, 1000))

    def rows(self, block: Block) -> Block:
        scales = new_strips(block.rows, block.categories)
        kernel.active.standardise(block, self, scales)
        return block.with_scales(scales)

    def _offsets(self, weights: Floats, centres: Floats) -> Floats:
        """What the plain levels must make up for."""
        offsets = np.zeros(weights.shape)
        for parts, wholes in self._parts:
            offsets[..., parts] += weights[..., wholes] * centres[wholes]
        return offsets

    def weights(self, z: Floats) -> Floats:
        weights = z * self.units
        return weights - self._offsets(weights, self.centres)

    def z(self, weights: Floats) -> Floats:
        return weights / self.units + self._offsets(weights, self.centres)

    def slopes(self, by_weight: NDArray[Any]) -> NDArray[Any]:
        of_parts = np.zeros_like(by_weight)
        for parts, wholes in self._parts:
            np.add.at(of_parts.T, wholes, by_weight.T[parts])
        slopes: NDArray[Any] = (by_weight - of_parts * self.centres) * self.units
        return slopes

    def masses(self, shares: Floats) -> Floats:
        return self._masses

    def ordinary_scales(self, shares: Floats) -> Floats:
        scales: Floats = np.hypot(self.centres, np.sqrt(shares / np.maximum(self._masses, 1e-300)) / self.units)
        return scales

    def moved(self, z: Floats, weights: Floats) -> tuple[Floats, float]:
        cancelling = self._offsets(np.abs(z) * self.units, np.abs(self.centres))
        return (self.weights(z) + weights) / self.units, float(cancelling.max())


def _survey(scaled: Ints, weighted: bool, block: Block) -> tuple[Floats, Floats]:
    """Each level's weight and weighted sum of scales; and for each slope, the kernel's `level_ranges`."""
    factors = row_factors(block, weighted)
    sums = [
        kernel.active.column_sums(each, factors, False)[: block.levels] for each in (block.with_scales(None), block)
    ]
    return np.array(sums), np.array([kernel.active.level_ranges(block, each) for each in scaled.tolist()])


def _merge(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return add(a[0], b[0]), np.maximum(a[1], b[1])
