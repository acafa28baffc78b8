"""The quick way where levels move: Newton's method on a smoothed loss (csrc/newton.pxi) finds the anchor.

BFGS would have to learn the curvature of every level. And among thousands of levels some few are always further
off than the rest, so each level has a band of its own.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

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


class _Anchor(NamedTuple):
    weights: Floats
    step: Floats  # the last one, in z
    error_left: float  # over that step


def propose(problem: Problem, loss: Loss) -> Proposals:
    rows, sample = problem.orders.tally.rows, problem.orders.preview(4000)
    weights, units = first_anchor(problem, loss, sample)
    share = (2000 + (6 if _has_edges(loss, units) else 2) * problem.basis.rank) / rows
    anchor = _descend(problem, loss, sample, weights, units, share) if share < _MOST_SHARE else None
    for _ in range(_MOST_ROUNDS):
        if anchor is None or not share < _MOST_SHARE:
            return
        rule, units = Dual(anchor.weights), units_at(problem, loss, sample, anchor.weights)
        band = band_holding(share, problem, loss, sample, rule, math.inf)
        # Where rows tie in masses, a share of them says nothing about how far off the anchor is.
        width = max(band.width, units.miss / math.sqrt(rows))
        band = band._replace(width=width + 1.5 * anchor.error_left * _width_of(problem, sample, anchor.step)[0])
        if (reduced := _reduced(problem, loss, rule, band, units, anchor)) is None:
            return
        if solver := solved(problem, reduced, units, band):
            yield (proposal := proposal_of(problem, solver, rule))
            anchor = _Anchor(proposal.weights, solver.z, _ERROR_LEFT)
        share = max(share, reduced.program.rows.rows / rows) * (1.5 if solver else 3)


def _descend(
    problem: Problem, loss: Loss, sample: Block, weights: Floats, units: Units, share: float
) -> _Anchor | None:
    """Until the rows that the last step leaves in doubt are few beside `share`, or the steps stop shrinking."""
    in_doubt = math.inf
    for number in range(_MOST_STEPS):
        step = _newton_step(problem, loss, weights, units)
        with np.errstate(all="ignore"):
            weights = weights + problem.basis @ step
        if not kernel.active.miss_bound(weights[None], problem.orders.tally.bounds) < MAX_MISS:
            return None
        units = units_at(problem, loss, sample, weights)
        width, lengths = _width_of(problem, sample, _ERROR_LEFT * step)
        # The share within an ordinary miss of a breakpoint gives their density, however the rows are bunched.
        density = np.mean(loss.room(kernel.active.misses(sample, weights)[0]) <= units.miss) / units.miss
        last, in_doubt = in_doubt, width * lengths.mean() * max(density, 0.1 / units.miss)
        if in_doubt < max(share / 3, _CHEAP_SHARE):
            break
        if number >= 2 and in_doubt > 0.7 * last and in_doubt < 0.5:  # it steps to and fro across masses of ties
            return _Anchor(weights, step, 1.0)
    return _Anchor(weights, step, _ERROR_LEFT)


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


def _width_of(problem: Problem, sample: Block, step: Floats) -> tuple[float, Floats]:
    """That of a band as wide as what the step does to all but the very last rows; and the rows' lengths."""
    lengths = np.sqrt(kernel.active.squared_lengths(sample, problem.basis.metric)) + 1e-100
    widths = np.abs(sample.project((problem.basis @ step)[None]).column(0)) / lengths
    return float(np.partition(widths, at := int(0.99 * len(widths)))[at]), lengths


def _reduced(problem: Problem, loss: Loss, rule: Dual, band: Band, units: Units, anchor: _Anchor) -> Reduced | None:
    """With each level's band as wide as its error. None if too many rows are near, or none."""
    rows, metric, levels = problem.orders.tally.rows, problem.basis.metric, problem.basis.levels
    assert levels is not None and metric.inverse is not None
    errors_left = np.minimum(anchor.error_left + 10 / np.sqrt(np.maximum(levels.masses * rows, 1)), 3)
    errors = np.abs(anchor.step[: len(errors_left)]) * errors_left
    if any(min(-term.low, term.high) < math.inf for term in loss.terms):
        band = band._replace(rarest=math.sqrt(rows / _RARE_ROWS))
    # A band's width goes by the root of a row's leverage, so a level's is widened through its entry of the inverse.
    metric = metric._replace(inverse=(inverse := metric.inverse.copy()))
    with np.errstate(over="ignore"):
        inverse[: len(errors)] += np.minimum(np.square(errors / band.width), rows / _mean_squares(levels))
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
    weights, standard = program.weights[0], levels.scaling.rows(rows)
    middle, reach, near = (
        kernel.active.column_sums(block, each, is_absolute)[: rows.levels]
        for block, each, is_absolute in (
            (standard, others + weights * ((highs + lows) / 2)[nearest], False),
            (standard, weights * ((highs - lows) / 2)[nearest], True),
            (rows.with_scales(None), weights, False),
        )
    )
    slopes = levels.scaling.slopes(program.linear[: rows.levels]) + middle
    spare = 0.5 * units.weight * (highs - lows).min() * np.sqrt(_mean_squares(levels))
    has_folded = levels.masses * problem.total_weight - near > 1e-3 * units.weight
    return np.flatnonzero((np.abs(slopes) + spare > reach) & has_folded & (levels.pattern.shares > 0))


def _mean_squares(levels: Levels) -> Floats:
    """Of each level's standard scales, over its own rows."""
    return np.maximum(levels.shares, 1e-300) / np.maximum(levels.masses, 1e-300)
