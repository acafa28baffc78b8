"""Fits on a lattice, against brute force."""

import itertools
from decimal import Decimal

import numpy as np
import pytest
from pytest import approx

import fastloss as fl
from fastloss.solvers import rounding

from . import bounded, campaign, coded
from .examples import CONVEX, TWO_SIDED, deliveries
from .test_bounds import zones
from .test_cli import DAYS, run, run_json


def correlated(rows, features, seed):
    """So that rounding each weight alone is seldom the best."""
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, 1, (rows, 1)) + rng.gamma(2, 0.5, (rows, features))
    y = X @ rng.uniform(-1, 1, features) + rng.uniform(-1, 1) + rng.normal(0, 0.3, rows)
    return fl.Dataset(X, y, sample_weight=rng.integers(1, 4, rows) if seed % 2 else None)


def least_on(orders, loss, values):
    return fl.evaluate(orders, list(itertools.product(*values)), loss).min()


@pytest.mark.parametrize("loss", CONVEX)
@pytest.mark.parametrize("features", [1, 3, 5])
def test_up_to_six_weights_match_brute_force(loss, features):
    orders, values = correlated(60, features, len(loss)), [np.arange(-3, 4) / 2] * (features + 1)
    found = fl.fit(orders, loss, step=0.5, bounds={"*": (-1.7, 1.5)})
    assert found.loss == approx(least_on(orders, loss, values), rel=1e-12)
    assert found.loss == approx(fl.evaluate(orders, found.weights, loss), rel=1e-12)
    assert np.isin(np.asarray(found.weights), values[0]).all()
    assert found.rounding.is_exact
    assert found.gap <= 1e-11 * found.loss
    assert found.rounding.cost == approx(found.loss - fl.fit(orders, loss, bounds={"*": (-1.7, 1.5)}).loss, abs=1e-12)


@pytest.mark.parametrize("loss", TWO_SIDED)
def test_weights_without_a_step_stay_free(loss):
    orders, values = correlated(40, 3, 1), np.arange(-4, 5) / 2
    found = fl.fit(orders, loss, step={"x0": 0.5, "x1": 0.5}, fixed={"x2": 0.123})
    fits = (fl.fit(orders, loss, fixed={"x0": a, "x1": b, "x2": 0.123}) for a in values for b in values)
    assert found.loss == approx(min(each.loss for each in fits), rel=1e-12)
    assert found.weights["x2"] == 0.123


@pytest.mark.parametrize("loss", ["mse", "mae", "max"])
@pytest.mark.parametrize("shape", ["a copy", "all the dummies", "zeros"])
def test_collinear_columns_do_not_make_the_search_endless(loss, shape):
    rng = np.random.default_rng(1)
    x, is_on = rng.gamma(2, 1, 50), rng.random(50) < 0.5
    columns = {"a copy": [x, 1.5 * x, is_on], "all the dummies": [x, is_on, ~is_on], "zeros": [x, is_on, 0 * x]}[shape]
    orders = fl.Dataset(np.column_stack(columns), 1.3 * x + 0.7 * is_on + rng.normal(0.4, 0.2, 50))
    found = fl.fit(orders, loss, step=1, bounds={"x2": (0, None)} if shape == "zeros" else None)
    assert found.rounding.is_exact
    assert found.loss == approx(least_on(orders, loss, [range(-5, 6)] * 4), rel=1e-12)


@pytest.mark.parametrize("loss", CONVEX)
@pytest.mark.parametrize("table", ["numbers", "levels"])
def test_many_weights_beat_plain_rounding_and_every_neighbour(loss, table):
    orders = correlated(300, 11, 3) if table == "numbers" else zones(600, 12)[0]
    bounds = {"*": (-2, 95)}
    relaxed, found = (fl.fit(orders, loss, bounds=bounds, step=step) for step in (None, 0.5))
    weights, slack = np.asarray(found.weights), 1e-11 * found.loss
    assert (weights % 0.5 == 0).all()
    assert found.loss <= fl.evaluate(orders, (2 * np.asarray(relaxed.weights)).round() / 2, loss) + slack
    assert (
        found.loss
        <= fl.evaluate(orders, (weights + bounded.neighbours(len(weights)) / 2).clip(-2, 95), loss).min() + slack
    )
    assert found.loss - found.gap <= relaxed.loss
    assert found.rounding.is_exact == (found.gap <= slack)


@pytest.mark.parametrize("first", [0, campaign.CODED, campaign.SLOPED])
def test_the_first_cases_of_the_campaign(first):
    assert max(map(bounded.run_stepped, range(first, first + 15))) > 1


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(130011, id="frozen levels of a slope had magnitudes far apart"),
        pytest.param(130124, id="the steps went to and fro down a long valley"),
    ],
)
def test_cases_that_once_failed(seed):
    assert bounded.run_stepped(seed) < 500


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    orders = correlated(60, 5, 2)
    exact = fl.fit(orders, "mae", step=0.5)
    monkeypatch.setattr(rounding, "MOST_FITS", 3)
    found = fl.fit(orders, "mae", step=0.5)
    assert found.loss - found.gap < exact.loss <= found.loss
    assert "not proved to be the best" in str(found)
    assert "not proved" not in str(exact)


