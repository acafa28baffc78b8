"""From a point just inside to the exact corner, so that an answer of 3 is 3 and not 2.9999999999999996."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats, Ints
from ..losses import Kind
from .basis import Basis
from .interior import Program, Solver
from .problem import precise_misses

_NEXT_TO = (1e-8, 1e-13)  # ordinary misses: the first is tried first
_ROUNDING = 5e-14  # a move of this share of the predictions needs no check
_MOST_VALUES_TO_WALK = 20_000


def exact_weights(solver: Solver, sizes: Floats, holds_every_row: bool) -> Floats:
    """The solver's weights, with the rows that it left next to a kink put right on it if that does no harm.

    `sizes` are the columns' sizes. On a small table a minimum that is not unique is taken at a corner too.
    """
    program, unit = solver.program, solver.units.miss
    knots = np.array([term.knot for term in program.terms if term.kind is Kind.KINK])
    inside = program.anchor + solver.shift
    if len(knots) == 0:
        return _without_dust(inside, program, sizes, unit)
    loose = np.divmod(np.flatnonzero(solver.freedom[: len(knots)] > 1e-9), solver.freedom.shape[1])
    misses, roundings = kernel.active.misses(program.rows.take(loose[1]), inside)
    distances = np.abs(misses - knots[loose[0]]) - 4 * (roundings + solver.blurs[loose[1]])
    may_walk = (
        holds_every_row
        and len(knots) == len(program.terms)
        and program.rows.strips.size + program.rows.rows * program.rows.levels <= _MOST_VALUES_TO_WALK
    )
    for limit, walks in [(_NEXT_TO[0], True)] * may_walk + [(each, False) for each in _NEXT_TO]:
        weights, (terms, rows) = inside, (each[distances <= limit * unit] for each in loose)
        if walks:
            weights, terms, rows = _walk_to_a_corner(solver, weights, knots, terms, rows)
        if len(rows):
            weights = _onto_kinks(
                program.rows.take(rows), knots[terms], solver.charted.take(rows), program.basis, weights
            )
        weights = _without_dust(weights, program, sizes, unit)
        is_rounding = np.abs(weights - inside) @ sizes <= _ROUNDING * (np.abs(inside) @ sizes + unit)
        if is_rounding and not walks and not ((distances > 0) & (distances <= limit * unit)).any():
            return weights
        if _gap(solver, weights, 2) <= 2 * _gap(solver, inside, 0):
            return weights
    return inside


def _gap(solver: Solver, weights: Floats, excused: int) -> float:
    """How far the kinks lie above their multipliers' lines, in all, beyond `excused` roundings of each miss."""
    misses, roundings = kernel.active.misses(solver.program.rows, weights)
    gap, rows = 0.0, len(misses)
    for k, (kind, knot, low, high, _) in enumerate(solver.program.terms):
        if kind is Kind.KINK:
            t, multipliers = misses - knot, solver.multipliers[k, :rows]
            slopes = np.where(t < 0, low, high if high < np.inf else multipliers.sum())
            slopes *= solver.program.weights[k, :rows]
            gap += float(np.abs(slopes - multipliers) @ np.maximum(np.abs(t) - excused * roundings, 0))
    return gap


def _walk_to_a_corner(
    solver: Solver, weights: Floats, knots: Floats, terms: Ints, rows: Ints
) -> tuple[Floats, Ints, Ints]:
    """While the tied rows leave some direction free, follow it to the nearest kink. The loss is level there."""
    basis = solver.program.basis
    if _factorised(solver.charted.take(rows), basis, 0, 1e-14)[2] > 1e-10:
        return weights, terms, rows
    table = solver.charted.design() * basis.units
    lengths = np.linalg.norm(table, axis=1) + 1e-300
    _, strengths, axes = np.linalg.svd(np.vstack([table[rows] / lengths[rows, None], np.diag(basis.units == 0)]), False)
    free = axes[strengths < 1e-9]
    while len(free):
        rates = table @ free[0]
        rates[np.abs(rates) <= 1e-7 * lengths] = np.nan
        with np.errstate(over="ignore"):
            steps = (knots[:, None] - kernel.active.misses(solver.program.rows, weights)[0]) / rates
        if np.isnan(steps).all():
            break
        term, row = np.unravel_index(np.nanargmin(np.abs(steps)), steps.shape)
        weights = weights + basis @ (steps[term, row] * free[0] * basis.units)
        terms, rows = np.append(terms, term), np.append(rows, row)
        free = np.linalg.qr((free @ table[row])[:, None], "complete")[0][:, 1:].T @ free
    return weights, terms, rows


def _factorised(charted: Block, basis: Basis, ridge: float, floor: float) -> tuple[Any, Floats, float]:
    """Cholesky's factor for the rows scaled to length 1; the factors that scale them; and its least pivot."""
    squares = np.square(charted.strips[:, : charted.features]).sum(axis=1).reshape(-1)
    if charted.codes:
        codes, scales = charted.code_rows()
        squares[: charted.rows] += np.square(basis.units[codes] * scales).sum(axis=1)
    factors, factor = (
        1 / np.where(squares > 1e-300, squares, np.inf),
        kernel.active.Cholesky(basis.pattern, charted.features),
    )
    least = factor.factorise(kernel.active.gram(charted, basis.pattern, charted.features, factors), ridge, floor)
    return factor, factors, least


def _onto_kinks(rows: Block, knots: Floats, charted: Block, basis: Basis, weights: Floats) -> Floats:
    """Least squares for the rows' distances from their kinks, refined in long doubles."""
    factor, factors, _ = _factorised(charted, basis, 1e-13 * rows.rows, 1e-15)  # the rows need not pin every direction
    pulls = np.zeros(len(factors))
    for _ in range(2):
        pulls[: rows.rows] = precise_misses(rows, weights) - knots
        step = kernel.active.column_sums(charted, pulls * factors, False)[:-1]
        factor.solve(step)
        weights = weights - basis @ step
    return weights


def _without_dust(weights: Floats, program: Program, sizes: Floats, unit: float) -> Floats:
    """Refinement approaches a weight of zero but never arrives."""
    effects, rows = np.abs(weights) * sizes, program.rows
    is_dust = (effects <= 2.0**-62 * (total := effects.sum() + unit)) & (weights != program.anchor)
    if rows.weighted and is_dust.any():  # a column that only light rows have is small, whatever it does to those
        is_dust &= np.abs(weights) * kernel.active.column_sums(rows, rows.padded(1 / rows.rows), True) <= 1e-13 * total
    return np.where(is_dust, 0.0, weights)
