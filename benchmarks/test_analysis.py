"""`fit`, `compare`, `explain` and `objective`. Building the `Dataset` is always counted."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy.optimize import differential_evolution
from sklearn.linear_model import HuberRegressor, QuantileRegressor
from statsmodels.regression.quantile_regression import QuantReg

import fastloss as fl

from . import peers
from .conftest import same_numbers

pytestmark = pytest.mark.filterwarnings("ignore")  # the peers' own


def fitting_race(race, job, X, y, loss, rivals):
    orders = fl.Dataset(X, y)

    def no_worse(ours, theirs):
        assert ours.loss <= fl.evaluate(orders, np.ravel(theirs), loss) * (1 + 1e-12)

    race(f"fit {loss}, {job}", lambda: fl.fit(fl.Dataset(X, y), loss), rivals, no_worse)


def quantile_race(race, job, X, y, q, more=None):
    rivals = {
        "pyqreg2": partial(peers.quantile_pyqreg(X, y), q),
        "pinball-qr": partial(peers.quantile_pinball(X, y), q),
    }
    fitting_race(race, job, X, y, "mae" if q == 0.5 else f"quantile:{q}", rivals | (more or {}))


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize(("rows", "features"), [(10**7, 3), (10**6, 4), (10**6, 14), (10_000, 3)])
def test_quantile_fits(race, rows, features, q):
    X, y, _ = peers.orders(rows, features)
    more = {}
    if (rows, features, q) == (10**6, 4, 0.5):
        more["statsmodels"] = lambda: QuantReg(y, peers.with_ones(X)).fit(q).params
    if (rows, q) == (10_000, 0.5):
        more["scikit-learn"] = lambda: peers.estimator_weights(QuantileRegressor(quantile=q, alpha=0).fit(X, y))
    quantile_race(race, f"{rows:,} x {features}", X, y, q, more)


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize(
    ("file", "target", "features"),
    [
        ("flights.parquet", "arr_delay", ["dep_delay", "distance"]),
        ("deliveries.csv", "time_to_delivery", ["hour", "distance", "item_*"]),
    ],
)
def test_quantile_fits_on_real_data(race, real_data, file, target, features, q):
    rows = fl.read(real_data / file, target, features, missing="drop").block.to_rows()
    quantile_race(race, file, rows[:, :-1].copy(), rows[:, -1].copy(), q)


def test_least_squares(race):
    X, y, _ = peers.orders(10**7, 3)
    table = peers.with_ones(X)
    fitting_race(race, "10,000,000 x 3", X, y, "mse", {"lstsq": lambda: np.linalg.lstsq(table, y, rcond=None)[0]})


def test_huber(race):
    X, y, _ = peers.orders(10**6, 3)
    model = HuberRegressor(alpha=0).fit(X, y)  # it also fits a scale, which sets the width that we are given
    rival = {"scikit-learn": lambda: peers.estimator_weights(HuberRegressor(alpha=0).fit(X, y))}
    fitting_race(race, "1,000,000 x 3", X, y, f"huber:{model.epsilon * model.scale_:.4f}", rival)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:5"])
def test_wide_fits(race, loss):
    X, y, _ = peers.orders(300_000, 300)
    if loss == "huber:5":
        fitting_race(race, "300,000 x 300", X, y, loss, {"Newton in NumPy": partial(peers.huber_newton(X, y), 5)})
    else:
        quantile_race(race, "300,000 x 300", X, y, 0.5 if loss == "mae" else 0.9)


def test_compare(race):
    X, y, a = peers.orders(10**7, 3)
    b = a + 0.05

    def plain():
        of_a, of_b = X @ a[:-1] + a[-1] - y, X @ b[:-1] + b[-1] - y
        size_a, size_b, square_a, square_b = np.abs(of_a), np.abs(of_b), of_a**2, of_b**2
        wins = [(size_a < size_b).sum(), (size_b < size_a).sum(), of_a.mean(), of_b.mean()]
        losses = [square_a.mean(), square_b.mean(), size_a.mean(), size_b.mean(), size_a.max(), size_b.max()]
        return wins + losses + [gaps.std(ddof=1) / len(y) ** 0.5 for gaps in (square_a - square_b, size_a - size_b)]

    def check(ours, theirs):
        losses = np.ravel(list(ours.losses.values()))
        same_numbers([ours.wins_a, ours.wins_b, *ours.bias, *losses, *ours.stderr.values()], theirs)

    race("compare, 10,000,000 x 3", lambda: fl.compare(fl.Dataset(X, y), a, b), {"NumPy": plain}, check)


def test_explain(race):
    X, y, weights = peers.orders(10**7, 3)

    def plain():
        misses = X @ weights[:-1] + weights[-1] - y
        squares = misses**2
        rows = np.argpartition(squares, -10)[-10:]
        rows = rows[np.argsort(-squares[rows])]
        return [*rows, *squares[rows] / squares.sum(), (misses > 0).mean(), (misses < 0).mean()]

    def check(ours, theirs):
        same_numbers([*ours.rows, *ours.shares, ours.early, ours.late], theirs)

    race("explain, 10,000,000 x 3", lambda: fl.explain(fl.Dataset(X, y), weights, "mse"), {"NumPy": plain}, check)


def test_differential_evolution(race):
    X, y, weights = peers.orders(10**6, 3)
    by_numpy = peers.mae_numpy(X, y)

    def search(objective):
        bounds = np.column_stack([weights - 2, weights + 2])
        options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-4, "seed": 0}
        return differential_evolution(objective, bounds, **options).fun

    race(
        "a whole differential_evolution, MAE, 1,000,000 x 3",
        lambda: search(fl.objective(fl.Dataset(X, y), "mae", layout="columns")),
        {"a blocked NumPy objective": lambda: search(lambda columns: by_numpy(columns.T))},
    )


def test_memory_beyond_the_dataset(report):
    X, y, weights = peers.orders(10**7, 3)
    orders, sets = fl.Dataset(X, y), peers.candidates(weights, 10_000, peers.CLUSTERED)
    calls = {f"fit {loss}": partial(fl.fit, orders, loss) for loss in ("mse", "mae", "max", "huber:1", "expectile:0.9")}
    calls["evaluate"] = partial(fl.evaluate, orders, sets, "mae")
    calls["sweep"] = partial(fl.sweep, orders, weights, "x0", "mae")
    calls["compare"] = partial(fl.compare, orders, *sets[:2])
    calls["explain"] = partial(fl.explain, orders, weights, "mae")
    peaks = []
    for name, call in calls.items():
        tracemalloc.start()
        assert call() is not None
        peaks.append(f"{name} {tracemalloc.get_traced_memory()[1] / y.nbytes:.2f}")
        tracemalloc.stop()
    report(f"peak memory beyond the Dataset, in columns of 10,000,000: {', '.join(peaks)}")
