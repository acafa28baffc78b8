"""Names, sums, and what is derived from a loss's table."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import mean_absolute_percentage_error

import fastloss as fl
from fastloss import kernel
from fastloss.engine.block import Block, new_strips
from fastloss.losses import FAMILIES, Family, Kind, Segment, Shape, parse_loss

from . import exact, forcing
from .examples import LOSSES, around, deliveries

MISSES = [-20, -15, -5, -1, 0, 2, 5, 9]


@pytest.mark.parametrize(
    ("loss", "values"),
    [
        ("early", [0, 0, 0, 0, 0, 2, 5, 9]),
        ("early:5", [0, 0, 0, 0, 0, 0, 0, 4]),
        ("late", [20, 15, 5, 1, 0, 0, 0, 0]),
        ("late:15", [5, 0, 0, 0, 0, 0, 0, 0]),
        ("early+4*late+50*outside:inf,15", [130, 60, 20, 4, 0, 2, 5, 9]),
        (" Early + 4e+0 * LATE:+5 ", [60, 40, 0, 0, 0, 2, 5, 9]),
        ("2*outside:2,5+outside:5,1+outside:0,inf", [3, 3, 1, 0, 0, 1, 3, 4]),
        ("mse+2*huber:1+4*expectile:0.25", [839, 479, 59, 3, 0, 19, 109, 341]),
        ("outside:inf,inf", [0] * 8),
    ],
)
def test_the_loss_of_each_miss(build, loss, values):
    orders = fl.Dataset(None, [0])
    assert fl.evaluate(orders, np.c_[MISSES], loss).tolist() == values
    assert [fl.evaluate(orders, [miss], loss) for miss in MISSES] == values
    assert [fl.reference.evaluate([[]], [0], [miss], loss) for miss in MISSES] == values


def test_a_miss_on_a_threshold_costs_exactly_nothing(build):
    for factor in np.arange(1, 50) / 7:
        scores = fl.evaluate(fl.Dataset(None, [0]), [[-0.3], [1.1]], f"{factor}*late:0.3+{factor}*early:1.1")
        assert scores.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("late:-1", "threshold of 0 or more"),
        ("early:inf", "threshold of 0 or more"),
        ("early:1,2", "threshold"),
        ("mae+rmse", "'rmse' stands alone"),
        ("2*max", "'max' stands alone"),
        ("mape+mae", "'mape' stands alone"),
        ("0*mae", "above 0"),
        ("-1*mae", "above 0"),
        ("nan*mae", "above 0"),
        ("2*3*mae", "a factor stands before"),
        ("late*4", "a factor stands before"),
        ("mae+", "unknown loss '' in 'mae\\+'"),
        ("mae-late", "unknown loss"),
        ("+".join(["mae"] * 17), "at most 16"),
    ],
)
def test_a_bad_name_is_explained(five, loss, message):
    with pytest.raises(ValueError, match=message):
        fl.evaluate(five, [0] * 4, loss)


def test_sixteen_summands(build):
    X, y, weights = deliveries(300)
    loss = "+".join(f"{k + 1}*{name}" for k in range(4) for name in (f"late:{k}", f"early:{k}", f"huber:{k + 1}"))
    loss += "".join(f"+{k + 1}*outside:{k},{2 * k}" for k in range(4))
    exact.assert_promised(fl.evaluate(fl.Dataset(X, y), weights, loss), X, y, weights, loss)


def test_what_follows_from_the_table():
    assert parse_loss("early+late").shape is parse_loss("2*quantile:0.5").shape is Shape.ABSOLUTE
    assert parse_loss("0.3*huber:5+0.7*mse").of_kind(Kind.KINK) == ()
    assert parse_loss("huber:2+late:7+outside:3,inf").breakpoints == (-7, -2, 2, 3)
    assert (parse_loss("mae+outside:inf,inf").is_convex, parse_loss("mae+outside:inf,1").is_convex) == (True, False)
    assert parse_loss("early+4*late+6*late:5").steepness(1) == 10


@pytest.mark.parametrize("name", [name for name in LOSSES if parse_loss(name).shape is not Shape.GENERAL])
def test_each_special_copy_agrees_with_the_general_one(build, name):
    X, y, weights = deliveries(500)
    block, sets = fl.Dataset(X, y, sample_weight=X[:, 0]).block, around(weights, 13, 1)
    special, general = replace(parse_loss(name), is_mean=True), replace(parse_loss(name), is_mean=True)
    vars(general)["_special"] = Shape.GENERAL, 0, 0
    assert special.packed != general.packed

    def folded(loss):
        kept = new_strips(516, 5)
        moments, count = kernel.active.fold(block, loss, weights, np.full(4, 0.01), kept)
        return np.append(moments, Block(kept, count, True).to_rows())

    for run in (
        lambda loss: kernel.active.score(block, sets, loss),
        lambda loss: kernel.active.tangent(block, sets, loss, False),
        folded,
    ):
        assert run(special) == approx(run(general), rel=1e-12)


def test_a_table_that_is_not_convex_apart_from_steps_is_refused(five, monkeypatch):
    capped = [Segment(0, slope=1), Segment(5, value=5)]
    monkeypatch.setitem(FAMILIES, "capped", Family("capped", lambda: (capped, capped)))
    with pytest.raises(ValueError, match="not convex apart from steps"):
        fl.evaluate(five, [0] * 4, "capped")


def test_the_exact_scores_do_not_guess_at_a_name():
    with pytest.raises(KeyError):
        exact.score_range([[1]], [1], [1, 1], "insensitive:0.5")


@pytest.mark.parametrize("weighted", [False, True])
def test_mape_is_scikit_learns(build, weighted):
    X, y, weights = deliveries(3000)
    y, importance = y - 20, X[:, 0] if weighted else None
    expected = mean_absolute_percentage_error(y, X @ weights[:-1] + weights[-1], sample_weight=importance)
    assert fl.evaluate(fl.Dataset(X, y, sample_weight=importance), weights, "mape") == approx(expected, rel=1e-12)


@pytest.mark.parametrize("opener", [fl.read, fl.stream])
@pytest.mark.parametrize(
    "ask",
    [
        lambda orders: fl.evaluate(orders, [0, 0], "mape"),
        lambda orders: fl.best(orders, np.zeros((9000, 2)), ["mae", "mape"]),
        lambda orders: fl.sweep(orders, [0, 0], "km", "mape", range(50)),
        lambda orders: fl.slope(orders, [0, 0], "mape"),
        lambda orders: fl.compare(orders, [0, 0], [0, 0], "mape"),
        lambda orders: fl.explain(orders, [0, 0], "mape"),
        lambda orders: fl.fit(orders, "mape"),
    ],
)
def test_mape_names_the_row_whose_target_is_zero(opener, ask):
    minutes, importance = np.ones(500), np.ones(500)
    minutes[[3, 7, 321, 400]], importance[7] = [math.nan, 0, 0, 0], 0
    table = {"km": np.arange(500), "minutes": minutes, "n": importance}
    with forcing.small_blocks(), pytest.raises(ValueError, match="row 321: column 'minutes' is 0, which mape"):
        ask(opener(table, "minutes", sample_weight="n", missing="drop"))
