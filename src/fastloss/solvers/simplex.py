"""Minimises `linear @ z` plus a sum of V-shaped losses of rows, exactly.

This is the simplex method with long steps (Barrodale and Roberts, 1973). A vertex is where as many
rows have zero miss as there are unknowns. From it we follow the steepest edge, past as many kinks as
it takes for the slope to turn. Callers jitter the misses, so that no more rows than that ever tie.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import STRIP, Block, Floats, Ints, new_strips
from ..engine.scan import LONGEST_TASK, READ_COST
from .problem import EPSILON

_FEWEST_VALUES_TO_NARROW = 60_000
_LEVEL = 16 * EPSILON  # a smaller slope is lost in the rounding of the sums


class Stalled(Exception):
    """Rounding kept the method from finishing."""


class Vertex(NamedTuple):
    z: Floats
    basis: Ints  # the row held at zero in each place of the basis; -1 where there is a wall or nothing
    inverse: Floats  # column k is the move that raises the miss in place k by 1 and holds the others
    # Without the shifts, the total is nowhere less than this: each row's loss is at least its slope here
    # times its miss, and as the slopes balance `linear`, that sum is the same for every z.
    floor: float
    blocked: NDArray[np.bool_]  # the places where a wall holds the solution back; then nothing is proved


def solve(
    rows: Block, matrix: Floats, shifts: Floats, low: Floats, high: Floats, linear: Floats, walls: float | None
) -> Vertex:
    """`matrix` projects each row to features and a target. Its miss is `features @ z - target + shift`.

    Its slope is `low` below zero and `high` above. `walls` keep each unknown within that distance of zero.
    """
    return _Simplex(rows, matrix, shifts, low, high, linear, walls).run()


class _Simplex:
    def __init__(
        self,
        rows: Block,
        matrix: Floats,
        shifts: Floats,
        low: Floats,
        high: Floats,
        linear: Floats,
        walls: float | None,
    ) -> None:
        self.count = count = len(linear)
        self.rows, self.first_wall, self.linear, self.shifts = rows.rows, len(rows.strips) * STRIP, linear, shifts
        size = self.first_wall + (0 if walls is None else -(-2 * count // STRIP) * STRIP)
        strips = new_strips(size, count + 1)
        self.table = Block(strips, size)
        strips[len(rows.strips) :] = 0
        step = STRIP * max(1, int(LONGEST_TASK / STRIP / matrix.size))
        for start in range(0, rows.rows, step):
            kernel.active.project(rows.piece(start, step), matrix, strips[start // STRIP :])
        self.state = np.zeros((4, size))  # as the kernel's `descend` describes it
        self.low, self.high = self.state[2:]
        self.low[: rows.rows], self.high[: rows.rows] = low, high
        # In these units the steepest possible slope along each unknown is about 1.
        steepest = kernel.active.column_sums(self.table, self.high - self.low, True) + np.abs(linear)
        self.scales = np.ldexp(1.0, -np.frexp(steepest)[1].clip(-500, 500))
        self.misses = -self.table.column(count)
        self.misses[: rows.rows] += shifts
        if walls is not None:  # a wall is a row that is free on one side and too steep to climb on the other
            faces = np.vstack([np.eye(count), -np.eye(count)]) / self.scales
            kernel.active.pack([faces], strips, self.first_wall)
            wall_rows = slice(self.first_wall, self.first_wall + 2 * count)
            self.misses[wall_rows], self.high[wall_rows] = -np.tile(walls / self.scales, 2), 4
        self.near = 200 + 16 * count
        if size * count > _FEWEST_VALUES_TO_NARROW:
            strips[:, count] = 0
            self.sizes = kernel.active.misses(self.table, np.append(self.scales, 0.0))[1] + 1e-300
        else:
            self.near = size
        strips[:, count] = -self.misses.reshape(-1, STRIP)
        # At first no row is held; each place of the basis holds its own unknown at `anchor`, at no cost.
        self.basis, self.anchor = np.full(count, -1), np.zeros(count)

    def run(self) -> Vertex:
        self._restart()
        # The coordinates are nearly isotropic, so a few steps straight downhill save many along edges.
        for _ in range(0 if self.count == 1 else 2):
            self.anchor += kernel.active.descend(self.table, self.state, self.gradient, self.scales, _LEVEL, 3)
        self._improve()
        for _ in range(60):
            z, slopes = self._restart()
            if not self._improve():
                return self._vertex(z, slopes)
        raise Stalled

    def _restart(self) -> tuple[Floats, Floats]:
        """Work everything out from the basis alone, which clears the rounding that steps gather."""
        is_held = self.basis >= 0
        held, matrix = self.basis[is_held], np.diag(1 / self.scales)
        matrix[is_held] = self.table.strips[held // STRIP, : self.count, held % STRIP]
        try:
            self.inverse: Floats = np.linalg.inv(matrix * self.scales) * self.scales[:, None]
        except np.linalg.LinAlgError:
            raise Stalled from None
        wanted = np.where(is_held, -self.misses[self.basis], self.anchor / self.scales)
        z, (r, jumps) = self.inverse @ wanted, self.state[:2]
        if len(held):
            r[:] = kernel.active.misses(self.table, np.append(z, 0.0))[0]
            # A miss that rounding, its own or that of z, could have flipped stays on its side.
            doubts = kernel.active.misses(self.table, np.append(np.abs(self.inverse) @ np.abs(wanted), 0.0))[1]
            above = np.where(np.abs(r) > 2 * doubts, r > 0, jumps < 0)
        else:
            r[:] = kernel.active.misses(self.table, np.append(z, 0.0))[0] if z.any() else self.misses
            above = r > 0
        slopes = np.where(above, self.high, self.low)
        jumps[:] = self.low + self.high - 2 * slopes
        r[held] = jumps[held] = slopes[held] = 0
        self.gradient = self.linear + kernel.active.column_sums(self.table, slopes, False)
        return z, slopes

    def _improve(self) -> bool:
        """Pivot among the rows nearest the plane, more of them each time. False if no edge leads down."""
        if 3 * self.near >= self.table.rows:
            steps, endless = self._pivots(self.table, self.state, self.basis)
            if endless:
                raise Stalled
            return steps > 0
        if self._pivots(self.table, self.state, self.basis, 1) == (0, False):
            return False
        with np.errstate(over="ignore"):  # a row that nothing moves is infinitely far
            distances = np.abs(self.state[0]) / self.sizes
        distances[self.rows : self.first_wall], distances[self.first_wall :] = np.inf, 0
        distances[self.basis[self.basis >= 0]] = -1
        count = (self.near + self.table.rows - self.first_wall) // STRIP * STRIP
        near = np.sort(np.argpartition(distances, count)[:count])
        state, basis = self.state.take(near, axis=1), np.where(self.basis >= 0, np.searchsorted(near, self.basis), -1)
        self._pivots(self.table.take(near), state, basis)
        self.state[1, near], self.basis = state[1], np.where(basis >= 0, near[basis], -1)
        self.near *= 2
        return True

    def _pivots(self, table: Block, state: Floats, basis: Ints, most: int = 0) -> tuple[int, bool]:
        """How many steps were taken, and whether an edge led down for ever."""
        burst = max(1, int(LONGEST_TASK / READ_COST / self.count / (table.rows + 4 * self.count)))
        steps, most = 0, most or 50 + 5 * self.count
        while steps < most:
            asked = min(burst, most - steps)
            done, endless = kernel.active.pivot(
                table, state, self.gradient, self.scales, _LEVEL, asked, self.inverse, basis
            )
            steps += done
            if done < asked:
                break
        return steps, endless

    def _vertex(self, z: Floats, slopes: Floats) -> Vertex:
        needed, in_wall = -(self.gradient @ self.inverse), self.basis >= self.first_wall
        is_row = (self.basis >= 0) & ~in_wall
        held = self.basis[is_row]
        slopes[held] = np.clip(needed[is_row], self.low[held], self.high[held])
        true_misses = self.state[0, : self.rows] - self.shifts
        floor = float(self.linear @ z + (slopes[: self.rows] * true_misses).sum())
        return Vertex(z, np.where(is_row, self.basis, -1), self.inverse, floor, in_wall & (needed > 4 * _LEVEL))
