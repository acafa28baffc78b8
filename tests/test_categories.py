"""Categories as codes, against the same table with a column for each level."""

import pickle
import tracemalloc
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import fastloss as fl
from fastloss import kernel, reference
from fastloss.solvers import levels

from . import coded, forcing
from .examples import CONVEX, LOSSES, TWO_SIDED, around, deliveries


class Twins(NamedTuple):
    codes: fl.Dataset
    columns: fl.Dataset
    weights: np.ndarray

    def in_full(self, name):
        """A slope's name ends in its number."""
        return next(each for each in self.codes.names if each.partition(":")[0] == name)


def twins_of(X, categories, y, sample_weight=None, intercept=True, slopes=()):
    codes = coded.with_slopes(X, categories, slopes, y, sample_weight, intercept)
    names = codes.names[: len(codes.names) - intercept]
    columns = fl.Dataset(
        coded.expanded(X, categories, intercept, slopes), y, names, sample_weight=sample_weight, intercept=intercept
    )
    return Twins(codes, columns, np.random.default_rng(1).normal(1, 1, len(codes.names)).round(1))


def zones(rows, kinds, seed=0, weighted=False, intercept=True, features=2):
    """`kinds` maps a kind of category to its number of levels."""
    (X, y, _), rng, categories = deliveries(rows, features, seed), np.random.default_rng(seed), []
    for kind, count in kinds.items():
        categories.append(
            (count, coded.draw_category(kind, count, rows, rng, categories[-1][1] if categories else None))
        )
        y = y + rng.normal(0, 2, count)[categories[-1][1]]
    return twins_of(
        X.round(1), categories, y.round() + 0.5, rng.integers(0, 4, rows) / 3 if weighted else None, intercept
    )


def zones_with_slopes(rows, weighted, has_plain):
    """A slope of a feature by zone, and slopes of numbers with either sign and with zeros by two more categories."""
    (X, y, _), rng = deliveries(rows, 2), np.random.default_rng(0)
    X, zone = X.round(1), coded.draw_category("zipf", 40, rows, rng)
    slopes = [(40, zone, X[:, 0])]
    slopes += [(n, rng.integers(n, size=rows), rng.integers(-9, 9, rows) / 2) for n in (5, 3)[has_plain:]]
    y = y + sum(rng.normal(0, 1, count)[each] * by for count, each, by in slopes)
    sample_weight = rng.integers(0, 4, rows) / 3 if weighted else None
    return twins_of(X, [(40, zone)] * has_plain, y.round() + 0.5, sample_weight, slopes=slopes)


@pytest.fixture(scope="module", params=["plain", "weighted", "without an intercept", "slopes", "only slopes, weighted"])
def twins(request):
    if "slopes" in request.param:
        return zones_with_slopes(9001, "weighted" in request.param, "only" not in request.param)
    kinds = {"sorted": 5, "zipf": 40, "even": 3}
    return zones(9001, kinds, weighted=request.param == "weighted", intercept=request.param != "without an intercept")


def both(twins, ask):
    return ask(twins.codes), ask(twins.columns)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("count", [1, 3, 45])
def test_scores_of_sets_that_all_differ(build, twins, loss, count):
    sets = around(twins.weights, count, 1).round(1)
    sets[-1] = sets[0]
    ours, theirs = both(twins, lambda orders: fl.evaluate(orders, sets, loss))
    assert ours == approx(theirs, rel=1e-13)
    assert ours[0] == ours[-1]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("names", [("x0", "x1"), ("c1=1", "c1=3"), ("c2=2", "x1")])
def test_a_grid_over_a_few_weights_is_narrowed(twins, loss, names):
    names = list(map(twins.in_full, names))
    sets = fl.grid(twins.codes, twins.weights, dict.fromkeys(names, np.arange(-10, 20) / 10))
    assert np.array_equal(sets, fl.grid(twins.columns, twins.weights, dict.fromkeys(names, np.arange(-10, 20) / 10)))
    expected = fl.evaluate(twins.columns, sets, loss)
    with forcing.shortcuts(), mock.patch.object(kernel.active, "score_panels", side_effect=AssertionError):
        assert fl.evaluate(twins.codes, sets, loss) == approx(expected, rel=1e-12)
        assert fl.objective(twins.codes, loss)(sets) == approx(expected, rel=1e-12)
        found = fl.best(twins.codes, sets, loss, top=3)
    assert found.losses == approx(np.sort(expected)[:3], rel=1e-12)
    assert [list(each.values()) for each in found.weights] == sets[found.indices].tolist()


