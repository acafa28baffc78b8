"""The plain tile, on every build, against the reference and other libraries."""

import numpy as np
import pytest
import scipy.special
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics

import fastloss as fl

from . import forcing
from .exact import assert_promised
from .examples import LOSSES, around, deliveries, divisible


def assert_like_reference(X, y, sets, loss, **options):
    scores = fl.evaluate(fl.Dataset(X, y, **options), sets, loss)
    expected = [fl.reference.evaluate(X.tolist(), y.tolist(), each, loss, **options) for each in sets.tolist()]
    np.testing.assert_allclose(scores, expected, rtol=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("weighted", [False, True])
def test_edges_of_strips_and_batches(build, loss, weighted):
    for rows in [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 607, 608, 609, 767, 768, 769, 1025]:
        X, y, weights = deliveries(rows, seed=rows)
        importance = np.arange(rows) % 5 + 0.5 if weighted else None
        assert_like_reference(X, y, around(weights, 5, 2), loss, sample_weight=importance)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_feature_count(build, loss):
    for features in range(71):
        X, y, weights = deliveries(19, features, seed=features)
        importance = np.arange(19) % 3 if features % 2 else None
        assert_like_reference(X, y, around(weights, 9, 2), loss, sample_weight=importance)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("features", [0, 1, 2, 3, 4, 5, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_score_does_not_depend_on_its_neighbours(build, loss, features, weighted):
    X, y, weights = deliveries(203, features)
    orders, sets = fl.Dataset(X, y, sample_weight=y**2 if weighted else None), around(weights, 19, 2)
    alone = [fl.evaluate(orders, each, loss) for each in sets]
    for count in range(1, 20):
        assert fl.evaluate(orders, sets[:count], loss).tolist() == alone[:count]


@pytest.mark.parametrize("loss", LOSSES)
def test_many_blocks_and_no_intercept(build, loss):
    X, y, weights = deliveries(500)
    with forcing.small_blocks(), forcing.shortcuts():
        assert_like_reference(X, y, around(weights[:-1], 4, 1), loss, intercept=False)


def test_no_weights_at_all_predict_zero():
    assert fl.evaluate(fl.Dataset(None, [3, -5], intercept=False), [], "mae") == 4


@pytest.mark.parametrize("loss", LOSSES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(data=st.data(), rows=st.integers(1, 40), features=st.integers(0, 6))
def test_generated_tables_keep_the_promise(build, loss, data, rows, features):
    numbers = st.one_of(st.integers(-9, 9).map(float), st.floats(-1e6, 1e6).filter(lambda v: abs(v) > 1e-30))
    X, y, weights = (
        data.draw(arrays(float, shape, elements=numbers)) for shape in [(rows, features), rows, features + 1]
    )
    y = divisible(y, loss)
    assert_promised(fl.evaluate(fl.Dataset(X, y), weights, loss), X, y, weights, loss)
    assert_promised(fl.reference.evaluate(X, y, weights, loss), X, y, weights, loss)


@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn_and_scipy(build, weighted):
    X, y, weights = deliveries(3000)
    importance = X[:, 0] if weighted else None
    orders, predicted = fl.Dataset(X, y, sample_weight=importance), X @ weights[:-1] + weights[-1]
    expected = {
        "mse": metrics.mean_squared_error(y, predicted, sample_weight=importance),
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=importance),
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=importance),
        "max": metrics.max_error(y, predicted),
        "quantile:0.9": metrics.mean_pinball_loss(y, predicted, alpha=0.9, sample_weight=importance),
        "huber:5": np.average(scipy.special.huber(5, predicted - y), weights=importance),
    }
    assert {loss: fl.evaluate(orders, weights, loss) for loss in expected} == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(fl.predict(orders, weights), predicted, rtol=1e-13)
    np.testing.assert_allclose(fl.residuals(orders, weights), predicted - y, atol=1e-13)


def test_a_miss_within_rounding_of_a_threshold_lies_on_it(build):
    # 1.1 * 10 - 6 is 5 plainly, and 5.000000000000001 with a fused multiply-add.
    orders = fl.Dataset([10] * 40, [6] * 40, intercept=False)
    assert fl.evaluate(orders, [[1.1]] * 9, "outside:5,10").tolist() == [0] * 9
    assert fl.evaluate(orders, [1.1 + 1e-14], "outside:5,10") == 1


def test_wide_tables_count_thresholds_alike(build):
    rng = np.random.default_rng(0)
    X, sets = rng.integers(0, 9, (500, 12)), rng.integers(-3, 4, (200, 13)) / 10
    y = rng.integers(-90, 90, 500) / 10
    tenths = (X @ (10 * sets[:, :-1]).round().T + (10 * sets[:, -1]).round()).T - (10 * y).round()
    expected = ((tenths > 50) | (tenths < -10)).mean(axis=1)
    assert fl.evaluate(fl.Dataset(X, y), sets, "outside:5,1").tolist() == expected.tolist()


def test_outside_counts_each_side_by_its_own_threshold():
    orders = fl.Dataset(None, [14, 15, 30, 31])  # misses of 6, 5, -10 and -11
    assert fl.evaluate(orders, [20], "outside:5,10") == 0.5
    assert fl.evaluate(orders, [20], "outside:inf,10") == 0.25


def test_overflow_gives_infinity_or_an_error(build):
    orders = fl.Dataset([[1e150, 1e150]] * 20, [1] * 20)
    assert fl.evaluate(orders, [1e100, 0, 0], "mse") == np.inf
    assert fl.evaluate(orders, [1e100, 0, 0], "mae") == pytest.approx(1e250)
    for loss in LOSSES:
        with pytest.raises(ValueError, match="overflow"):
            fl.evaluate(orders, [1e200, -1e200, 0], loss)


def test_rmse_survives_misses_too_small_to_square():
    orders = fl.Dataset([3e-150, 4e-150], [0, 0], intercept=False)
    assert fl.evaluate(orders, [1e-100], "rmse") == pytest.approx(12.5**0.5 * 1e-250, rel=1e-12, abs=0)


def test_the_reference_needs_no_numpy_types():
    assert fl.reference.evaluate([[1], [2]], [4, 7], [3], "mae", intercept=False) == 1
    with pytest.raises(ValueError, match="takes 2 weights"):
        fl.reference.evaluate([[1], [2]], [4, 7], [3], "mae")
