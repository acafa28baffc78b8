"""The best step of one or two weights on a lattice.

There are too many pairs to score. But the loss lies above its tangent plane after the first step, and that rules out
nearly every second one.
"""

from __future__ import annotations

import numpy as np

from ..engine.block import Floats, Ints
from ..losses import Loss
from ..scoring.tangents import tangents
from .lattice import Lattice
from .minimise import Solution
from .problem import Problem

_MOST_VALUES = 1 << 21  # in the sets of one pass
_MOST_JOINED = 2000
# A long valley is followed by repeating the last few moves many times over.
_LOOKS_BACK = (1, 2, 3, 5, 11, 23)
_FURTHER = (1.0, 4.0, 16.0, 64.0, 1024.0)


def better_neighbour(
    lattice: Lattice, problem: Problem, loss: Loss, at: Solution, trail: list[Floats]
) -> Floats | None:
    """The best neighbour of `at`, or better weights still; None if no neighbour improves on it. `trail` led there."""
    weights, to_beat = at.weights, at.loss - at.gap
    slots = lattice.slots.repeat(2)
    values = np.array([lattice.moved(slot, weights[slot], side) for slot in lattice.slots.tolist() for side in (-1, 1)])
    is_open = (lattice.bounds.low[slots] <= values) & (values <= lattice.bounds.high[slots])
    slots, values = slots[is_open], values[is_open]
    if len(slots) == 0:
        return None

    def sets_of(moves: Ints) -> Floats:
        sets = np.tile(weights, (len(moves), 1))
        np.put_along_axis(sets, slots[moves], values[moves], axis=1)
        return sets

    def batches(moves: Ints) -> list[Ints]:
        return np.array_split(moves, 1 + len(moves) * len(weights) // _MOST_VALUES)

    singles = np.arange(len(slots))[:, None].repeat(2, axis=1)
    floors = np.vstack(
        [_floors(problem, loss, sets_of(each), slots, values - weights[slots]) for each in batches(singles)]
    )
    is_hopeful = (np.maximum(floors, floors.T) < to_beat) & _interact(problem, loss, slots)
    moves = np.vstack([singles, np.argwhere(np.triu(is_hopeful))])
    scores = np.concatenate([problem.score(sets_of(each), loss) for each in batches(moves)])
    gains = moves[np.argsort(scores, kind="stable")[: np.count_nonzero(scores < to_beat)]]
    if len(gains) == 0:
        return None
    best = sets_of(gains[:1])[0]
    origins = [weights, *(trail[-back] for back in _LOOKS_BACK if back <= len(trail))]
    further = (_further(lattice, origin, best) for origin in origins)
    bolder = np.vstack([*_joined(weights, slots[gains], values[gains]), *further])
    return np.array(bolder[np.argmin(problem.score(bolder, loss))])


def _floors(problem: Problem, loss: Loss, sets: Floats, slots: Ints, moves: Floats) -> Floats:
    """For each set and move, the least that the loss can be after both."""
    values, gradients, _ = tangents(problem.orders, sets, loss, problem.threads)
    return values[:, None] + gradients[:, slots] * moves


def _interact(problem: Problem, loss: Loss, slots: Ints) -> np.ndarray:
    """Whether two moves need a score of their own. Under a mean, those of one category's levels just add up."""
    schema = problem.orders.schema
    kin = np.where((slots < schema.levels) & loss.is_mean, -schema.first_slots.searchsorted(slots, "right"), slots)
    return np.not_equal.outer(kin, kin)


def _joined(weights: Floats, slots: Ints, values: Floats) -> list[Floats]:
    """The first 1, 2, 4 and so on of the moves that share no weight, made together; and then all of them."""
    sets, joined, count = [], weights.copy(), 0
    for own, new in zip(slots[:_MOST_JOINED], values, strict=False):
        if (joined[own] == weights[own]).all():
            joined[own], count = new, count + 1
            if count.bit_count() == 1:
                sets.append(joined.copy())
    return [*sets, joined]


def _further(lattice: Lattice, origin: Floats, reached: Floats) -> Floats:
    """Sets on the line through both, beyond the second (Hooke and Jeeves, 1961)."""
    sets = reached + np.multiply.outer(_FURTHER, reached - origin)
    for slot in lattice.slots[(reached != origin)[lattice.slots]].tolist():
        sets[:, slot] = [lattice.moved(slot, value, 0) for value in sets[:, slot]]
    return lattice.bounds.clip(sets)