def test_best_of_sets_that_all_differ(twins):
    sets = around(twins.weights, 700, 1)
    with forcing.shortcuts():
        ours, theirs = both(twins, lambda orders: fl.best(orders, sets, list(LOSSES), top=2))
    assert {name: each.indices.tolist() for name, each in ours.items()} == {
        n: e.indices.tolist() for n, e in theirs.items()
    }


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["x1", "c1=2", "c0=4"])
def test_sweep(twins, loss, name):
    name, values = twins.in_full(name), np.linspace(-9, 9, 37)
    ours, theirs = both(twins, lambda orders: fl.sweep(orders, twins.weights, name, loss, values))
    assert ours.losses == approx(theirs.losses, rel=1e-12)
    ours, theirs = both(twins, lambda orders: fl.sweep(orders, twins.weights, name, loss))
    assert ours.best_loss == approx(theirs.best_loss, rel=1e-12, abs=1e-13)
    assert ours.weights == theirs.weights
    if loss in TWO_SIDED:
        assert ours.best_interval == approx(theirs.best_interval, abs=1e-6)


@pytest.mark.parametrize("loss", CONVEX)
def test_slopes(build, twins, loss):
    ours, theirs = both(twins, lambda orders: fl.slope(orders, twins.weights, loss))
    assert ours.left == approx(theirs.left, rel=1e-11, abs=1e-14)
    assert ours.right == approx(theirs.right, rel=1e-11, abs=1e-14)
    ours, theirs = both(twins, lambda orders: fl.objective(orders, loss).gradient(twins.weights + 1e-3))
    assert ours == approx(theirs, rel=1e-10, abs=1e-13)


@pytest.mark.parametrize("loss", LOSSES)
def test_compare_and_explain(twins, loss):
    ours, theirs = both(twins, lambda orders: fl.compare(orders, twins.weights, twins.weights[::-1], [loss]))
    assert (ours.wins_a, ours.wins_b, ours.winners, ours.a) == (theirs.wins_a, theirs.wins_b, theirs.winners, theirs.a)
    assert ours.difference == approx(theirs.difference, rel=1e-11)
    assert ours.stderr == approx(theirs.stderr, rel=1e-11)
    ours, theirs = both(twins, lambda orders: fl.explain(orders, twins.weights * np.pi, loss, top=5))
    assert ours.rows.tolist() == theirs.rows.tolist()
    assert (ours.early, ours.late) == approx((theirs.early, theirs.late), rel=1e-13)
    assert ours.shares == approx(theirs.shares, rel=1e-12)


def test_predictions_and_pickles(build, twins):
    copy = pickle.loads(pickle.dumps(twins.codes))
    assert fl.predict(copy, twins.weights) == approx(fl.predict(twins.columns, twins.weights), abs=1e-13)
    assert fl.residuals(copy, twins.weights) == approx(fl.residuals(twins.columns, twins.weights), abs=1e-13)


def assert_same_fit(twins, loss, **options):
    ours, theirs = both(twins, lambda orders: fl.fit(orders, loss, **options))
    assert ours.loss == approx(theirs.loss, rel=1e-12, abs=1e-13)
    assert ours.loss == approx(fl.evaluate(twins.columns, dict(ours.weights), loss), rel=1e-12, abs=1e-13)
    assert ours.undetermined == theirs.undetermined
    return ours


@pytest.mark.parametrize("loss", CONVEX)
def test_fit(build, twins, loss):
    assert_same_fit(twins, loss)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber:2", "max"])
@pytest.mark.parametrize("frozen", ["c1=1", "c1=", "c", "x", "intercept", "c0=1 c1=1 c2=1"])
def test_fit_with_frozen_weights(loss, frozen):
    twins = zones(5000, {"even": 3, "zipf": 12, "sorted": 4})
    fixed = {name: 1.5 for name in twins.codes.names if name.startswith(tuple(frozen.split()))}
    assert fixed.items() <= assert_same_fit(twins, loss, fixed=fixed).weights.items()


