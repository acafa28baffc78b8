"""A short tour that needs no file."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

import fastloss as fl

from .. import kernel
from ..analysis.sweep import side_by_side
from ..engine.block import Floats
from ..engine.threads import thread_count
from ..show.result import Result, as_text
from ..show.text import BRIEF, counted, number, table

_NAMES = ("km", "lights", "couriers")
_RULE = {"km": 3, "lights": 1.5, "couriers": -0.5, "intercept": 8}
_OLD = {"km": 3, "intercept": 8}
_ZONES = {"Centre": 2.0, "East": 0.5, "North": -2.0, "Riverside": 5.0, "West": -0.5}  # the minutes that each adds
_ORDERS = 3_000_000
_WEEKS, _FITTED_WEEKS = 52, 39
_CHECKED_ORDERS = 10_000


def demo() -> None:
    """See why MSE and MAE disagree; then audit, fit and scan millions of orders."""
    print("1. The lesson\n")
    _five_orders()
    year = _generated_year()
    threads = counted(thread_count(None), "thread")
    print(f"2. The job, on {_ORDERS:,} generated orders ({kernel.name} kernel, {threads})\n")
    _job(year)
    print("3. The scan\n")
    _scan(np.column_stack([year[name] for name in _NAMES]), year["minutes"])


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


def _generated_year() -> dict[str, Any]:
    """By the lesson's rule, with zones and noise. One order in fifty is delayed."""
    import pyarrow as pa

    rng = np.random.default_rng(0)
    year: dict[str, Any] = {"km": rng.gamma(2, 2, _ORDERS)}
    year |= {name: rng.integers(0, 8, _ORDERS, np.int8) for name in ("lights", "couriers")}
    zones = rng.integers(0, len(_ZONES), _ORDERS, np.int8)
    minutes = sum(_RULE[name] * year[name] for name in _NAMES) + _RULE["intercept"]
    minutes += np.take(list(_ZONES.values()), zones) + rng.normal(size=_ORDERS)
    minutes[::50] += rng.exponential(30, len(minutes[::50]))
    weeks = 1 + np.arange(_ORDERS) * _WEEKS // _ORDERS
    return year | {"zone": pa.DictionaryArray.from_arrays(zones, list(_ZONES)), "week": weeks, "minutes": minutes}


def _job(year: dict[str, Any]) -> None:
    start = time.perf_counter()
    audit = fl.audit(fl.read(year, "minutes", _OLD, groups=["zone"]), _OLD, by="zone")
    _show("Audit the formula in production, 3 km + 8", start, audit)

    start = time.perf_counter()
    past = fl.read(year, "minutes", _NAMES, categorical=["zone"], where=[f"week<={_FITTED_WEEKS}"])
    fit = fl.fit(past, "mae")
    _show(f"Fit a better one on the {len(past):,} orders of the first {_FITTED_WEEKS} weeks", start, fit)

    start = time.perf_counter()
    later = fl.read(year, "minutes", [fit, _OLD], groups=["week"], where=[f"week>{_FITTED_WEEKS}"])
    comparison = fl.compare(later, fit, _OLD, cluster="week", names=("new", "old"))
    _show(f"Check it on the other {len(later):,}", start, comparison)

    new: dict[str, list[Any]] = {"km": [2.5], "lights": [3], "couriers": [4], "zone": ["Riverside"]}
    order = ", ".join(f"{name} {value}" for name, (value,) in new.items())
    print(f"Predict a new order ({order}): {fl.predict(new, fit)[0]:.1f} minutes.\n")


def _show(step: str, start: float, result: Result) -> None:
    print(f"{step} ({time.perf_counter() - start:.2f} s):\n\n{as_text(result._parts(BRIEF), BRIEF)}\n")


def _scan(X: Floats, minutes: Floats) -> None:
    orders = fl.Dataset(X, minutes, _NAMES)
    values = {
        "km": np.linspace(2.9, 3.1, 21),
        "lights": np.linspace(1.4, 1.6, 11),
        "intercept": np.linspace(8, 10, 21),
    }
    sets = fl.grid(orders, _RULE, values)
    print(f"Score {len(sets):,} sets of weights, without zones, on all the orders:\n")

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
