"""`compare` with columns as sides, groups and clusters; and its verdict."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastloss as fl

from . import forcing
from .examples import LOSSES
from .orders import orders_frame, saved_as

A, B = {"km": 3.2, "intercept": 8}, {"km": 3, "intercept": 9}


def gaps(frame):
    return abs(3.2 * frame.km + 8 - frame.minutes) - abs(3 * frame.km + 9 - frame.minutes)


def clustered_error(differences, clusters, weights=None):
    shares = np.ones(len(differences)) if weights is None else np.asarray(weights, float)
    shares, differences = shares / shares.sum(), np.asarray(differences)
    sums = pd.Series(shares * (differences - shares @ differences)).groupby(np.asarray(clusters)).sum()
    return math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1))


def stretch_error(differences):
    return clustered_error(differences, np.arange(len(differences)) * 20 // len(differences))


@pytest.mark.parametrize("cluster", ["week(placed)", "hour(placed)", "id"])
def test_clustered_errors_overall_and_by_group(build, cluster):
    frame = orders_frame(70_001).assign(w=lambda f: 1 + f.lights)
    frame["c"] = {"w": frame.placed.dt.isocalendar().week, "h": frame.placed.dt.hour, "i": frame.id}[cluster[0]]
    orders = fl.read(frame, "minutes", ["km"], groups=["zone", cluster], sample_weight="w")
    with forcing.small_blocks(9008):
        result = fl.compare(orders, A, B, by="zone", cluster=cluster)
    for found, rows in [(result, frame), *((result.by_group[zone], each) for zone, each in frame.groupby("zone"))]:
        error, gap = clustered_error(gaps(rows), rows.c, rows.w), np.average(gaps(rows), weights=rows.w)
        assert (found.stderr["mae"], found.difference["mae"]) == approx((error, gap), rel=1e-10)
        assert (found.clusters, found.clear["mae"]) == (rows.c.nunique(), abs(gap) > 2 * error)


@pytest.mark.parametrize("by", ["zone", "date(placed)"])
def test_a_group_is_compared_as_if_it_were_alone(build, by):
    frame = orders_frame(3001).assign(minutes=lambda f: f.minutes + 0.05, w=lambda f: 1 + f.lights)
    labels = frame.zone if by == "zone" else frame.placed.dt.date.astype(str)
    with forcing.small_blocks(1008):
        result = fl.compare(fl.read(frame, "minutes", ["km"], groups=[by], sample_weight="w"), A, B, LOSSES, by)
    assert list(result.by_group) == sorted(set(labels))
    for label, rows in list(frame.groupby(labels))[:40]:
        found, alone = (
            result.by_group[label],
            fl.compare(fl.read(rows, "minutes", ["km"], sample_weight="w"), A, B, LOSSES),
        )
        assert (found.wins_a, found.wins_b, found.ties) == (alone.wins_a, alone.wins_b, alone.ties)
        for name in ("bias", "difference", "stderr"):
            assert getattr(found, name) == approx(getattr(alone, name), rel=1e-9, abs=1e-12)
        assert found.losses["max"] == approx(alone.losses["max"])


@pytest.mark.parametrize("rows", [400, 1000, 6400])
def test_stretches_are_twenty_equal_ones(rows):
    frame = orders_frame(rows)
    result = fl.compare(fl.read(frame, "minutes", ["km"]), A, B)
    assert result.stretch_stderr["mae"] == approx(stretch_error(gaps(frame)), rel=1e-10)
    assert result.stderr["mae"] == approx(gaps(frame).sem(), rel=1e-10)


def drifting(rows):
    """Each month favours one side by far more than the year does."""
    frame = orders_frame(rows)
    return frame.assign(minutes=frame.minutes + np.where(frame.placed.dt.month % 2, 6, -5))


@pytest.mark.parametrize("kind", ["pandas", "csv", "parquet", "dask"])
def test_a_gap_that_only_holds_by_row_is_not_clear(kind, tmp_path):
    frame = drifting(90_000)
    opener, kept = fl.read if kind == "pandas" else fl.stream, frame[frame.placed.dt.month > 4]
    orders = opener(saved_as(frame, kind, tmp_path), "minutes", ["km"], groups=["zone"], where=["month(placed)>4"])
    result = fl.compare(orders, A, B, "mae", by="zone")
    assert abs(result.difference["mae"]) > 4 * result.stderr["mae"]
    assert result.verdict == "Neither wins clearly: the gap in mae is within noise."
    assert result.stretch_stderr["mae"] == approx(stretch_error(gaps(kept)), rel=0.02)
    assert result.by_group["East"].stretch_stderr["mae"] == approx(
        stretch_error(gaps(kept[kept.zone == "East"])), rel=0.02
    )


def test_stretches_of_groups_that_follow_one_another_over_many_tasks():
    frame = orders_frame(300_000)
    frame["minutes"] += 5 * np.sin(np.arange(len(frame)) / 3000)
    orders = fl.read(frame, "minutes", ["km"], groups=["month(placed)"])
    with forcing.small_blocks(1024):
        result, again = (fl.compare(orders, A, B, by="month(placed)", threads=count) for count in (1, 3))
    assert result.to_frame().equals(again.to_frame())
    assert result.stretch_stderr["mae"] == approx(stretch_error(gaps(frame)), rel=0.02)
    for month, rows in frame.groupby(frame.placed.dt.month):
        assert result.by_group[str(month)].stretch_stderr["mae"] == approx(stretch_error(gaps(rows)), rel=0.02)


@pytest.mark.parametrize(("rows", "is_clear"), [(399, True), (400, False)])
def test_stretches_count_from_400_rows(rows, is_clear):
    y = np.where(np.arange(rows) < 0.62 * rows, 0, 1)
    assert fl.compare(fl.Dataset(None, y), [0], [1]).clear == {"mse": is_clear, "mae": is_clear, "max": False}


def test_one_cluster_tells_nothing():
    result = fl.compare(fl.Dataset(None, np.arange(50), groups={"g": ["a"] * 50}), [25], [99], cluster="g")
    assert (result.stderr["mae"], result.clear["mae"]) == (math.inf, False)
    assert "in 1 cluster. That is too few" in str(result)


@pytest.mark.parametrize(
    ("losses", "verdict"),
    [
        ((), "The losses disagree: A wins on mae; B wins on mse."),
        ("mae", "A wins on mae."),
        (["rmse", "late"], "B wins on rmse and late."),
        (["mae", "max"], "A wins on mae; the gap in max rests on one order."),
        ("max", "Neither wins clearly: the gap in max rests on one order."),
        ("early:50", "Neither wins clearly: they are level on early:50."),
    ],
)
def test_the_verdict_rests_on_the_losses_asked_for(losses, verdict):
    skewed = np.random.default_rng(0).exponential(10, 20_000)
    assert fl.compare(fl.Dataset(None, skewed), [7], [10], losses).verdict == verdict


def test_a_column_is_a_side_under_its_own_name():
    frame = orders_frame(2000).assign(eta=lambda f: 3 * f.km + 20)
    orders = fl.read(frame, "minutes", ["km", "eta"])
    result = fl.compare(orders, A, "eta")
    assert result.losses["mae"][1] == approx(abs(frame.eta - frame.minutes).mean())
    assert (result.names, result.verdict) == (("A", "eta"), "A wins on mse and mae.")
    assert fl.compare(orders, "eta", A, names=["theirs", "ours"]).verdict == "ours wins on mse and mae."
    with pytest.raises(ValueError, match="two different names"):
        fl.compare(orders, A, "eta", names="ab")


def test_held_out_weeks_of_the_flights(real_data):
    path, week = real_data / "flights.parquet", "week(time_hour)"
    a, b = (
        fl.fit(
            fl.read(path, "arr_delay", ["dep_delay", "distance"], missing="drop", where=[f"{week}<40"]), loss
        ).weights
        for loss in ("mae", "mse")
    )
    later = fl.read(path, "arr_delay", a, missing="drop", groups=[week], where=[f"{week}>=40"])
    by_default, by_week = fl.compare(later, a, b, "mae"), fl.compare(later, a, b, "mae", cluster=week)
    assert abs(by_default.difference["mae"]) > 10 * by_default.stderr["mae"]
    assert by_default.stretch_stderr["mae"] == approx(by_week.stderr["mae"], rel=0.2)
    assert by_default.verdict == by_week.verdict == "Neither wins clearly: the gap in mae is within noise."
