"""Rows that own a weight are found, and ordinary columns raise no alarm."""

import numpy as np
import pytest

import fastloss as fl

from .orders import orders_frame, saved_as


def spoiled(rows, values):
    frame = orders_frame(rows)
    frame.loc[list(values), "km"] = list(values.values())
    return frame


@pytest.mark.parametrize("loss", ["mae", "mse", "max", "mape"])
@pytest.mark.parametrize(
    ("rows", "values"),
    [(50, {49: 3100}), (2000, {17: 3100}), (2000, {1999: -9999, 3: 2500, 700: 400}), (90_000, {80_001: 1e100})],
)
def test_the_rows_are_named_with_a_where_that_leaves_them_out(loss, rows, values):
    frame, options = spoiled(rows, values), {"features": ["km", "lights"], "categorical": ["zone"]}
    fit = fl.fit(fl.read(frame, "minutes", **options), loss)
    assert (fit.dominant, fit.outliers["km"].values) == ({"km": tuple(values)}, tuple(values.values()))
    assert all(f"row {row} has" in str(fit) for row in values)
    assert all(each in str(fit) for each in fit.outliers["km"].where)
    again = fl.read(frame, "minutes", **options, where=fit.outliers["km"].where)
    assert (again.filtered, fl.fit(again, loss).dominant) == (len(values), {})


def test_row_numbers_are_those_of_the_input(tmp_path):
    source = saved_as(spoiled(30_000, {25_000: 1e5}), "parquet", tmp_path)
    for opener in (fl.read, fl.stream):
        assert fl.fit(opener(source, "minutes", ["km"], where="row()>99"), "mae").dominant == {"km": (25_000,)}


def test_a_zero_among_timestamps():
    seconds = np.where(np.arange(5000) == 9, 0, 1.7e9 + 60 * np.arange(5000))
    fit = fl.fit(fl.Dataset(seconds, np.arange(5000) % 7), "mse")
    assert fit.dominant == {"x0": (9,)}
    assert fl.read({"x0": seconds, "y": seconds}, "y", where=fit.outliers["x0"].where).filtered == 1


def test_up_to_ten_rows_that_count():
    for count, expected in [(10, 10), (11, 0)]:
        fit = fl.fit(fl.read(spoiled(3000, dict.fromkeys(range(0, 16 * count, 16), 5000)), "minutes", ["km"]), "mae")
        assert len(fit.dominant.get("km", ())) == expected
    frame = spoiled(3000, {5: 5000})
    assert (
        fl.fit(fl.Dataset(frame.km, frame.minutes, sample_weight=np.where(frame.index == 5, 1e-6, 1)), "mse").dominant
        == {}
    )
    assert fl.fit(fl.Dataset(frame.km, frame.minutes), "mse", fixed={"km": 3}).dominant == {}
    assert fl.fit(fl.Dataset(frame.km[:49], frame.minutes[:49]), "mse").dominant == {}


@pytest.mark.parametrize("rows", [50, 300, 5000])
def test_ordinary_columns_raise_no_alarm(rows):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        counts = [rng.poisson(rate / rows, rows) * rng.integers(1, 6, rows) for rate in (1, 3, 10, 30)]
        X = np.column_stack([*counts, rng.lognormal(0, 0.8, rows), rng.standard_t(4, rows), np.ones(rows)])
        assert fl.fit(fl.Dataset(X, rng.normal(size=rows)), "mse").dominant == {}


def test_a_row_that_owns_a_slope():
    frame = spoiled(40_000, {17: 900})
    for features in (["km:zone"], ["km", "km:zone"]):
        assert fl.fit(fl.read(frame, "minutes", features, categorical=["zone"]), "mae").dominant == {"km": (17,)}
    assert fl.fit(fl.read(frame[18:], "minutes", ["km:zone"], categorical=["zone"]), "mae").dominant == {}


def test_a_ladder_of_wild_values():
    assert fl.fit(fl.read(spoiled(2000, {5: 2700, 6: 400, 7: 60}), "minutes", ["km"]), "mae").dominant == {
        "km": (5, 6, 7)
    }


@pytest.mark.parametrize(("ones", "largest", "rows"), [(4, 12, ()), (14, 20, ()), (4, 9999, (4,))])
def test_a_count_that_is_mostly_zero(ones, largest, rows):
    item = np.append([1] * ones + [largest], np.zeros(2000))
    assert fl.fit(fl.Dataset(item, np.arange(len(item)) % 7), "mse").dominant.get("x0", ()) == rows
