"""A model as text, and as SQL, which must predict what fastloss does."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import fastloss as fl

from .orders import orders_frame


def in_duckdb(frame, weights):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET TimeZone = 'Pacific/Auckland'")
        # An older pandas leaves a huge value under a missing duration, which DuckDB then tries to convert.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("timedelta"), object))
        database.register("orders", pa.Table.from_pandas(frame))
        return np.array(database.sql(f"SELECT {weights.sql()} FROM orders").fetchall(), float)[:, 0]


def assert_agrees(frame, features, run=in_duckdb, **options):
    """Every tenth row is new to the fit, and a few lack values."""
    weights = fl.fit(fl.read(frame[frame.index % 10 > 0], "minutes", features, **options), "mse").weights
    frame = frame.apply(
        lambda column: column.mask(frame.index == 20 + len(column.name)) if column.dtype != bool else column
    )
    expected = fl.predict(frame, weights, missing="drop", unseen="drop")
    assert 0 < np.isnan(expected).sum() < len(frame) / 2 or frame[features[0]].dtype == bool
    assert run(frame, weights) == approx(expected, rel=1e-12, nan_ok=True)


FRAME = orders_frame(1500)
UTC = FRAME.placed.dt.tz_localize("UTC")
MODELS = [
    ["km", "zone", "hour(placed)", "km:weekday(placed)"],
    ["km:lights", "km:zone", "bin(km,0.1)", "week(placed)"],
    ["zone:month(placed):bin(km,2.5)"],
    ["date(placed)"],
]
TIMES = {
    "local": FRAME.placed,
    "zoned": UTC.dt.tz_convert("America/New_York"),
    "text": FRAME.placed.astype(str),
    "text with offsets": UTC.dt.tz_convert("America/New_York").astype(str),
    "text in UTC": UTC.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "dates": FRAME.placed.dt.date,
}
CLOCKS = [(times, zone) for times in TIMES for zone in (None, "Europe/Berlin") if zone or "offsets" not in times]
ODD = "a\"b'; DROP TABLE orders; --\\"
LEVELS = {
    "odd": [ODD, "o'clock", " Зона ", "%s", "a\\", "--"],
    "integers": [1, 2, 30],
    "floats": [1.0, 2.5, -3.0],
    "zeros in front": ["007", "7", "7.5"],
    "truth": [True, False],
}


@pytest.mark.parametrize("features", MODELS, ids=",".join)
@pytest.mark.parametrize("intercept", [True, False])
def test_terms(features, intercept):
    assert_agrees(FRAME, features, categorical=["zone"] * ("zone" in "".join(features)), intercept=intercept)


@pytest.mark.parametrize(("times", "timezone"), CLOCKS)
def test_clocks(times, timezone):
    assert_agrees(FRAME.assign(placed=TIMES[times]), ["hour(placed)", "weekday(placed)"], timezone=timezone)


@pytest.mark.parametrize("levels", LEVELS)
def test_names_and_levels_are_quoted(levels):
    frame = FRAME.assign(**{ODD: np.resize(LEVELS[levels], len(FRAME)), "a:b": FRAME.km})
    assert_agrees(frame, [ODD] + ["a:b"] * (levels != "truth"), categorical=[ODD])


def test_edges_in_single_precision_and_large_integers():
    frame = FRAME.assign(km=FRAME.km.astype(np.float32), n=pd.array(FRAME.lights * 10**8, "Int32"))
    assert_agrees(frame, ["bin(km,0.1)", "n:n"])


def test_formula():
    frame = {"km": [1, 2, 1, 2], "day": ["Fri", "Fri", "Sat", "Sat"], "y": [11, 14, 9.5, 13]}
    weights = fl.fit(fl.read(frame, "y", ["km", "day", "km:day"], categorical=["day"]), "mae").weights
    assert weights.formula().splitlines() == [
        "predicted = 8",
        "  + 3 * km",
        "  - 2 * [day=Sat]",
        "  + 0.5 * km * [day=Sat]",
        "",
        "A bracket is 1 where it holds, and else 0.",
        "The baseline of day is [day=Fri], which adds nothing.",
        "The baseline of km:day is [day=Fri], which adds nothing.",
    ]
    assert fl.Weights({"km:lights": 0.1 + 0.2}).formula() == "predicted = 0.30000000000000004 * km * lights"


def test_typed_weights():
    assert in_duckdb(FRAME, fl.Weights({"km": -3, "km:lights": 1e-30})) == approx(-3 * FRAME.km)
    typed, frame = (
        fl.Weights({"km:zone=West": 2, "hour(placed)=17": 4}),
        FRAME.assign(zone=FRAME.zone.mask(FRAME.index < 3)),
    )
    assert in_duckdb(frame, typed) == approx(fl.predict(frame, typed, missing="drop", unseen="baseline"), nan_ok=True)
    with pytest.raises(ValueError, match="must name a level"):
        fl.Weights({"hour(t)": 2}).sql()


def test_durations_count_in_minutes(tmp_path):
    frame = FRAME.assign(prep=pd.to_timedelta(FRAME.lights * 500, "m"))
    assert_agrees(frame, ["prep", "bin(prep,1000)"])
    fl.fit(fl.read(frame, "minutes", ["prep"]), "mse").weights.save(saved := tmp_path / "w.json")
    assert np.isnan(in_duckdb(frame.assign(prep=frame.lights), fl.Weights.load(saved) | {"prep": 1})).all()
