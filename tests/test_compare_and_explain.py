import math

import numpy as np
import pytest
import scipy.stats
from pytest import approx

import fastloss as fl

from . import forcing
from .examples import LOSSES, RULE, deliveries


def by_row(X, y, weights, loss):
    return np.array([fl.reference.evaluate([x], [target], weights, loss) for x, target in zip(X, y, strict=True)])


@pytest.mark.parametrize("block", [48, 4096])
def test_compare_matches_a_paired_test(build, block):
    X, y, a = deliveries(1100)
    b = a + 0.1
    with forcing.small_blocks(block):
        result = fl.compare(fl.Dataset(X, y), a, b, LOSSES)
    closer = by_row(X, y, a, "mae") < by_row(X, y, b, "mae")
    assert (result.wins_a, result.wins_b, result.ties) == (closer.sum(), (~closer).sum(), 0)
    assert result.bias == approx([np.mean(X @ w[:-1] + w[-1] - y) for w in (a, b)], rel=1e-12)
    assert result.stderr.keys() == set(LOSSES) - {"max", "rmse"}
    for loss in LOSSES:
        pair = [fl.reference.evaluate(X, y, each, loss) for each in (a, b)]
        assert result.losses[loss] == approx(pair, rel=1e-12)
        assert result.difference[loss] == approx(pair[0] - pair[1], rel=1e-9)
    for loss, error in result.stderr.items():
        assert error == approx(scipy.stats.sem(by_row(X, y, a, loss) - by_row(X, y, b, loss)), rel=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_weighted_errors_do_not_depend_on_the_weights_scale(scale):
    X, y, a = deliveries(700)
    share, gaps = X[:, 0] / X[:, 0].sum(), by_row(X, y, a, "mae") - by_row(X, y, a + 0.1, "mae")
    with forcing.small_blocks():
        result = fl.compare(fl.Dataset(X, y, sample_weight=X[:, 0] * scale), a, a + 0.1)
    assert result.stderr["mae"] == approx(
        np.linalg.norm(share * (gaps - share @ gaps)) * math.sqrt(700 / 699), rel=1e-12
    )
    assert result.wins_a == (gaps < 0).sum()


@pytest.mark.parametrize("unit", [2.0**-480, 2.0**480])
def test_errors_scale_with_the_units(unit):
    X, y, a = deliveries(100)
    plain, scaled = (fl.compare(fl.Dataset(X, y * u), a * u, (a + 1) * u) for u in (1, unit))
    assert scaled.stderr["mse"] == approx(plain.stderr["mse"] * unit * unit, rel=1e-12, abs=0)


def test_a_steady_difference_has_no_error():
    assert fl.compare(fl.Dataset(None, np.arange(5000.0)), [1e9], [2e9]).stderr["mae"] == 0


def test_misses_equal_within_rounding_tie(build):
    result = fl.compare(fl.Dataset([10] * 20, [6] * 20), [1.1, 0], [0, 1])
    assert result.ties == 20
    assert result.verdict == "A and B are level on every loss."


def test_five_orders_settle_nothing(five):
    result = fl.compare(five, RULE, RULE | {"km": 5})
    assert result.winners == {"mse": "b", "mae": "a", "max": "b"}
    assert all(text in str(result) for text in ("A, within noise", "B, on one order", "Neither wins clearly"))


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "max"])
@pytest.mark.parametrize("top", [1, 60, 10**9])
def test_explain_ranks_rows_by_their_weighted_loss(build, loss, top):
    X, y, weights = deliveries(300)
    importance = np.arange(300) % 3 + 1
    with forcing.small_blocks():
        result = fl.explain(fl.Dataset(X, y, sample_weight=importance), weights, loss, top=top)
    carried, misses = importance * by_row(X, y, weights, loss.replace("rmse", "mse")), X @ weights[:-1] + 8 - y
    assert result.rows.tolist() == np.argsort(-carried, kind="stable")[:top].tolist()
    assert result.shares == approx(carried[result.rows] / carried.sum(), rel=1e-10)
    assert result.residuals == approx(misses[result.rows], abs=1e-12)
    assert result.actual.tolist() == y[result.rows].tolist()
    assert result.loss == approx(fl.reference.evaluate(X, y, weights, loss, sample_weight=importance), rel=1e-12)
    assert (result.early, result.late) == approx(
        [np.average(side, weights=importance) for side in (misses > 0, misses < 0)]
    )


def test_the_largest_misses_split_the_whole(build):
    with forcing.small_blocks():
        result = fl.explain(fl.Dataset(None, [1, -9, 2] + [0] * 100 + [9, 9, 9]), [0], "max", top=5)
    assert (result.rows.tolist(), result.shares.tolist()) == ([1, 103, 104, 105, 2], [0.25] * 4 + [0])


def test_rows_are_numbered_before_any_drop():
    orders = fl.Dataset(None, [np.nan, 1, np.nan, 50, 2], missing="drop")
    assert fl.explain(orders, [0], "mse").rows.tolist() == [3, 4, 1]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_perfect_fit_has_no_shares(build, loss):
    result = fl.explain(fl.Dataset([10, 30], [11, 33]), [1.1, 0], loss)
    assert (result.shares.tolist(), result.early, result.late) == ([0, 0], 0, 0)
