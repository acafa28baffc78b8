"""The reduced problem at an anchor: the rows near a breakpoint, and the others folded into one quadratic."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation, add
from ..losses import Kind, Loss
from .basis import Metric
from .dual import Dual
from .interior import EXACT, Program, Solver, Units
from .problem import Problem


class Band(NamedTuple):
    """A row is near if its miss is within `width` times its length in z, or times `longest`, of a breakpoint."""

    width: float
    longest: float
    holds_charged: bool  # so is every row that has any loss
    rarest: float = math.inf  # and every row that is longer than this


class Linearised(NamedTuple):
    """The total loss's derivatives at the anchor, and the near rows with their distances."""

    gradient: Floats  # by weight
    hessian: Floats  # in z
    near: list[tuple[Block, Floats]]
    is_crowded: bool = False  # whether some of those were left out


class Reduced(NamedTuple):
    """Each array has an entry for each term and row of the program."""

    program: Program
    at_anchor: Floats  # the weighted multipliers by the dual's rule
    is_guard: NDArray[np.bool_]  # whether it stands for more rows than its own
    is_tied: NDArray[np.bool_]


def distances_of(rows: Block, problem: Problem, loss: Loss, dual: Dual, longest: float) -> Floats:
    """The least width of a band that holds each row. Rows that the dual tilts are in none."""
    misses, roundings = kernel.active.misses(rows, dual.anchor)
    squares, room = kernel.active.squared_lengths(rows, problem.basis.metric), loss.room(misses)
    distances: Floats = room / np.sqrt(np.minimum(np.maximum(squares, 1e-200), longest * longest))
    if dual.tilt is not None:
        distances[room <= 4 * roundings + dual.blur] = math.inf
    return distances


def band_holding(share: float, problem: Problem, loss: Loss, sample: Block, dual: Dual, longest: float) -> Band:
    rows = sample.thinned(int(100 / share))
    distances = distances_of(rows, problem, loss, dual, longest)
    at = min(int(share * rows.rows), rows.rows - 1)
    width = min(max(float(np.partition(distances, at)[at]) * (1 + 1e-9), 1e-290), 1e290)
    # Where most rows cost nothing, folding the few others would leave a slope that nothing stops.
    is_rarely_charged = not loss.charges_every_miss and (
        np.count_nonzero(kernel.active.multipliers(rows, loss, dual)[0].any(axis=0)) <= at
    )
    return Band(width, longest, bool(is_rarely_charged))


def linearise(problem: Problem, loss: Loss, dual: Dual, band: Band, most: int, metric: Metric) -> Linearised:
    """Of more than `most` near rows, only the nearest are kept."""
    basis, levels = problem.basis, problem.orders.schema.levels
    summarise = partial(_linearise, loss, dual, metric, problem.columns[problem.columns >= levels], band, most)
    cost = problem.leverage_cost * (2 if loss.is_curved else 1) + 60
    fewest = 256 + (kernel.active.gram_length(basis.pattern, 0) // 4 if loss.is_curved else levels)
    operation = Operation(summarise, partial(_merge, most), cost, fewest, 1 << 17)
    linearised: Linearised = problem.orders.scan([operation], problem.threads)[0]
    return linearised


def _linearise(
    loss: Loss, dual: Dual, metric: Metric, columns: Ints, band: Band, most: int, block: Block
) -> Linearised:
    gradient, hessian, rows, distances = kernel.active.linearise(block, loss, dual, metric, columns, *band)
    return _thinned(Linearised(gradient, hessian, [(block.pick(rows), distances)]), most)


def _merge(most: int, a: Linearised, b: Linearised) -> Linearised:
    both = add(a.gradient, b.gradient), add(a.hessian, b.hessian), a.near + b.near, a.is_crowded or b.is_crowded
    return _thinned(Linearised(*both), most)


def _thinned(totals: Linearised, most: int) -> Linearised:
    if sum(block.rows for block, _ in totals.near) <= most:
        return totals
    distances = np.concatenate([each for _, each in totals.near])
    kept = np.sort(np.argpartition(distances, most * 3 // 4)[: most * 3 // 4])
    nearest = Block.joined([block for block, _ in totals.near]).pick(kept)
    return totals._replace(near=[(nearest, distances[kept])], is_crowded=True)


def reduce(
    problem: Problem, loss: Loss, dual: Dual, totals: Linearised, rows: Block, stands_for: Floats | float
) -> Reduced:
    """The program in which `rows` are taken out of the totals, each as if it were `stands_for` rows."""
    at_anchor, is_free = kernel.active.multipliers(rows, loss, dual)
    kinks = len(loss.of_kind(Kind.KINK))
    copies = rows.padded(stands_for)[None].repeat(len(loss.terms), axis=0)
    hessian = None
    if loss.is_curved:  # more curvature than a row has of its own cannot be taken out of the totals
        copies[kinks:][is_free[kinks:] > 0] = 1
    weights = copies * rows.padded(rows.row_weights()) if rows.weighted else copies
    if loss.is_curved:
        curvatures = np.array([term.size for term in loss.terms[kinks:]]) @ (is_free * weights)[kinks:]
        charted = problem.basis.chart(rows, dual.anchor)
        hessian = totals.hessian - kernel.active.gram(charted, problem.basis.pattern, charted.features, curvatures)
        is_free[kinks:] = 0
    at_anchor *= weights
    linear = totals.gradient - kernel.active.column_sums(rows, at_anchor.sum(axis=0), False)
    program = Program(rows, loss.terms, weights, dual.anchor, problem.basis, linear, hessian)
    return Reduced(program, at_anchor, copies > 1, is_free > 0)


def solved(problem: Problem, reduced: Reduced, units: Units, band: Band) -> Solver | None:
    """None if the reduced problem seems to have no minimum."""
    near_miss = band.width * math.sqrt(problem.basis.rank) / units.miss
    solver = Solver(reduced.program, units, 0.3 * min(max(near_miss, 1e-12), 1), problem.threads)
    return solver if solver.run(EXACT, farthest=1e8) else None
