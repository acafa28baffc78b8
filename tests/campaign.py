"""A differential campaign: generated cases through every shortcut and fit, against fractions and HiGHS.

    python -m tests.campaign FIRST_SEED COUNT

A seed names one case; from `CODED` on, it has categories, and from `SLOPED` on, slopes by level.
`test_campaign.py` runs the first few, and every seed that ever failed.
"""

import math
import sys
import traceback
import warnings
from collections import Counter
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

import fastloss as fl
from fastloss import kernel
from fastloss.losses import parse_loss

from . import coded, forcing
from .exact import assert_promised, score_range
from .examples import CONVEX, LOSSES, SHAPES, awkward, divisible, varied
from .rivals import rival_weights, values_to_beat

CODED = 100_000
SLOPED = 130_000


class Case(NamedTuple):
    shape: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    sample_weight: np.ndarray | None
    loss: str
    steps: np.ndarray  # for each weight, a change that moves predictions by about a typical miss
    categories: tuple = ()  # as in `coded`; X ends in their columns
    slopes: tuple = ()  # likewise, without baselines

    @property
    def numbers(self):
        return self.X.shape[1] - sum(count - 1 for count, _ in self.categories) - sum(n for n, *_ in self.slopes)

    @property
    def features(self):
        return self.numbers + len(self.categories) + len(self.slopes)

    @property
    def orders(self):
        if self.categories or self.slopes:
            return coded.with_slopes(
                self.X[:, : self.numbers], self.categories, self.slopes, self.y, self.sample_weight
            )
        return fl.Dataset(self.X, self.y, sample_weight=self.sample_weight)

    @property
    def is_near_overflow(self):
        """Whether some product that a loss or its slope needs comes within 1e30 of the largest float."""
        sizes = np.abs(np.column_stack([self.X, self.y]))
        with np.errstate(divide="ignore"):
            most, least = np.log10(sizes.max(axis=0)), np.log10(np.abs(self.y).min())
        parsed = parse_loss(self.loss)
        weights = most[-1] - most[np.isfinite(most)].min(initial=0)
        slopes = max(most.max(), 0) + (-least if parsed.relative else most[-1] if parsed.is_curved else 0)
        # The levels of a slope share one bound, so the weight of its smallest meets the scales of its largest.
        shared = most[-1 - sum(count for count, *_ in self.slopes) : -1]
        spread = np.ptp(shared[np.isfinite(shared)]) if np.isfinite(shared).any() else 0
        of_levels = np.abs(self.weights[-1 - len(shared) : -1]).max(initial=1)  # of empty ones too
        return max(weights, slopes, most[-1] + spread, np.log10(of_levels) + shared.max(initial=0)) > 278

    def may_refuse(self, error):
        """Under mape, a target that is far below the others outweighs them by more than float64 can resolve."""
        if "could not reach" in str(error):
            return self.loss == "mape" and np.abs(self.y).min() < 1e-30 * np.median(np.abs(self.y))
        return "overflow" in str(error) and self.is_near_overflow

    def range(self, weights):
        return score_range(self.X, self.y, weights, self.loss, self.sample_weight, self.features)

    def check(self, score, weights):
        if score != math.inf or self.range(weights)[1] < 1e150:  # infinity is allowed only near overflow
            assert_promised(score, self.X, self.y, weights, self.loss, self.sample_weight, self.features)