@pytest.mark.parametrize("features", [3, 9])
def test_tenths_are_the_floats_nearest_to_their_decimals(features):
    found = fl.fit(fl.Dataset(*deliveries(200, features)[:2]), "mae", step=0.1, bounds={"x0": (0.3, 0.3)})
    assert found.weights["x0"] == 0.3
    assert all(Decimal(repr(each)) % Decimal("0.1") == 0 for each in found.weights.values())


def test_a_step_may_be_a_fraction():
    assert dict(fl.fit(fl.Dataset([[0], [1]], [1, 3]), "mse", step=1 / 3).weights) == {"x0": 2, "intercept": 1}


@pytest.mark.parametrize("step", [0.5, {"x*": 0.5}])
def test_a_stream_gives_the_same(step):
    orders = zones(4000, 5)[0]
    assert fl.fit(coded.unheld(orders), "mae", step=step).loss == approx(fl.fit(orders, "mae", step=step).loss)


def test_no_intervals_with_a_step():
    found = fl.fit(correlated(200, 2, 0), "mse", step={"x0": 0.5}, intervals=0.95)
    assert (found.stderr, list(found.no_interval)) == ({}, ["x0", "x1", "intercept"])
    assert "No interval for any weight: a step" in str(found)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"step": 0}, ValueError, "above 0"),
        ({"step": {"x0": np.inf}}, ValueError, "the step of 'x0' must be above 0 and finite"),
        ({"step": "0.5"}, TypeError, "must be a number"),
        ({"step": {"km": 1}}, ValueError, "no weight called 'km'"),
        ({"step": {"x*": 1, "x1": 2}}, ValueError, "'x1' is given two steps"),
        ({"step": 1, "bounds": {"x1": (0.2, 0.8)}}, ValueError, "no multiple of 1 lies within the bounds of 'x1'"),
    ],
)
def test_bad_steps(options, error, message):
    with pytest.raises(error, match=message):
        fl.fit(correlated(20, 2, 0), "mae", **options)


def test_too_many_steps():
    with pytest.raises(ValueError, match="over the limit of 1,000"):
        fl.fit(zones(20, 1200)[0], "mae", step=1)


def test_the_command_line(write):
    command = ["fit", write(DAYS), "--target", "minutes", "--categorical", "day", "--loss", "mse"]
    found = run_json(*command, "--step", "2")
    assert [each % 2 for each in found["weights"].values()] == [0] * 4
    assert found["rounding"] == {"is_exact": True, "cost": approx(found["loss"] - run_json(*command)["loss"])}
    weights = run_json(*command, "--step", "day=*=5,km=2")["weights"]
    assert (weights["day=Sat"] % 5, weights["km"] % 2) == (0, 0)
    assert "Rounding costs" in run(*command, "--step", "2")


@pytest.mark.parametrize(("loss", "step"), [("mae", 0.01), ("quantile:0.9", 0.1)])
def test_a_category_is_searched_as_its_columns_are(loss, step):
    rng = np.random.default_rng(0)
    frame = {
        "miles": rng.gamma(3, 350, 500).round(),
        "hour": rng.integers(5, 23, 500),
        "wait": rng.gamma(1, 20, 500).round(),
    }
    port = rng.integers(3, size=500)
    frame["y"] = (20 + 0.1437 * frame["miles"] + 3 * port + rng.normal(0, 15, 500)).round()
    coded = fl.fit(fl.read(frame | {"port": port}, "y", categorical=["port"]), loss, step=step)
    plain = fl.fit(fl.read(frame | {"b": port == 1, "c": port == 2}, "y"), loss, step=step)
    assert (coded.rounding.is_exact, plain.rounding.is_exact, coded.loss) == (
        True,
        True,
        pytest.approx(plain.loss, rel=1e-12),
    )


def test_a_slack_bound_on_collinear_weights_changes_nothing():
    rng = np.random.default_rng(0)
    km, a, b = rng.gamma(3, 1, 900), rng.poisson(1, 900), rng.poisson(2, 900)
    orders = fl.read({"km": km, "a": a, "b": b, "both": a + b, "y": 8 + 2.7 * km + rng.normal(0, 3, 900)}, "y")
    free, bounded = (fl.fit(orders, "mse", step=0.5, bounds=each) for each in (None, {"both": (None, 100)}))
    assert (bounded.weights, bounded.rounding.is_exact) == (free.weights, True)
    assert fl.fit(orders, "mse", step=0.5, bounds={"a": (0, 0)}).undetermined == ()
