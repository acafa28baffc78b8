import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

import fastloss as fl

from . import forcing
from .examples import LOSSES
from .orders import orders_frame, saved_as

OLD = {"km": 3, "intercept": 8}


def expected(frame, misses, by, weights=None):
    """By pandas. The generated values are tenths, so a miss under 1e-9 is rounding."""
    r, w = misses, pd.Series(1.0, frame.index) if weights is None else weights
    terms = {"bias": r, "early": r > 1e-9, "late": r < -1e-9, "mse": r * r, "mae": abs(r)}
    sums = pd.DataFrame({name: w * each for name, each in terms.items()}).groupby(by).sum()
    means = sums.div(w.groupby(by).sum(), axis=0)
    means.insert(0, "rows", w.groupby(by).size())
    return means.rename(index=str)


def assert_same(result, table):
    found = result.to_frame()
    assert found.index.tolist() == table.index.tolist()
    np.testing.assert_allclose(found[table.columns], table, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_match_pandas(build, weighted):
    frame = orders_frame(150_001).assign(w=lambda f: 0.5 + f.lights)
    by = {"zone": frame.zone, "hour(placed)": frame.placed.dt.hour, "month(placed)": frame.placed.dt.month}
    orders = fl.read(frame, "minutes", ["km"], groups=list(by), sample_weight="w" if weighted else None)
    misses, weights = 3 * frame.km + 8 - frame.minutes, frame.w if weighted else None
    results = fl.audit(orders, OLD, list(by))
    for name, labels in by.items():
        assert_same(results[name], expected(frame, misses, labels, weights))
        assert_same(results[name].overall, expected(frame, misses, pd.Series("all", frame.index), weights))
    assert_same(fl.audit(orders, OLD), results["zone"].overall.to_frame())


def test_every_loss_matches_the_reference(build):
    frame = orders_frame(700).assign(minutes=lambda f: f.minutes + 20.05, w=lambda f: 1 + f.lights)
    with forcing.small_blocks(304):
        result = fl.audit(
            fl.read(frame, "minutes", ["km"], groups=["zone"], sample_weight="w"), [3, 28], "zone", LOSSES
        )
    for loss in LOSSES:
        *zones, whole = (
            fl.reference.evaluate(each[["km"]].values, each.minutes.values, [3, 28], loss, sample_weight=each.w.values)
            for _, each in [*frame.groupby("zone"), (None, frame)]
        )
        assert result.losses[loss] == approx(zones, rel=1e-12)
        assert result.overall.losses[loss] == approx([whole], rel=1e-12)


def test_early_and_late_are_those_of_explain(build):
    orders = fl.Dataset([10, 30, 10, 10], [11, 33, 12, 10], groups={"g": list("aabb")})  # 1.1 * 10 is not 11
    result, whole = fl.audit(orders, [1.1, 0], "g"), fl.explain(orders, [1.1, 0], "mae")
    assert (result.early.tolist(), result.late.tolist()) == ([0, 0.5], [0, 0.5])
    assert (result.overall.early[0], result.overall.late[0], 0.5) == (whole.early, whole.late, whole.on_time)


@pytest.mark.parametrize("kind", ["csv", "parquet", "dask"])
def test_streams_with_rows_left_out(kind, tmp_path):
    frame = orders_frame(30_000)
    orders = fl.stream(saved_as(frame, kind, tmp_path), "minutes", ["km"], groups=["zone"], where=["km<4"])
    kept = frame[frame.km < 4]
    assert_same(fl.audit(orders, OLD, "zone"), expected(kept, 3 * kept.km + 8 - kept.minutes, kept.zone))


def test_a_category_of_the_model_with_slopes_by_level():
    frame = orders_frame(20_000)
    orders = fl.read(frame, "minutes", ["km", "zone", "km:zone", "hour(placed)"], categorical=["zone"])
    fit = fl.fit(orders, "huber:2")
    misses = pd.Series(fl.residuals(orders, fit.weights))
    assert_same(fl.audit(orders, fit, "zone"), expected(frame, misses, frame.zone))


def test_a_column_of_predictions():
    frame = orders_frame(500).assign(eta=lambda f: 9 + 3 * f.km)
    result = fl.audit(fl.read(frame, "minutes", ["eta"], groups=["zone"]), "eta", "zone")
    assert_same(result, expected(frame, frame.eta - frame.minutes, frame.zone))


def test_groups_without_rows_are_left_out():
    orders = fl.Dataset(None, [1, 2, 4], sample_weight=[1, 0, 1], groups={"g": ["a", "b", "c"]})
    result = fl.audit(orders, [0], "g", "max")
    assert (result.groups, result.bias.tolist(), result.losses["max"].tolist()) == (("a", "c"), [-1, -4], [1, 4])


def test_many_groups_on_any_thread_count():
    rng = np.random.default_rng(0)
    y, labels = rng.normal(size=2_500_000), rng.integers(0, 70_000, 2_500_000)
    orders = fl.Dataset(None, y, groups={"store": labels, "day": labels % 7})
    for by in ("store", "day", None):
        one, *others = (fl.audit(orders, [0], by, threads=count).to_frame() for count in (1, 2, 5))
        assert all(one.equals(each) for each in others)
    result = fl.audit(orders, [0], "store")
    assert result.losses["mse"] == approx(np.bincount(labels, y * y) / np.bincount(labels), rel=1e-12)
    assert "the 30 of 70,000 groups" in str(result)


def test_a_large_group_among_many_keeps_its_digits():
    labels = np.where(np.arange(1_600_000) % 16, 0, np.arange(1_600_000) // 32 + 1)
    result = fl.audit(fl.Dataset(None, np.full(len(labels), 0.1), groups={"g": labels}), [0], "g")
    assert math.isclose(result.bias[0], -0.1, rel_tol=2e-13)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2], {"by": "city"}, "no group or category 'city'"),
        ([1, 2], {"by": []}, "empty list"),
        ([1, 0], {"losses": "mape"}, "row 1.*mape cannot divide"),
        ([1e200, 1], {}, "'mse' overflows"),
        ([1e-200, 1e-200], {"losses": ["rmse"]}, "'rmse' underflows"),
    ],
)
def test_what_cannot_be_answered_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        fl.audit(fl.Dataset(None, y), [0], **options)


