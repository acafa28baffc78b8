"""Minimises `linear @ z` plus a sum of V-shaped losses of rows, exactly.

This is the simplex method with long steps (Barrodale and Roberts, 1973). A vertex is where as many
rows have zero miss as there are unknowns. From it we follow the steepest edge, past as many kinks as
it takes for the slope to turn. Callers jitter the misses, so that no more rows than that ever tie.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ...engine.block import STRIP, Block, Floats, Ints, new_strips
from .problem import EPSILON

_LEVEL = 16 * EPSILON  # a smaller slope is lost in the rounding of the sums


class Stalled(Exception):
    """Rounding kept the method from finishing."""


class Vertex(NamedTuple):
    z: Floats
    basis: Ints  # the row held at zero in each place of the basis; -1 where there is a wall or nothing
    inverse: Floats  # column k is the move that raises the miss in place k by 1 and holds the others
    slopes: Floats  # each row's slope; with `linear` they balance, which proves the minimum
    blocked: NDArray[np.bool_]  # the places where a wall holds the solution back; then nothing is proved


def solve(table: Block, misses: Floats, low: Floats, high: Floats, linear: Floats, walls: float | None) -> Vertex:
    """Row i has the miss `misses[i] + features[i] @ z`, and the slopes `low[i]` below zero and `high[i]` above.

    `walls`, if given, keep each unknown within that distance of zero.
    """
    return _Simplex(table, misses, low, high, linear, walls).run()


class _Simplex:
    def __init__(
        self, table: Block, misses: Floats, low: Floats, high: Floats, linear: Floats, walls: float | None
    ) -> None:
        self.count = count = len(linear)
        self.rows, self.first_wall = table.rows, len(table.strips) * STRIP
        size = self.first_wall + (0 if walls is None else -(-2 * count // STRIP) * STRIP)
        strips = new_strips(size, count + 1)
        self.table = Block(strips, size)
        self.misses, self.low, self.high = np.zeros((3, size))
        self.misses[: table.rows], self.low[: table.rows], self.high[: table.rows] = misses, low, high
        # Each unknown is rescaled so that the steepest possible slope along it is about 1.
        features = strips[: len(table.strips), :count]
        np.abs(table.strips[:, :count], out=features)
        steepest = self._sum_rows(self.high - self.low, features) + np.abs(linear)
        self.scales = np.ldexp(1.0, -np.frexp(steepest)[1].clip(-1000, 1000))
        np.multiply(table.strips[:, :count], self.scales[:, None], out=features)
        self.linear = linear * self.scales
        if walls is not None:  # a wall is a row that is free on one side and too steep to climb on the other
            wall_rows = slice(self.first_wall, self.first_wall + 2 * count)
            strips[len(table.strips) :] = 0
            kernel.active.pack(np.vstack([np.eye(count), -np.eye(count)]), strips, self.first_wall, 0)
            self.misses[wall_rows], self.high[wall_rows] = -np.tile(walls / self.scales, 2), 4
        strips[:, count] = -self.misses.reshape(-1, STRIP)
        # At first no row is held; each place of the basis holds its own unknown at zero, at no cost.
        self.basis, self.matrix = np.full(count, -1), np.eye(count)
        self.bounds = np.zeros((2, count))
        self.state, self.scratch = np.zeros((2, size)), np.empty(4 * size)
        self.reach = np.inf  # the last step's length for each unit of descent

    def _sum_rows(self, factors: Floats, strips: Floats) -> Floats:
        total: Floats = np.einsum("sjl,sl->j", strips, factors.reshape(-1, STRIP)[: len(strips)])
        return total

    def run(self) -> Vertex:
        for _ in range(60):
            z, slopes = self._restart()
            pivots = 0
            while pivots < 50 + 4 * self.count and self._pivot():
                pivots += 1
            if pivots == 0:
                held = -(self.gradient @ self.inverse)
                in_wall = self.basis >= self.first_wall
                is_row = (self.basis >= 0) & ~in_wall
                slopes[self.basis[is_row]] = np.clip(held, *self.bounds)[is_row]
                rows, blocked = np.where(is_row, self.basis, -1), in_wall & (held > 4 * _LEVEL)
                return Vertex(z * self.scales, rows, self.inverse * self.scales[:, None], slopes[: self.rows], blocked)
        raise Stalled

    def _restart(self) -> tuple[Floats, Floats]:
        """Work everything out from the basis alone, which clears the rounding that pivots gather."""
        held = self.basis[self.basis >= 0]
        try:
            self.inverse: Floats = np.asarray(np.linalg.inv(self.matrix), np.float64)
        except np.linalg.LinAlgError:
            raise Stalled from None
        wanted = np.where(self.basis >= 0, -self.misses[self.basis], 0.0)
        z, (r, jumps) = self.inverse @ wanted, self.state
        r[:] = kernel.active.misses(self.table, np.append(z, 0.0))[0]
        # A miss that rounding, its own or that of z, could have flipped stays on its side.
        doubts = kernel.active.misses(self.table, np.append(np.abs(self.inverse) @ np.abs(wanted), 0.0))[1]
        above = np.where(np.abs(r) > 2 * doubts, r > 0, jumps < 0)
        slopes = np.where(above, self.high, self.low)
        jumps[:] = self.low + self.high - 2 * slopes
        r[held] = jumps[held] = slopes[held] = 0
        self.gradient = self.linear + self._sum_rows(slopes, self.table.strips[:, : self.count])
        return z, slopes

    def _pivot(self) -> bool:
        """Take one step; False if no edge leads down."""
        inverse = self.inverse
        needed = -(self.gradient @ inverse)  # the slope that each held row must have for balance
        descents = np.maximum(needed - self.bounds[1], self.bounds[0] - needed)
        lengths = np.sqrt(np.einsum("ij,ij->j", inverse, inverse))
        place = int((descents / lengths).argmax())
        descent = descents[place] - 0.5 * _LEVEL * lengths[place]
        if not descent > 0.5 * _LEVEL * lengths[place]:
            return False
        rises = bool(needed[place] > self.bounds[1, place])
        edge = np.zeros(self.count + 1)
        edge[:-1] = inverse[:, place] if rises else -inverse[:, place]
        per_descent = descent / lengths[place] ** 2
        row, distance = kernel.active.pivot(
            self.table, edge, descent, 3 * self.reach * per_descent, self.state, self.gradient, self.scratch
        )
        if row < 0:
            raise Stalled
        self.reach = distance / per_descent if self.reach == np.inf else (self.reach + distance / per_descent) / 2

        r, jumps = self.state
        if (freed := self.basis[place]) >= 0:
            self.gradient += self.bounds[int(rises), place] * self.matrix[place]
            jumps[freed] = (self.low[freed] - self.high[freed]) * (1 if rises else -1)
        features = self.table.strips[row // STRIP, : self.count, row % STRIP]
        self.gradient -= (self.low[row] if jumps[row] > 0 else self.high[row]) * features
        r[row] = jumps[row] = 0
        self.basis[place], self.matrix[place] = row, features
        self.bounds[:, place] = self.low[row], self.high[row]
        rates = features @ inverse
        column = inverse[:, place] / rates[place]
        inverse -= column[:, None] * rates
        inverse[:, place] = column
        return True
