import math

import numpy as np
import pytest
from pytest import approx

import fastloss as fl

from . import forcing
from .exact import assert_promised, score_range
from .examples import CONVEX, LOSSES, RULE, SHAPES, TWO_SIDED, awkward, deliveries, divisible


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("spacing", ["even", "uneven", "repeated"])
def test_losses_along_a_line(build, loss, column, spacing):
    rng = np.random.default_rng(3)
    X, y, weights = awkward("ties", 700, 2, rng)  # features of both signs, and zeros
    y, importance = divisible(y, loss), rng.integers(1, 4, 700)
    values = {"even": np.linspace(-5, 5, 41), "uneven": rng.standard_cauchy(40), "repeated": rng.integers(-3, 4, 40)}
    orders = fl.Dataset(X, y, sample_weight=importance)
    with forcing.small_blocks(640):
        result = fl.sweep(orders, weights, orders.names[column], loss, values[spacing])
    sets = fl.grid(orders, weights, {orders.names[column]: values[spacing]})
    assert result.values.tolist() == values[spacing].tolist()
    assert result.losses == approx(fl.evaluate(orders, sets, loss), rel=1e-12)
    assert_promised(result.losses[7], X, y, sets[7], loss, importance)
    assert result.best_loss <= result.losses.min() * (1 + 1e-14)


@pytest.mark.parametrize("loss", TWO_SIDED)
@pytest.mark.parametrize("rows", [30, 30_000])
def test_the_minimum_is_exact_off_the_grid(loss, rows):
    X, y, weights = deliveries(rows)
    orders = fl.Dataset(X, y)
    result = fl.sweep(orders, weights, "x1", loss, [100, 200])
    below, at, above = fl.grid(orders, weights, {"x1": result.best_value + np.array([-1e-9, 0, 1e-9])})
    assert fl.slope(orders, below, loss).left[1] < 0 < fl.slope(orders, above, loss).right[1]
    assert result.best_loss == approx(fl.evaluate(orders, at, loss), rel=1e-13)
    assert result.best_interval == (result.best_value, result.best_value)


@pytest.mark.parametrize("loss", CONVEX)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["x2", "intercept"])
def test_a_wide_table_sweeps_as_it_does_without_narrowing(loss, shape, name):
    X, y, weights = awkward(shape, 300, 9, np.random.default_rng(5))
    orders = fl.Dataset(X, y := divisible(y, loss))
    plain = fl.sweep(orders, weights, name, loss)
    with forcing.shortcuts():
        narrow = fl.sweep(orders, weights, name, loss, plain.values)
    values = [narrow.best_value, plain.best_value, plain.values[40]]
    ours, theirs, other = fl.grid(orders, weights, {name: values})
    assert_promised(narrow.best_loss, X, y, ours, loss)
    assert_promised(narrow.losses[40], X, y, other, loss)
    assert score_range(X, y, ours, loss)[0] <= score_range(X, y, theirs, loss)[1]


def test_a_crowded_cell_stays_accurate():
    orders = fl.Dataset(None, np.full(400_000, 0.1))
    result = fl.sweep(orders, [0], "intercept", "quantile:0.9", np.linspace(1, 2, 50), threads=1)
    assert result.losses == approx((1 - 0.9) * (result.values - 0.1), rel=1e-13)


@pytest.mark.parametrize(
    ("x", "y", "loss", "interval", "least"),
    [
        ([1] * 4, [10, 20, 40, 70], "mae", (20, 40), 20),
        ([-2] * 4, [10, 20, 40, 70], "mae", (-20, -10), 20),
        ([1] * 10, range(10), "quantile:0.9", (8, 9), 0.45),
        ([1] * 4, [10, 20, 40, 70], "huber:2", (22, 38), 38),
        ([1] * 4, [10, 20, 40, 70], "huber:1e-30", (20, 40), 2e-29),
        ([1] * 3, [10, 20, 70], "huber:1e-30", (20, 20), 2e-29),
        ([0, 1, 2], [10, 4, 6], "max", (-2, 8), 10),
        ([1, 1], [4, 6], "max", (5, 5), 1),
    ],
)
def test_flat_bottoms(build, x, y, loss, interval, least):
    for sample_weight in (None, np.ones(len(x))):
        result = fl.sweep(fl.Dataset(x, y, intercept=False, sample_weight=sample_weight), [100], "x0", loss)
        assert result.best_interval == approx(interval, rel=1e-13)
        assert result.best_loss == approx(least, rel=1e-13, abs=0)


@pytest.mark.parametrize("loss", CONVEX)
def test_along_a_column_of_zeros_every_value_is_best(loss):
    orders = fl.Dataset([0, 0, 0], [1, 2, 6])
    result = fl.sweep(orders, [7, 2], "x0", loss)
    assert (result.best_interval, result.best_value) == ((-math.inf, math.inf), 7)
    assert result.losses == approx(fl.evaluate(orders, [7, 2], loss), rel=1e-13)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_default_range_shows_the_minimum_and_the_current_weight(five, loss):
    result = fl.sweep(five, RULE | {"km": 40}, "km", loss)
    assert result.values[0] < result.best_value < 40 < result.values[-1]
    assert result.losses.max() > result.best_loss


