"""Public data sets with published answers. They are not in the repository, so these skip without them."""

import json

import numpy as np
import pytest
import scipy.linalg
from pytest import approx

import fastloss as fl
from fastloss.losses import parse_loss

from . import coded
from .examples import LOSSES
from .rivals import rival_weights
from .test_cli import run_json

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{n}" for n in range(1, 6))]


def test_published_quantile_fits(real_data):
    for published in json.loads((real_data / "published-fits.json").read_text()):
        features = [name for name in published["weights"] if name != "intercept"]
        orders = fl.read(real_data / published["file"], published["target"], features)
        weights = fl.fit(orders, f"quantile:{published['quantile']}").weights
        for name, value in published["weights"].items():
            printed = max(5, len(repr(value).partition(".")[2]))
            assert weights[name] == approx(value, abs=10.0**-printed), published


@pytest.mark.parametrize("name", NIST)
def test_nist_to_within_a_digit_of_householder(build, real_data, name):
    certified = json.loads((real_data / "nist" / "certified.json").read_text())[name]
    table = np.genfromtxt(real_data / "nist" / f"{name}.csv", delimiter=",", names=True)
    y, X = table["y"], np.column_stack([table[column] for column in table.dtype.names if column != "y"])
    if degree := certified["polynomial_degree"]:
        X = X ** np.arange(1, degree + 1)
    truth, intercept = np.array(certified["coefficients"], float), certified["intercept"]
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), X]) if intercept else X)
    result = fl.fit(fl.Dataset(X, y, intercept=intercept), "mse")

    def digits(weights):
        return -np.log10(max(abs(weights / truth - 1).max(), 1e-15))

    assert digits(np.roll(result.weights, int(intercept))) >= digits(scipy.linalg.solve_triangular(r, q.T @ y)) - 1
    assert result.undetermined == ()
    if intercept:  # the same rows in each of two levels
        twice = coded.as_codes(np.tile(X, (2, 1)), [(2, np.repeat([0, 1], len(y)))], np.tile(y, 2))
        with_levels = np.roll(np.delete(fl.fit(twice, "mse").weights, -2), 1)
        assert digits(with_levels) >= digits(scipy.linalg.solve_triangular(r, q.T @ y)) - 1


@pytest.fixture(scope="module")
def flights(real_data):
    return fl.read(real_data / "flights.parquet", "arr_delay", ["dep_delay", "distance"], missing="drop")


@pytest.mark.parametrize("loss", [name for name in LOSSES if not parse_loss(name).relative])
def test_shortcuts_on_flights(flights, loss):
    assert (len(flights), flights.dropped) == (327_346, 9_430)
    values = {"dep_delay": np.arange(200, 301, 2) / 250, "intercept": np.arange(-100, 1, 2) / 10}
    sets = fl.grid(flights, [1, 0, -5], values)
    scores = fl.evaluate(flights, sets, loss)
    assert scores[::50] == approx([fl.evaluate(flights, each, loss) for each in sets[::50]], rel=1e-12)
    assert fl.best(flights, sets, loss, top=3).losses == approx(np.sort(scores)[:3], rel=1e-12)
    rows = flights.block.to_rows()
    assert scores[1300] == approx(fl.reference.evaluate(rows[:, :2].tolist(), rows[:, 2], sets[1300], loss), rel=1e-12)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9"])
def test_fit_on_flights_balances_its_slopes(flights, loss):
    result = fl.fit(flights, loss)
    slopes = fl.slope(flights, result.weights, loss)
    assert (slopes.left <= 0).all()
    assert (slopes.right >= 0).all()
    assert result.gap < 1e-11 * result.loss


def table_of(orders):
    """A column for each weight but the intercept, and the target."""
    units = np.eye(len(orders.names))
    return np.column_stack([fl.predict(orders, each) for each in units[:-1]]), -fl.residuals(orders, 0 * units[0])


def test_fit_on_deliveries_matches_highs(real_data):
    orders = fl.read(real_data / "deliveries.csv", "time_to_delivery", categorical=["day"])
    assert len(orders.names) == 36
    assert fl.fit(orders, "mae").loss <= fl.evaluate(orders, rival_weights(*table_of(orders), "mae"), "mae") * (
        1 + 1e-10
    )


def test_a_cost_of_ones_own_on_deliveries_matches_highs(real_data):
    path, loss = real_data / "deliveries.csv", "early+4*late+6*late:5"
    options = ["--target", "time_to_delivery", "--features", "distance,item_*", "--categorical", "day"]
    orders = fl.read(path, "time_to_delivery", ["distance", "item_*"], categorical=["day"])
    theirs = fl.evaluate(orders, rival_weights(*table_of(orders), loss), loss)
    assert run_json("fit", path, *options, "--loss", loss)["loss"] == approx(theirs, rel=1e-11)