def test_the_finding_passes_over_tiny_groups():
    labels = ["a"] * 40 + ["b"] * 40 + ["c"]
    result = fl.audit(fl.Dataset(None, [1] * 40 + [13] * 40 + [99], groups={"g": labels}), [10], "g")
    assert "from 9 too long (a) to 3 too short (b), among groups of 30 orders or more" in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_the_deliveries_are_off_by_the_hour(real_data):
    old = fl.Weights({"distance": 2.5, "intercept": 17})
    orders = fl.read(real_data / "deliveries.csv", "time_to_delivery", old, groups=["bin(hour,1)"])
    bias = fl.audit(orders, old, "bin(hour,1)").to_frame().bias
    assert (round(bias["11"]), round(bias["17"])) == (9, -6)


@pytest.mark.parametrize(
    ("labels", "is_listed"),
    [
        (["Monday", "Tuesday", "Friday", "Sunday"], False),
        (["Jan", "Feb", "Apr.", "Sept"], False),
        (["Depot", "Store 2", "Store 10", "Store B"], False),
        (["Fri", "Holiday", "Mon"], False),
        (["-10", "-2", "0.25", "0.5"], False),
        (["Sun", "Mon", "Tue"], True),
    ],
    ids=["weekdays", "months", "numbered", "not all weekdays", "numbers", "listed"],
)
def test_groups_are_shown_in_reading_order(labels, is_listed):
    misses = np.arange(1.0, len(labels) + 1)
    table = {"g": labels, "eta": misses, "y": 0 * misses}
    orders = fl.read(table, "y", ["eta", "g"], categorical={"g": labels if is_listed else None})
    levels = orders.schema.categories["g"].levels
    audit, comparison = fl.audit(orders, "eta", "g"), fl.compare(orders, "eta", [0] * len(orders.names), "mae", "g")
    assert audit.groups == tuple(comparison.by_group) == levels
    for result, panel in ((audit, 0), (comparison, 1)):
        lines = [line.split("  ") for line in str(result).splitlines()]
        shown = [(first, float([*filter(None, rest)][1])) for first, *rest in lines if first in labels]
        assert shown == list(zip(labels, misses, strict=True))
        axes = Figure().subplots(1, panel + 1, squeeze=False)[0]
        result.plot(ax=axes)
        assert [each.get_text() for each in axes[panel].get_xticklabels()] == labels
        assert [bar.get_height() for bar in axes[panel].patches] == misses.tolist()