@pytest.mark.parametrize("loss", ["mse", "quantile:0.8", "expectile:0.7", "max"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("pairs", [0, 1 << 20], ids=["pairs that occur", "every pair"])
@pytest.mark.parametrize(
    "kinds",
    [
        {"zipf": 150, "nested": 6},
        {"even": 30, "nested": 10, "zipf": 90},
        {"even": 60, "nearly nested": 6},
        {"rare baseline": 70, "with an empty level": 5},
        {"with an empty level": 2, "even": 1},
    ],
    ids=lambda kinds: ", ".join(kinds),
)
def test_fit_with_awkward_levels(kinds, pairs, weighted, loss, monkeypatch):
    monkeypatch.setattr(levels, "_MOST_PAIRS", pairs)
    assert_same_fit(zones(6000, kinds, weighted=weighted), loss)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_number_that_a_category_decides_is_undetermined(loss):
    (X, y, _), zone = deliveries(4000), np.arange(4000) % 9
    X[:, 1] = 1.7e12 + 86_400_000 * np.minimum(zone, 4) * (zone > 1)
    found = assert_same_fit(twins_of(X, [(9, zone)], y), loss)
    assert found.undetermined == ("x1", *(f"c0={level}" for level in range(2, 9)), "intercept")


def test_numbers_keep_the_digits_of_qr_beside_a_category():
    """Each level has the same rows, so the exact answer is that of one polynomial."""
    x, zone = np.tile(np.arange(21.0), 600), np.repeat(np.arange(600), 21)
    X = x[:, None] ** np.arange(1, 6)
    found = fl.fit(coded.as_codes(X, [(600, zone)], 1 + X.sum(axis=1) + zone), "mse")
    assert np.asarray(found.weights)[:5] == approx(1, rel=1e-9)


def test_small_tables_give_round_answers():
    frame = {"km": [1, 2, 3, 1, 2, 4, 5], "day": list("aaabbbc"), "y": [5, 8, 40, 7, 10, 16, 1]}
    found = fl.fit(fl.read(frame, "y", categorical=["day"]), "mae")
    assert dict(found.weights) == {"km": 3, "day=b": 2, "day=c": -16, "intercept": 2}
    tied = fl.fit(fl.read({"day": list("aabb"), "y": [1, 3, 10, 20]}, "y", categorical=["day"]), "mae").weights
    assert tied["intercept"] in (1, 3)
    assert tied["intercept"] + tied["day=b"] in (10, 20)


@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("baseline", ["a", "z"])
def test_a_level_without_weight_is_predicted_like_an_ordinary_one(loss, baseline):
    frame = {"day": list("aaabz"), "y": [30, 30, 30, 50, 999], "n": [1, 1, 1, 1, 0]}
    orders = fl.read(frame, "y", categorical={"day": sorted("abz", key=baseline.__ne__)}, sample_weight="n")
    assert fl.predict(orders, fl.fit(orders, loss).weights) == approx([30, 30, 30, 50, 30])


@pytest.mark.parametrize("loss", CONVEX)
def test_the_reference_takes_levels(loss):
    rows, y = [[1, "a"], [2, "b"], [4, "b"], [3, "c"]], [5, 10, 9, 2]
    orders = fl.read({"km": [1, 2, 4, 3], "day": list("abbc"), "y": y}, "y", categorical=["day"])
    given, weights = [3, {"a": 0, "b": 2, "c": -4}, 2], [3, 2, -4, 2]
    assert fl.evaluate(orders, weights, loss) == approx(reference.evaluate(rows, y, given, loss), rel=1e-14)
    found = fl.slope(orders, weights, loss)
    for ours, (km, day, intercept) in zip(
        (found.left, found.right), reference.slope(rows, y, given, loss), strict=True
    ):
        assert ours == approx([km, day["b"], day["c"], intercept], rel=1e-13)
    with pytest.raises(ValueError, match="row 3 has the level 'c'"):
        reference.evaluate(rows, y, [3, {"a": 0, "b": 2}, 2], loss)


@pytest.mark.parametrize("loss", ["rmse", "max", "mae"])
def test_slopes_where_every_miss_is_zero(loss):
    twins = twins_of(np.arange(5.0)[:, None], [(3, np.array([0, 1, 1, 2, 1]))], np.zeros(5))
    ours, theirs = both(twins, lambda orders: fl.slope(orders, np.zeros(4), loss))
    assert (*ours.left, *ours.right) == approx((*theirs.left, *theirs.right), rel=1e-14)


def test_results_do_not_depend_on_threads():
    orders = zones(120_000, {"zipf": 30, "even": 7}).codes
    sets = around(np.ones(len(orders.names)), 40, 1)
    one, four = (
        [*fl.evaluate(orders, sets, "mae", threads=n), *fl.fit(orders, "huber:2", threads=n).weights.values()]
        for n in (1, 4)
    )
    assert one == four


def test_a_faulty_weight_is_named_in_a_narrowed_grid(twins):
    sets = fl.grid(twins.codes, twins.weights, {twins.in_full("c1=2"): np.arange(50)})
    for name in map(twins.in_full, ("c1=2", "c2=1")):
        faulty = sets.copy()
        faulty[37, twins.codes.names.index(name)] = np.nan
        with pytest.raises(ValueError, match=f"candidate 37 has nan for '{name}'"):
            fl.evaluate(twins.codes, faulty, "mae")


@pytest.fixture(scope="module")
def many_levels():
    ids, rng = np.arange(300_000) % 100_000, np.random.default_rng(0)
    return {"id": ids, "y": rng.integers(0, 50, len(ids)).astype(float)}


def test_a_hundred_thousand_levels(many_levels):
    tracemalloc.start()
    orders = fl.read(many_levels, "y", categorical=["id"])
    found = fl.fit(orders, "mae")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fl.predict(orders, found.weights)[:100_000] == approx(
        np.median(many_levels["y"].reshape(3, -1), axis=0), abs=1e-9
    )
    assert peak < 300e6
    for result in (found, fl.slope(orders, found.weights, "mae"), fl.best(orders, [found.weights], "mae")):
        lines = str(result).splitlines()
        assert len(lines) < 50
        assert {"id=1", "id=99999", "...", "intercept"} <= {line.split(" ")[0] for line in lines}
    assert len(repr(found.weights)) < 500


def test_a_landscape_holds_no_table_of_the_frozen_levels(many_levels):
    orders = fl.read(many_levels, "y", categorical=["id"])
    weights, axes = np.arange(100_000) % 7.0, {"intercept": np.arange(101) / 3, "id=5": np.arange(101) - 50}
    with mock.patch("fastloss.show.pictures.landscape") as draw:
        fl.plots.landscape(orders, weights, axes, "mae")
    weights[[-1, 4]] = 10, 20
    assert draw.call_args.args[2][30, 70] == approx(fl.evaluate(orders, weights, "mae"), rel=1e-13)


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["b", "a", None, "b"]).dictionary_encode(),
        pa.DictionaryArray.from_arrays(pa.array([200, 3, 7, 200], pa.uint8()), [*"xxxaxxx", None, *"x" * 192, "b"]),
        pa.chunked_array([pa.array(list(each)).dictionary_encode() for each in ("ba", "-b")]),
        pa.array(["?", "b", " a", "NA", "b "]).dictionary_encode()[1:],
        pd.Series(pd.Categorical(["b", "a", None, "b"], ["unused", "b", "a"])),
        pl.Series(["b", "a", None, "b"], dtype=pl.Categorical),
        pl.Series(["b", "a", None, "b"], dtype=pl.Enum(["b", "z", "a"])),
    ],
)
def test_typed_categories_read_as_their_text_does(column):
    orders = fl.read({"day": column, "y": [1, 2, 3, 4]}, "y", categorical=["day"], missing="drop")
    np.testing.assert_array_equal(fl.predict(orders, {"day=b": 5, "intercept": 1}), [6, 1, np.nan, 6])


