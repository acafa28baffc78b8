"""Tables with zones, hours and stores. Fits count reading the frame."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastloss as fl

from . import category_peers as peers
from .conftest import REAL_DATA, duration, least_time


@cache
def table(name):
    if "flights" in name and not REAL_DATA.exists():
        pytest.skip("the real data sets are absent; FASTLOSS_DATA names their folder")
    return {
        "flights": lambda: peers.flights(REAL_DATA),
        "300 zones": lambda: peers.zones(10**6),
        "20,000 zones": lambda: peers.zones(10**6, 20_000),
        "flights with tailnum": lambda: peers.flights(REAL_DATA, (*peers.FLIGHT_CATEGORIES, "tailnum")),
        # A plane's carrier is nearly always the same, and R gives up on columns that are collinear.
        "flights with tailnum for carrier": lambda: peers.flights(REAL_DATA, ("tailnum", *peers.FLIGHT_CATEGORIES[1:])),
    }[name]()


def read(frame):
    return fl.read(frame, "y", categorical=peers.categories_of(frame))


TABLES = ["flights", "300 zones", "20,000 zones", "flights with tailnum", "flights with tailnum for carrier"]


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize("name", TABLES)
def test_quantile_fits_against_r(report, name, q):
    if not peers.has_r():
        pytest.skip("R's quantreg is absent; on Debian, install r-cran-quantreg and libopenblas0-pthread")
    frame, loss = table(name), "mae" if q == 0.5 else f"quantile:{q}"
    ours, seconds = least_time(lambda: fl.fit(read(frame), loss))
    theirs, their_loss = peers.quantile_r(frame, q)
    excess = their_loss * (2 if q == 0.5 else 1) / ours.loss - 1
    assert excess > -1e-12
    report(
        f"fit {loss}, {name}: {duration(seconds)}; {theirs / seconds:.3g}x R ({duration(theirs)}, loss {excess:+.0e})"
    )


@pytest.mark.parametrize("name", TABLES[:4])
def test_other_fits_against_mae(report, name):
    frame, losses = table(name), ["mae", "huber:5", "expectile:0.9", "early+4*late+6*late:5", "max"]
    times = [least_time(lambda loss=loss: fl.fit(read(frame), loss))[1] for loss in losses]
    ratios = ", ".join(f"{loss} {time / times[0]:.2f}" for loss, time in zip(losses[1:], times[1:], strict=True))
    report(f"fits, {name}, time over MAE's {duration(times[0])}: {ratios}")


@pytest.mark.parametrize("name", TABLES[:2])
def test_mse_fit(race, name):
    frame = table(name)

    def no_worse(ours, model):
        assert ours.loss <= np.mean((model.predict(frame.drop(columns="y")) - frame.y) ** 2) * (1 + 1e-12)

    race(f"fit mse, {name}", lambda: fl.fit(read(frame), "mse"), {"glum": peers.mse_glum(frame)}, no_worse)


@pytest.mark.parametrize("count", [1, 256])
@pytest.mark.parametrize("name", TABLES[:2])
def test_sets_in_which_all_weights_vary(race, name, count):
    orders = read(table(name))
    sets = np.asarray(fl.fit(orders, "mse").weights) + np.random.default_rng(0).normal(size=(count, len(orders.names)))
    numba = peers.mae_numba_codes(table(name), orders.names, sets)
    race(f"MAE of {count} sets, {name}", lambda: fl.evaluate(orders, sets, "mae"), {"Numba": numba})


JOBS = {
    "grid": lambda orders, weights, axes: fl.evaluate(orders, fl.grid(orders, weights, axes), "mae").min(),
    "best": lambda orders, weights, axes: fl.best(orders, fl.grid(orders, weights, axes), "mae").losses[0],
    "sweep": lambda orders, weights, axes: fl.sweep(orders, weights, next(iter(axes)), "mae").best_loss,
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("name", TABLES[:2])
def test_a_few_weights_with_the_rest_frozen(report, name, job):
    frame, orders = table(name), read(table(name))
    weights, column = fl.fit(orders, "mse").weights, orders.names[0]
    own = {column: weights[column], "intercept": weights["intercept"]}
    axes = {each: value + np.linspace(-0.5, 0.5, 51) for each, value in own.items()}
    rest = fl.predict(orders, dict(weights) | dict.fromkeys(own, 0.0))
    alone = fl.Dataset(frame[[column]], frame.y - rest)
    ours, seconds = least_time(lambda: JOBS[job](orders, weights, axes))
    expected, baseline = least_time(lambda: JOBS[job](alone, own, axes))
    assert ours == approx(expected, rel=1e-11)
    one_pass = least_time(lambda: fl.predict(orders, weights))[1]
    more = f"{(seconds - baseline) / one_pass:.1f} passes of predict ({duration(one_pass)}) more"
    report(
        f"{job}, the rest frozen, {name}: {duration(seconds)}; {more} than on its columns alone ({duration(baseline)})"
    )


@pytest.mark.parametrize(("rows", "count"), [(10_000, 7), (10_000, 300), (100_000, 300), (10**6, 300), (10**6, 20_000)])
def test_reading_a_csv(race, tmp_path, rows, count):
    frame, path = peers.zones(rows, count).round(3), tmp_path / "orders.csv"
    frame.to_csv(path, index=False)
    names = peers.categories_of(frame)
    rivals = {
        "pandas, with categories": lambda: pd.read_csv(path, dtype=dict.fromkeys(names, "category")),
        "pandas, leaving them as text": lambda: pd.read_csv(path),
    }

    def check(ours, theirs):
        assert (len(ours), len(ours.schema.categories["zone"].levels)) == (len(theirs), theirs.zone.nunique())

    race(f"read, CSV of {rows:,} with {count:,} zones", lambda: fl.read(path, "y", categorical=names), rivals, check)


# Run in a process of its own, for the sake of its peak memory.
_MEASURED = """
import sys, time, pyarrow.compute, pyarrow.parquet, fastloss as fl
from unittest import mock
def peak(): return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) / 1e3
opener, path, loss = sys.argv[1:]
before, start = peak(), time.perf_counter()
orders = getattr(fl, opener)(path, "y", categorical=["zone", "hour", "day"])
opened = peak()
with mock.patch.object(orders, "scan", wraps=orders.scan) as scan:
    found = fl.fit(orders, loss)
