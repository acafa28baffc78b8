import numpy as np
import pytest
from pytest import approx

import fastloss as fl
from fastloss import kernel
from fastloss.solvers import interior

from . import forcing
from .exact import score_range
from .examples import ABSOLUTE, CONVEX, RULE, SHAPES, awkward, deliveries, divisible
from .rivals import plain_score, rival_weights

HARD = [*CONVEX, "quantile:0.01", "quantile:0.99", "expectile:0.01", "huber:0.01"]


@pytest.mark.parametrize("loss", HARD)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_no_worse_than_highs_or_scipy(loss, shape, weighted):
    rng = np.random.default_rng(HARD.index(loss))
    X, y, _ = awkward(shape, 330, 2, rng)
    y, importance = divisible(y, loss), rng.integers(0, 5, 330) if weighted else None
    orders = fl.Dataset(X, y, sample_weight=importance)
    theirs = score_range(X, y, rival_weights(X, y, loss, importance), loss, importance)[1]
    with forcing.shortcuts():
        folded = fl.fit(orders, loss)
    for result in (fl.fit(orders, loss), folded):
        low, high = score_range(X, y, np.asarray(result.weights), loss, importance)
        assert low <= result.loss <= high
        assert low <= theirs * (1 + 1e-10)
        assert 0 <= result.loss - result.gap <= theirs


@pytest.mark.parametrize("loss", ["mae", "quantile:0.01", "quantile:0.99", "huber:0.5", "early:1+3*late+0.1*mse"])
@pytest.mark.parametrize("shape", SHAPES)
def test_folding_reaches_what_the_interior_point_method_does_on_all_rows(loss, shape):
    X, y, _ = awkward(shape, 60_000, 3, np.random.default_rng(1))
    orders = fl.Dataset(X, y)
    with forcing.only("direct"):
        value, rounding = plain_score(X, y, np.asarray(fl.fit(orders, loss).weights), loss, None)
    for ways in (forcing.WAYS, forcing.WAYS[1:]):
        with forcing.only(*ways):
            folded = fl.fit(orders, loss)
        assert folded.loss == approx(value, rel=1e-12, abs=2 * rounding)
        assert folded.gap <= 1e-12 * value + 4 * rounding


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:1", "early+4*late+6*late:5"])
@pytest.mark.parametrize("way", forcing.WAYS)
def test_each_way_serves_alone(way, loss):
    X, y, _ = deliveries(100_000)
    with forcing.only(way):
        assert_slopes_balance(fl.Dataset(X, y), loss)


def assert_slopes_balance(orders, loss):
    result = fl.fit(orders, loss)
    slopes = fl.slope(orders, result.weights, loss)
    assert (slopes.left < 1e-10).all()
    assert (slopes.right > -1e-10).all()
    assert result.loss == fl.evaluate(orders, result.weights, loss)
    assert result.gap <= 1e-11 * result.loss
    assert result.undetermined == ()
    return result


@pytest.mark.parametrize("loss", CONVEX)
def test_every_build_finds_the_same_minimum(build, loss):
    orders = fl.Dataset(*deliveries(20_000, 6)[:2])
    ours = assert_slopes_balance(orders, loss)
    kernel.use(kernel.runnable()[kernel.runnable().index(build) - 1])
    theirs = fl.fit(orders, loss)
    assert ours.loss == approx(theirs.loss, rel=1e-13)
    assert np.asarray(ours.weights) == approx(np.asarray(theirs.weights), rel=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-8, 1e120])
def test_misses_of_exactly_zero_in_any_units(unit):
    result = fl.fit(fl.Dataset(range(5), np.array([5, 7, 9, 11, 40]) * unit), "mae")
    assert [*result.weights.values(), result.loss] == approx([2 * unit, 5 * unit, 5.4 * unit], rel=1e-14, abs=0)


@pytest.mark.parametrize("loss", CONVEX)
def test_units_of_the_features_do_not_matter(loss):
    X, y, _ = deliveries(500)
    units = np.array([1e-90, 1e7, 1e100])
    plain, scaled = (np.asarray(fl.fit(fl.Dataset(X * each, y), loss).weights) for each in (1, units))
    assert scaled * [*units, 1] == approx(plain, rel=1e-9)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:2"])
