"""Fits within bounds, against HiGHS and SciPy's bounded least squares."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize
from sklearn.base import clone

import fastloss as fl
from fastloss.losses import parse_loss
from fastloss.sklearn import Regressor
from fastloss.solvers import pivoting
from fastloss.solvers.bounds import Bounds
from fastloss.solvers.certificate import certify
from fastloss.solvers.dual import Dual, Proposal

from . import bounded, campaign, coded, forcing
from .examples import CONVEX, deliveries
from .rivals import rival_weights
from .test_cli import DAYS, run, run_json

INF = np.inf
LINEAR = [name for name in CONVEX if not parse_loss(name).is_curved]


def zones(rows, count, seed=0):
    """Whole minutes, so that rows tie; a rare baseline; and a slope by level. Gives the orders and their table."""
    rng = np.random.default_rng(seed)
    X, levels = rng.integers(0, 6, (rows, 2)) + 0.0, coded.draw_category("rare baseline", count, rows, rng)
    categories, slopes = [(count, levels)], [(3, rng.integers(3, size=rows), rng.gamma(2, 1, rows).round())]
    table, sample_weight = coded.expanded(X, categories, slopes=slopes), rng.integers(1, 4, rows) + 0.0
    y = (table @ rng.normal(0, 2, table.shape[1]) + 90 + rng.exponential(2, rows)).round()
    return coded.as_codes(X, categories, y, sample_weight, slopes), (table, y, sample_weight)


def signs(orders):
    """Every weight but the intercept is at least 0."""
    return np.array([[0] * (len(orders.names) - 1) + [-INF], [INF] * len(orders.names)])


@pytest.mark.parametrize("loss", LINEAR)
@pytest.mark.parametrize(("rows", "levels"), [(300, 12), (5000, 150)])
def test_levels_match_highs(loss, rows, levels):
    orders, (X, y, sample_weight) = zones(rows, levels)
    bounds = signs(orders)
    bounds[:, -1] = 80, 85
    found = bounded.fit_within(orders, loss, bounds)[0]
    theirs = fl.evaluate(orders, rival_weights(X, y, loss, sample_weight, bounds), loss)
    assert found.loss == approx(theirs, rel=1e-9, abs=1e-12)
    assert found.gap <= 1e-11 * max(found.loss, 1)


@pytest.mark.parametrize("loss", ["mse", "rmse"])
def test_least_squares_match_lsq_linear(loss):
    orders, (X, y, sample_weight) = zones(3000, 20)
    bounds, roots = signs(orders), np.sqrt(sample_weight)
    bounds[1, :5] = 0.5
    table = np.column_stack([X, np.ones(len(y))]) * roots[:, None]
    theirs = optimize.lsq_linear(table, y * roots, tuple(bounds), "bvls", 1e-14).x
    found = bounded.fit_within(orders, loss, bounds)[0]
    assert found.loss == approx(fl.evaluate(orders, theirs, loss), rel=1e-12)
    assert len(found.at_bound) > 3


@pytest.mark.parametrize("loss", CONVEX)
def test_one_active_bound_is_that_weight_frozen(loss):
    X, y, _ = deliveries(20_000)
    orders = fl.Dataset(X, y)
    frozen = {"intercept": 8} if parse_loss(loss).is_one_sided else {}
    found = fl.fit(orders, loss, bounds={"x0": (30.1, None), "x1": (-1e300, 1e300)}, fixed=frozen)
    assert found.loss == approx(fl.fit(orders, loss, fixed=frozen | {"x0": 30.1}).loss, rel=1e-12, abs=1e-12)
    if found.loss > 1e-9:
        assert (found.weights["x0"], found.at_bound) == (30.1, ("x0",))


def test_bounds_that_are_not_met_change_nothing():
    orders = fl.Dataset(*deliveries(500)[:2])
    found = fl.fit(orders, "mae", bounds={"*": (-100, 100)})
    assert (list(found.weights.values()), found.at_bound) == (list(fl.fit(orders, "mae").weights.values()), ())


@pytest.mark.parametrize("loss", ["mse", "mae", "max", "huber:1"])
def test_every_weight_on_a_bound(loss):
    orders = fl.Dataset([[1.0], [2], [3]], [5, 7, 9])
    found = fl.fit(orders, loss, bounds={"*": (0, 1)})
    assert (dict(found.weights), found.at_bound) == ({"x0": 1, "intercept": 1}, ("x0", "intercept"))
    # Both are outside at first, and then the slope makes up for the intercept.
    assert fl.fit(orders, loss, bounds={"x0": (2.5, None), "intercept": (None, -10)}).at_bound == ("intercept",)


def test_bounds_tell_collinear_columns_apart():
    x = np.arange(20.0)
    orders = fl.Dataset(np.column_stack([x, x]), 3 * x + np.sin(x))
    shared = fl.fit(orders, "mae", bounds={"x*": (0, 2)})
    assert shared.loss == approx(fl.fit(orders, "mae").loss, rel=1e-12)
    assert shared.undetermined == ("x0", "x1")
    pressed = fl.fit(orders, "mae", bounds={"x*": (0, 1)})
    assert (pressed.at_bound, pressed.undetermined) == (("x0", "x1"), ())


@pytest.mark.parametrize("first", [kind + at for kind in (0, campaign.CODED, campaign.SLOPED) for at in (0, 30)])
def test_the_first_cases_of_the_campaign(first):
    assert max(map(bounded.run_small, range(first, first + 30))) > 1


@pytest.mark.parametrize(
    ("seed", "loss"),
    [
        (5, "mae"),
        (14, "max"),
        (24, "huber:5"),
        pytest.param(2007, "mape", id="nested levels went round in circles"),
        pytest.param(2014, "0.5*huber:2+0.1*mse+3*late:1", id="levels were freed a few at a time"),
    ],
)
def test_realistic_tables(seed, loss):
    assert bounded.run_realistic(seed, loss) <= 12


@pytest.mark.parametrize(
    "settings",
    [
        {"_QUICK_ROUNDS": 1},
        {"_QUICK_ROUNDS": INF, "_PATIENCE_WITH_ALL": 0},
        {"_QUICK_ROUNDS": INF, "_PATIENCE_WITH_ALL": 0, "_PATIENCE_WITH_SOME": 0},
    ],
    ids=["walls", "some at a time", "one at a time"],
)
@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:1"])
def test_each_way_out_of_a_stall_reaches_the_minimum(settings, loss, monkeypatch):
    orders = zones(400, 15)[0]
    expected = bounded.fit_within(orders, loss, signs(orders))[0].loss
    for name, value in settings.items():
        monkeypatch.setattr(pivoting, name, value)
    found, rounds = bounded.fit_within(orders, loss, signs(orders))
    assert found.loss == approx(expected, rel=1e-12)
    assert rounds <= 4 or settings["_QUICK_ROUNDS"] == INF


def test_a_target_that_outweighs_the_rest_under_mape_gives_no_unproved_fit():
    """Weights of zero score 1 here, and an intercept of 1 scores less."""
    rng = np.random.default_rng(130_006)
    case = campaign.make_case(rng, 130_006, True, 700)
    with pytest.raises(ValueError, match="could not reach the minimum of 'mape'"), forcing.shortcuts():
        bounded.fit_within(case.orders, case.loss, bounded.draw_bounds(rng, case.weights, case.steps))
    assert fl.evaluate(case.orders, np.eye(len(case.weights))[-1], "mape") < 1


def test_walls_settle_the_largest_miss_in_a_few_rounds(monkeypatch):
    rng = np.random.default_rng(0)
    zone, km = rng.integers(300, size=1500), rng.gamma(2, 2, 1500)
    frame = {"zone": zone, "km": km, "minutes": (3 + rng.normal(size=300)[zone]) * km + rng.normal(0, 2, 1500)}
    orders = fl.read(frame, "minutes", ["km:zone"], categorical=["zone"])
    bounds = np.sort(rng.normal(3, 2, (2, len(orders.names))), axis=0)
    expected = bounded.fit_within(orders, "max", bounds)[0].loss
    monkeypatch.setattr(pivoting, "_QUICK_ROUNDS_UNDER_MAX", 1)
    found, rounds = bounded.fit_within(orders, "max", bounds)
    assert found.loss == approx(expected, rel=1e-12)
    assert rounds == 2


@pytest.mark.parametrize("first", [120, campaign.CODED, campaign.SLOPED])
def test_walls_under_max_on_awkward_tables(first, monkeypatch):
    """In seed 137 they fling two collinear weights apart."""
    monkeypatch.setattr(pivoting, "_QUICK_ROUNDS_UNDER_MAX", 1)
    monkeypatch.setattr(campaign, "CONVEX", ["max"])
    assert max(bounded.run_small(seed) for seed in range(first, first + 40)) > 1


def test_the_certificate_takes_only_a_slope_that_presses_on_a_bound():
    orders, weights = fl.Dataset(np.empty((3, 0)), [4.0, 5, 6]), np.array([2.0])

    def gap(low, high):
        bounds, proposal = Bounds(np.array([low]), np.array([high])), Proposal(weights, Dual(weights))
        return certify(orders, parse_loss("mae"), np.arange(1), proposal, INF, 1, bounds=bounds).gap

    assert gap(-INF, 2) < 1e-12
    assert gap(2, INF) is None
    assert gap(-INF, 2 + 1e-9) is None
    with pytest.raises(ValueError, match="outside"):
        gap(-INF, 1)


def test_streams_and_dask(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"km": rng.gamma(2, 2, 9000), "zone": rng.choice(list("abcdef"), 9000)})
    frame["y"] = frame.km - 3 * (frame.zone > "c") + rng.normal(size=9000)
    frame.to_parquet(path := tmp_path / "orders.parquet", row_group_size=2000)
    sources = fl.read(frame, "y", categorical=["zone"]), fl.stream(path, "y", categorical=["zone"])
    sources += (fl.stream(dask.from_pandas(frame, npartitions=3), "y", categorical=["zone"]),)
    loaded, *others = (fl.fit(each, "mae", bounds={"zone=*": (0, None)}) for each in sources)
    assert loaded.at_bound == ("zone=d", "zone=e", "zone=f")
    assert [(each.loss, each.at_bound) for each in others] == [(approx(loaded.loss, rel=1e-12), loaded.at_bound)] * 2


def test_a_weight_on_a_bound_has_no_interval_and_may_be_dominant():
    X, y, _ = deliveries(2000)
    X[7, 0] *= 1e4
    orders = fl.Dataset(X, y)
    found = fl.fit(orders, "mse", bounds={"x0": (0.01, None)}, intervals=0.95)
    assert found.no_interval == {"x0": "on a bound"}
    assert found.stderr == approx(fl.fit(orders, "mse", fixed={"x0": 0.01}, intervals=0.95).stderr)
    assert found.dominant == {"x0": (7,)}
    assert "On a bound: x0." in str(found)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bounds": {"x0": (2, 1)}}, ValueError, "no value of 'x0' is both at least 2 and at most 1"),
        ({"bounds": {"x*": (0, None), "x1": (None, -1)}}, ValueError, "no value of 'x1'"),
        ({"bounds": {"x0": (INF, None)}}, ValueError, "no value of 'x0'"),
        ({"bounds": {"x*": (0, 1)}, "fixed": {"x2": 3}}, ValueError, "'x2' is frozen at 3, outside"),
        ({"bounds": {"km": (0, 1)}}, ValueError, "no weight called 'km'"),
        ({"bounds": {"item_*": (0, 1)}}, ValueError, "no weight matches"),
        ({"bounds": {"x0": (np.nan, 1)}}, ValueError, "a bound of 'x0' must be a number"),
        ({"bounds": {"x0": ("0", 1)}}, TypeError, "a bound of 'x0' must be a number"),
        ({"bounds": {"x0": 0}}, TypeError, "must be a pair"),
        ({"bounds": (0, None)}, TypeError, "bounds must map"),
        ({"bounds": {"x0": (1e300, None)}}, ValueError, "overflow"),
    ],
)
def test_bad_bounds(options, error, message):
    with pytest.raises(error, match=message):
        fl.fit(fl.Dataset(*deliveries(20)[:2]), "mae", **options)


def test_the_command_line(write):
    command = ["fit", write(DAYS), "--target", "minutes", "--categorical", "day", "--loss", "mae"]
    found = run_json(*command, "--bound", "day=*>=0,km>=1", "--bound", "km<=2", "--bound", "0<=intercept<=50")
    assert (found["weights"]["km"], found["weights"]["day=Thu"], found["at_bound"]) == (2, 0, ["km", "day=Thu"])
    for bound, message in [("km>0", "write 'NAME>=NUMBER'"), ("km>=x", "not a number"), ("day>=0", "for each level")]:
        with pytest.raises(SystemExit, match=message):
            run(*command, "--bound", bound)


def test_the_estimator():
    X, y, _ = deliveries(200)
    model = clone(Regressor(bounds={"x*": (0, None)})).fit(X * [1, -1, 1], y)
    theirs = optimize.nnls((X - X.mean(axis=0)) * [1, -1, 1], y - y.mean())[0]
    assert model.coef_ == approx(theirs)
    assert model.coef_[1] == 0