@pytest.mark.parametrize("loss", ["0.0001*mse+mae", "0.001*huber:1000+late"])
@pytest.mark.parametrize("seed", range(4))
def test_a_faint_curvature_chooses_among_the_minima_of_a_kink(loss, seed):
    rng = np.random.default_rng(seed)
    X, categories = rng.lognormal(size=(3000, 1)), [(count, rng.integers(count, size=3000)) for count in (500, 50)]
    y = 100 + 2 * X[:, 0] + sum(rng.normal(0, 3, n)[each] for n, each in categories) + rng.normal(size=3000)
    assert_same_fit(twins_of(X, categories, y / (1 if "mse" in loss else 10)), loss)


@pytest.mark.parametrize(("loss", "unit"), [("mse", 1), ("rmse", 1e-200)])
def test_a_huge_weight_of_an_empty_level_changes_no_score_of_a_grid(loss, unit):
    X, y, _ = deliveries(500, 1)
    orders, axes = coded.as_codes(X, [(3, np.arange(500) % 2)], unit * y), {"x0": unit * np.arange(50)}
    with forcing.shortcuts():
        ours, theirs = (fl.evaluate(orders, fl.grid(orders, [0, unit, w, 0], axes), loss) for w in (1e200, 0))
    assert ours == approx(theirs, rel=1e-12, abs=0)
