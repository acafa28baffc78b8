"""The campaigns' tables, fitted within bounds, and on steps.

    python -m tests.bounded small|stepped|realistic FIRST_SEED COUNT

A seed names the same table as in `campaign` or `realistic`. `test_bounds.py` and `test_steps.py` run a few.
"""

import itertools
import sys
import warnings
from collections import Counter
from unittest import mock

import numpy as np

import fastloss as fl
from fastloss.solvers import pivoting

from . import campaign, coded, forcing, realistic
from .examples import CONVEX, LOSSES, divisible


def draw_bounds(rng, weights, steps):
    """Lows and highs: signs, as users ask for them; or ranges near `weights`, of which some are points."""
    count = len(weights)
    if rng.random() < 0.4:
        ends = np.where(rng.random(count) < rng.choice([0, 0, 0.3]), [[-np.inf], [0]], [[0], [np.inf]])
    else:
        moves = rng.normal(size=(2, count)) * rng.choice([1e-6, 0.05, 1, 1, 30])
        ends = np.sort((weights / steps + moves).round(rng.choice([0, 1, 12])) * steps, axis=0)
        ends = np.where(rng.random((2, count)) < rng.choice([0, 0.5]), [[-np.inf], [np.inf]], ends)
    is_bounded = rng.random(count) < rng.choice([0.3, 1, 1])
    is_bounded[-1] &= rng.random() < 0.4
    return np.where(is_bounded, ends, [[-np.inf], [np.inf]])


def fit_within(orders, loss, bounds, **options):
    """The fit, and how many rounds it took."""
    with mock.patch.object(pivoting, "attempt", wraps=pivoting.attempt) as attempt:
        found = fl.fit(orders, loss, bounds=dict(zip(orders.names, bounds.T, strict=True)), threads=1, **options)
    weights = np.asarray(found.weights)
    assert (weights.clip(*bounds) == weights).all()
    assert found.at_bound == tuple(np.array(orders.names)[(weights == bounds).any(axis=0)])
    return found, attempt.call_count


def run_small(seed):
    rng = np.random.default_rng(seed)
    case = campaign.make_case(rng, seed, True, 700)
    bounds = draw_bounds(rng, case.weights, case.steps)
    try:
        with forcing.shortcuts():
            found, rounds = fit_within(case.orders, case.loss, bounds)
    except ValueError as error:
        if not case.may_refuse(error):
            raise
        return 0
    campaign.check_minimum(case, found, bounds)
    return rounds


def neighbours(count):
    """Every step of one or two weights."""
    moves = np.vstack([np.eye(count), -np.eye(count)])
    return np.vstack([moves, *(moves[at] + moves[at + 1 :] for at in range(len(moves)))])


def run_stepped(seed):
    """Against its neighbours; and if it claims to be exact, against brute force near it and near the true weights."""
    rng = np.random.default_rng(seed)
    case = campaign.make_case(rng, seed, True, 700)
    orders, count = case.orders, len(case.weights)
    steps = 2.0 ** (np.log2(case.steps).round() + rng.integers(-3, 2, count))
    centre = (case.weights / steps).round() * steps
    bounds = centre + np.where(rng.random((2, count)) < rng.choice([0, 0.5, 1]), 2 * steps, np.inf) * [[-1], [1]]
    try:
        found, rounds = fit_within(orders, case.loss, bounds, step=dict(zip(orders.names, steps, strict=True)))
    except ValueError as error:
        if not case.may_refuse(error):
            raise
        return 0
    weights = np.asarray(found.weights)
    assert (weights % steps == 0).all()
    low, high = case.range(weights)
    assert low <= found.loss <= high
    sets = weights + neighbours(count) * steps
    if found.rounding.is_exact and count <= 6:
        box = np.array(list(itertools.product(range(-2, 3), repeat=count))) * steps
        sets = np.vstack([sets, weights + box, centre + box])
    sets = sets.clip(*bounds)
    theirs = case.range(sets[fl.evaluate(orders, sets, case.loss).argmin()])[1]
    assert low <= theirs * (1 + 1e-10), f"{found.loss!r} is above {theirs!r}"
    assert found.loss - found.gap <= theirs
    return rounds


def run_realistic(seed, example):
    """In memory and by the routes of a stream."""
    table, losses = realistic.cases(seed)
    loss, rng = losses[LOSSES.index(example)], np.random.default_rng([seed, LOSSES.index(example)])
    table = table._replace(y=divisible(table.y, loss))
    orders = table.loaded()
    weights = np.asarray(fl.fit(orders, "huber:5", threads=1).weights)
    bounds = draw_bounds(rng, weights, np.where(np.abs(weights) < 1e-4, 2.0**-20, 1))
    (loaded, rounds), (streamed, more) = (fit_within(each, loss, bounds) for each in (orders, coded.unheld(orders)))
    realistic.check_fits(table, loss, loaded, streamed, bounds)
    return max(rounds, more)


def main(kind, first, count):
    warnings.simplefilter("error", RuntimeWarning)
    outcomes, rounds = Counter(), []
    for seed in range(int(first), int(first) + int(count)):
        for case in [(seed, example) for example in CONVEX] if kind == "realistic" else [(seed,)]:
            try:
                rounds.append({"small": run_small, "stepped": run_stepped, "realistic": run_realistic}[kind](*case))
                outcomes["right"] += 1
            except Exception as error:
                outcomes["failed"] += 1
                print(*case, f"{error!r:.150}", flush=True)
    median, most = np.quantile(rounds, [0.5, 0.99])
    print(f"{dict(outcomes)}; rounds: median {median:.0f}, 99% {most:.0f}, largest {max(rounds)}")
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
