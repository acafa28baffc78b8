"""Sums of losses beside MAE, and fits on awkward tables beside a tame one."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pytest

import fastloss as fl
from fastloss.losses import parse_loss
from tests import forcing

from . import peers
from .conftest import duration, least_time


def ratios(times, unit):
    return ", ".join(f"{name} {seconds / unit:.2f}" for name, seconds in times.items())


@pytest.mark.parametrize("loss", [*peers.SUMS, "mape"])
def test_beside_mae(report, loss):
    X, y, weights = peers.orders(10**6, 3)
    orders = fl.Dataset(X, y)
    clustered, scattered = (peers.candidates(weights, *each) for each in [(16_384, 0.02), (100_000, 1)])
    jobs = {"clustered sets": partial(fl.evaluate, orders, clustered)}
    if parse_loss(loss).is_convex:
        jobs["best"] = partial(fl.best, orders, scattered)
        jobs["fit"] = lambda name: fl.fit(fl.Dataset(X, y), name)
    else:
        jobs["exact sweep"] = partial(fl.sweep, orders, weights, "x0")
    times = {name: least_time(partial(job, loss))[1] / least_time(partial(job, "mae"))[1] for name, job in jobs.items()}
    report(f"{loss}, 1,000,000 x 3, time over MAE's: {ratios(times, 1)}")


@pytest.mark.parametrize(("rows", "features"), [(10_000, 3), (10**6, 3), (100_000, 30)])
def test_each_way_to_a_fit(report, rows, features):
    X, y, _ = peers.orders(rows, features)
    losses, times = [], {}
    for way in forcing.WAYS:
        with forcing.only(way):
            result, times[way] = least_time(lambda: fl.fit(fl.Dataset(X, y), "mae"))
        losses.append(result.loss)
    np.testing.assert_allclose(losses, losses[0], rtol=1e-12)
    report(f"MAE fit, {rows:,} x {features}, each way's time over the first's: {ratios(times, times['tame'])}")


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:1"])
def test_awkward_tables(report, loss):
    X, y, _ = peers.orders(10**6, 3)
    rng, sentinels, rare = np.random.default_rng(0), X.copy(), X.copy()
    sentinels[rng.choice(len(y), 20), 0] = 99_999
    rare[:, 2] = np.isin(np.arange(len(y)), rng.choice(len(y), 3))
    tables = {
        "tame": (X, y, None),
        "90% zeros": (X, y * (rng.random(len(y)) < 0.1), None),
        "whole numbers": (X.round(), y.round(), None),
        "20 sentinels": (sentinels, y, None),
        "a column of 3 rows": (rare, y, None),
        "4 heavy rows": (X, y, np.where(np.isin(np.arange(len(y)), rng.choice(len(y), 4)), 1e6, 1)),
        "recency weights": (X, y, np.exp(np.linspace(-100, 0, len(y)))),
    }

    def fit(X, y, importance):
        return fl.fit(fl.Dataset(X, y, sample_weight=importance), loss)

    times = {name: least_time(partial(fit, *table))[1] for name, table in tables.items()}
    report(f"fit {loss}, 1,000,000 x 3, time over a tame table's: {ratios(times, times.pop('tame'))}")


def test_the_largest_miss_with_a_thousand_levels(report):
    rng = np.random.default_rng(0)
    zone, y = rng.integers(0, 1000, 30_000), rng.normal(30, 5, 30_000)
    orders = fl.Dataset(zone[:, None] == np.arange(1, 1000), y)
    tracemalloc.start()
    start = time.perf_counter()
    result = fl.fit(orders, "max")
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.loss == pytest.approx(max(np.ptp(y[zone == level]) for level in range(1000)) / 2, rel=1e-12)
    report(f"fit max, 30,000 rows of 1,000 levels: {duration(seconds)}, {peak / 1e6:.0f} MB beyond the Dataset")
