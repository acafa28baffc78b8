"""Every figure in the tutorial's story."""

import numpy as np
import pytest
from pytest import approx

import fastloss as fl

from .examples import MINUTES, RULE

A, B = [2.5, 1.5, -0.5, 9.75], [4, 1.5, -0.5, 6.5]
FROZEN = {name: value for name, value in RULE.items() if name != "km"}

pytestmark = pytest.mark.usefixtures("build")


def test_two_sets_on_four_clean_orders(four):
    assert fl.residuals(four, A).tolist() == [1.25, 0.75, 0.25, -0.25]
    assert fl.residuals(four, B).tolist() == [-0.5, 0.5, 1.5, 2.5]
    result = fl.compare(four, A, B)
    assert (result.wins_a, result.wins_b, result.ties) == (2, 2, 0)
    assert result.losses == {"mse": (0.5625, 2.25), "mae": (0.625, 1.25), "max": (1.25, 2.5)}
    assert set(result.winners.values()) == {"a"}
    assert result.verdict == "Neither wins clearly: the gaps in mse and mae are within noise."


def test_the_signed_mean_is_no_loss():
    result = fl.compare(fl.Dataset(None, [10, 30]), [20], [21])
    assert (result.bias[0], result.losses["mae"][0]) == (0, 10)
    assert "not a loss" in str(result)


def test_a_parabola_and_a_v(four):
    w = np.linspace(0, 6, 61)
    assert fl.sweep(four, RULE, "km", "mse", w).losses == approx(7.5 * (w - 3) ** 2, abs=1e-12)
    assert fl.sweep(four, RULE, "km", "mae", w).losses == approx(2.5 * abs(w - 3), abs=1e-13)
    for loss, km, slopes in [
        ("mse", 1, (-30, -30)),
        ("mse", 3, (0, 0)),
        ("mae", -100, (-2.5, -2.5)),
        ("mae", 3, (-2.5, 2.5)),
        ("mae", 3.001, (2.5, 2.5)),
    ]:
        result = fl.slope(four, RULE | {"km": km}, loss)
        assert (result.left[0], result.right[0]) == slopes


def test_the_corrupted_record(five):
    sets = fl.grid(five, RULE, {"km": range(2, 8)})
    assert fl.evaluate(five, sets, "mse").tolist() == [265.2, 231.2, 210.8, 204, 210.8, 231.2]
    assert fl.evaluate(five, sets, "mae").tolist() == [9.2, 6.8, 8.4, 10, 11.6, 13.2]
    assert fl.residuals(five, sets[3]).tolist() == [2, 4, 6, 8, -30]


@pytest.mark.parametrize(("loss", "km", "least"), [("mse", 5, 204), ("mae", 3, 6.8)])
def test_one_bad_record_drags_mse_and_not_mae(five, loss, km, least):
    values = 2 + np.arange(25001) / 5000
    swept = fl.sweep(five, RULE, "km", loss, values)
    assert (values[swept.losses.argmin()], swept.best_value, swept.best_loss) == (km, km, least)
    assert fl.best(five, fl.grid(five, RULE, {"km": values}), loss).weights[0]["km"] == km
    assert dict(fl.fit(five, loss, fixed=FROZEN).weights) == RULE | {"km": km}


def test_who_carries_the_loss(five):
    whole = fl.explain(five, RULE, "mae")
    assert (whole.rows[0], whole.residuals[0], whole.shares.tolist()) == (4, -34, [1, 0, 0, 0, 0])
    assert (whole.early, whole.late) == (0, 0.2)
    most = fl.explain(five, RULE | {"km": 5}, "mse")
    assert most.rows.tolist() == [4, 3, 2, 1, 0]
    assert most.shares == approx(np.array([900, 64, 36, 16, 4]) / 1020, rel=1e-15)


def test_the_best_single_number():
    orders = fl.Dataset(None, MINUTES)
    assert fl.fit(orders, "mse").weights["intercept"] == approx(23.4, rel=1e-15)
    assert fl.fit(orders, "mae").weights["intercept"] == 20
    assert fl.sweep(fl.Dataset(None, MINUTES[:4]), [0], "intercept", "mae").best_interval == (12.5, 20)
