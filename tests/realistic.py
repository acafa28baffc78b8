"""A campaign on tables as they come from life, large enough for every shortcut of `fit` to switch on.

    python -m tests.realistic FIRST_SEED COUNT

A seed names one table; from `CODED` on, it has categories, and from `SLOPED` on, slopes by level.
It is fitted under every convex loss, in memory and streamed, and swept under every
other. No answer may be wrong or refused, or take over `MOST_SLOWDOWN` times as long as on a tame table of
the same shape. `test_campaign.py` runs a few seeds, without the timing.
"""

import math
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from pyarrow import feather
from scipy import sparse

import fastloss as fl

from . import coded, rivals
from .examples import CONVEX, LOSSES, deliveries, divisible, varied

ROWS = (20_000, 20_000, 30_000, 30_000, 50_000, 50_000, 80_000, 130_000, 220_000, 400_000)
FEATURES = (1, 2, 3, 3, 6, 6, 12, 24)
LEVELS = ((7,), (300,), (5000,), (24, 7), (300, 24, 7), (40, 40, 12, 2), (3000, 100), (15_000, 24, 7))
CODED = 2000
SLOPED = 2600
MOST_SLOWDOWN = 5


class Table(NamedTuple):
    traits: list[str]
    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None
    categories: tuple = ()  # as in `coded`
    slopes: tuple = ()

    @property
    def shape(self):
        return *self.X.shape, *(count for count, _ in self.categories), *(f"x:{n}" for n, *_ in self.slopes)

    @property
    def design(self):
        """With a column for each level."""
        rows = np.arange(len(self.y))
        levels = [sparse.csc_array((rows >= 0, (rows, each)), (len(rows), n))[:, 1:] for n, each in self.categories]
        for count, each, scales in self.slopes:
            levels.append(
                sparse.csc_array((scales, (rows, each)), (len(rows), count))[:, coded.is_among(scales, self.X) :]
            )
        return sparse.hstack([sparse.csc_array(self.X), *levels]) if levels else self.X

    def score(self, weights, loss):
        features = self.X.shape[1] + len(self.categories) + len(self.slopes)
        return rivals.plain_score(self.design, self.y, np.asarray(weights), loss, self.sample_weight, features)

    def near(self, weights, most_levels):
        """A dense table of the numbers and some levels, with the others frozen; and the places of its weights."""
        numbers = self.X.shape[1]
        levels = np.unique(
            np.linspace(numbers, len(weights) - 2, min(most_levels, len(weights) - 1 - numbers), dtype=int)
        )
        if not (self.categories or self.slopes):
            return self.X, self.y, np.arange(len(weights))
        design, places = self.design, np.append(np.arange(numbers), levels)
        frozen = np.where(np.isin(np.arange(len(weights) - 1), places), 0, weights[:-1])
        return design[:, places].toarray(), self.y - design @ frozen, np.append(places, len(weights) - 1)

    def loaded(self):
        if self.categories or self.slopes:
            return coded.as_codes(self.X, self.categories, self.y, self.sample_weight, self.slopes, threads=1)
        return fl.Dataset(self.X, self.y, sample_weight=self.sample_weight, threads=1)

    @contextmanager
    def streamed(self):
        """Over three files of uneven size."""
        whole, options = coded.as_frame(self.X, self.categories, self.y, self.sample_weight, self.slopes)
        with tempfile.TemporaryDirectory() as folder:
            ends = [0, len(self.y) // 7, len(self.y) // 2, len(self.y)]
            for k in range(3):
                feather.write_feather(whole[ends[k] : ends[k + 1]], f"{folder}/{k}.arrow", compression="uncompressed")
            yield partial(fl.stream, folder, "y", **options)


def make_table(rng, has_categories):
    rows, features, traits = rng.choice(ROWS), rng.choice(FEATURES), []
    if has_categories:  # in few shapes, since each has a tame table to time
        rows, features = (30_000, 2) if rows < 50_000 else (50_000, 6) if rows < 200_000 else (200_000, 3)

    def has(trait, chance):
        traits.extend([trait] * (found := bool(rng.random() < chance)))
        return found

    X, weights = rng.gamma(2, 2, (rows, features)), rng.normal(1, 1, features)
    noise = rng.exponential(5, rows) * rng.uniform(0.5, 2) + rng.normal(size=rows) * (1 + 0.3 * X[:, 0])
    if has("heavy tails", 0.2):
        noise, X[:, 0] = 3 * rng.standard_t(rng.choice([1, 2]), rows), rng.lognormal(1, rng.choice([1, 2]), rows)
    if has("periodic", 0.2):
        period = rng.choice([2, 7, 16, 24, 512, 1024])
        X[:, 0], noise = np.arange(rows) % period, noise * (1 + 3 * (np.arange(rows) % period == 0))
    if is_whole := has("whole numbers", 0.45):
        X, weights, noise = X.round(rng.integers(2)), weights.round(), noise * rng.choice([0.1, 0.3, 1])
    spare = list(range(1, features))  # the columns that other traits may take over
    if len(spare) > 1 and has("levels", 0.6):
        taken = [spare.pop() for _ in range(rng.integers(2, len(spare) + 1))]
        shares = 1 / np.arange(1, len(taken) + 2) ** rng.choice([0, 1, 3, 4])
        level = rng.choice(len(shares), rows, p=shares / shares.sum())
        level = np.sort(level) if has("sorted levels", 0.3) else level
        X[:, taken] = level[:, None] == np.arange(1, len(shares))
        if has("nested levels", 0.3):
            X[:, taken[-1]] = (level > 0) & (level % 2 == 0) & (level < len(taken))
    if spare and has("rare column", 0.2):
        X[:, spare.pop()] = np.isin(np.arange(rows), rng.choice(rows, rng.integers(1, 6)))
    if spare and has("near copy", 0.2):
        X[:, spare.pop()] = X[:, 0] * (1 + 10.0 ** -rng.integers(3, 10) * rng.normal(size=rows))
    y = X @ weights + 20 + noise
    categories = []
    for count in LEVELS[rng.integers(len(LEVELS))] if has_categories else ():
        kind, earlier = str(rng.choice(coded.KINDS)), categories[-1][1] if categories else None
        categories.append((count, coded.draw_category(kind, count, rows, rng, earlier)))
        traits.append(kind)
        y = y + rng.normal(0, 3, count).round(0 if is_whole else 9)[categories[-1][1]]
    if spare and categories and has("a number by level", 0.2):
        X[:, spare.pop()] = rng.gamma(2, 2, categories[0][0])[categories[0][1]]
    if spare and has("timestamps", 0.25):
        seconds = 1.7e9 + np.sort(rng.integers(0, rng.choice([86_400, 30_000_000]), rows))
        X[:, spare.pop()] = seconds * rng.choice([1, 1000])
    y = y.round() if is_whole else y
    if has("zeros", 0.2):
        y *= rng.random(rows) > rng.choice([0.4, 0.5, 0.9, 0.99])
    if has("sentinel targets", 0.2):
        y[rng.choice(rows, rng.choice([1, 20, 300]))] = rng.choice([-1, 9999, 999_999, 999_999_999])
    if has("sentinel features", 0.2):
        X[rng.choice(rows, rng.choice([1, 20, 300])), 0] = rng.choice([-999, 99_999])
    if has("sorted", 0.2):
        order = np.argsort(y if rng.random() < 0.5 else X[:, 0], kind="stable")
        X, y, categories = X[order], y[order], [(count, levels[order]) for count, levels in categories]
    sample_weight = None
    if has("heavy rows", 0.1):
        sample_weight = np.where(np.isin(np.arange(rows), rng.choice(rows, 4)), 1e6, 1.0)
    elif has("recency weights", 0.12):
        sample_weight = np.exp(np.linspace(-rng.choice([3, 20, 100]), 0, rows))
    elif has("uneven weights", 0.15):
        sample_weight = rng.lognormal(0, rng.choice([1, 3]), rows) * (rng.random(rows) < 0.9)
    return Table(traits, X, y, sample_weight, tuple(categories))


def with_slopes(table, rng):
    """One or two, of a feature or of a number of their own, by one of its categories or in its place."""
    categories, slopes, y, traits, rows = list(table.categories), [], table.y, list(table.traits), len(table.y)
    for _ in range(min(rng.integers(1, 3), len(categories))):
        count, levels = categories[at := rng.integers(len(categories))]
        if count > 300 or rng.random() < 0.2:  # two such categories would be over the limit
            del categories[at]
        kind = str(rng.choice(["a feature", "a feature", "km", "signed", "counts", "seconds", "magnitudes"]))
        scales = {
            "a feature": table.X[:, rng.integers(table.X.shape[1])],
            "km": rng.lognormal(1, rng.choice([0.3, 1, 2]), rows),
            "signed": rng.normal(size=rows),
            "counts": rng.poisson(rng.choice([0.05, 1, 5]), rows).astype(float),
            "seconds": 1.7e9 + rng.integers(0, rng.choice([86_400, 30_000_000]), rows),
            "magnitudes": rng.gamma(2, 2, rows) * 10.0 ** rng.integers(-6, 7, count)[levels],
        }[kind]
        slopes.append((count, levels, scales))
        traits.append(f"slope of {kind}")
        if kind not in ("seconds", "magnitudes") and np.abs(scales).max() < 1e9:
            y = y + (y != 0) * (rng.normal(size=count)[levels] * scales).round(0 if "whole numbers" in traits else 9)
    return Table(traits, table.X, y, table.sample_weight, tuple(categories), tuple(slopes))


def seconds(ask, opener, loss):
    start = time.thread_time()
    result = ask(opener(), loss)
    return result, time.thread_time() - start


def fit(orders, loss):
    return fl.fit(orders, loss, threads=1)


def sweep(orders, loss):
    is_timestamp = np.abs(orders.preview(1).to_rows()[0, : len(orders.schema.numbers)]) > 1e9
    levels = np.arange(len(orders.names) - len(is_timestamp) - 1) % 7 / 2 - 1
    return fl.sweep(orders, np.concatenate([1.0 - is_timestamp, levels, [20]]), "x0", loss, threads=1)


@cache
def tame_seconds(shape, ask, loss):
    """In memory, with building the `Dataset`; and streamed."""
    (X, y, _), rng = deliveries(*shape[:2]), np.random.default_rng(0)
    categories = [(n, rng.integers(n, size=len(y))) for n in shape[2:] if not isinstance(n, str)]
    counts = [int(each.removeprefix("x:")) for each in shape[2 + len(categories) :]]
    slopes = [(n, rng.integers(n, size=len(y)), rng.gamma(2, 2, len(y))) for n in counts]
    tame = Table([], X, y + 12, None, tuple(categories), tuple(slopes))
    with tame.streamed() as streamed:
        return [min(seconds(ask, opener, loss)[1] for _ in range(2)) for opener in (tame.loaded, streamed)]


def check_fits(table, loss, loaded, streamed, bounds=None):
    orders, weights = table.loaded(), np.asarray(loaded.weights)
    for result in (loaded, streamed):
        value, rounding = table.score(result.weights, loss)
        assert abs(result.loss - value) <= 1e-12 * value + rounding, f"the loss is {value!r}, not {result.loss!r}"
        # Where the least loss is zero, the gap is the loss itself, and that may be a rounding of the targets.
        floor = 1e-14 * np.abs(table.y).mean() if result.gap == result.loss else 0
        assert 0 <= result.gap <= 1e-12 * value + 4 * rounding + floor, f"the gap of {result.gap!r} is too wide"
    assert abs(loaded.loss - streamed.loss) <= loaded.gap + streamed.gap, f"{loaded.loss!r} != {streamed.loss!r}"
    # The gap is now known to be only rounding. No move that another solver suggests may gain more.
    X, y, places = table.near(weights, 20)
    # Under mape a row's weight comes from its whole target.
    importance = rivals.shares(table.y, loss, table.sample_weight)
    walls = None if bounds is None else bounds[:, places]
    few = rivals.moves_downhill(X, y, weights[places], loss.replace("mape", "mae"), importance, bounds=walls)
    sets = np.tile(weights, (len(few), 1))
    sets[:, places] += few
    sets = sets if bounds is None else sets.clip(*bounds)
    scores = fl.evaluate(orders, sets, loss, threads=1)
    if scores.min() < loaded.loss - loaded.gap:
        value, rounding = table.score(sets[scores.argmin()], loss)
        assert value + rounding >= loaded.loss - loaded.gap, f"{value!r} is below {loaded.loss!r}"


def check_sweeps(table, loss, loaded, streamed):
    X, y, places = table.near(np.asarray(loaded.weights), 0)
    values = rivals.values_to_beat(X, y, np.asarray(loaded.weights)[places], 0, loss, table.sample_weight)
    orders = table.loaded()
    sets = fl.grid(orders, loaded.weights, {"x0": [loaded.best_value, *values, *loaded.values]})
    at_best, *others = fl.evaluate(orders, sets, loss, threads=1)
    assert math.isclose(loaded.best_loss, at_best, rel_tol=1e-12)
    assert math.isclose(loaded.best_loss, streamed.best_loss, rel_tol=1e-11)
    assert loaded.best_loss <= min(others) * (1 + 1e-11), f"{min(others)!r} is below {loaded.best_loss!r}"


def cases(seed):
    """The table, and each loss with settings of its own."""
    rng = np.random.default_rng(seed)
    table = make_table(rng, seed >= CODED)
    return with_slopes(table, rng) if seed >= SLOPED else table, [varied(loss, rng) for loss in LOSSES]


def run(seed, timed=False):
    """Each loss's outcome: its slowdown if `timed`, or else what went wrong; None if nothing."""
    table, losses = cases(seed)
    outcomes, divided = {}, table._replace(y=divisible(table.y, "mape"))
    with table.streamed() as streamed, divided.streamed() as divided_streamed:
        for example, loss in zip(LOSSES, losses, strict=True):
            try:
                own = (divided, divided_streamed) if loss == "mape" else (table, streamed)
                outcomes[loss] = run_loss(*own, example, loss, timed)
            except Exception as error:
                outcomes[loss] = f"{error!r:.150}"
    return f"{seed} {table.shape} {', '.join(table.traits)}", outcomes


def run_loss(table, streamed, example, loss, timed):
    ask, check = (fit, check_fits) if example in CONVEX else (sweep, check_sweeps)
    openers = table.loaded, streamed
    results, times = zip(*(seconds(ask, opener, loss) for opener in openers), strict=True)
    check(table, loss, *results)
    if not timed:
        return None
    slowdowns = []
    for opener, taken, tame in zip(openers, times, tame_seconds(table.shape, ask, example), strict=True):
        if MOST_SLOWDOWN < taken / tame < 2 * MOST_SLOWDOWN:  # the machine is noisy
            taken = min(taken, seconds(ask, opener, loss)[1])
        slowdowns.append(taken / tame)
    return max(slowdowns)


def main(first, count):
    warnings.simplefilter("error", RuntimeWarning)
    tally, slowdowns = Counter(), []
    run(first)  # so that no timing includes an import
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for table, outcomes in pool.imap(partial(run, timed=True), range(first, first + count)):
            for loss, outcome in outcomes.items():
                kind = "failed" if isinstance(outcome, str) else "slow" if outcome > MOST_SLOWDOWN else "right"
                tally[kind] += 1
                slowdowns += [outcome] * (kind != "failed")
                if kind != "right":
                    print(kind, table, "|", loss, f"{outcome:.1f}x" if kind == "slow" else outcome, flush=True)
    median, most = np.quantile(slowdowns, [0.5, 0.99])
    print(f"{dict(tally)}; slowdown: median {median:.2f}, 99% {most:.2f}, largest {max(slowdowns):.2f}")
    return int(tally["right"] < tally.total())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
