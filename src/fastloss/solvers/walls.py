"""The interior-point method with each bound as one more row: a wall. It tells pivoting which weights to hold.

Pivoting can be slow where many weights must move together, as levels do against the intercept under a far quantile.
This takes about the same few dozen iterations on any table. Only speed depends on its answer.

The usual coordinates will not do: they leave out collinear columns, which bounds tell apart, and they mix the levels.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import Block, Floats, Ints
from ..losses import Kind, Loss, Term
from .anchor import units_at
from .basis import Basis
from .bounds import Bounds
from .guarded import MOST_VALUES
from .interior import Program, Solver, Units
from .levels import Pattern
from .problem import Problem
from .sample import Sample, draw_sample

_WALL = Term(Kind.KINK, 0, 0, math.inf)
_TOLERANCE = 1e-13
_NEXT_TO = 1e-7  # of an ordinary miss
_FARTHEST = 1e8  # likewise; a bound beyond this is left out
_PULL = 1e-5  # of a row's force, toward each wall: where the loss is level, the barrier would push weights away forever
_FAINT = 1e-8
_MOST_GROWTH = 1e3  # of the rounding: collinear weights may be flung far apart, and a fit would keep one there


class _AsGiven(Basis):
    """For rows that are in z already."""

    def __init__(self, rows: Block, pattern: Pattern | None) -> None:
        super().__init__(np.eye(rows.levels + rows.features + 1, rows.features, -rows.levels))
        self.pattern = pattern

    def __rmatmul__(self, slopes: NDArray[Any]) -> NDArray[Any]:
        return slopes[..., :-1]

    def chart(self, rows: Block, origin: Floats) -> Block:
        return rows


class _Start(NamedTuple):
    """Weights within the bounds. Those that are held equal their bounds."""

    weights: Floats
    is_held: NDArray[np.bool_]


def nearly_best(problem: Problem, loss: Loss, bounds: Bounds, anchor: Floats) -> _Start:
    sample = draw_sample(problem, max(MOST_VALUES / len(problem.orders.schema.columns), 400 * problem.basis.rank))
    start = (_of_mean if loss.is_mean else _of_largest)(problem, loss, bounds, anchor, sample)
    if problem.rounding(start.weights) <= _MOST_GROWTH * problem.rounding(anchor):
        return start
    return _Start(anchor, bounds.touches(anchor))


def _of_mean(problem: Problem, loss: Loss, bounds: Bounds, anchor: Floats, sample: Sample) -> _Start:
    rows, masses = sample.rows, sample.rows.row_weights() / sample.chances
    units = units_at(problem, loss, rows, anchor)._replace(weight=masses.mean())
    walled = _Walled(problem, bounds, anchor, units, rows, masses, np.ones(rows.rows))
    both, of_rows, of_walls, pull = walled.pack(walled.table)
    weights = np.array([of_rows] * len(loss.terms) + [of_walls * units.weight])
    found = bounds.clip(walled.solve(both, [*loss.terms, _WALL], weights, pull)[0])
    ends = bounds.nearest(found)
    with np.errstate(all="ignore"):
        reach = np.minimum(_NEXT_TO * units.miss / walled.lengths, (bounds.high - bounds.low) / 100)
    found = np.where((walled.lengths > 0) & (np.abs(found - ends) < reach), ends, found)
    return _Start(found, bounds.touches(found))


def _of_largest(problem: Problem, loss: Loss, bounds: Bounds, anchor: Floats, sample: Sample) -> _Start:
    """As in minimax.py, each row is a wall on either side, and the largest miss is one more unknown."""
    count = sample.rows.rows
    rows, flips = sample.rows.take(np.tile(np.arange(count), 2)), np.repeat([1.0, -1.0], count)
    units = Units(problem.score(anchor[None], loss)[0] or 1.0, 1 / rows.rows, 1)
    walled = _Walled(problem, bounds, anchor, units, rows, np.ones(rows.rows), flips)
    table = np.insert(walled.table, -1, np.repeat([-1.0, 0.0], [rows.rows, len(walled.slots)]), axis=1)
    table[: rows.rows, -1] += 1.5 * units.miss
    both, of_rows, of_walls, pull = walled.pack(table)
    pull[-2] = 1
    found, forces = walled.solve(both, [_WALL], (of_rows + of_walls)[None], pull)
    found = bounds.clip(found)
    # Most weights have some play, and holding those would let a round free only a few.
    is_held = (np.abs(forces) > 10 * _PULL * units.slope) | (bounds.low == bounds.high)
    return _Start(np.where(is_held, bounds.nearest(found), found), is_held)


class _Walled:
    """The rows in z, each times its flip, and then a wall for each bound that is near enough to matter."""

    def __init__(
        self, problem: Problem, bounds: Bounds, anchor: Floats, units: Units, rows: Block, masses: Floats, flips: Floats
    ) -> None:
        self._anchor, self._units, self._masses = anchor, units, masses
        self._threads, self._is_weighted = problem.threads, rows.weighted
        moving = problem.free[(problem.sizes[problem.free] > 0) & (bounds.low < bounds.high)[problem.free]]
        self._numbers, self._levels = numbers, levels = moving[moving >= rows.levels], moving[moving < rows.levels]
        columns, self._to_weights = _orthonormal(rows, masses, numbers, problem.sizes[numbers])
        self.lengths = lengths = np.zeros(len(anchor))  # what a unit of each weight is in z
        lengths[numbers] = 1 / np.hypot.reduce(self._to_weights, axis=1, initial=0)
        directions = np.zeros((len(anchor), len(numbers)))
        directions[numbers] = self._to_weights * lengths[numbers, None]
        self._pattern = problem.basis.pattern
        if self._pattern:
            shares, lengths[levels] = _level_sizes(rows, masses, levels)
            self._pattern = self._pattern._replace(shares=shares)

        rooms = np.array([anchor - bounds.low, bounds.high - anchor])
        with np.errstate(all="ignore"):
            sides, slots = np.nonzero((lengths > 0) & (rooms * lengths < _FARTHEST * units.miss))
        self.slots, self._signs = slots, 2.0 * sides - 1
        self.table = np.block(
            [
                [columns * flips[:, None], (-kernel.active.misses(rows, anchor)[0] * flips)[:, None]],
                [directions[slots] * self._signs[:, None], (rooms[sides, slots] * lengths[slots])[:, None]],
            ]
        )
        self._codes = _codes(rows, flips, lengths, slots, self._signs) if self._pattern else None

    def pack(self, table: Floats) -> tuple[Block, Floats, Floats, Floats]:
        """Also the row weights that count only the rows, those that count only the walls, and the walls' pull."""
        both, units, walls = Block.from_rows(table, codes=self._codes), self._units, np.ones(len(self.slots))
        of_rows = both.padded(np.append(self._masses, 0 * walls))
        of_walls = both.padded(np.append(0 * self._masses, walls))
        pull = kernel.active.column_sums(both, of_walls * (-_PULL * units.slope * units.weight), False)
        return both, of_rows, of_walls, pull

    def solve(self, both: Block, terms: list[Term], weights: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """The model's weights, and the force of the first term's walls on each."""
        program = Program(both, terms, weights, 0 * pull, _AsGiven(both, self._pattern), pull)
        solver = Solver(program, self._units, 0.3, self._threads, is_careful=self._is_weighted)
        solver.run(_TOLERANCE, _FARTHEST)
        solver.run(_TOLERANCE / max(solver.mean_multiplier, 1), _FARTHEST)  # walls that are close together inflate that
        found, numbers, levels = self._anchor.copy(), self._numbers, self._levels
        found[numbers] += self._to_weights @ solver.z[both.levels : both.levels + len(numbers)]
        found[levels] += solver.z[levels] / np.maximum(self.lengths[levels], 1e-300)
        on_walls = solver.multipliers[0, len(self._masses) : both.rows]
        return found, np.bincount(self.slots, self._signs * on_walls, len(found)).astype(float)


def _orthonormal(rows: Block, masses: Floats, numbers: Ints, sizes: Floats) -> tuple[Floats, Floats]:
    """The numbers' columns in z, and the map from z to their weights."""
    if len(numbers) == 0:
        return np.empty((rows.rows, 0)), np.empty((0, 0))
    scaled = np.column_stack([rows.weight_column(slot) for slot in numbers.tolist()]) / sizes
    triangle = np.linalg.qr(scaled * np.sqrt(masses / masses.sum())[:, None], "r")
    _, strengths, axes = np.linalg.svd(triangle)
    turn = axes.T / np.maximum(np.pad(strengths, (0, len(axes) - len(strengths))), _FAINT)
    return scaled @ turn, turn / sizes[:, None]


def _level_sizes(rows: Block, masses: Floats, levels: Ints) -> tuple[Floats, Floats]:
    """Every level's share of the rows, or 0 if it is not among `levels`; and the mean size of those ones' scales."""
    weights, shares = rows.padded(masses / masses.sum()), np.zeros(rows.levels)
    sums, counts = (kernel.active.column_sums(each, weights, True)[levels] for each in (rows, rows.with_scales(None)))
    shares[levels] = counts * (sums > 0)
    return shares, sums / np.maximum(counts, 1e-300)


def _codes(rows: Block, flips: Floats, lengths: Floats, slots: Ints, signs: Floats) -> Any:
    """Of the rows and then the walls. A level's wall borrows a row's codes, so that no new pair of levels occurs."""
    codes, scales = rows.code_rows()
    owners = np.zeros(len(lengths), np.int64)
    owners[codes] = np.arange(rows.rows)[:, None]
    of_rows = np.divide(scales * flips[:, None], lengths[codes], out=np.zeros(scales.shape), where=lengths[codes] > 0)
    of_walls = (codes[owners[slots]] == slots[:, None]) * signs[:, None]
    both = rows.take(np.append(np.arange(rows.rows), owners[slots]))
    return both.with_scales(Block.from_rows(np.vstack([of_rows, of_walls])).strips).codes
