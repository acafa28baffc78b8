"""The plain tile, with no shortcut, against its peers and the hardware's limit."""

import importlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

import fastloss as fl
from fastloss import kernel
from fastloss.data.relative import seen_by
from fastloss.engine.threads import thread_count
from fastloss.losses import EXAMPLES, parse_loss
from fastloss.scoring.routes import by_routes
from fastloss.scoring.tile import tile_route

from . import peers
from .conftest import least_time

HERE = Path(__file__).parent
FLAGS = {"baseline": "", "avx2": "-mavx2 -mfma", "avx512": "-mavx512f -mavx512dq -mfma"}


def plain_tile(orders, sets, name="mae"):
    loss = parse_loss(name)
    return by_routes(seen_by(loss, orders), sets, [loss], [tile_route(sets, loss)], None)[0]


@pytest.fixture(scope="module")
def peak(tmp_path_factory):
    """A function that measures multiply-adds a second, on all threads, with the active build's vectors."""
    folder = tmp_path_factory.mktemp("peak")
    for path in (HERE / "peak.pyx", HERE.parent / "csrc" / "vector.pxi", HERE.parent / "csrc" / "simd.h"):
        shutil.copy(path, folder)
    command = [
        "env",
        f"CFLAGS=-O3 {FLAGS[kernel.name]}",
        sys.executable,
        "-m",
        "Cython.Build.Cythonize",
        "-i",
        "peak.pyx",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    sys.path.append(str(folder))
    work, threads = partial(importlib.import_module("peak").multiply_adds, 5_000_000), thread_count(None)
    rates = []

    def measure():
        """The best so far, since a busy moment would flatter the tile."""
        with ThreadPoolExecutor(threads) as pool:
            done, seconds = least_time(lambda: sum(count for count, _ in pool.map(work, [0.5] * threads)))
        rates.append(done / seconds)
        return max(rates)

    measure()
    return measure


@pytest.mark.parametrize(
    ("rows", "features", "count"),
    [(10**6, 3, 1024), (10**6, 5, 300), (500_000, 8, 512), (500_000, 12, 256), (200_000, 37, 512), (10**6, 3, 50)],
)
def test_many_sets(race, report, peak, rows, features, count):
    X, y, weights = peers.orders(rows, features)
    orders, sets = fl.Dataset(X, y), peers.candidates(weights, count, peers.SCATTERED)
    rivals = {"Numba": peers.mae_numba, "JAX": peers.mae_jax, "NumPy": peers.mae_numpy}

    def note(seconds):
        rate, limit = rows * count / seconds, peak() / features
        return f" = {rate / 1e9:.3g} G pairs/s, {rate / limit:.0%} of the limit ({limit / 1e9:.3g})"

    seconds = race(
        f"tile, MAE, {rows:,} x {features}, {count:,} sets",
        lambda: plain_tile(orders, sets),
        {name: partial(make(X, y), sets) for name, make in rivals.items()},
        note=note,
    )
    report(f"    evaluate takes {least_time(lambda: fl.evaluate(orders, sets, 'mae'))[1] / seconds:.2f} of that time")


@pytest.mark.parametrize("with_building", [False, True])
def test_one_set(race, with_building):
    X, y, weights = peers.orders(10**7, 3)
    orders = fl.Dataset(X, y)
    if with_building:
        rival = {"scikit-learn": lambda: mean_absolute_error(y, X @ weights[:-1] + weights[-1])}
        race(
            "MAE, 10,000,000 x 3, one set, with building", lambda: fl.evaluate(fl.Dataset(X, y), weights, "mae"), rival
        )
    else:
        rival = {"Numba": partial(peers.mae_numba(X, y), weights[None])}
        race("MAE, 10,000,000 x 3, one set", lambda: fl.evaluate(orders, weights, "mae"), rival)


def test_a_small_call(race):
    X, y, weights = peers.orders(1000, 3)
    orders, sets = fl.Dataset(X, y), peers.candidates(weights, 64, peers.SCATTERED)
    rows, targets, lists = X.tolist(), y.tolist(), sets.tolist()
    rivals = {
        "Numba": partial(peers.mae_numba(X, y), sets),
        "NumPy": partial(peers.mae_numpy(X, y), sets),
        "one line of NumPy": lambda: np.abs(X @ sets[:, :-1].T + sets[:, -1] - y[:, None]).mean(axis=0),
        "the reference": lambda: [fl.reference.evaluate(rows, targets, each, "mae") for each in lists],
    }
    race("MAE, 1,000 x 3, 64 sets, the whole call", lambda: fl.evaluate(orders, sets, "mae"), rivals)


@pytest.mark.parametrize("features", [3, 12])
def test_other_losses_and_row_weights(report, features):
    X, y, weights = peers.orders(500_000, features)
    both, sets = (fl.Dataset(X, y), fl.Dataset(X, y, sample_weight=X[:, 0])), peers.candidates(weights, 240, 1)
    unit, costs = least_time(partial(plain_tile, both[0], sets))[1], []
    for loss in (*EXAMPLES, *peers.SUMS):
        runs = [least_time(partial(plain_tile, orders, sets, loss)) for orders in both]
        np.testing.assert_allclose(runs[1][0], fl.evaluate(both[1], sets, loss), rtol=1e-12)
        costs.append(f"{loss} {runs[0][1] / unit:.2f}/{runs[1][1] / unit:.2f}")
    report(f"tile, {features} features, time over MAE's, without/with row weights: {', '.join(costs)}")
