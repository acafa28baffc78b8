"""Takes proposals from the minimiser for a loss, until the certificate accepts one."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..engine.block import Floats
from ..losses import Loss
from ..scoring.root import root_with_gap
from . import minimax, preprocessing, squares
from .certificate import Verdict, certify
from .dual import Proposal
from .problem import Problem


class Solution(NamedTuple):
    weights: Floats
    loss: float
    gap: float


def minimise(problem: Problem, loss: Loss) -> Solution:
    proposal, verdict = attempt(problem, loss)
    if verdict.gap is None:
        raise out_of_reach(loss)
    return rooted(problem, loss, Solution(proposal.weights, verdict.loss, verdict.gap))


def rooted(problem: Problem, loss: Loss, solution: Solution) -> Solution:
    """Solvers see RMSE as MSE."""
    if not loss.root:
        return solution
    return Solution(solution.weights, *root_with_gap(problem.orders, *solution, problem.threads))


def out_of_reach(loss: Loss) -> ValueError:
    return ValueError(
        f"could not reach the minimum of {loss.name!r} within the precision of float64: "
        "look for nearly collinear columns, or for rows whose magnitudes or weights dwarf the rest"
    )


def attempt(problem: Problem, loss: Loss) -> tuple[Proposal, Verdict]:
    """The first proposal that is proved, or else the best."""
    is_squares = loss.is_squares or problem.basis.rank == 0  # with no column to move, any weights will do
    proposals = (minimax if not loss.is_mean else squares if is_squares else preprocessing).propose(problem, loss)
    best = proposal = next(proposals)
    seen, is_last = math.inf, False
    while (
        verdict := certify(problem.orders, loss, problem.free, proposal, seen, problem.threads, is_last)
    ).gap is None and not is_last:
        if verdict.loss + verdict.allowance < seen:
            best, seen = proposal, verdict.loss + verdict.allowance
        try:
            proposal = proposals.send(verdict)
        except StopIteration:
            proposal, is_last = best, True
    return proposal, verdict
