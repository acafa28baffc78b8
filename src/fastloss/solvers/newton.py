"""The quick way where levels move: Newton's method on a smoothed loss (csrc/newton.pxi) finds the anchor.

BFGS would have to learn the curvature of every level. And among thousands of levels some few are always further
off than the rest, so each level has a band of its own.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import MAX_MISS
from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation, add
from ..losses import Kind, Loss
from .anchor import first_anchor, units_at
from .basis import Metric
from .certificate import Proposals
from .direct import proposal_of
from .dual import Dual
from .interior import Units
from .levels import Levels, gram_cost
from .problem import Problem
from .reduction import Band, Reduced, band_holding, linearise, reduce, solved

_MOST_SHARE = 0.6  # past this, solving with every row costs no more
_CHEAP_SHARE = 0.015  # solving with these rows costs half of a pass
_MOST_STEPS = 10
_MOST_ROUNDS = 3
_MOST_WIDENINGS = 2
_ERROR_LEFT = 0.4  # by a step, over that step; rare levels take shorter steps, and leave more
_RARE_ROWS = 16  # a level of no more rows is kept whole; as in csrc/newton.pxi
_RIDGE = 1e-8  # of an ordinary curvature, for directions in which the loss is level


def propose(problem: Problem, loss: Loss) -> Proposals:
    rows, basis, sample = problem.orders.tally.rows, problem.basis, problem.orders.preview(4000)
    assert basis.levels is not None
    anchor, units = first_anchor(problem, loss, sample)
    share = (2000 + (6 if _has_edges(loss, units) else 2) * basis.rank) / rows
    in_doubt = math.inf
    for number in range(_MOST_STEPS if share < _MOST_SHARE else 0):
        step = _newton_step(problem, loss, anchor, units)
        with np.errstate(all="ignore"):
            move = basis @ step
            if not kernel.active.miss_bound((anchor + move)[None], problem.orders.tally.bounds) < MAX_MISS:
                return
        anchor = anchor + move
        units = units_at(problem, loss, sample, anchor)
        last, in_doubt = in_doubt, _share_in_doubt(problem, loss, sample, anchor, _ERROR_LEFT * move)
        if in_doubt < max(share / 2, _CHEAP_SHARE) or (number > 3 and in_doubt > 0.8 * last):
            break
    share += in_doubt + min(in_doubt, _CHEAP_SHARE)

    level_rows = np.maximum(basis.levels.shares * rows, 1)
    for _ in range(_MOST_ROUNDS):
        if not share < _MOST_SHARE:
            return
        rule = Dual(anchor)
        band = band_holding(share, problem, loss, sample, rule, math.inf)
        errors = np.abs(step[: len(level_rows)]) * np.minimum(_ERROR_LEFT + 10 / np.sqrt(level_rows), 3)
        if (reduced := _reduced(problem, loss, rule, band, units, errors)) is None:
            return
        if (solver := solved(problem, reduced, units, band)) is None:
            share *= 3
            continue
        yield (proposal := proposal_of(problem, solver, rule))
        anchor, step, share = proposal.weights, solver.z, 1.5 * share


def _has_edges(loss: Loss, units: Units) -> bool:
    """Whether it has a kink, or a bend so narrow that it acts as one."""
    return any(term.kind is Kind.KINK or term.high - term.low < units.miss for term in loss.terms)


def _newton_step(problem: Problem, loss: Loss, weights: Floats, units: Units) -> Floats:
    """In z. It takes one pass."""
    basis, dense = problem.basis, problem.basis.dense.shape[1]
    length = kernel.active.gram_length(basis.pattern, dense)
    summarise = partial(_smoothed_sums, loss, weights, basis.metric, units.miss, 1 / problem.orders.tally.rows)
    cost = problem.leverage_cost + dense * dense + gram_cost(len(problem.orders.schema.categories), dense)
    sums = problem.orders.scan([Operation(summarise, add, cost, 256 + length // 4)], problem.threads)[0]
    factor, step = kernel.active.Cholesky(basis.pattern, dense), -sums[length:]
    factor.factorise(sums, _RIDGE * problem.total_weight * units.slope / units.miss, 1e-13)
    factor.solve(step)
    return np.asarray(step)


def _smoothed_sums(loss: Loss, weights: Floats, metric: Metric, miss: float, per_row: float, block: Block) -> Floats:
    return kernel.active.smoothed_sums(block, loss, weights, metric, miss, per_row)


def _share_in_doubt(problem: Problem, loss: Loss, sample: Block, anchor: Floats, move: Floats) -> float:
    """Of the rows in a band that is as wide as such a move, in all but the very last rows."""
    lengths = np.sqrt(kernel.active.squared_lengths(sample, problem.basis.metric)) + 1e-100
    width = np.quantile(np.abs(sample.project(move[None]).column(0)) / lengths, 0.99, method="higher")
    return float(np.mean(loss.room(kernel.active.misses(sample, anchor)[0]) <= width * lengths))


def _reduced(problem: Problem, loss: Loss, rule: Dual, band: Band, units: Units, errors: Floats) -> Reduced | None:
    """With each level's band as wide as its error. None if too many rows are near, or none."""
    rows, metric, levels = problem.orders.tally.rows, problem.basis.metric, problem.basis.levels
    assert levels is not None and metric.inverse is not None
    if any(min(-term.low, term.high) < math.inf for term in loss.terms):
        band = band._replace(rarest=math.sqrt(rows / _RARE_ROWS))
    # A band's width goes by the root of a row's leverage, so a level's is widened through its entry of the inverse.
    metric = metric._replace(inverse=(inverse := metric.inverse.copy()))
    with np.errstate(over="ignore"):
        inverse[: len(errors)] += np.minimum(np.square(errors / band.width), rows)
    for widenings in range(_MOST_WIDENINGS + 1):
        totals = linearise(problem, loss, rule, band, int(_MOST_SHARE * rows), metric)
        near = Block.joined([block for block, _ in totals.near])
        if totals.is_crowded or near.rows == 0:
            return None
        reduced = reduce(problem, loss, rule, totals, near, 1.0)
        if not _has_edges(loss, units) or len(short := _short_levels(problem, levels, loss, reduced, units)) == 0:
            break
        inverse[short] += 30 * 30**widenings / levels.shares[short]
    return reduced


def _short_levels(problem: Problem, levels: Levels, loss: Loss, reduced: Reduced, units: Units) -> Ints:
    """Those whose near rows could not undo their slope, with half a row to spare either way, by crossing one edge."""
    program, rows = reduced.program, reduced.program.rows
    knots, lows, highs = np.array([(t.knot, t.size * t.low, t.size * t.high) for t in loss.terms]).T
    if np.isinf(highs - lows).any():
        return np.arange(0)
    nearest = np.abs(rows.padded(kernel.active.misses(rows, program.anchor)[0]) - knots[:, None]).argmin(axis=0)
    others = reduced.at_anchor.sum(axis=0) - np.take_along_axis(reduced.at_anchor, nearest[None], axis=0)[0]
    weights, spare = program.weights[0], 0.5 * units.weight * (highs - lows).min()
    least, most, near = (
        kernel.active.column_sums(rows, each, False)[: rows.levels]
        for each in (others + weights * lows[nearest], others + weights * highs[nearest], weights)
    )
    folded = program.linear[: rows.levels]
    has_folded = levels.shares * problem.total_weight - near > 1e-3 * units.weight
    return np.flatnonzero(
        ((folded + least > -spare) | (folded + most < spare)) & has_folded & (levels.pattern.shares > 0)
    )