@pytest.mark.parametrize("rows", [200, 40_000])
def test_how_wild_an_outlier_is_does_not_matter(loss, rows):
    X, y, _ = deliveries(rows)
    fits = []
    for y[7] in (1e4, 1e15, 1e100):
        fits.append(np.asarray(fl.fit(fl.Dataset(X, y), loss).weights))
    assert fits[1] == approx(fits[0], rel=1e-10)
    assert fits[2] == approx(fits[0], rel=1e-10)


def test_where_no_single_weight_can_improve():
    orders = fl.Dataset([10, 11, 12], [20, 22, 24])
    assert fl.sweep(orders, [0, 22], "x0", "mae").best_loss == approx(4 / 3)
    assert fl.fit(orders, "mae").loss == approx(0, abs=1e-14)


def test_collinear_columns_give_a_minimiser_and_say_so():
    X = np.column_stack([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
    orders = fl.Dataset(X, [20, 22, 30, 31, 35, 36], ["weekday", "weekend"])
    result = fl.fit(orders, "mae")
    assert fl.predict(orders, result.weights).tolist() == [22] * 3 + [35] * 3
    assert (result.loss, result.undetermined) == (2.5, ("weekday", "weekend", "intercept"))
    assert "Not determined" in str(result)


@pytest.mark.parametrize("loss", CONVEX)
def test_only_tangled_weights_are_undetermined(loss):
    X, y, _ = deliveries(3000)
    start, span = 1.7e9 + (1000 * X[:, 0]).round(), (60 * X[:, 1]).round()
    columns = {"start": start, "end": start + span, "span": span, "km": X[:, 2], "zero": 0 * y}
    result = fl.fit(fl.Dataset(columns, y), loss)
    assert result.undetermined == ("start", "end", "span", "zero")
    assert result.loss == approx(fl.fit(fl.Dataset(columns, y, ["start", "span", "km"]), loss).loss, rel=1e-7)


@pytest.mark.parametrize("loss", CONVEX)
def test_fewer_rows_than_weights(loss):
    X, y, _ = deliveries(3, 8)
    result = fl.fit(fl.Dataset(X, y), loss)
    assert result.loss < 1e-12
    assert len(result.undetermined) == 9


@pytest.mark.parametrize("loss", CONVEX)
def test_timestamp_sized_features(loss):
    result = fl.fit(fl.Dataset(1.6e12 + 60_000 * np.arange(6), 10 + 3 * np.arange(6)), loss)
    assert result.weights["x0"] == approx(5e-5, rel=1e-8)
    assert result.loss < 1e-7


def test_massive_ties():
    i = np.arange(210_000)
    result = fl.fit(fl.Dataset(i % 100, 5 + 2 * (i % 100) + 50 * (i % 7 == 0)), "mae")
    assert [*result.weights.values(), result.loss] == [2, 5, 50 / 7]


@pytest.mark.parametrize("sample_weight", [None, [1] * 4])
def test_tied_medians(sample_weight):
    result = fl.fit(fl.Dataset(None, [10, 20, 40, 70], sample_weight=sample_weight), "mae")
    assert result.loss == 20
    assert 20 <= result.weights["intercept"] <= 40


@pytest.mark.parametrize("loss", ABSOLUTE)
@pytest.mark.parametrize("frozen", [["x1"], ["intercept"], [f"x{j}" for j in range(1, 12)]])
def test_freezing_is_moving_into_the_target(loss, frozen):
    X, y, _ = deliveries(400, 12)
    result = fl.fit(fl.Dataset(X, y), loss, fixed=dict.fromkeys(frozen, 1.25))
    is_free = np.array([f"x{j}" not in frozen for j in range(12)])
    rest = y - 1.25 * (X[:, ~is_free].sum(axis=1) + ("intercept" in frozen))
    expected = fl.fit(fl.Dataset(X[:, is_free], rest, intercept="intercept" not in frozen), loss)
    assert result.loss == approx(expected.loss, rel=1e-12)
    assert {result.weights[name] for name in frozen} == {1.25}


def test_with_everything_frozen_it_only_scores(five):
    result = fl.fit(five, "mae", fixed=RULE)
    assert (dict(result.weights), result.loss, result.gap) == (RULE, 6.8, 0)


@pytest.mark.parametrize("loss", ABSOLUTE)
def test_a_target_of_zeros(loss):
    result = fl.fit(fl.Dataset(deliveries(50)[0], np.zeros(50)), loss)
    assert (list(result.weights.values()), result.loss) == ([0] * 4, 0)


def test_refusals(five, monkeypatch):
    with pytest.raises(ValueError, match="not convex"):
        fl.fit(five, "outside:5,10")
    with pytest.raises(ValueError, match="unknown weight 'kms'"):
        fl.fit(five, "mae", fixed={"kms": 1})
    monkeypatch.setattr(interior, "_MOST_ITERATIONS", 1)
    with pytest.raises(ValueError, match="could not reach the minimum"):
        fl.fit(fl.Dataset(*deliveries(2000)[:2]), "mae")


@pytest.mark.parametrize("loss", CONVEX)
@pytest.mark.parametrize("half_life", [3, 4, 5, 8, 12])
def test_a_level_that_only_rows_of_negligible_weight_have(loss, half_life):
    rng, age = np.random.default_rng(half_life), np.linspace(365, 0, 3000)
    km, level = rng.uniform(1, 10, 3000), np.where(age > 300, 0, rng.integers(1, 3, 3000))
    X, y = np.column_stack([km, level == 1, level == 2]), 3 * km + 2 * level + rng.normal(size=3000)
    recency = 0.5 ** (age / half_life)
    orders, tamer = (fl.Dataset(X, y, sample_weight=np.maximum(recency, least)) for least in (0, 1e-10))
    result = fl.fit(orders, loss)
    assert result.loss <= fl.evaluate(orders, fl.fit(tamer, loss).weights, loss) * (1 + 1e-10)
    assert result.gap <= 1e-12 * result.loss + 4 * plain_score(X, y, np.asarray(result.weights), loss, recency)[1]


def orders_with_an_old_flag(half_life, features, categorical=(), first_target=None):
    """Over two years, with recency weights. The flag was last set 600 days ago."""
    rng, age = np.random.default_rng(half_life), np.linspace(730, 0, 6000)
    km, old = (rng.gamma(2, 2, 6000) + 0.1).round(1), (age > 600) * rng.integers(2, size=6000)
    y = 8 + 3 * km + old + rng.exponential(4, 6000)
    y[0] = first_target or y[0]
    table = {"km": km, "miles": (km / 1.609344).round(6), "old": old, "zone": rng.integers(10, size=6000), "y": y}
    table["recency"] = 0.5 ** (age / half_life)
    return table, fl.read(table, "y", features, categorical=list(categorical), sample_weight="recency")


@pytest.mark.parametrize("loss", ["mse", "mae", "quantile:0.9", "huber:2"])
@pytest.mark.parametrize("half_life", [2, 3, 5, 7, 10, 14])
@pytest.mark.parametrize("categorical", [[], ["zone"], ["old"], ["old", "zone"]], ids="+".join)
def test_a_weight_that_the_loss_cannot_see_still_suits_its_own_rows(loss, half_life, categorical):
    table, orders = orders_with_an_old_flag(half_life, ["km"] + ["old"] * ("old" not in categorical), categorical)
    weights, name, is_old = fl.fit(orders, loss).weights, "old=1" if "old" in categorical else "old", table["old"] == 1
    left = (table["y"] - fl.predict(orders, weights | {name: 0}))[is_old]
    alone = fl.fit(fl.Dataset(np.empty((len(left), 0)), left, sample_weight=table["recency"][is_old]), loss)
    assert weights[name] == approx(alone.weights["intercept"], abs=1e-3)  # in minutes; the proof is only of the loss


@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("half_life", [3, 5, 7])
@pytest.mark.parametrize("first_target", [None, 1.7e15])
def test_a_near_copy_beside_a_column_that_only_light_rows_have(loss, half_life, first_target):
    result, without = (
        fl.fit(orders_with_an_old_flag(half_life, features, first_target=first_target)[1], loss)
        for features in (["km", "old", "miles"], ["km", "miles"])
    )
    assert result.undetermined == ()
    assert result.gap < 1e-7 * result.loss
    assert result.loss - result.gap <= without.loss


def test_the_largest_miss_ignores_how_small_a_row_weight_is():
    result = fl.fit(fl.Dataset([1, 1, 1, 0, 0], [0, 2, 1, 100, 110], sample_weight=[1, 1, 1, 1e-30, 1e-30]), "max")
    assert (result.loss, result.undetermined) == (5, ())


@pytest.mark.parametrize("loss", ["huber:0.01", "huber:1", "huber:5"])
@pytest.mark.parametrize("seed", range(8))
def test_huber_with_sentinels_among_rare_levels(loss, seed):
    rng = np.random.default_rng(seed)
    level, y = np.minimum(rng.zipf(1.8, 500), 40), rng.normal(30, 5, 500).round(1)
    y[rng.integers(0, 500, 2)] = 999_999_999
    orders = fl.Dataset(np.column_stack([rng.normal(size=500), level[:, None] == np.arange(2, 41)]), y)
    result = fl.fit(orders, loss)
    assert result.loss <= fl.evaluate(orders, fl.fit(orders, "mae").weights, loss)
    assert fl.slope(orders, result.weights, loss).left == approx(0, abs=1e-6)


@pytest.mark.parametrize("digits", [10, 11, 12, 13, 14])
def test_shares_that_sum_to_one_but_for_their_last_digit(digits):
    rng = np.random.default_rng(0)
    X, y = rng.dirichlet([1, 1, 1], 2000), rng.poisson(2, 2000)
    assert fl.fit(fl.Dataset(X.round(digits), y), "mae").loss == approx(abs(y - 2).mean(), rel=1e-12)


def test_two_timestamps_a_rare_dummy_and_mostly_zeros():
    rng = np.random.default_rng(6)
    start = 1.7e12 + rng.integers(0, 10**9, 30_000)
    X = np.column_stack([start, start + rng.integers(0, 5, 30_000) * 1000, rng.random(30_000) < 1e-4])
    y = (rng.random(30_000) < 0.1) * rng.exponential(100, 30_000).round(2)
    assert fl.fit(fl.Dataset(X, y), "mae").loss == approx(y.mean(), rel=1e-12)


@pytest.mark.parametrize("groups", [2, 5])
def test_medians_on_a_knife_edge_between_masses_of_ties(groups):
    rng = np.random.default_rng(1)
    group = rng.integers(0, groups, 200_000)
    y = np.floor(2 * rng.normal(size=len(group)) + group)
    least = sum(abs(y[group == each] - np.median(y[group == each])).sum() for each in range(groups)) / len(y)
    assert fl.fit(fl.Dataset(group[:, None] == np.arange(1, groups), y), "mae").loss == approx(least, rel=1e-13)


@pytest.mark.parametrize("loss", ["mae", "huber:2", "expectile:0.8", "max", "mape"])
@pytest.mark.parametrize("trait", ["plain", "weighted", "a copy", "timestamps", "huge", "exact"])
def test_wide_tables_fit_as_they_do_without_their_shortcuts(loss, trait, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.gamma(2, 2, (12_000, 70))
    y = X.sum(axis=1) + rng.standard_t(3, len(X)) * (trait != "exact")
    X[:, 5] = {"a copy": X[:, 4], "timestamps": 1.7e9 + X[:, 5], "huge": 1e200 * X[:, 5]}.get(trait, X[:, 5])
    orders = fl.Dataset(X, y, sample_weight=X[:, 0] if trait == "weighted" else None)
    ours = fl.fit(orders, loss)
    for module in ("problem", "tame"):
        monkeypatch.setattr(f"fastloss.solvers.{module}.WIDE", 1000)
    plain = fl.fit(orders, loss)
    assert ours.loss == approx(plain.loss, rel=1e-6 if trait == "timestamps" else 1e-12, abs=1e-12)
    assert ours.undetermined == plain.undetermined
