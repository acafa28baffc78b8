"""The interior-point method on rows of which none is folded; and a solver's result as a proposal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.block import Block, Floats
from ..losses import Loss
from .anchor import first_anchor, units_at
from .certificate import Proposals
from .dual import Dual, Proposal
from .interior import EXACT, Program, Solver, Units
from .problem import Problem
from .sample import draw_sample
from .vertex import exact_weights


class _Retry(NamedTuple):
    is_bold: bool
    # Where only light rows have any loss, it may take a round in which they count as the ordinary ones.
    lifts_light_rows: bool = False
    # A row that is followed with more than its weight has no pull on its levels, and can keep every step short.
    # This follows each row by its own weight, and gives no multiplier to those that weigh less than a rounding.
    keeps_own_weights: bool = False
    # This bounds the stiffness of rows on kinks, beside which a direction of very slight slope can be lost.
    proximal_c: float = 0
    # A wild outlier can throw least squares far off unnoticed, if the free weights move only a few of the rows.
    starts_from_zero: bool = False
    # Of ordinary misses, as the unit. A slight slope along a near copy may last until it meets an outlier.
    stride: float = 1
    mu: float = 0.3


_AFTER_A_STALL = (
    _Retry(is_bold=True, keeps_own_weights=True, mu=3e-9),
    _Retry(is_bold=False, keeps_own_weights=True),
)
_RETRIES = (
    _Retry(is_bold=False),
    _Retry(is_bold=False, lifts_light_rows=True),
    _Retry(is_bold=False, proximal_c=1e-9),
    _Retry(is_bold=True),
    _Retry(is_bold=True, lifts_light_rows=True),
    _Retry(is_bold=False),
    _Retry(is_bold=False, proximal_c=1e-8),
)
_LAST_RESORTS = (
    # Only one heavy row can lead a level (csrc/cholesky.pxi), so any others there must be far less stiff.
    *(_Retry(is_bold, proximal_c=each) for each in (1e-6, 1e-4) for is_bold in (True, False)),
    *(_Retry(is_bold=True, proximal_c=each, mu=1e-5) for each in (1e-7, 1e-8)),
    _Retry(is_bold=False, starts_from_zero=True),
    # The barrier flings the weight of a number that only weightless rows have.
    _Retry(is_bold=False, starts_from_zero=True, keeps_own_weights=True),
    _Retry(is_bold=False, stride=1e7),
)


def propose(problem: Problem, loss: Loss) -> Proposals:
    """With every row. Later rounds start from the best weights so far, along better axes, and go further."""
    rows = problem.orders.tally.rows
    every_row = problem.orders.small_block(rows) or draw_sample(problem, rows).rows
    best = solver_of(problem, loss, every_row, 1.0)
    best.run(EXACT)
    verdict = yield (proposal := proposal_of(problem, best, Dual(best.program.anchor)))
    whole, mean_weight, least, anchor = best.program, best.units.weight, verdict.loss, proposal.weights
    retries = _AFTER_A_STALL + _RETRIES if best.has_stalled else _RETRIES + _AFTER_A_STALL
    for retry in retries + _LAST_RESORTS:
        if retry.starts_from_zero:
            anchor = problem.unfitted()
        program, scale = whole._replace(anchor=anchor, basis=best.aligned_basis()), 1.0
        if retry.lifts_light_rows:
            scale = min(max(10 * best.mean_multiplier, 1e-12), 1)
        if retry.keeps_own_weights:
            program = program._replace(weights=whole.weights * (whole.weights > 1e-16 * mean_weight))
        miss = retry.stride * units_at(problem, loss, every_row, anchor).miss
        units = Units.of(loss.terms, miss, mean_weight * scale)
        solver = Solver(
            program,
            units,
            retry.mu,
            problem.threads,
            is_careful=True,
            proximal_c=retry.proximal_c,
            lifts_rows=not retry.keeps_own_weights,
        )
        solver.run(EXACT / 1e6, is_bold=retry.is_bold)
        verdict = yield (proposal := proposal_of(problem, solver, Dual(anchor)))
        if verdict.loss <= least:
            least, best, anchor = verdict.loss, solver, proposal.weights


def solver_of(problem: Problem, loss: Loss, rows: Block, stands_for: Floats | float) -> Solver:
    anchor, units = first_anchor(problem, loss, rows)
    weights = rows.padded(rows.row_weights() * stands_for)[None].repeat(len(loss.terms), axis=0)
    program = Program(rows, loss.terms, weights, anchor, problem.basis, np.zeros(len(anchor)))
    return Solver(program, units._replace(weight=problem.total_weight / rows.rows), 0.3, problem.threads)


def proposal_of(problem: Problem, solver: Solver, rule: Dual) -> Proposal:
    """The solver's rows get its multipliers, and the folded ones keep those of `rule`."""
    program, rows, units = solver.program, solver.program.rows, solver.units
    solver.rebalance()
    ids = rows.ids_of(np.arange(rows.rows))
    order = ids.argsort(kind="stable")
    multipliers = (solver.multipliers / np.maximum(program.weights, 5e-324)).T.take(order, axis=0)
    dual = rule._replace(
        shift=None if program.hessian is None else solver.shift, ids=ids[order], multipliers=multipliers
    )
    weights = exact_weights(solver, problem.sizes, rows.rows == problem.orders.tally.rows)
    negligible_miss = 1e-10 * units.miss + 8 * problem.rounding_of_predictions(weights)
    return Proposal(weights, dual, negligible_miss * units.slope * problem.orders.mean_reweighting)
