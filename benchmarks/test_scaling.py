"""What ten times the rows, or ten times the candidates, costs in time and in peak memory."""

import tracemalloc

import numpy as np
import pytest

import fastloss as fl

from . import peers
from .conftest import least_time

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


def costs(call, X, y, sets):
    seconds = least_time(lambda: call(fl.Dataset(X, y), sets))[1]
    tracemalloc.start()
    assert call(fl.Dataset(X, y), sets) is not None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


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
    ratios = {name: costs(call, *inputs[1]) / costs(call, *inputs[0]) for name, call in list(CALLS.items())[:calls]}
    listed = ", ".join(f"{name} {time:.1f}/{memory:.1f}" for name, (time, memory) in ratios.items())
    report(f"ten times the {what}, time/memory: {listed}")