def make_case(rng, seed, convex, most_rows):
    has_categories = seed >= CODED
    shape, features = rng.choice(SHAPES), rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 6])
    rows = int(rng.choice([rng.integers(1, 8), rng.integers(8, 50), rng.integers(50, most_rows)], p=[0.2, 0.6, 0.2]))
    X, y, weights = awkward(shape, rows, features, rng)
    categories = []
    for _ in range(rng.integers(1, 4) if has_categories else 0):
        count, earlier = rng.choice([1, 2, 3, 7, 20]), categories[-1][1] if categories else None
        categories.append((count, coded.draw_category(rng.choice(coded.KINDS), count, rows, rng, earlier)))
    if categories:
        if features and rng.random() < 0.15:  # a number that the first category decides
            y, X[:, 0] = y + weights[0] * (X[categories[0][1] % rows, 0] - X[:, 0]), X[categories[0][1] % rows, 0]
        X = coded.expanded(X, categories)
        effects = rng.normal(0, 2, X.shape[1] - features).round(rng.choice([0, 1, 9]))
        y, weights = y + X[:, features:] @ effects, np.insert(weights, -1, effects)
    # Powers of two keep ties exact; 2**480 is about 1e144, and the data has more on top.
    top = rng.choice([0, 0, 40, 200, 498])
    scales = 2.0 ** rng.integers(-top, top + 1, features + 1)
    scales = np.insert(scales, -1, np.ones(X.shape[1] - features))
    example = str(rng.choice(CONVEX if convex else LOSSES))
    if parse_loss(example).is_curved and parse_loss(example).is_kinked:  # or else one part is lost in the other
        scales[-1] = np.clip(scales[-1], 2.0**-20, 2.0**20)
    unit, steps = scales[-1], scales[-1] / np.append(scales[:-1], 1)
    sample_weight = [None, None, rng.integers(0, 4, rows) + 0.0, np.exp(rng.normal(0, 4, rows))][rng.integers(4)]
    if sample_weight is not None:
        sample_weight[0] += 1
        sample_weight *= 2.0 ** rng.integers(-top, top + 1)
    # The distances in a loss may lie far from those in the table, or be whole numbers like its misses.
    loss = varied(example, rng, unit * rng.choice([1e-6, 0.25, 1, 1, 300]))
    sizes = np.append(np.maximum(np.median(np.abs(X), axis=0), 1), 1)
    table = X * scales[:-1], divisible(y, loss) * unit
    case = Case(shape, *table, weights * steps, sample_weight, loss, steps / sizes, tuple(categories))
    return with_slope(case, rng, top) if seed >= SLOPED else case


def with_slope(case, rng, top):
    """By one of its categories or by a new one, of a number as awkward as its features."""
    rows, new = len(case.y), (3, rng.integers(3, size=len(case.y)))
    count, levels = [*case.categories, new][rng.integers(len(case.categories) + 1)]
    number = awkward(rng.choice(SHAPES), rows, 1, rng)[0][:, 0]
    units = 2.0 ** rng.integers(-top, top + 1, rng.choice([1, count])) * np.ones(count)
    if coded.is_among(scales := number * units[levels], case.X[:, : case.numbers]):
        return case
    steps = case.steps[-1] / units / max(np.median(np.abs(number)), 1)
    effects, columns = rng.normal(0, 2, count).round(rng.choice([0, 9])) * steps, levels[:, None] == np.arange(count)
    return case._replace(
        X=np.column_stack([case.X, columns * scales[:, None]]),
        y=divisible(case.y + effects[levels] * scales, case.loss),
        weights=np.insert(case.weights, -1, effects),
        steps=np.insert(case.steps, -1, steps),
        slopes=((count, levels, scales),),
    )


def candidates(case, rng):
    moves = rng.uniform(-1, 1, (rng.integers(60, 400), len(case.weights))) * rng.choice([1e-9, 0.01, 1, 4])
    if rng.random() < 0.4:  # a lattice: duplicates, ties and misses on the edges of boxes
        moves = (4 * moves).round() / 4
    moves[:, rng.random(moves.shape[1]) < (rng.choice([0.2, 0.9]) if case.categories else 0.2)] = 0
    moves[rng.integers(len(moves))] *= rng.choice([1, 1e6])
    moves[0] = 0
    return case.weights + moves * case.steps


