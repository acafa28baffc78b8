"""Which rows are read: `where`, and levels that are new to the weights. And groups, which must stay with their rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastloss as fl
from fastloss.data.groups import grouping, labels_of
from fastloss.data.sides import as_pair

from .orders import orders_frame, saved_as

FRAME = orders_frame(40_000)
RULE = fl.Weights({"km": 3, "intercept": 8})
MISSES = (3 * FRAME.km + 8 - FRAME.minutes).to_numpy()
TIMES = FRAME.placed.dt

CONDITIONS = {
    "km<2.5": FRAME.km < 2.5,
    "km <= 2.5;lights != 3": (FRAME.km <= 2.5) & (FRAME.lights != 3),
    "km:lights>10": FRAME.km * FRAME.lights > 10,
    "zone==North": FRAME.zone == "North",
    "zone!='West';id!=A0000007": (FRAME.zone != "West") & (FRAME.index != 7),
    "week(placed)>=40": TIMES.isocalendar().week >= 40,
    "weekday(placed)<sat;hour(placed)==17": (TIMES.day_of_week < 5) & (TIMES.hour == 17),
    "date(placed)>2026-12-30": FRAME.placed >= "2026-12-31",
    "placed<2026-02-01 12:30": FRAME.placed < "2026-02-01 12:30",
    "bin(km,0.5)==1.5": FRAME.km.between(1.5, 1.95),
    "minutes<20;row()>=15000;row()!=39990": (FRAME.minutes < 20) & (FRAME.index >= 15_000) & (FRAME.index != 39_990),
}


@pytest.mark.parametrize("kind", ["pandas", "polars", "csv", "parquet", "dask"])
def test_where_picks_rows_and_keeps_their_numbers(kind, tmp_path):
    source = saved_as(FRAME, kind, tmp_path)
    for conditions, picked in CONDITIONS.items():
        picked, where = np.asarray(picked, bool), conditions.split(";")
        orders = fl.read(source, "minutes", RULE, where=where)
        assert (len(orders), orders.filtered, orders.dropped) == (picked.sum(), (~picked).sum(), 0), where
        assert fl.residuals(orders, RULE) == approx(np.where(picked, MISSES, np.nan), abs=1e-12, nan_ok=True)
        streamed = fl.stream(source, "minutes", RULE, where=where)
        worst = fl.explain(streamed, RULE, "mse", top=1).rows[0]
        assert (picked[worst], abs(MISSES[worst])) == (True, approx(np.abs(MISSES[picked]).max()))
        assert streamed.filtered == orders.filtered


def test_rows_left_out_are_not_checked(write):
    path = write("status,km,zone,minutes\nok,1,a,11\nlost,?,,\nok,inf,b,3\nok,2,c,14\nlost,,d,\n")
    orders = fl.read(path, "minutes", ["km"], categorical=["zone"], where=["km<100", "status==ok"])
    assert (len(orders), orders.filtered, orders.names) == (2, 3, ("km", "zone=c", "intercept"))
    with pytest.raises(ValueError, match="line 4: column 'km' is infinite"):
        fl.read(path, "minutes", ["km"], where="status!=lost")
    with pytest.raises(ValueError, match=r"line 3: column 'km' holds '[?]'"):
        fl.read(path, "minutes", ["km"], where="row()>0")


def test_a_row_that_lacks_the_value_to_tell_is_missing():
    frame = {"km": [1, None, None, 4], "zone": ["a", "a", "b", None], "y": [1, 2, 3, 4]}
    for where in (["km<9", "zone!=b"], ["zone!=b", "km<9"]):
        with pytest.raises(ValueError, match="row 1: column 'km' has a missing value"):
            fl.read(frame, "y", [], where=where)
        orders = fl.read(frame, "y", [], where=where, missing="drop")
        assert (len(orders), orders.dropped, orders.filtered) == (1, 2, 1)


@pytest.mark.parametrize(
    ("column", "condition", "kept"),
    [
        (["7", "7.0", "007", "A"], "x=='7'", 2),
        ([2**60, 2**60 + 1], f"x!={2**60}", 1),
        ([True, False, True], "x==True", 2),
        (["TRUE", "false"], "x==true", 1),
        (np.array([0.7, 0.8], np.float32), "x>=0.7", 2),
        (pd.Categorical(["a<b", " c "]), "x=='a<b'", 1),
        (["e\u0301", "e"], "x==é", 1),
        (["NA", "EU"], "x=='NA'", 1),
        (["00:10:00", "01:00:00"], "x<30", 1),
    ],
)
def test_values_are_compared_as_they_are_meant(column, condition, kept):
    assert len(fl.read({"x": column, "y": np.ones(len(column))}, "y", [], where=condition)) == kept


def test_a_span_can_be_compared():
    frame = {"a": ["2026-01-01 10:00"] * 2, "b": ["2026-01-01 10:20", "2026-01-02 10:00"]}
    assert len(fl.read(frame, fl.Between("a", "b"), where="a..b<180")) == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("km=3", "equality is =="),
        ("km", "one of < <="),
        ("km<2,5", "neither a number"),
        ("zone<West", "neither a number"),
        ("zone!=East and zone!=West", "a condition of its own"),
        ("1<km<5", "a condition of its own"),
        ("km!=nan", "missing value cannot be compared"),
        ("weekday(placed)==5", "a weekday is one of"),
        ("hour(placed)!=24", "from 0 to 23"),
        ("placed<2026-03-01T00:00Z", "leave the offset out"),
        ("zone!=north", "differs from 'north' only in letter case"),
        ("zone!=North,East", "it takes one value"),
        ("km!=2,5", "it takes one value"),
        ("placed!=2026/02/03", "it takes one value"),
        ("lights!=minutes", "not with the column 'minutes'"),
        ("kms<3", "no column 'kms'"),
        ("km>1000", "no rows are left: all 50 fail `where`"),
    ],
)
def test_a_bad_condition_is_named(condition, message):
    with pytest.raises(ValueError, match=message):
        fl.read(FRAME[:50], "minutes", ["km"], where=[condition])


def test_default_features_leave_out_what_is_only_a_group_or_a_time():
    orders = fl.read(FRAME, "minutes", groups=["zone", "bin(km,1)", "week(placed)"], where=["id!=A0000001", "lights<9"])
    assert orders.names == ("km", "lights", "intercept")


@pytest.mark.parametrize("kind", ["pandas", "csv", "parquet", "arrays"])
def test_groups_stay_with_their_rows(kind, tmp_path):
    frame = FRAME.assign(
        km=FRAME.km.where(FRAME.index % 7 > 0), zone=FRAME.zone.where(FRAME.index % 11 > 0), n=FRAME.lights
    )
    options = {"sample_weight": "n", "groups": ["zone", "lights"], "missing": "drop"}
    if kind == "arrays":
        orders = fl.Dataset(
            frame[["km", "lights"]],
            frame.minutes,
            sample_weight=frame.n,
            groups=frame[["zone", "lights"]],
            missing="drop",
        )
    else:
        orders = fl.read(saved_as(frame, kind, tmp_path), "minutes", ["km", "lights"], **options)
    counted = frame.dropna().query("n > 0")
    assert (orders.names, orders.dropped) == (("km", "lights", "intercept"), len(frame) - len(frame.dropna()))
    for name in ("zone", "lights"):
        found = np.array(labels_of(orders, name))[grouping(orders, name).codes(orders.block)]
        assert found.tolist() == counted[name].astype(str).tolist()
    assert labels_of(orders, "lights")[8:12] == ("8", "9", "10", "11")


def test_bad_groups_are_named():
    for groups, message in [
        ({"g": ["a", None]}, "row 1: column 'g' has a missing"),
        ({"g": ["a"]}, "has 1 rows but y has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            fl.Dataset([1, 2], [1, 2], groups=groups)
    with pytest.raises(ValueError, match="'g' has over 100,000 levels"):
        fl.read({"g": np.arange(100_001), "y": np.zeros(100_001)}, "y", groups=["g"])
    with pytest.raises(ValueError, match=r"read them with groups=\['zone'\]"):
        grouping(fl.read(FRAME, "minutes", RULE), "zone")


def fitted(zones, **options):
    frame = {"zone": list(zones), "km": [1] * len(zones), "y": list(zones.values())}
    return fl.fit(fl.read(frame, "y", options.pop("features", []), categorical=["zone"], **options), "mse").weights


NEW = {"zone": ["b", "x", "a", "y", "c"], "km": [1, 1, 1, None, 1], "y": [0] * 5}


@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"features": ["km:zone"], "intercept": False}])
def test_levels_that_are_new_to_the_weights(options):
    weights = fitted({"a": 1, "b": 2, "c": 4}, **options)
    more = {"where": ["km>0"], "missing": "drop"}
    with pytest.raises(ValueError, match=r"row 1: column 'zone' holds the unseen level 'x'.*unseen="):
        fl.read(NEW, "y", weights, **more)
    for unseen, second, kept in [("drop", np.nan, 3), ("baseline", 1, 4)]:
        orders = fl.read(NEW, "y", weights, unseen=unseen, **more)
        assert (orders.names, len(orders), orders.unseen, orders.dropped) == (weights.names, kept, 1, 1)
        assert fl.predict(orders, weights) == approx([2, second, 1, np.nan, 4], nan_ok=True)
        assert fl.stream(NEW, "y", weights, unseen=unseen, **more).unseen == 1


def test_two_sets_each_give_their_own_baseline():
    a, b = fitted({"a": 1, "b": 2}), fitted({"b": 20, "c": 40})
    orders = fl.read(NEW, "y", [a, b], unseen="baseline")
    assert (fl.predict(orders, a), fl.predict(orders, b)) == (approx([2, 1, 1, 1, 1]), approx([20, 20, 20, 20, 40]))
    assert (orders.unseen, labels_of(orders, "zone")) == (4, ("a", "b", "c", "x", "y"))
    assert len(fl.read(NEW, "y", [a, b], unseen="drop")) == 1


def test_a_pair_is_new_though_its_parts_are_not():
    frame = {"a": ["p", "q", "p"], "b": ["NA", "r", "r"], "y": [1, 2, 0]}
    options = {"categorical": {"a": None, "b": ["NA", "r"]}, "where": "row()<2"}
    weights = fl.fit(fl.read(frame, "y", ["a:b"], **options), "mse").weights
    orders = fl.read(frame, "y", weights, unseen="drop")
    assert fl.predict(orders, weights) == approx([1, 2, np.nan], nan_ok=True)


def test_a_weight_that_only_the_other_side_names_is_zero():
    frame = NEW | {"km": [1, 2, 3, 4, 5], "zone": list("abcab"), "eta": [9] * 5}
    orders = fl.read(frame, "y", ["km", "eta"], categorical=["zone"])
    full = fitted({"a": 1, "b": 2, "c": 4}) | {"km": 0, "eta": 0}

    def predictions(a, b):
        return [fl.predict(orders, each[orders.schema.slots]).tolist() for each in as_pair(orders, a, b)]

    assert predictions({"km": 2}, full) == [[2, 4, 6, 8, 10], approx([1, 2, 4, 1, 2])]
    assert predictions({"zone=c": 1}, full)[0] == [0, 0, 1, 0, 0]
    assert predictions({"zone=a": 1, "zone=c": 3}, full)[0] == [1, 0, 3, 1, 0]
    assert predictions("eta", fitted({"a": 1, "b": 2, "c": 4}) | {"km": 1}) == [[9] * 5, approx([2, 4, 7, 5, 7])]
    with pytest.raises(ValueError, match="no value for the weight 'km'"):
        as_pair(orders, "eta", fitted({"a": 1, "b": 2, "c": 4}))
    with pytest.raises(ValueError, match="'y' is not among these orders' columns"):
        as_pair(orders, "y", full)


@pytest.mark.parametrize("opener", [fl.read, fl.stream])
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_a_blank_target_is_named(opener, missing, write):
    with pytest.raises(ValueError, match=r"the target 'minutes' is blank in every row.*use predict"):
        opener(write("km,minutes\n1,\n2,\n"), "minutes", missing=missing)
    with pytest.raises(ValueError, match="the target's name is blank"):
        opener(write(",km\n1,2\n"), "")


@pytest.mark.parametrize("opener", [fl.read, fl.stream])
def test_durations_in_one_file_and_numbers_in_another_are_refused(opener, write):
    files = [write("km,took\n1,00:10:00\n", "a.csv"), write("km,took\n1,600\n", "b.csv")]
    with pytest.raises(ValueError, match=r"line 2: column 'took' holds .* in other rows"):
        fl.evaluate(opener(files, "took"), [0, 0], "mae")


@pytest.mark.parametrize("level", ["a", "b", "x"])
def test_typed_levels_mean_the_same_beside_saved_ones(level):
    typed, saved = fl.Weights({f"zone={level}": 5, "intercept": 1}), fitted({"a": 1, "b": 2, "c": 4})
    orders = fl.read(NEW, "y", [typed, saved], unseen="baseline")
    assert fl.compare(orders, typed, saved).losses["mae"] == approx((2, 9 / 5))


def test_row_counts_across_partitions_that_dask_joins(tmp_path):
    import dask.dataframe

    frame = dask.dataframe.read_parquet(str(saved_as(FRAME, "parquet", tmp_path)))
    orders = fl.stream(frame, "minutes", RULE, where="row()>=30000")
    assert fl.evaluate(orders, RULE, "mae") == approx(np.abs(MISSES[30_000:]).mean())


def test_a_category_of_numbers_is_compared_by_value(write):
    path = write("size;km;y\n1,50;1,5;1\n15;2;1\n1,5;1;1\n2;3;1\n")
    assert len(fl.read(path, "y", [], categorical=["size"], where="size!=1.5")) == 2
    assert len(fl.read(path, "y", [], categorical=["km"], where="km<1.7")) == 2
