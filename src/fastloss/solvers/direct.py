"""The interior-point method on rows of which none is folded; and a solver's result as a proposal."""

from __future__ import annotations

import numpy as np

from ..engine.block import Block, Floats
from ..losses import Loss
from .anchor import first_anchor, units_at
from .certificate import Proposals
from .dual import Dual, Proposal
from .interior import EXACT, Program, Solver
from .problem import Problem
from .sample import draw_sample
from .vertex import exact_weights

_MOST_ROUNDS = 4


def propose(problem: Problem, loss: Loss) -> Proposals:
    """With every row. Another round refines the solution, from there and along better axes."""
    rows, start = problem.orders.tally.rows, None
    every_row = problem.orders.small_block(rows) or draw_sample(problem, rows).rows
    for _ in range(_MOST_ROUNDS):
        solver = solver_of(problem, loss, every_row, 1.0, start)
        solver.run(EXACT)
        yield (proposal := proposal_of(problem, solver, Dual(solver.program.anchor)))
        start = proposal.weights, solver.aligned_basis()


def solver_of(
    problem: Problem, loss: Loss, rows: Block, stands_for: Floats | float, start: tuple[Floats, Floats] | None = None
) -> Solver:
    """`start` is an anchor and a basis."""
    if start is None:
        (anchor, units), basis = first_anchor(problem, loss, rows), problem.basis
    else:
        (anchor, basis), units = start, units_at(problem, loss, rows, start[0])
    weights = rows.padded(rows.row_weights() * stands_for)[None].repeat(len(loss.terms), axis=0)
    program = Program(rows, loss.terms, weights, anchor, basis, np.zeros(len(anchor)))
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
