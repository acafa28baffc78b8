"""Fits within bounds, and with round weights."""

import pandas as pd
import pytest

import fastloss as fl

from . import category_peers, peers
from .conftest import duration, least_time
from .test_categories import read, table


@pytest.mark.parametrize("q", [0.5, 0.9])
def test_an_active_bound_against_r(report, q):
    if not category_peers.has_r():
        pytest.skip("R's quantreg is absent; on Debian, install r-cran-quantreg and libopenblas0-pthread")
    X, y, weights = peers.orders(10**6, 3)
    y = y - (weights[1] + 0.5) * X[:, 1]
    ours, seconds = least_time(lambda: fl.fit(fl.Dataset(X, y), f"quantile:{q}", bounds={"x*": (0, None)}))
    theirs, their_loss = category_peers.quantile_r(pd.DataFrame(X).assign(y=y), q, nonnegative=True)
    assert "x1" in ours.at_bound
    assert their_loss == pytest.approx(ours.loss, rel=1e-6)  # R stops short, on either side of the bound
    report(
        f"fit quantile:{q}, 1 M x 3, on a bound: {duration(seconds)}; {theirs / seconds:.3g}x R ({duration(theirs)})"
    )


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "mse"])
def test_bounds_on_every_zone(report, loss):
    orders = read(table("300 zones"))
    plain = least_time(lambda: fl.fit(orders, loss))[1]
    ours, seconds = least_time(lambda: fl.fit(orders, loss, bounds={"zone=*": (0, None)}))
    report(f"fit {loss}, {len(ours.at_bound)} of 300 zones at 0: {duration(seconds)}, {seconds / plain:.1f} plain fits")


@pytest.mark.parametrize("loss", ["mae", "mse", "quantile:0.9", "huber:2", "max"])
def test_halves_on_the_deliveries(report, real_data, loss):
    features = ["distance", "item_*", "day", "bin(hour,1)"]
    orders = fl.read(real_data / "deliveries.csv", "time_to_delivery", features, categorical=["day"])
    plain, plain_seconds = least_time(lambda: fl.fit(orders, loss))
    ours, seconds = least_time(lambda: fl.fit(orders, loss, step=0.5))
    alone = fl.evaluate(orders, {name: round(2 * value) / 2 for name, value in plain.weights.items()}, loss)
    assert plain.loss <= ours.loss <= alone
    report(
        f"fit {loss} in halves, {len(orders.names)} weights: {duration(seconds)}, {seconds / plain_seconds:.1f} plain "
        f"fits; loss {ours.loss:.4g}, against {plain.loss:.4g} without steps and {alone:.4g} by rounding each alone"
    )


@pytest.mark.parametrize("loss", ["mae", "mse", "max"])
def test_six_halves_exactly(report, real_data, loss):
    features = ["distance", "hour", "item_01", "item_10", "item_24"]
    orders = fl.read(real_data / "deliveries.csv", "time_to_delivery", features)
    plain = least_time(lambda: fl.fit(orders, loss))[1]
    ours, seconds = least_time(lambda: fl.fit(orders, loss, step=0.5))
    assert ours.rounding.is_exact
    report(f"fit {loss} in halves, 6 weights: {duration(seconds)}, {seconds / plain:.0f} plain fits")
