"""Means of convex losses, by the preprocessing of Portnoy and Koenker (1997).

Find an anchor near the minimum. Rows far from every breakpoint there will stay on their segments, so fold
them, and solve exactly with the few that are near. If the certificate finds that a folded row has left its
segment after all, move the anchor and go round again. There are three ways, each safer and dearer than the last.
"""

from __future__ import annotations

from ..losses import Loss
from . import direct, guarded, newton, tame
from .certificate import Proposals
from .dual import Dual, Proposal
from .one_sided import free_of_charge
from .problem import Problem
from .squares import least_squares

DIRECT_ROWS = 3000  # up to here, folding saves nothing


def propose(problem: Problem, loss: Loss) -> Proposals:
    if problem.may_fit_exactly:
        weights = least_squares(problem)
        yield Proposal(weights, Dual(weights))
    if loss.is_one_sided and (beyond := free_of_charge(problem, loss)):
        yield beyond
    if problem.orders.tally.rows > max(DIRECT_ROWS, 20 * problem.basis.rank):
        if may_be_tame := tame.is_worth_a_try(problem):
            yield from (newton if problem.basis.levels else tame).propose(problem, loss)
        yield from guarded.propose(problem, loss, is_known_untame=may_be_tame)
    yield from direct.propose(problem, loss)
