"""The sure way, in few passes: the anchor is the fit to a sample by leverage.

Some folded rows stay in the reduced problem as guards, each standing for many. They change nothing while
they keep to their segments, and where the minimum lies far off they lead the next anchor to it.
"""

from __future__ import annotations

import math

import numpy as np

from ..engine.block import Block, Floats
from ..engine.sampling import noise
from ..losses import Loss
from .anchor import units_at
from .certificate import Proposals
from .direct import proposal_of, solver_of
from .dual import Dual
from .interior import EXACT, Solver
from .problem import Problem
from .reduction import Band, Reduced, band_holding, distances_of, linearise, reduce, solved
from .sample import Sample, draw_sample
from .ties import on_kinks, with_tilt
from .vertex import exact_weights

MOST_VALUES = 1_500_000  # in the sample and in the near rows, so that memory does not grow with the rows
_ROUNDS_WITHIN_LIMIT = 8  # after these, finishing matters more than memory
_MOST_SHARE = 0.3  # past this, solving with every row costs no more
_MOST_RETILTS = 3
_ROUGH = 0.2  # the sample's tolerance, over the share of rows that will be near
_BLUR = 1e-11  # of an ordinary miss: a row this near a kink ties there
_STILL = 1e-6  # of an ordinary miss or slope: less is no move


def propose(problem: Problem, loss: Loss, is_known_untame: bool) -> Proposals:
    """Each round keeps twice the rows of the last, and four times the guards."""
    rows, count = problem.orders.tally.rows, problem.basis.rank
    limit = max(MOST_VALUES / len(problem.orders.schema.columns), 400 * count)
    # A larger sample leaves fewer rows near. This size makes the two about equal.
    size = min((4 * rows) ** (2 / 3) * count ** (1 / 3), limit)
    if is_known_untame and 4 * size > rows:
        return
    sample = draw_sample(problem, size)
    share = size / rows if sample.rows.rows < rows else min(size / rows, 0.15)
    # The sample has more of the rows of high leverage, and fits them as well as the others.
    longest = 3 * math.sqrt(count)

    solver = solver_of(problem, loss, sample.rows, 1 / sample.chances)
    solver.run(_ROUGH * share)
    anchor = solver.program.anchor + solver.shift
    band = band_holding(share, problem, loss, sample.rows, Dual(anchor), longest)
    # Rows may crowd at a breakpoint more closely than a rough fit can tell apart.
    is_exact = is_known_untame or band.width * math.sqrt(count) < 2 * _ROUGH * share * solver.units.miss
    if is_exact:
        solver.run(EXACT)
        if sample.rows.rows == rows:
            yield proposal_of(problem, solver, Dual(solver.program.anchor))
        anchor = exact_weights(solver, problem.sizes, False)

    number = retilts = 0
    while number == 0 or share < _MOST_SHARE:
        units = units_at(problem, loss, sample.rows, anchor)
        rule, carried = Dual(anchor, blur=_BLUR * units.miss), []
        if is_exact and on_kinks(sample.rows, loss, rule).sum() > share / 2 * sample.rows.rows:
            rule, tied = with_tilt(rule, loss, solver)
            carried = [tied.pick(np.flatnonzero(~np.isin(tied.ids, sample.rows.ids)))]  # no band holds them
        band = band_holding(share, problem, loss, sample.rows, rule, longest)
        if rule.tilt is not None:  # the ties hold the solution, so do not reach out to the next mass of them
            band = band._replace(width=min(band.width, 2 * 4.0**number * share * units.miss / math.sqrt(count)))
        totals = linearise(problem, loss, rule, band, int(2 * share * rows), problem.basis.metric)
        near = Block.joined([block for block, _ in totals.near] + carried)
        chances = _guard_chances(problem, loss, sample, rule, band, 40 * (10 + count) * 4.0**number)

        # Only tied rows that count as themselves can give a proof. If they cannot hold, they serve as guards.
        for ties_are_guards in (False,) if rule.tilt is None else (False, True):
            kept = _with_guards(near, sample, chances, loss, rule, ties_are_guards)
            reduced = reduce(problem, loss, rule, totals, *kept)
            trial = solved(problem, reduced, units, band)
            if trial is None or (not ties_are_guards and _ties_slipped(trial, reduced)):
                continue
            solver, is_exact = trial, True
            if _guards_held(solver, reduced):
                solver.multipliers[reduced.is_guard] = reduced.at_anchor[reduced.is_guard]
                solver.freedom[reduced.is_guard] = 0
                yield proposal_of(problem, solver, rule)
            anchor = exact_weights(solver, problem.sizes, False)
            break
        if rule.tilt is not None and trial and solver.distance < _STILL and retilts < _MOST_RETILTS:
            retilts += 1  # the anchor holds, and only the tilt was off
        else:
            number += 1
            share = 2 * share if number >= _ROUNDS_WITHIN_LIMIT else min(2 * share, limit / rows)


def _guard_chances(problem: Problem, loss: Loss, sample: Sample, rule: Dual, band: Band, count: float) -> Floats:
    """The chance that a row has of being a guard: about `count` from all over, and all those just outside the band."""
    is_close = distances_of(sample.rows, problem, loss, rule, band.longest) < 4 * band.width
    return np.where(is_close, sample.chances, np.minimum(sample.odds * count, sample.chances))


def _with_guards(
    near: Block, sample: Sample, chances: Floats, loss: Loss, rule: Dual, ties_are_guards: bool
) -> tuple[Block, Floats]:
    """The near rows, the guards and the sample's tied rows; and how many rows each stands for."""
    is_chosen = noise(sample.rows.rows, 1) * sample.chances < chances
    if rule.tilt is not None:
        is_tied = on_kinks(sample.rows, loss, rule).any(axis=0)
        is_chosen, chances = is_chosen | is_tied, np.where(is_tied, sample.chances if ties_are_guards else 1, chances)
    chosen = np.flatnonzero(is_chosen)
    chosen = chosen[~np.isin(sample.rows.ids_of(chosen), near.ids, assume_unique=True)]
    return Block.joined([near, sample.rows.pick(chosen)]), np.append(np.ones(near.rows), 1 / chances[chosen])


def _ties_slipped(solver: Solver, reduced: Reduced) -> bool:
    """Whether more of them left their kinks than the few that merely pinned the anchor."""
    slipped = np.count_nonzero(reduced.is_tied & (np.abs(solver.moves(solver.z)) > _STILL * solver.units.miss))
    return bool(slipped > 2 * solver.program.basis.rank + 0.01 * np.count_nonzero(reduced.is_tied))


def _guards_held(solver: Solver, reduced: Reduced) -> bool:
    strain = np.abs(solver.multipliers - reduced.at_anchor)[reduced.is_guard]
    return bool((strain <= _STILL * solver.units.slope * reduced.program.weights[reduced.is_guard]).all())
