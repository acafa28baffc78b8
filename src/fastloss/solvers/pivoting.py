"""The minimum within bounds, by block principal pivoting (Júdice and Pires, 1994) over fits with frozen weights.

Each round holds some weights on their bounds, and fits the others without any. A free weight that lands outside is
held in the next round, and a held one whose slope leads inward is freed. As a rule a few rounds leave none to change.

If they do not, the interior-point method with walls gives a new start. Changing all at once can also cycle. So when
the number of changes stops falling, only some are made, and in the end only the first (Murty, 1974). That ends for any
convex loss, even where ties leave the weights or the slopes open. By induction, let the earlier weights be settled each
time. If the next is held and its slope leads inward, the loss is higher at every point outside, by convexity. So once
it is freed, it cannot land there.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Floats, Ints
from ..engine.sampling import noise
from ..losses import Loss
from .bounds import Bounds
from .certificate import Verdict, certify
from .dual import Dual, Proposal
from .minimise import Solution, attempt, out_of_reach
from .problem import Problem
from .walls import nearly_best

_QUICK_ROUNDS = 6  # after these, walls are cheaper than waiting
_QUICK_ROUNDS_UNDER_MAX = 12  # where a round sees only the worst rows
_PATIENCE_WITH_ALL = 2  # rounds in which the number of changes must reach a new low
_PATIENCE_WITH_SOME = 30
_SHARE = 0.6  # of the changes; cycles in many levels then break side by side
_CLEAR_SLOPE = 1e-11  # of an ordinary one


class Pressed(NamedTuple):
    """A solution, before any root. Its `slopes` are the dual's, and zero but where a bound holds a weight back."""

    solution: Solution
    slopes: Floats


class _Judged(NamedTuple):
    proposal: Proposal
    verdict: Verdict


def minimise_within(whole: Problem, loss: Loss, bounds: Bounds, guess: Floats | None = None) -> Pressed:
    """`whole` starts within the bounds. The weights that `guess` has on one are held first."""
    search = _Search(whole, loss, bounds)
    is_held = (bounds.low == bounds.high) | (guess is not None and bounds.touches(guess))
    start = bounds.clip(whole.start if guess is None else np.where(is_held, guess, whole.start))
    search.pivot(start, is_held, _QUICK_ROUNDS if loss.is_mean else _QUICK_ROUNDS_UNDER_MAX)
    if search.proof is None:
        start, is_held = nearly_best(whole, loss, bounds, search.best_weights)
        if not loss.is_mean:  # a round may leave the weights with play outside, and yet give the dual that proves these
            search.judge(Proposal(start, Dual(start)))
        search.pivot(start, is_held, math.inf)
    (weights, *_), verdict = search.proof or search.last_resort()
    assert verdict.gap is not None
    presses = _is_clear(whole, verdict) & bounds.touches(weights) & _has_dual(verdict)
    slopes = np.where(presses, verdict.excess, 0)
    return Pressed(Solution(weights, verdict.loss, verdict.gap), slopes)


def holding(whole: Problem, loss: Loss, weights: Floats, is_held: NDArray[np.bool_]) -> Problem:
    """The problem that starts from `weights`, and in which some more of them are frozen."""
    if not is_held[whole.free].any() and np.array_equal(weights, whole.start):
        return whole
    return Problem(whole.orders, weights, whole.free[~is_held[whole.free]], loss, whole.threads)


def _has_dual(verdict: Verdict) -> bool:
    """A loss of zero is proved without one, so the slopes then say nothing."""
    return verdict.gap != verdict.loss


def _is_clear(whole: Problem, verdict: Verdict) -> NDArray[np.bool_]:
    """Whether each weight's slope is more than a solver's error."""
    return np.abs(verdict.excess) > _CLEAR_SLOPE * verdict.multipliers * whole.sizes


class _Rule:
    """Which of the weights that are in the wrong to change."""

    def __init__(self) -> None:
        self._fewest, self._waited, self._seen = math.inf, 0, set[bytes]()
        self._rounds, self._is_stalling = 0, False

    def choose(self, changes: Ints, held: Floats) -> Ints:
        """Empty if rounding has led in a circle."""
        if len(changes) < self._fewest:
            self._fewest, self._waited, self._seen = len(changes), 0, set()
        self._waited, self._rounds = self._waited + 1, self._rounds + 1
        if self._waited > _PATIENCE_WITH_ALL:
            self._is_stalling = True
        if not self._is_stalling or len(changes) == 0:
            return changes
        if self._waited <= _PATIENCE_WITH_SOME:
            lots = noise(len(changes), self._rounds)
            return changes[lots <= max(_SHARE, lots.min())]
        if (state := held.tobytes()) in self._seen:
            return changes[:0]
        self._seen.add(state)
        return changes[:1]


