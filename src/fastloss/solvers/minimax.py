"""The largest miss, by cutting planes: solve for some rows alone, add those that are now worse, and repeat."""

from __future__ import annotations

import math

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..losses import Kind, Loss, Term
from ..scoring.worst import worst_operation
from .basis import Basis
from .certificate import Proposals
from .dual import Dual, Proposal
from .interior import EXACT, Program, Solver, Units
from .problem import Problem
from .squares import least_squares
from .vertex import exact_weights

_MOST_REJECTIONS = 8
_ROUNDS_FROM_ONE_START = 4  # refining cannot mend multipliers that are far off
_REFINABLE = 1e-4  # the most infeasibility
_UNSETTLED = 1e-6  # the most of a multiplier that a refining round may take back; they add up to 1
_AT_MOST_ZERO = [Term(Kind.KINK, 0, 0, math.inf)]


def propose(problem: Problem, loss: Loss) -> Proposals:
    weights, dense = problem.least_squares, problem.basis.dense
    if not len(problem.free):  # the worst row's slope tells which of the frozen weights press on their bounds
        top = _worst_rows(problem, loss, weights)[0].pick(np.arange(1))
        sign = np.sign(kernel.active.misses(top, weights)[0])
        yield Proposal(weights, Dual(weights, ids=top.ids_of(np.arange(1)), multipliers=sign[:, None]))
    if problem.may_fit_exactly:
        yield Proposal(least_squares(problem), Dual(weights))
    # The program has one more unknown, the largest miss itself.
    basis = Basis(np.zeros((len(weights) + 1, dense.shape[1] + 1)), problem.basis.levels)
    basis.dense[:-1, :-1], basis.dense[-1, -1] = dense, 1
    rows = _worst_rows(problem, loss, weights)[0]
    least, best, rejections, settled = math.inf, weights, 0, np.zeros((2, 0))
    while rejections < _MOST_REJECTIONS:  # every other round adds rows, so this ends
        settled = np.hstack([settled, np.zeros((2, rows.rows - settled.shape[1]))])
        solver = _solved(problem, rows, weights, basis, settled.ravel(), is_careful=rejections > 0)
        found = exact_weights(solver, np.append(problem.sizes, 1.0), rows.rows == problem.orders.tally.rows)
        weights, bound = found[:-1], -found[-1]
        worst, sizes = _worst_rows(problem, loss, weights)
        new = np.flatnonzero((sizes > bound) & ~np.isin(worst.ids, rows.ids))
        if len(new) == 0 or sizes[0] <= bound + problem.rounding(weights):
            order = np.argsort(rows.ids)
            rest = solver.multipliers[0, : 2 * rows.rows].reshape(2, -1)
            above, below = both = settled + np.where(np.isfinite(rest), rest, 0)  # the solver may have diverged
            dual = Dual(weights, ids=rows.ids_of(order), multipliers=(above - below)[order, None])
            verdict = yield Proposal(weights, dual)
            if verdict.loss < least:
                least, best = verdict.loss, weights
            weights, basis, rejections = best, solver.aligned_basis(), rejections + 1
            refines = solver.infeasibility < _REFINABLE and rejections % _ROUNDS_FROM_ONE_START > 0
            settled = np.maximum(both / both.sum() - _UNSETTLED, 0) if refines else np.zeros((2, 0))
        rows = Block.joined([rows, worst.pick(new)])


def _worst_rows(problem: Problem, loss: Loss, weights: Floats) -> tuple[Block, Floats]:
    """With the sizes of their misses, largest first."""
    operation = worst_operation(problem.orders, weights, loss, 192 + 6 * problem.basis.rank, with_rows=True)
    worst = problem.orders.scan([operation], problem.threads)[0]
    rows = Block.from_rows(worst.rows.to_rows()[:, : worst.rows.features + 1], codes=worst.rows.codes)
    return rows._replace(ids=worst.ids), np.abs(worst.misses)


def _solved(problem: Problem, rows: Block, anchor: Floats, basis: Basis, settled: Floats, is_careful: bool) -> Solver:
    """The linear program: minimise t, where miss - t <= 0 and -miss - t <= 0 in each row.

    The intercept gets a column of its own, since its sign must turn, and -t takes its place.

    Beside the forces on the worst rows, a direction of very slight slope is lost. So the `settled` parts of their
    multipliers go into the linear term, and the solver finds only the rest: iterative refinement.
    """
    table = np.insert(rows.to_rows(), rows.features, 1.0, axis=1)
    codes = rows.take(np.tile(np.arange(rows.rows), 2)).codes
    if codes:
        signs = np.repeat([1.0, -1.0], rows.rows)[:, None] * np.tile(rows.code_rows()[1], (2, 1))
        codes = codes._replace(scales=Block.from_rows(signs).strips)
    both = Block.from_rows(np.vstack([table, -table]), codes=codes)
    largest = float(np.abs(kernel.active.misses(rows, anchor)[0]).max()) or 1.0
    start, linear = np.append(anchor, -1.5 * largest), np.append(np.zeros(len(anchor)), -1.0)
    if settled.any():
        linear += kernel.active.column_sums(both, both.padded(settled), False)
    program = Program(both, _AT_MOST_ZERO, both.padded(1.0)[None], start, basis, linear)
    solver = Solver(program, Units(largest, (1 - settled.sum()) / both.rows, 1), 0.5, problem.threads, is_careful)
    solver.run(EXACT / both.rows)
    solver.rebalance()
    return solver
