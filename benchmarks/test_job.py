"""The analyst's job: reading terms, intervals, and predicting for a file."""

import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastloss as fl

from . import peers
from .category_peers import has_r
from .conftest import duration, least_time
from .test_files import python


def timed_orders(rows):
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, 365 * 86_400, rows)) + 1_767_225_600
    km, zone = rng.gamma(3, 1, rows).round(2), rng.integers(300, size=rows)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "placed": (seconds * 10**6).view("M8[us]"),
            "km": km,
            "lights": rng.poisson(3, rows),
            "zone": pl.Series([f"Z{at}" for at in range(300)]).gather(zone),
            "minutes": (8 + 3 * km + np.sin(zone) + rng.laplace(0, 2, rows)).round(1),
        }
    )


@pytest.mark.parametrize("rows", [10_000, 5_000_000])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_reading_terms(race, tmp_path, rows, kind):
    getattr(timed_orders(rows), f"write_{kind}")(path := tmp_path / f"orders.{kind}")
    features, where = ["km", "zone", "hour(placed)", "km:weekday(placed)"], ["week(placed)<40", "km<100"]
    columns = ["placed", "km", "zone", "minutes"]

    def with_polars():
        table = pl.scan_csv(path, try_parse_dates=True) if kind == "csv" else pl.scan_parquet(path)
        time = pl.col("placed").dt
        table = table.filter(time.week() < 40, pl.col("km") < 100)
        return table.select(
            "km", "minutes", pl.col("zone").cast(pl.Categorical), h=time.hour(), d=time.weekday()
        ).collect()

    def with_pandas():
        if kind == "csv":
            table = pd.read_csv(path, usecols=columns, parse_dates=["placed"], dtype={"zone": "category"})
        else:
            table = pd.read_parquet(path, columns=columns).astype({"zone": "category"})
        table = table[(table.placed.dt.isocalendar().week < 40) & (table.km < 100)]
        return table.assign(h=table.placed.dt.hour, d=table.placed.dt.day_of_week)

    def check(ours, theirs):
        assert len(ours) == len(theirs)

    race(
        f"read with terms and where, {rows:,} rows of {kind}",
        lambda: fl.read(path, "minutes", features, categorical=["zone"], where=where),
        {"polars": with_polars, "pandas": with_pandas},
        check,
    )


_COPY = {
    "csv": "import pyarrow.csv as c; o = c.ConvertOptions(include_columns={columns}); "
    "t = c.read_csv('{path}', convert_options=o)",
    "parquet": "import pyarrow.parquet as p; t = p.read_table('{path}', columns={columns})",
}
_WRITE = {"csv": "import pyarrow.csv as c; c.write_csv", "parquet": "import pyarrow.parquet as p; p.write_table"}


@pytest.mark.parametrize("features", [["km", "lights"], ["km", "zone", "hour(placed)", "km:zone"]], ids=",".join)
@pytest.mark.parametrize(("source", "out"), [("csv", "csv"), ("parquet", "parquet"), ("parquet", "csv")])
def test_predict_for_a_file(race, tmp_path, features, source, out):
    """The peer reads the same columns, and writes the id and the distance, which has fewer digits than a prediction."""
    table, path, ours, theirs = (
        timed_orders(10**7),
        tmp_path / f"in.{source}",
        tmp_path / f"a.{out}",
        tmp_path / f"b.{out}",
    )
    table.write_csv(path) if source == "csv" else pq.write_table(table.to_arrow(), path)
    fit = fl.fit(fl.read(table, "minutes", features, categorical=["zone"] * ("zone" in features)), "mse")
    fit.weights.save(saved := tmp_path / "new.json")
    expected = fl.predict(table, fit)
    columns = ["id", "km", *(["zone", "placed"] if "zone" in features else ["lights"])]
    copy = f"{_COPY[source].format(path=path, columns=columns)}; {_WRITE[out]}(t.select(['id', 'km']), '{theirs}')"

    def check(*printed):
        written = pa.csv.read_csv(ours) if out == "csv" else pq.read_table(ours)
        assert np.array_equal(written["predicted"], expected)

    race(
        f"fastloss predict, whole process, 10,000,000 rows, {source} to {out}, {len(fit.weights)} weights",
        lambda: python("-m", "fastloss", "predict", path, "--weights", saved, "--keep", "id", "--out", ours),
        {"only reading and writing with pyarrow": lambda: python("-c", copy)},
        check,
    )
    for each in (path, ours, theirs):
        each.unlink()


@pytest.mark.parametrize("q", [0.5, 0.9])
def test_intervals_against_r(report, tmp_path, q):
    if not has_r():
        pytest.skip("R's quantreg is absent; on Debian, install r-cran-quantreg and libopenblas0-pthread")
    X, y, _ = peers.orders(10**6, 3, 0)
    ours, seconds = least_time(lambda: fl.fit(fl.Dataset(X, y), f"quantile:{q}", intervals=0.95))
    np.column_stack([X, y]).tofile(path := tmp_path / "table")
    script = (
        f"suppressMessages(library(quantreg)); d <- matrix(readBin('{path}', 'double', 4e6), ncol = 4, byrow = TRUE);"
        f"X <- d[, 1:3]; y <- d[, 4]; seconds <- system.time(found <- suppressWarnings("
        f"summary(rq(y ~ X, tau = {q}, method = 'pfn'), se = 'nid')))[3];"
        "cat(seconds, found$coefficients[c(2:4, 1), 2])"
    )
    theirs, *errors = map(float, subprocess.check_output(["Rscript", "-e", script], text=True).split())
    assert list(ours.stderr.values()) == pytest.approx(errors, rel=0.1)
    report(
        f"fit quantile:{q} with intervals, 1,000,000 x 3: {duration(seconds)}; {theirs / seconds:.3g}x R ({duration(theirs)})"
    )


@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("rows", [10_000, 10**6])
def test_what_intervals_add(report, rows, loss):
    orders = fl.read(
        timed_orders(rows), "minutes", ["km", "zone", "hour(placed)"], categorical=["zone"], groups=["week(placed)"]
    )
    plain, by_row, clustered = (
        least_time(lambda options=options: fl.fit(orders, loss, **options))[1]
        for options in ({}, {"intervals": 0.95}, {"intervals": 0.95, "cluster": "week(placed)"})
    )
    report(
        f"fit {loss}, {rows:,} rows with 300 zones: {duration(plain)}; with intervals {by_row / plain:.2f} times that, "
        f"and clustered {clustered / plain:.2f}"
    )