class _Search:
    """Keeps the best weights within the bounds, and the last dual that respects them.

    Where the loss is all but level across a bound, the proof takes the two from different rounds.
    """

    def __init__(self, whole: Problem, loss: Loss, bounds: Bounds) -> None:
        self._whole, self._loss, self._bounds = whole, loss, bounds
        self._certify = partial(certify, whole.orders, loss, whole.free, threads=whole.threads, bounds=bounds)
        self._largest = np.append(whole.orders.tally.bounds[: len(whole.start) - 1], 1.0)
        self._lowest: _Judged | None = None
        self._relaxed: _Judged | None = None
        self.proof: _Judged | None = None

    @property
    def best_weights(self) -> Floats:
        assert self._lowest is not None
        return self._lowest.proposal.weights

    def pivot(self, start: Floats, is_held: NDArray[np.bool_], most_rounds: float) -> None:
        """Collinear weights that a fit does not need stay at their `start`."""
        rule, rounds = _Rule(), 0
        while (rounds := rounds + 1) <= most_rounds:
            changes, ends = self._round(start, is_held)
            if self.proof or not len(changes := rule.choose(changes, np.where(is_held, start, np.nan))):
                return
            start, is_held = start.copy(), is_held.copy()
            start[changes], is_held[changes] = ends[changes], ~is_held[changes]

    def _round(self, start: Floats, is_held: NDArray[np.bool_]) -> tuple[Ints, Floats]:
        """Gives the slots that are in the wrong, and each weight's nearer bound."""
        whole, bounds = self._whole, self._bounds
        problem = holding(whole, self._loss, start, is_held)
        proposal, own = attempt(problem, self._loss)
        found, ends = proposal.weights, bounds.nearest(proposal.weights)
        with np.errstate(all="ignore"):
            is_beside = np.abs(found - ends) * self._largest < 4 * whole.rounding_of_predictions(found)
        is_beside &= (self._largest > 0) & (found != start)
        inside = bounds.clip(found)
        weights = np.where(is_beside, ends, inside)
        if problem is whole and own.gap is not None and np.array_equal(weights, found):
            self.proof = _Judged(proposal._replace(weights=weights), own)
            return whole.free[:0], ends
        verdict = self.judge(proposal._replace(weights=weights))
        is_outside = (found != inside) & ~is_beside
        has_room = bounds.room_downhill(weights, verdict.excess) > 0
        leads_inward = is_held & has_room & (verdict.excess != 0) & _has_dual(own)
        is_wrong = is_outside | (leads_inward & _is_clear(whole, verdict))
        self._join()
        if not (is_wrong & is_held).any():
            self._relaxed = _Judged(proposal, own)
            self._join()
        if self.proof is None and not is_wrong.any():  # what is left is of the size of rounding
            if not np.array_equal(weights, inside):
                self.judge(proposal._replace(weights=inside))
            is_wrong = leads_inward | (found != inside)
        return np.flatnonzero(is_wrong), ends

    def judge(self, proposal: Proposal, is_last: bool = False) -> Verdict:
        seen = self._lowest.verdict.loss + self._lowest.verdict.allowance if self._lowest else math.inf
        verdict = self._certify(proposal, seen, is_last=is_last)
        if verdict.loss + verdict.allowance < seen:
            self._lowest = _Judged(proposal, verdict)
        if verdict.gap is not None:
            self.proof = _Judged(proposal, verdict)
        return verdict

    def _join(self) -> None:
        low, high = self._lowest, self._relaxed
        if self.proof or not low or not high or low.proposal.dual is high.proposal.dual:
            return
        if low.verdict.loss - low.verdict.allowance <= high.verdict.loss + high.verdict.allowance:
            self.judge(high.proposal._replace(weights=low.proposal.weights))

    def last_resort(self) -> _Judged:
        assert self._lowest is not None
        self.judge(self._lowest.proposal, is_last=True)
        if self.proof is None:
            raise out_of_reach(self._loss)
        return self.proof