def check_evaluate(rng, seed):
    case = make_case(rng, seed, False, 150)
    sets = candidates(case, rng)
    plain = fl.evaluate(case.orders, sets, case.loss)
    with forcing.shortcuts():
        scores = fl.evaluate(case.orders, sets, case.loss)
    with np.errstate(all="ignore"):
        most_apart = np.nan_to_num(np.abs(scores / plain - 1)).argmax()
    assert not np.isnan(scores).any()
    for k in {0, most_apart}:
        case.check(scores[k], sets[k])
    case.check(plain[most_apart], sets[most_apart])
    _, first, same = np.unique(sets, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(scores, scores[first][same.ravel()])


def check_best(rng, seed):
    case = make_case(rng, seed, False, 150)
    sets, top = candidates(case, rng), rng.choice([1, 3])
    scores = fl.evaluate(case.orders, sets, case.loss)
    with forcing.shortcuts():
        found = fl.best(case.orders, sets, case.loss, top=top)
    assert len(set(found.indices)) == top
    for index, score, expected in zip(found.indices, found.losses, np.argsort(scores, kind="stable"), strict=False):
        if score != scores[index]:
            case.check(score, sets[index])
        assert index == expected or case.range(sets[index])[0] <= case.range(sets[expected])[1]


def check_sweep(rng, seed):
    case = make_case(rng, seed, True, 150)
    column = rng.integers(len(case.weights))
    moves = [np.linspace(-4, 4, 33), rng.standard_cauchy(40), rng.integers(-3, 4, 40)][rng.integers(3)]
    orders, values = case.orders, case.weights[column] + moves * case.steps[column]
    with forcing.shortcuts():
        found = fl.sweep(orders, case.weights, orders.names[column], case.loss, values)

    def at(value):
        return np.where(np.arange(len(case.weights)) == column, value, case.weights)

    lowest, other = found.losses.argmin(), rng.integers(len(values))
    case.check(found.losses[other], at(values[other]))
    case.check(found.best_loss, at(found.best_value))
    least = case.range(at(found.best_value))
    assert least[0] <= case.range(at(values[lowest]))[1]
    for end, side in zip(found.best_interval, (-1, 1), strict=True):
        if math.isfinite(end):
            assert case.range(at(end))[0] <= least[1]
            assert case.range(at(end + side * 1e-4 * case.steps[column]))[1] >= least[0]


def check_exact_sweep(rng, seed):
    case = make_case(rng, seed, False, 150)
    orders, column = case.orders, rng.integers(len(case.weights))
    with forcing.shortcuts():
        found = fl.sweep(orders, case.weights, orders.names[column], case.loss)
    with np.errstate(all="ignore"):
        values = values_to_beat(case.X, case.y, case.weights, column, case.loss, case.sample_weight)
    values = [found.best_value, *values[np.abs(values) < 1e9 * case.steps[column]], *found.values[::10]]
    sets = fl.grid(orders, case.weights, {orders.names[column]: values})
    case.check(found.best_loss, sets[0])
    assert case.range(sets[0])[0] <= case.range(sets[fl.evaluate(orders, sets, case.loss).argmin()])[1]


def check_minimum(case, found, bounds=None):
    weights = np.asarray(found.weights)
    low, high = case.range(weights)
    assert low <= found.loss <= high
    assert 0 <= found.gap <= found.loss
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rival = rival_weights(case.X, case.y, case.loss, case.sample_weight, bounds)
    if rival is not None and np.isfinite(rival).all():
        theirs = case.range(rival)[1]
        assert low <= theirs * (1 + 1e-10), f"{found.loss!r} is above {theirs!r}"
        assert found.loss - found.gap <= theirs


def check_fit(rng, seed):
    case = make_case(rng, seed, True, 700)
    with forcing.shortcuts():
        found = fl.fit(case.orders, case.loss)
    check_minimum(case, found)


BUILDS = kernel.runnable()
CHECKS = (check_evaluate, check_best, check_sweep, check_fit, check_exact_sweep)


def case_of(seed):
    check = CHECKS[seed % len(CHECKS)]
    return make_case(
        np.random.default_rng(seed),
        seed,
        check in (check_sweep, check_fit),
        700 if check is check_fit else 150,
    )


def run(seed):
    """The case's outcome: "right", or "refused" if its numbers are beyond float64. Anything else raises."""
    rng, before = np.random.default_rng(seed), kernel.name
    kernel.use(BUILDS[seed // 10 % len(BUILDS)])
    try:
        with forcing.small_blocks() if seed // 5 % 2 else nullcontext():
            CHECKS[seed % len(CHECKS)](rng, seed)
    except ValueError as error:
        if not case_of(seed).may_refuse(error):
            raise
        return "refused"
    finally:
        kernel.use(before)
    return "right"


def main(first, count):
    warnings.simplefilter("error", RuntimeWarning)
    outcomes = Counter()
    for seed in range(first, first + count):
        try:
            outcomes[run(seed)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            case = case_of(seed)
            print(seed, CHECKS[seed % len(CHECKS)].__name__, case.shape, case.X.shape, case.loss, end=" ")
            print(f"{place.name}:{place.lineno} {error!r:.120}", flush=True)
    print(dict(outcomes))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
