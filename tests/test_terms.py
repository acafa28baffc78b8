"""Bins, parts of a timestamp, products and slopes by level, against columns that pandas worked out."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastloss as fl
from fastloss.data.groups import grouping, labels_of
from fastloss.engine.blas import single_threaded_blas

from .orders import by_pandas, orders_frame, saved_as

FRAME = orders_frame(30_000)
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def levels_by_row(column, term, **options):
    orders = fl.read({"x": column, "y": np.zeros(len(column))}, "y", [], groups=[term], **options)
    return np.array(labels_of(orders, term))[grouping(orders, term).codes(orders.block)].tolist()


MODELS = [
    ["km", "zone", "hour(placed)", "km:weekday(placed)"],
    ["km:zone"],
    ["zone:km", "km", "zone"],
    ["km:lights", "km:km", "bin(km,2)"],
    ["zone:hour(placed)", "lights"],
    ["lights:km", "km:lights:zone:weekday(placed)"],
]


@pytest.mark.parametrize("features", MODELS, ids=",".join)
@pytest.mark.parametrize("kind", ["pandas", "polars", "csv", "parquet", "dask"])
def test_terms_are_the_columns_that_pandas_makes(features, kind, tmp_path):
    source = saved_as(FRAME, kind, tmp_path)
    options = {"categorical": ["zone"] if "zone" in "".join(features) else []}
    orders = fl.read(source, "minutes", features, **options)
    design = by_pandas(FRAME, orders.names)
    weights = np.random.default_rng(1).normal(size=len(orders.names))
    assert fl.predict(orders, weights) == approx(design @ weights, abs=1e-11)
    with single_threaded_blas():
        least = np.linalg.lstsq(design, FRAME.minutes, rcond=None)
    for each in (orders, fl.stream(source, "minutes", features, **options)):
        fit = fl.fit(each, "mse")
        assert (fit.loss, fit.undetermined) == (approx(least[1][0] / len(FRAME), rel=1e-11), ())


def test_names_and_baselines():
    def names(features, **options):
        frame = {
            "km": [1, 2, 3],
            "zone": ["S", "N", "N"],
            "t": ["2026-03-29 17:05", "2026-03-30 09:00", "2026-03-28 17:59"],
        }
        return fl.read(frame | {"y": [1, 2, 3]}, "y", features, **options).names[:-1]

    assert names(["km", "km:zone"], categorical=["zone"]) == ("km", "km:zone=S")
    assert names(["km:zone"], categorical=["zone"]) == ("km:zone=N", "km:zone=S")
    assert names(["km", "km:zone"], categorical={"zone": ["S", "N"]}) == ("km", "km:zone=N")
    assert names(["zone:hour(t)"], categorical=["zone"]) == ("zone=N:hour(t)=17", "zone=S:hour(t)=17")
    assert names(["zone:hour(t)"], categorical={"zone": ["S", "N"]}) == ("zone=N:hour(t)=9", "zone=N:hour(t)=17")
    assert names(["weekday(t)"]) == ("weekday(t)=Sat", "weekday(t)=Sun")
    assert names(["weekday(t)"], categorical={"weekday(t)": ["Sun", "Sat", "Mon"]}) == (
        "weekday(t)=Sat",
        "weekday(t)=Mon",
    )
    assert names([" BIN( km , 1.50 )", "date(t)"]) == (
        "bin(km,1.5)=1.5",
        "bin(km,1.5)=3",
        "date(t)=2026-03-29",
        "date(t)=2026-03-30",
    )


def test_a_column_whose_name_reads_like_a_term_is_that_column():
    frame = {"a": [2, 2], "b": [3, 3], "a:b": [1, 5], "hour(t)": [7, 9], "100%": [1, 2], "y": [0, 0]}
    orders = fl.read(frame, "y", ["a:b", "hour(t)", "a:b:b", "100%:bin(a:b,4)"], intercept=False)
    assert orders.names == ("a:b", "hour(t)", "a:b:b", "100%:bin(a:b,4)=0", "100%:bin(a:b,4)=4")
    assert [fl.predict(orders, each).tolist() for each in np.eye(5)] == [[1, 5], [7, 9], [3, 15], [1, 0], [0, 2]]


@given(st.integers(-(10**6), 10**6), st.sampled_from(["0.1", "0.05", "0.3", "7", "0.007", "2.5", "1000", "1.1"]))
def test_a_value_typed_on_an_edge_starts_its_bin(bin, width):
    edge = bin * Decimal(width)
    values = [np.nextafter(float(edge), -np.inf), float(edge), np.nextafter(float(edge), np.inf)]
    found = levels_by_row(values, f"bin(x,{width})")
    assert list(map(Decimal, found)) == [edge - Decimal(width), edge, edge]


def test_edges_in_single_precision():
    assert levels_by_row(np.arange(100).astype(np.float32) / 10, "bin(x,0.1)") == [f"{at / 10:g}" for at in range(100)]


@pytest.mark.parametrize("own", [None, "America/New_York", "Asia/Kolkata", "+05:45"])
@pytest.mark.parametrize("asked", [None, "Europe/Berlin"])
@pytest.mark.parametrize("as_text", [False, True])
def test_parts_of_a_time(own, asked, as_text):
    seconds = np.random.default_rng(0).integers(-(10**8), 2 * 10**9, 3000)
    changes = pd.Timestamp("2026-03-29").value // 10**9 + 600 * np.arange(30)
    times = pd.Series(pd.to_datetime([*seconds, *changes], unit="s"))
    times = times.dt.tz_localize("UTC").dt.tz_convert(own) if own else times
    clock = (times.dt.tz_convert(asked) if own and asked else times).dt
    expected = {
        "hour": clock.hour,
        "weekday": clock.day_of_week.map(DAYS.__getitem__),
        "week": clock.isocalendar().week,
        "month": clock.month,
        "date": clock.date,
    }
    for part, levels in expected.items():
        found = levels_by_row(times.astype(str) if as_text else times, f"{part}(x)", timezone=asked)
        assert found == list(map(str, levels))


def test_times_as_people_write_them():
    assert levels_by_row(["1/2/2016 9:05 PM", "1/13/2016 12:10 AM"], "date(x):hour(x)") == [
        "2016-01-02:21",
        "2016-01-13:0",
    ]
    assert levels_by_row(["2026-03-29T23:10+02:00", " 2026-03-29 23:10−05:00"], "hour(x)") == ["23", "23"]
    assert levels_by_row(["2016-12-31T23:59:60Z"], "hour(x)") == ["0"]
    with pytest.raises(ValueError, match="date_format="):
        levels_by_row(["1/2/2016 9:05"], "month(x)")


def test_the_start_of_a_span_may_give_a_feature():
    frame = {"a": ["2026-01-01 10:00", "2026-01-01 11:00"], "b": ["2026-01-01 10:20", "2026-01-01 11:50"]}
    assert fl.fit(fl.read(frame, fl.Between("a", "b"), ["hour(a)"]), "mae").weights == {
        "hour(a)=11": 30,
        "intercept": 20,
    }


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("bin(km)", "needs a width"),
        ("bin(km,0)", "needs a width"),
        ("bin(km,-1)", "needs a width"),
        ("bin(km,__import__('os'))", "needs a width"),
        ("bin(km,1e-15)", "too large for bins"),
        ("hour(km)", "not timestamps"),
        ("hour(when)", "no column 'when'"),
        ("km:lihgts", "no column 'lihgts'"),
        ("log(km)", r"no column 'log\(km\)'"),
        ("km:zone", "name it in categorical="),
        ("km:minutes", "is the target"),
        ("bin(minutes,5)", "is the target"),
        ("min*", "matches only 'minutes'"),
        (":".join(["km"] * 9), "factors"),
        ("km:" * 10_000, "factors"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_term_is_named(feature, message):
    with pytest.raises(ValueError, match=message):
        fl.read(FRAME[:200], "minutes", [feature])


@pytest.mark.parametrize("feature", ["km:lights", "km:zone", "bin(km,1)"])
def test_a_bad_factor_is_named_by_its_column(feature):
    frame = {"km": [1, np.nan, 3], "lights": [1, 2, 0], "zone": ["a", "b", "a"], "y": [1, 2, 3]}
    options = {"categorical": ["zone"] * ("zone" in feature)}
    with pytest.raises(ValueError, match="row 1: column 'km' has a missing value"):
        fl.read(frame, "y", [feature], **options)
    orders = fl.read(frame, "y", [feature], missing="drop", **options)
    assert (len(orders), orders.dropped, "km:zone=b" in orders.names) == (2, 1, False)
    with pytest.raises(ValueError, match="row 2: column 'km' is infinite"):
        fl.read(frame | {"km": [1, np.nan, np.inf]}, "y", [feature], missing="drop", **options)


@pytest.mark.parametrize("features", MODELS, ids=",".join)
def test_weights_score_orders_with_other_baselines(features):
    options = {"categorical": ["zone"] if "zone" in "".join(features) else []}
    weights = fl.fit(fl.read(FRAME, "minutes", features, **options), "mse").weights
    some = FRAME[
        (FRAME.zone != "East") & (FRAME.placed.dt.hour > 3) & (FRAME.placed.dt.day_of_week > 1) & (FRAME.km > 2)
    ]
    expected = by_pandas(some, weights.names) @ weights
    for orders in (fl.read(some, "minutes", features, **options), fl.read(some, "minutes", weights)):
        assert fl.predict(pickle.loads(pickle.dumps(orders)), weights) == approx(expected, abs=1e-10)


def test_weights_keep_their_clock():
    frame = FRAME.assign(placed=FRAME.placed.dt.tz_localize("UTC"))
    local = frame.assign(placed=frame.placed.dt.tz_convert("Asia/Tokyo"))
    for fit in (
        fl.fit(fl.read(frame, "minutes", ["hour(placed)"], timezone="Asia/Tokyo"), "mse"),
        fl.fit(fl.read(local, "minutes", ["hour(placed)"]), "mse"),
    ):
        assert fit.weights.timezone == "Asia/Tokyo"
        assert fl.evaluate(fl.read(frame, "minutes", fit), fit.weights, "mse") == approx(fit.loss)
        with pytest.raises(ValueError, match="clock of Asia/Tokyo, and these orders on UTC"):
            fl.evaluate(fl.read(frame, "minutes", ["hour(placed)"]), fit.weights, "mse")
        with pytest.raises(ValueError, match="clock of Asia/Tokyo"):
            fl.fit(fl.read(frame, "minutes", ["hour(placed)"]), "mse", fixed=fit)
        with pytest.raises(ValueError, match="two clocks"):
            fl.read(frame, "minutes", fit, timezone="UTC")


def test_typed_weights_bring_their_terms():
    typed = fl.Weights({"km": 3, "km:zone=West": 1, "km:lights": 0.5, "hour(placed)=17": 4})
    orders = fl.read(FRAME, "minutes", typed, unseen="baseline")
    assert fl.predict(orders, typed) == approx(by_pandas(FRAME, typed.names) @ typed)
    with pytest.raises(ValueError, match=r"only one level of 'km:zone' may go without a weight.*unseen='baseline'"):
        fl.predict(fl.read(FRAME, "minutes", typed), typed)


def test_each_set_scores_the_orders_that_were_read_for_several():
    a, b = fl.Weights({"km": 3}), fl.Weights({"lights": 2, "intercept": 1})
    orders = fl.read(FRAME, "minutes", [a, b, "km"])
    assert orders.names == ("km", "lights", "intercept")
    assert fl.predict(orders, a) == approx(3 * FRAME.km)
    with pytest.raises(ValueError, match="no value for the weight 'km', 'lights'"):
        fl.predict(orders, fl.Weights({"intercept": 1}))


def test_a_baseline_is_printed_beside_its_levels():
    weights = fl.fit(fl.read(FRAME, "minutes", ["zone", "km", "km:zone"], categorical=["zone"]), "mse").weights
    shown = [line.split() for line in str(weights).splitlines()[2:]]
    assert (
        [name for name, value in shown if value == "baseline"]
        == [shown[0][0], shown[5][0]]
        == ["zone=East", "km:zone=East"]
    )


def test_times_in_text_give_weights_their_clock():
    utc = FRAME.placed.dt.tz_localize("UTC")
    in_utc, local = (FRAME.assign(placed=utc.dt.tz_convert(zone).astype(str)) for zone in ("UTC", "Europe/Berlin"))
    on_utc, on_offsets, on_berlin = (
        fl.fit(fl.stream(frame, "minutes", ["hour(placed)"], timezone=zone), "mse").weights
        for frame, zone in [(in_utc, None), (local, None), (in_utc, "Europe/Berlin")]
    )
    assert fl.predict(local, on_utc) == approx(fl.predict(in_utc, on_utc))
    assert fl.predict(local, on_offsets) == approx(fl.predict(in_utc, on_offsets, timezone="Europe/Berlin"))
    assert fl.predict(local, on_offsets) == approx(fl.predict(in_utc, on_berlin))
    for other in (on_utc, on_offsets):
        with pytest.raises(ValueError, match="two clocks"):
            fl.read(in_utc, "minutes", [other, on_berlin])
    with pytest.raises(ValueError, match="are in UTC: name the local zone in timezone="):
        fl.predict(FRAME.assign(placed=utc), on_offsets)
    with pytest.raises(ValueError, match="fit them with the local zone in timezone="):
        on_offsets.sql()


@pytest.mark.parametrize(
    "pair", [("zone", "zone:weekday(placed)"), ("zone", "zone:km"), ("km:zone", "km:zone:hour(placed)")]
)
def test_any_two_of_several_sides_can_be_compared(pair):
    a, b = (fl.fit(fl.read(FRAME, "minutes", [each], categorical=["zone"]), "mse") for each in pair)
    orders = fl.read(FRAME, "minutes", [a, b, "lights", {"km": 3}])
    assert fl.compare(orders, a, b).losses["mse"] == approx((a.loss, b.loss))
    assert fl.compare(orders, "lights", b).losses["mse"][1] == approx(b.loss)
    assert fl.predict(orders, {"km": 3}) == approx(3 * FRAME.km)
