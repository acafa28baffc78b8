"""The interior-point method with each bound as one more row: a wall. It tells pivoting which weights to hold.

Pivoting can be slow where many weights must move together, as levels do against the intercept under a far quantile.
This takes about the same few dozen iterations on any table. Only speed depends on its answer.

The usual coordinates will not do: they leave out collinear columns, which bounds tell apart, and they mix the levels.
"""

from __future__ import annotations

import math
from typing import Any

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
from .sample import draw_sample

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


def nearly_best(problem: Problem, loss: Loss, bounds: Bounds, anchor: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Weights near the minimum within the bounds. Also which to hold, and those equal their bounds."""
    sample = draw_sample(problem, max(MOST_VALUES / len(problem.orders.schema.columns), 400 * problem.basis.rank))
    rows, masses = sample.rows, sample.rows.row_weights() / sample.chances
    flips = np.ones(rows.rows)
    if loss.is_mean:
        units = units_at(problem, loss, rows, anchor)._replace(weight=masses.mean())
    else:  # as in minimax.py, each row is a wall on either side
        rows, flips = rows.take(np.tile(np.arange(rows.rows), 2)), np.append(flips, -flips)
        masses, units = np.ones(rows.rows), Units(problem.score(anchor[None], loss)[0] or 1.0, 1 / rows.rows, 1)
    moving = problem.free[(problem.sizes[problem.free] > 0) & (bounds.low < bounds.high)[problem.free]]
    numbers = moving[moving >= rows.levels]
    columns, to_weights = _orthonormal(rows, masses, numbers, problem.sizes[numbers])
    lengths, directions = np.zeros(len(anchor)), np.zeros((len(anchor), len(numbers)))
    lengths[numbers] = 1 / np.hypot.reduce(to_weights, axis=1, initial=0)  # what a unit of each weight is in z
    directions[numbers] = to_weights * lengths[numbers, None]
    pattern, levels = problem.basis.pattern, moving[moving < rows.levels]
    if pattern:
        shares, lengths[levels] = _level_sizes(rows, masses, levels)
        pattern = pattern._replace(shares=shares)

    rooms = np.array([anchor - bounds.low, bounds.high - anchor])
    with np.errstate(all="ignore"):
        sides, slots = np.nonzero((lengths > 0) & (rooms * lengths < _FARTHEST * units.miss))
    signs = 2.0 * sides - 1
    table = np.block(
        [
            [columns * flips[:, None], (-kernel.active.misses(rows, anchor)[0] * flips)[:, None]],
            [directions[slots] * signs[:, None], (rooms[sides, slots] * lengths[slots])[:, None]],
        ]
    )
    if not loss.is_mean:  # the largest miss is one more unknown
        table = np.insert(table, -1, np.append(-masses, 0 * signs), axis=1)
        table[: rows.rows, -1] += 1.5 * units.miss
    both = Block.from_rows(table, codes=_codes(rows, flips, lengths, slots, signs) if pattern else None)
    of_rows, of_walls = both.padded(np.append(masses, 0 * signs)), both.padded(np.append(0 * masses, signs * signs))
    pull = kernel.active.column_sums(both, of_walls * (-_PULL * units.slope * units.weight), False)
    if loss.is_mean:
        terms, weights = [*loss.terms, _WALL], np.array([of_rows] * len(loss.terms) + [of_walls * units.weight])
    else:
        terms, weights, pull[-2] = [_WALL], (of_rows + of_walls)[None], 1
    program = Program(both, terms, weights, 0 * pull, _AsGiven(both, pattern), pull)
    solver = Solver(program, units, 0.3, problem.threads, is_careful=rows.weighted)
    solver.run(_TOLERANCE, _FARTHEST)
    solver.run(_TOLERANCE / max(solver.mean_multiplier, 1), _FARTHEST)  # walls that are close together inflate that

    found = anchor.copy()
    found[numbers] += to_weights @ solver.z[both.levels : both.levels + len(numbers)]
    found[levels] += solver.z[levels] / np.maximum(lengths[levels], 1e-300)
    ends = bounds.nearest(found := bounds.clip(found))
    if not problem.rounding(found) <= _MOST_GROWTH * problem.rounding(anchor):
        return anchor, bounds.touches(anchor)
    if loss.is_mean:
        with np.errstate(all="ignore"):
            reach = np.minimum(_NEXT_TO * units.miss / lengths, (bounds.high - bounds.low) / 100)
        found = np.where((lengths > 0) & (np.abs(found - ends) < reach), ends, found)
        return found, bounds.touches(found)
    # Under max most weights have some play, and holding those would let a round free only a few.
    forces = np.bincount(slots, signs * solver.multipliers[0, rows.rows : rows.rows + len(slots)], len(found))
    is_held = (np.abs(forces) > 10 * _PULL * units.slope) | (bounds.low == bounds.high)
    return np.where(is_held, ends, found), is_held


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
