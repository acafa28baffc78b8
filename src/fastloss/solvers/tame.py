"""The quick way for numbers alone: the quasi-Newton method finds the anchor, first on some rows and then on all.

It takes many light passes, and gives up at the first sign of ties, or of a minimum that is far off.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats
from ..losses import Kind, Loss
from ..scoring.tangents import tangents
from .anchor import QuasiNewton, first_anchor
from .certificate import Proposals
from .direct import proposal_of
from .dual import Dual, Proposal
from .problem import WIDE, Problem
from .reduction import band_holding, linearise, reduce, solved

_MOST_SHARE = 0.25
_MOST_CORRECTIONS = 3


def is_worth_a_try(problem: Problem) -> bool:
    """Passes must be free, and the rows' weights so even that evenly spaced rows stand for all."""
    orders = problem.orders
    is_even = (
        orders.schema.sample_weight is None or orders.tally.bounds[-1] * orders.tally.rows < 30 * problem.total_weight
    )
    return orders.pass_cost == 0 and bool(is_even)


def propose(problem: Problem, loss: Loss) -> Proposals:
    rows, count = problem.orders.tally.rows, problem.basis.rank
    size = int(max(4000 + 200 * count, 4 * math.sqrt(rows * count), rows / 64 / count))
    is_wide = count >= WIDE
    starts_on_sample = (32 if is_wide else 4) * size < rows  # gathering wide rows costs several passes
    sample = problem.orders.preview(size if starts_on_sample else 1000 + 10 * count * is_wide)
    anchor, units = first_anchor(problem, loss, sample)
    search = QuasiNewton(problem.basis.dense, anchor, units)
    length = math.inf
    if starts_on_sample:
        error = 0.5 * math.sqrt(count / size)  # of the sample's gradient
        length = 2 * error + search.descend(partial(_sample_tangent, loss, sample), error / 5)
    if is_wide and not loss.is_kinked:
        yield from _by_gradients_alone(problem, loss, search)
    share_per_length = 3 * min(math.sqrt(count), 4)  # of the rows whose segment a gradient leaves in doubt
    least_share = (300 + 8 * count) / rows
    # Solving with this share of the rows costs about what another pass would.
    worth_a_pass = 0.0025 * len(anchor) / (1 + count * count / 200)
    enough = max(least_share, min(worth_a_pass, _minority(loss, units.miss) / 4))
    if length * share_per_length > enough:
        length = search.descend(partial(_full_tangent, problem, loss), enough / share_per_length)
    anchor, first_share = search.weights, least_share + share_per_length * length

    for share in (first_share, 3 * first_share):
        if not share < _MOST_SHARE:
            return
        rule = Dual(anchor)
        band = band_holding(share, problem, loss, sample, rule, math.inf)
        totals = linearise(problem, loss, rule, band, int(3 * share * rows), problem.basis.metric)
        near = Block.joined([block for block, _ in totals.near])
        if totals.is_crowded or near.rows == 0:
            return
        if (solver := solved(problem, reduce(problem, loss, rule, totals, near, 1.0), units, band)) is None:
            continue
        yield (proposal := proposal_of(problem, solver, rule))
        if solver.distance * units.miss > 5 * band.width * math.sqrt(count):
            return
        anchor = proposal.weights


def _by_gradients_alone(problem: Problem, loss: Loss, search: QuasiNewton) -> Proposals:
    """Without kinks, the quasi-Newton method can go all the way. The dual's shift takes the steps too fine to add."""
    if search.descend(partial(_full_tangent, problem, loss), 1e-12) <= 1e-12:
        shift = np.zeros(len(search.weights))
        for _ in range(_MOST_CORRECTIONS):
            verdict = yield Proposal(search.weights, Dual(search.weights, shift))
            shift = shift + search.step_for(verdict.imbalance / problem.orders.mean_reweighting)


def _minority(loss: Loss, miss: float) -> float:
    """About what share of the rows will end up on the steeper side of a lopsided loss."""
    early = sum(t.size * min(t.high, math.inf if t.kind is Kind.KINK else miss) for t in loss.terms)
    late = sum(t.size * min(-t.low, math.inf if t.kind is Kind.KINK else miss) for t in loss.terms)
    return min(early, late) / (early + late)


def _sample_tangent(loss: Loss, sample: Block, weights: Floats) -> tuple[float, Floats]:
    sums = kernel.active.tangent(sample, weights[None], loss, False)[0]
    sums /= sample.column(-1).sum() if sample.weighted else sample.rows
    return sums[0], sums[1 : 1 + len(weights)]


def _full_tangent(problem: Problem, loss: Loss, weights: Floats) -> tuple[float, Floats]:
    values, gradients, _ = tangents(problem.orders, weights[None], loss, problem.threads)
    return values[0], gradients[0] / problem.orders.mean_reweighting
