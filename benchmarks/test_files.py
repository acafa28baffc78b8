"""Whole commands on files, streams and Dask. The generated files take about 8 GB in the temporary folder."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import fastloss as fl
from fastloss.engine.threads import thread_count

from . import peers
from .conftest import duration, least_time, same_numbers

NAMES = ["km", "lights", "couriers"]
WEIGHTS = np.array([3, 1.5, -0.5, 8])


def generated(rows, seed):
    X, y, weights = peers.orders(rows, 3, seed)
    minutes = y + X @ (WEIGHTS - weights)[:-1]
    return pl.DataFrame({**dict(zip(NAMES, X.T, strict=True)), "minutes": minutes})


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def test_help(report):
    text, seconds = least_time(lambda: python("-m", "fastloss", "--help"))
    assert "score" in text
    report(f"fastloss --help: {duration(seconds)}")


@pytest.mark.parametrize("european", [False, True])
def test_score_a_csv(race, tmp_path, european):
    table, path = generated(10**7, 0).select(pl.all().round(4)), tmp_path / "orders.csv"
    table.write_csv(path, separator=";" if european else ",", decimal_comma=european)
    expected = fl.evaluate(fl.read(table, "minutes"), WEIGHTS, "mae")
    options = (
        "parse_options=c.ParseOptions(delimiter=';'), convert_options=c.ConvertOptions(decimal_point=',')" * european
    )
    command = ["-m", "fastloss", "score", path, "--target", "minutes", "--loss", "mae", "--json", "--weights"]

    def check(ours, rows):
        assert (json.loads(ours)["losses"]["mae"], int(rows)) == (pytest.approx(expected, rel=1e-12), 10**7)

    race(
        f"fastloss score, whole process, CSV of 10,000,000 rows{', semicolons and decimal commas' * european}",
        lambda: python(*command, "km=3,lights=1.5,couriers=-0.5,intercept=8"),
        {
            "only reading it": lambda: python(
                "-c", f"import pyarrow.csv as c; print(len(c.read_csv('{path}', {options})))"
            )
        },
        check,
    )
    path.unlink()


@pytest.mark.parametrize("rows", [10, 10_000, 10**7])
def test_every_command(report, tmp_path, rows):
    path, weights = tmp_path / "orders.parquet", "km=3,lights=1.5,couriers=-0.5,intercept=8"
    generated(rows, 0).write_parquet(path)
    commands = {
        "score": ["--weights", weights, "--grid", "km=2:4:0.02", "--grid", "intercept=7:9:0.02", "--loss", "mae"],
        "compare": [weights, "km=3.5,intercept=10"],
        "sweep": ["--weights", weights, "--grid", "km"],
        "explain": ["--weights", weights, "--loss", "mse"],
        "fit": ["--loss", "mae"],
    }
    times = []
    for name, options in commands.items():
        text, seconds = least_time(partial(python, "-m", "fastloss", name, path, "--target", "minutes", *options))
        assert text.startswith(f"{rows:,} orders")
        times.append(f"{name} {duration(seconds)}")
    plain = least_time(partial(python, "-c", f"import pandas; pandas.read_parquet('{path}')"))[1]
    report(f"commands on {rows:,} rows of Parquet: {', '.join(times)}; only reading it with pandas {duration(plain)}")


@pytest.mark.parametrize(("rows", "features"), [(10_000, 7), (10**6, 7), (50_000, 300)])
def test_reading_with_a_category(race, tmp_path, rows, features):
    X, y, _ = peers.orders(rows, features)
    days = np.array(["Mon", "Tue", "Wed"])[np.arange(rows) % 3]
    pl.DataFrame(X.round(3)).with_columns(day=days, y=y.round(1)).write_csv(tmp_path / "orders.csv")
    race(
        f"read, CSV of {rows:,} x {features} and a category",
        lambda: fl.read(tmp_path / "orders.csv", "y", categorical=["day"]),
        {"pandas": lambda: pd.get_dummies(pd.read_csv(tmp_path / "orders.csv"), drop_first=True).to_numpy(float)},
        lambda ours, theirs: same_numbers(fl.residuals(ours, [-1] * (features + 2) + [0]).sum(), -theirs.sum()),
    )


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """200 million rows in 20 files."""
    folder = tmp_path_factory.mktemp("year")
    for number in range(20):
        pq.write_table(generated(10**7, number).to_arrow(), folder / f"{number:02}.parquet")
    yield sorted(folder.iterdir())
    for path in folder.iterdir():
        path.unlink()


def test_a_streamed_scan(race, year):
    sets = peers.candidates(WEIGHTS, 64, peers.SCATTERED)

    def decode(path):
        return sum(map(len, pq.ParquetFile(path).iter_batches(1 << 17, use_threads=False)))

    def only_decoding():
        with ThreadPoolExecutor(thread_count(None)) as pool:
            assert sum(pool.map(decode, year)) == 2 * 10**8

    def by_duckdb():
        means = ", ".join(
            f"avg(abs({a:.17e} * km + {b:.17e} * lights + {c:.17e} * couriers + {d:.17e} - minutes))"
            for a, b, c, d in sets
        )
        return duckdb.sql(f"select {means} from read_parquet({list(map(str, year))})").fetchall()[0]

    def by_polars():
        km, lights, couriers, minutes = map(pl.col, [*NAMES, "minutes"])
        means = [(a * km + b * lights + c * couriers + d - minutes).abs().mean().alias(str(a)) for a, b, c, d in sets]
        return pl.scan_parquet(year).select(means).collect(engine="streaming").row(0)

    race(
        "stream, MAE, 200,000,000 x 3 of Parquet, 64 sets",
        lambda: fl.evaluate(fl.stream(year, "minutes", NAMES), sets, "mae"),
        {"only decoding": only_decoding, "DuckDB": by_duckdb, "polars": by_polars},
        lambda ours, theirs: theirs is None or same_numbers(ours, theirs),
    )


_MEASURED = """
import sys, time, numpy as np, fastloss as fl
orders, start = fl.stream(sys.argv[2:], "minutes"), time.perf_counter()
if sys.argv[1] == "fit":
    loss = fl.fit(orders, "mae").loss
else:
    loss = fl.evaluate(orders, [3, 1.5, -0.5, 8] + np.linspace(0, 1, 64)[:, None], "mae")[0]
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(loss, int(peak) / 1000, time.perf_counter() - start)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_streamed_memory(report, year):
    for files in (year[:2], year):
        scan, fit = ([*map(float, python("-c", _MEASURED, job, *files).split())] for job in ("scan", "fit"))
        assert scan[0] * 0.999 < fit[0] <= scan[0]
        report(f"stream of {len(files)}0 M rows, peak: scan {scan[1]:.0f} MB, MAE fit {fit[1]:.0f} MB ({fit[2]:.1f} s)")


@mock.patch.dict(os.environ)  # a cluster sets OMP_NUM_THREADS
def test_two_dask_workers(report, year):
    import dask.dataframe as dd

    sets, runs = peers.candidates(WEIGHTS, 2048, peers.SCATTERED), []
    for workers in (1, 2):
        cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with cluster, Client(cluster):
            orders = fl.stream(dd.read_parquet(list(map(str, year[:2])), split_row_groups=True), "minutes", NAMES)
            runs.append(least_time(lambda orders=orders: fl.evaluate(orders, sets, "mae")))
    assert runs[0][0].tolist() == runs[1][0].tolist()
    report(f"Dask, 20,000,000 x 3, 2,048 sets: two workers {duration(runs[1][1])}; {runs[0][1] / runs[1][1]:.2f}x one")
