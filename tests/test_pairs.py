"""The tile that takes two rows at a time, which many sets get under a loss with one kink at zero."""

import numpy as np
import pytest

import fastloss as fl

from .exact import assert_promised
from .examples import SHAPES, around, awkward, deliveries, divisible

PAIRED = ["mae", "quantile:0.9", "quantile:0.05", "early+4*late", "mape"]


def one_by_one(orders, sets, loss):
    return np.array([fl.evaluate(orders, each, loss) for each in sets])


@pytest.mark.parametrize("loss", PAIRED)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_width_and_edge_agrees_with_the_plain_tile(build, loss, weighted):
    for features, rows in enumerate([128, 129, 143, 768, 769, 783, 1600, 500, 333, 640, 200, 257, 400, 999, 1024, 300]):
        X, y, weights = deliveries(rows, features, seed=rows)
        orders = fl.Dataset(X, y, sample_weight=np.arange(rows) % 5 + 0.5 if weighted else None)
        sets = around(weights, 40 + features, 2)
        np.testing.assert_allclose(fl.evaluate(orders, sets, loss), one_by_one(orders, sets, loss), rtol=1e-12)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9"])
def test_ordinary_sets_really_go_by_pairs(build, loss):
    X, y, weights = deliveries(800)
    orders, sets = fl.Dataset(X, y), around(weights, 64, 2)
    assert (fl.evaluate(orders, sets, loss) != one_by_one(orders, sets, loss)).any()  # in the last digits


@pytest.mark.parametrize("loss", PAIRED)
@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_tables_keep_the_promise(build, shape, loss):
    rng = np.random.default_rng(SHAPES.index(shape))
    X, y, weights = awkward(shape, 144, 3, rng)
    y, sets = divisible(y, loss), weights * (1 + rng.normal(size=(48, 4)) * np.logspace(-17, 0, 48)[:, None])
    for importance in (None, np.exp(rng.uniform(-300, 0, 144))):
        orders = fl.Dataset(X, y, sample_weight=importance)
        scores, plain = fl.evaluate(orders, sets, loss), one_by_one(orders, sets, loss)
        worst = (abs(scores - plain) / (plain + 1e-300)).argmax()
        assert_promised(scores[worst], X, y, sets[worst], loss, importance)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9"])
def test_a_huge_row_does_not_swallow_the_miss_of_its_partner(build, loss):
    X, y = np.full((160, 1), 0.1), np.full(160, 0.7)
    X[0], y[0] = 2.0**60, 2.0**61
    sets = np.tile([2.0, 0.0], (48, 1))
    expected = 0.5 * 159 / 160 * (1 if loss == "mae" else 0.9)
    np.testing.assert_allclose(fl.evaluate(fl.Dataset(X, y), sets, loss), expected, rtol=1e-13)


def test_rows_whose_sum_overflows(build):
    X = np.column_stack([np.full(160, 1.5e308), np.arange(160)])
    sets = np.column_stack([np.zeros(48), np.ones(48), np.arange(48)])
    assert fl.evaluate(fl.Dataset(X, X[:, 1]), sets, "mae").tolist() == list(range(48))


def test_a_row_weight_does_not_make_its_row_underflow(build):
    X, importance = np.full((161, 1), 1e-200), np.append(np.full(160, 1e-150), 1)
    X[-1] = 0
    orders = fl.Dataset(X, X[:, 0] * 1e200, sample_weight=importance)
    np.testing.assert_allclose(fl.evaluate(orders, [[3e200, 0]] * 48, "quantile:0.75"), 80e-150, rtol=1e-12)


@pytest.mark.parametrize("loss", PAIRED)
def test_a_perfect_set_scores_zero(build, loss):
    X, _, weights = deliveries(1000)
    y, sets = fl.predict(fl.Dataset(X, X[:, 0]), weights), np.vstack([around(weights, 50, 2), weights])
    assert fl.evaluate(fl.Dataset(X, y), sets, loss)[-1] == 0


@pytest.mark.parametrize("count", [6144, 6145, 6160, 12_290])
def test_equal_sets_get_equal_scores_in_every_batch(build, count):
    X, y, weights = deliveries(500)
    sets = np.resize(around(weights, 7, 2), (count, 4))
    scores = fl.evaluate(fl.Dataset(X, y), sets, "quantile:0.9")
    assert scores[7:].tolist() == scores[:-7].tolist()