print(found.loss, time.perf_counter() - start, opened - before, peak(), scan.call_count + 1)
"""


def test_ten_times_the_rows(report, tmp_path):
    for rows in (10**6, 10**7):
        peers.zones(rows).to_parquet(path := tmp_path / f"{rows}.parquet", row_group_size=250_000)
        for loss in ("mae", "huber:5"):
            runs = [
                map(float, subprocess.check_output([sys.executable, "-c", _MEASURED, opener, path, loss]).split())
                for opener in ("read", "stream")
            ]
            (loaded, seconds, reading, peak, _), (streamed, stream_seconds, _, stream_peak, passes) = runs
            assert streamed == approx(loaded, rel=1e-12)
            report(
                f"{loss} from Parquet, {rows:,} rows: read and fit {duration(seconds)}, peak {peak:.0f} MB, "
                f"reading {reading * 1e6 / rows:.0f} B a row; streamed {duration(stream_seconds)}, "
                f"peak {stream_peak:.0f} MB, {passes:.0f} passes with the one for the levels"
            )


def test_ten_times_the_rows_of_a_frame(report):
    small, large = (
        least_time(lambda frame=frame: fl.fit(read(frame), "mae"))[1] for frame in map(peers.zones, (10**6, 10**7))
    )
    report(f"read and fit mae, a frame of 10 M zones: {duration(large)}, {large / small:.1f} times that of 1 M")