@pytest.mark.parametrize(
    "loss", ["outside:1,2", "outside:0,0", "mae+9*outside:inf,1", "0.1*mse+outside:1,1+outside:3,inf"]
)
@pytest.mark.parametrize("shape", ["plain", "ties", "decimals", "heavy"])
@pytest.mark.parametrize("column", [0, 2])
def test_without_values_the_minimum_under_steps_is_exact(build, loss, shape, column):
    rng = np.random.default_rng(5)
    X, y, weights = awkward(shape, 3000, 2, rng)
    orders = fl.Dataset(X, y, sample_weight=rng.integers(1, 4, 3000))
    with forcing.small_blocks(1024):
        result = fl.sweep(orders, weights, orders.names[column], loss)
    x = np.column_stack([X, np.ones(3000)])[:, column]
    rest = X @ weights[:-1] + weights[-1] - y - weights[column] * x
    crossings = np.unique((np.c_[[-2, -1, 0, 1, 3]] - rest[x != 0]) / x[x != 0])
    values = [result.best_value, *result.best_interval, *crossings, *(crossings[1:] + crossings[:-1]) / 2]
    scores = fl.evaluate(orders, fl.grid(orders, weights, {orders.names[column]: values}), loss)
    assert scores[:3] == approx([result.best_loss] * 3, rel=1e-12)
    assert result.best_loss <= scores.min() * (1 + 1e-12)


@pytest.mark.parametrize(
    ("loss", "interval", "value"),
    [
        ("outside:1,20", (10, 11), 10.5),
        ("outside:inf,5", (25, math.inf), 25),
        ("late:5", (25, math.inf), 25),
        ("early:15+late:15", (15, 25), 20),
        ("early:15+outside:inf,7", (23, 25), 24),
    ],
)
def test_bottoms_at_no_loss(build, loss, interval, value):
    result = fl.sweep(fl.Dataset(None, [10, 12, 30]), [0], "intercept", loss)
    assert (result.best_interval, result.best_value, result.best_loss) == (interval, value, 0)


def test_outside_is_least_on_the_grid(five):
    result = fl.sweep(five, RULE, "km", "outside:2,2", [9, 3.5, 1, 2.5, 3])
    assert (result.best_value, result.best_loss, result.best_interval) == (3.5, 0.2, (2.5, 3.5))


@pytest.mark.parametrize("loss", CONVEX)
@pytest.mark.parametrize("shape", ["plain", "ties", "decimals", "exact", "repeated"])
@pytest.mark.parametrize("features", [0, 3, 9])
def test_slopes_match_the_reference(build, loss, shape, features):
    rng = np.random.default_rng(features)
    X, y, weights = awkward(shape, 130, features, rng)
    y = divisible(y, loss)
    for sample_weight in (None, rng.integers(0, 3, 130)):
        with forcing.small_blocks():
            result = fl.slope(fl.Dataset(X, y, sample_weight=sample_weight), weights, loss)
        left, right = fl.reference.slope(X, y, weights, loss, sample_weight=sample_weight)
        assert result.left == approx(left, rel=1e-11, abs=1e-12)
        assert result.right == approx(right, rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("loss", CONVEX)
def test_away_from_kinks_both_slopes_are_the_derivative(loss):
    X, y, weights = deliveries(50)
    orders = fl.Dataset(X, y)
    result = fl.slope(orders, weights, loss)
    rises = fl.evaluate(orders, weights + 1e-6 * np.eye(4), loss) - fl.evaluate(
        orders, weights - 1e-6 * np.eye(4), loss
    )
    assert result.left.tolist() == result.right.tolist()
    assert result.left == approx(rises / 2e-6, rel=1e-6, abs=1e-7)


def test_slopes_at_misses_of_exactly_zero(build):
    result = fl.slope(fl.Dataset(range(5), [5, 7, 9, 11, 40]), [2, 5], "mae")
    assert result.left == approx([-2, -1], rel=1e-15)
    assert result.right == approx([0.4, 0.6], rel=1e-15)


def test_outside_has_no_slope(five):
    with pytest.raises(ValueError, match="not convex"):
        fl.slope(five, RULE, "outside:5,10")


def test_a_slope_from_one_light_row_is_not_flat():
    orders = fl.Dataset([0, 0, 1], [0, 2, 100], sample_weight=[1, 1, 1e-30])
    assert fl.sweep(orders, [0, 1], "x0", "mae").best_interval == (99, 99)


@pytest.mark.parametrize(("loss", "interval"), [("early", (-math.inf, -3)), ("late", (5, math.inf))])
def test_a_one_sided_loss_beside_a_huge_feature(loss, interval):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 9, 12_000).astype(float)
    y = x + rng.integers(-4, 5, len(x))
    x[17] = 1e12
    found = fl.sweep(fl.Dataset(x, y, intercept=False), [1], "x0", loss)
    assert found.best_interval == interval
    assert found.best_loss == approx(np.maximum(y[x == 0] * (1 if loss == "late" else -1), 0).sum() / len(y))


@pytest.mark.parametrize(("loss", "tiny"), [("quantile:0.9", 1e-300), ("quantile:0.9", 5e-324), ("late:2", 5e-324)])
def test_a_vanishing_feature_gives_no_warning(loss, tiny):
    for seed in range(10):
        x, y = np.random.default_rng(seed).integers(-2, 9, (2, 15)) * [[1e9], [1.0]]
        x[3] = tiny
        found = fl.sweep(fl.Dataset(x, y), [0, 8], "x0", loss)
        assert found.best_loss <= found.losses.min() * (1 + 1e-12)
