"""What ten times the rows, candidates, or levels and groups costs in time and in peak memory."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import fastloss as fl

from . import peers
from .conftest import least_time
from .survey.tables import read, table_of

CALLS = {
    "evaluate mae": lambda orders, sets: fl.evaluate(orders, sets, "mae"),
    "evaluate mse": lambda orders, sets: fl.evaluate(orders, sets, "mse"),
    "evaluate outside": lambda orders, sets: fl.evaluate(orders, sets, "outside:5,10"),
    "best": lambda orders, sets: fl.best(orders, sets, "huber:5"),
    "sweep": lambda orders, sets: fl.sweep(orders, sets[0], "x0", "mae", sets[:, 0]),
    "compare": lambda orders, sets: fl.compare(orders, *sets[:2]),
    "explain": lambda orders, sets: fl.explain(orders, sets[0], "mse"),
    "fit mae": lambda orders, sets: fl.fit(orders, "mae"),
    "fit max": lambda orders, sets: fl.fit(orders, "max"),
    "fit huber": lambda orders, sets: fl.fit(orders, "huber:5"),
}


STORE_CALLS = {
    "evaluate": lambda orders, weights: fl.evaluate(orders, weights, "mae"),
    "audit": lambda orders, weights: str(fl.audit(orders, weights, by="store")),
    "compare": lambda orders, weights: str(fl.compare(orders, weights, weights | {"km": 3}, by="store")),
    "fit mse": lambda orders, weights: fl.fit(orders, "mse"),
    "fit mae": lambda orders, weights: fl.fit(orders, "mae"),
    "fit max": lambda orders, weights: fl.fit(orders, "max"),
    "intervals": lambda orders, weights: fl.fit(orders, "mae", intervals=0.9),
    "bounds": lambda orders, weights: fl.fit(orders, "mae", bounds={"store=*": (-4, None)}),
}


def costs(job):
    seconds = least_time(job)[1]
    tracemalloc.start()
    assert job() is not None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def ratios(calls, run, small, large):
    found = {name: costs(partial(run, call, *large)) / costs(partial(run, call, *small)) for name, call in calls}
    return ", ".join(f"{name} {time:.1f}/{memory:.1f}" for name, (time, memory) in found.items())


@pytest.mark.parametrize(
    ("what", "calls", "sizes"),
    [
        ("rows", 10, [(2 * 10**6, 100), (2 * 10**7, 100)]),
        ("candidates", 5, [(20_000, 10**5), (20_000, 10**6)]),
    ],
)
def test_ten_times(report, what, calls, sizes):
    X, y, weights = peers.orders(sizes[1][0], 2)
    inputs = [(X[:rows], y[:rows], peers.candidates(weights, count, 0.3)) for rows, count in sizes]
    listed = ratios(list(CALLS.items())[:calls], lambda call, X, y, sets: call(fl.Dataset(X, y), sets), *inputs)
    report(f"ten times the {what}, time/memory: {listed}")


@pytest.mark.parametrize(
    ("what", "sizes"),
    [("stores", [(10**6, 2000), (10**6, 20_000)]), ("rows, with 400 stores", [(500_000, 400), (5 * 10**6, 400)])],
)
def test_ten_times_with_stores(report, what, sizes):
    """Stores are both levels and groups. Reading is counted."""
    inputs = [(table := table_of(*size), fl.fit(read(table), "mse").weights) for size in sizes]
    listed = ratios(STORE_CALLS.items(), lambda call, table, weights: call(read(table), weights), *inputs)
    report(f"ten times the {what}, time/memory: {listed}")
