"""Takes proposals from the minimiser for a loss, until the certificate accepts one."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from ..engine.block import Floats
from ..losses import Loss
from ..scoring.root import root_with_gap
from . import minimax, preprocessing, squares
from .certificate import certify
from .problem import Problem


class Solution(NamedTuple):
    weights: Floats
    loss: float
    gap: float


def minimise(problem: Problem, loss: Loss) -> Solution:
    orders, threads, seen = problem.orders, problem.threads, math.inf
    method = minimax if not loss.is_mean else squares if loss.is_squares or not len(problem.columns) else preprocessing
    proposals = method.propose(problem, loss)
    with suppress(StopIteration):
        proposal = next(proposals)
        while (verdict := certify(orders, loss, problem.free, proposal, seen, threads)).gap is None:
            seen = min(seen, verdict.loss + verdict.allowance)
            proposal = proposals.send(verdict)
        if loss.root:
            return Solution(
                proposal.weights, *root_with_gap(orders, proposal.weights, verdict.loss, verdict.gap, threads)
            )
        return Solution(proposal.weights, verdict.loss, verdict.gap)
    raise ValueError(
        f"could not reach the minimum of {loss.name!r} within the precision of float64: "
        "look for nearly collinear columns, or for rows whose magnitudes dwarf the rest"
    )
