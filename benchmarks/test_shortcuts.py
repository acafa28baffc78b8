"""The shortcuts, each on a `Dataset` that has cached nothing."""

from functools import partial

import numpy as np
import pytest

import fastloss as fl
from fastloss import kernel
from fastloss.engine.block import new_strips
from fastloss.losses import parse_loss
from fastloss.scoring.boxes import Costs

from . import peers
from .conftest import least_time, same_numbers
from .test_tile import plain_tile


def scoring_race(race, report, job, X, y, sets):
    orders, numba = fl.Dataset(X, y), peers.mae_numba(X, y)
    numba(sets[:1])
    rivals = {"Numba": partial(numba, sets), "the tile": partial(plain_tile, orders, sets)}
    seconds = race(f"MAE, {job}", lambda: fl.evaluate(orders, sets, "mae"), rivals)
    found, quickest = least_time(lambda: fl.best(orders, sets, "mae"))
    assert found.indices[0] == fl.evaluate(orders, sets, "mae").argmin()
    report(f"    best of them: {quickest * 1e3:.3g} ms, {seconds / quickest:.3g}x evaluate")


@pytest.mark.parametrize(
    ("rows", "features", "count", "spread"),
    [
        (10**6, 3, 16_384, "clustered"),
        (10**6, 3, 100_000, "scattered"),
        (10**6, 8, 16_384, "clustered"),
        (250_000, 8, 100_000, "scattered"),
        (500_000, 16, 16_384, "clustered"),
        (100_000, 16, 100_000, "scattered"),
    ],
)
def test_folding_and_best(race, report, rows, features, count, spread):
    X, y, weights = peers.orders(rows, features)
    sets = peers.candidates(weights, count, getattr(peers, spread.upper()))
    scoring_race(race, report, f"{rows:,} x {features}, {count:,} {spread} sets", X, y, sets)


def test_where_no_shortcut_helps(report):
    """Shapes just large enough for `evaluate` to look for a shortcut, with sets too far apart for one."""
    ratios = []
    for rows, features, count in [
        (8192, 3, 5000),
        (8192, 8, 2500),
        (8192, 40, 600),
        (10**5, 3, 400),
        (2 * 10**6, 3, 21),
    ]:
        X, y, weights = peers.orders(rows, features)
        orders, sets = fl.Dataset(X, y), peers.candidates(weights, count, peers.SCATTERED)
        (ours, routed), (theirs, plain) = (
            least_time(partial(f, orders, sets, "mae")) for f in (fl.evaluate, plain_tile)
        )
        same_numbers(ours, theirs)
        ratios.append(f"{rows:,} x {features}, {count} sets: {routed / plain:.2f}")
    report(f"evaluate's time over the tile's where no shortcut helps: {'; '.join(ratios)}")


def test_a_landscape_of_flights(race, report, real_data):
    orders = fl.read(real_data / "flights.parquet", "arr_delay", ["dep_delay", "distance"], missing="drop")
    sets = fl.grid(orders, [1, 0, -5], {"dep_delay": np.linspace(0.8, 1.2, 101), "intercept": np.linspace(-10, 0, 101)})
    rows = orders.block.to_rows()
    scoring_race(race, report, "flights, a grid of 101 x 101", rows[:, :2], rows[:, 2].copy(), sets)


@pytest.mark.parametrize(("rows", "features"), [(10**7, 3), (4 * 10**6, 8), (2 * 10**6, 16)])
def test_mse(race, rows, features):
    X, y, weights = peers.orders(rows, features)
    orders, sets = fl.Dataset(X, y), peers.candidates(weights, 100_000, peers.SCATTERED)

    def ours():
        orders._remembered.clear()
        return fl.evaluate(orders, sets, "mse")

    rivals = {"the Gram formula": partial(peers.mse_gram(X, y), sets), "NumPy's QR": partial(peers.mse_qr(X, y), sets)}
    race(f"MSE, {rows:,} x {features}, 100,000 sets", ours, rivals)


@pytest.mark.parametrize(("rows", "features"), [(10**7, 3), (4 * 10**6, 8), (2 * 10**6, 16)])
def test_sweep_and_slope(race, report, rows, features):
    X, y, weights = peers.orders(rows, features)
    orders, values = fl.Dataset(X, y), weights[0] + np.linspace(-2.5, 2.5, 25_001)

    def ours():
        orders._remembered.clear()
        return fl.sweep(orders, weights, "x0", "mae", values)

    race(
        f"MAE sweep with its exact minimum, {rows:,} x {features}, 25,001 values",
        ours,
        {"sort and prefix sums": partial(peers.mae_sweep_sorted(X, y), weights, values)},
        lambda swept, theirs: same_numbers(swept.losses, theirs),
    )
    one, slopes = (least_time(partial(call, orders, weights, "mae"))[1] for call in (fl.evaluate, fl.slope))
    report(f"    slope takes {slopes / one:.2f} times as long as scoring one set")


@pytest.mark.parametrize("name", ["mae", "quantile:0.9", "huber:5", peers.SUMS[0]])
def test_box_costs(report, name):
    """What the planner assumes that folding a row costs, in sets scored on that row, beside what it does cost."""
    loss, figures = parse_loss(name), []
    for features in (2, 3, 8, 16):
        X, y, weights = peers.orders(20_000, features)
        block, sets = fl.Dataset(X, y).block, peers.candidates(weights, 100, peers.SCATTERED)
        half, out = np.full(features + 1, 0.8 / features), new_strips(len(y) + 16, features + 1)
        (_, kept), folding = least_time(partial(kernel.active.fold, block, loss, weights, half, out))
        assert 0.3 < kept / len(y) < 1  # as deep in a tree
        scoring = least_time(partial(kernel.active.score, block, sets, loss))[1] / len(sets)
        costs = Costs.of(loss, features + 1)
        figures.append(f"{features} features {costs.row / costs.pair:.0f}/{folding / scoring:.0f}")
    report(f"a fold under {name}, assumed/measured: {', '.join(figures)}")
