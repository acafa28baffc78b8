"""A short tour that needs no file."""

from __future__ import annotations

import math
import time

import numpy as np

import fastloss as fl

from .. import kernel
from ..analysis.sweep import side_by_side
from ..engine.block import Floats
from ..engine.threads import thread_count
from ..show.result import as_text
from ..show.text import BRIEF, number, table

_NAMES = ("km", "lights", "couriers")
_RULE = {"km": 3, "lights": 1.5, "couriers": -0.5, "intercept": 8}
_ORDERS = 3_000_000
_CHECKED_ORDERS = 10_000


def demo() -> None:
    """See why MSE and MAE disagree, then scan millions of orders."""
    _five_orders()
    _millions_of_orders()


def _five_orders() -> None:
    X = [[1, 2, 4], [2, 0, 3], [3, 4, 6], [4, 3, 1], [2, 1, 2]]
    minutes = [12, 12.5, 20, 24, 48.5]
    orders = fl.Dataset(X, minutes, _NAMES)
    print("A delivery takes 3 km + 1.5 lights - 0.5 couriers + 8 minutes, but order 5's courier stopped to eat.\n")
    rows = ([str(at + 1), *map(number, [*X[at], minutes[at]])] for at in range(len(X)))
    print(table(["order", *_NAMES, "minutes"], rows), end="\n\n")
    print("Try other weights for km:\n")
    sweeps = [fl.sweep(orders, _RULE, "km", loss, range(2, 8)) for loss in ("mse", "mae")]
    print(as_text(side_by_side(sweeps, BRIEF), BRIEF))
    print("One bad record drags MSE away, and leaves MAE in place.\n")


def _millions_of_orders() -> None:
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.gamma(2, 2, _ORDERS), rng.integers(0, 8, (_ORDERS, 2))])
    delays = (rng.random(_ORDERS) < 0.02) * rng.exponential(30, _ORDERS)
    minutes = (X * [_RULE[name] for name in _NAMES]).sum(axis=1) + _RULE["intercept"]
    minutes += rng.normal(size=_ORDERS) + delays
    orders = fl.Dataset(X, minutes, _NAMES)
    values = {
        "km": np.linspace(2.5, 3.5, 21),
        "lights": np.linspace(1, 2, 11),
        "intercept": np.linspace(7, 10, 31),
    }
    sets = fl.grid(orders, _RULE, values)
    print(f"Now {_ORDERS:,} generated orders, 2% of them delayed, against {len(sets):,} sets of weights")
    print(f"({kernel.name} kernel, {thread_count(None)} threads):\n")

    rows, winners = [], []
    for loss in ("mse", "mae"):
        start = time.perf_counter()
        scores = fl.evaluate(orders, sets, loss)
        seconds = time.perf_counter() - start
        winners.append(int(scores.argmin()))
        speed = f"{_ORDERS * len(sets) / seconds / 1e9:,.1f} billion"
        rows.append([loss, number(scores.min(), BRIEF), *map(number, sets[winners[-1]]), f"{seconds:.3f}", speed])
    print(table(["loss", "least", *orders.names, "seconds", "order-set pairs a second"], rows))
    _check(X[:_CHECKED_ORDERS], minutes[:_CHECKED_ORDERS], sets, [*winners, 0, len(sets) - 1])


def _check(X: Floats, minutes: Floats, sets: Floats, chosen: list[int]) -> None:
    orders, worst = fl.Dataset(X, minutes), 0.0
    for loss in ("mse", "mae"):
        scores = fl.evaluate(orders, sets, loss)
        for k in chosen:
            expected = fl.reference.evaluate(X.tolist(), minutes.tolist(), sets[k].tolist(), loss)
            if not math.isclose(scores[k], expected, rel_tol=1e-12):
                raise ValueError(f"the kernel gives {scores[k]} for {loss}, but the reference gives {expected}")
            worst = max(worst, abs(scores[k] / expected - 1))
    print(f"\nOn {len(X):,} of the orders, {len(chosen)} sets agree with the pure-Python reference to {worst:.0e}.")
