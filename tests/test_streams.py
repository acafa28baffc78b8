"""Streams and Dask give the answers that memory gives."""

import os
import signal
import time
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pytest import approx

import fastloss as fl
from fastloss.solvers import guarded

from .examples import CONVEX, LOSSES, around, deliveries
from .test_cli import run_json

OPTIONS = {"categorical": ["day"], "sample_weight": "n", "missing": "drop"}
WEIGHTS = np.array([1.0, 0.5, 0.1, -0.2, 8])


@pytest.fixture(scope="module")
def frame():
    X, y, _ = deliveries(24_000, 2)
    frame = pd.DataFrame({"km": X[:, 0].astype("f4").astype(float), "lights": X[:, 1].round(), "minutes": y})
    frame["day"] = np.where(frame.index % 3, "Mon", np.where(frame.index > 20_000, "Sun", "Tue"))
    frame["n"] = frame.index % 4 * 1e30
    frame.loc[::97, "minutes"] = np.nan
    frame.loc[23_001, "minutes"] = 1000
    return frame


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    """Files that differ in format, column order and types. Two are empty, and only the last has Sundays."""
    folder = tmp_path_factory.mktemp("year")
    frame[:0].to_parquet(folder / "0.parquet")
    frame[:9000].astype({"km": "f4", "lights": "i2"}).to_parquet(folder / "1.parquet", row_group_size=2000)
    frame[:0].to_csv(folder / "2.csv", index=False)
    frame[9000:17_000].iloc[:, ::-1].to_csv(folder / "3.csv", index=False)
    frame[17_000:].astype({"day": "category"}).to_parquet(folder / "4.parquet")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture(scope="module")
def client():
    with mock.patch.dict(os.environ):  # a cluster sets OMP_NUM_THREADS
        options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
            yield client


def assert_same_answers(streamed, loaded, loss):
    assert streamed.names == loaded.names == ("km", "lights", "day=Sun", "day=Tue", "intercept")
    for sets in (WEIGHTS, around(WEIGHTS, 300, 0.1)):
        assert fl.evaluate(streamed, sets, loss) == approx(fl.evaluate(loaded, sets, loss), rel=1e-12)
    questions = [
        (lambda orders: fl.best(orders, sets, loss, top=2), ["indices", "losses"]),
        (lambda orders: fl.sweep(orders, WEIGHTS, "km", loss), ["losses", "best_interval", "best_loss"]),
        (lambda orders: fl.compare(orders, *sets[:2], loss), ["wins_a", "ties", "bias", "difference", "stderr"]),
        (lambda orders: fl.explain(orders, WEIGHTS, loss), ["rows", "shares", "early", "late"]),
    ]
    if loss in CONVEX:
        questions += [(lambda orders: fl.slope(orders, WEIGHTS, loss), ["left", "right"])]
        questions += [(lambda orders: fl.fit(orders, loss), ["loss"])]
    for ask, fields in questions:
        ours, theirs = ask(streamed), ask(loaded)
        for field in fields:
            assert getattr(ours, field) == approx(getattr(theirs, field), rel=1e-10), field
    assert streamed.dropped == loaded.dropped == 248


@pytest.mark.parametrize("loss", LOSSES)
def test_files_answer_as_memory_does(frame, folder, loss):
    assert_same_answers(fl.stream(folder, "minutes", **OPTIONS), fl.read(frame, "minutes", **OPTIONS), loss)


@pytest.mark.parametrize("loss", ["mse", "mae", "max", "huber:5"])
def test_a_dask_dataframe_answers_as_memory_does(frame, client, loss):
    parts = dd.concat(
        [dd.from_pandas(each, npartitions=1) for each in (frame[:0], frame[:9000], frame[:0], frame[9000:])]
    )
    assert_same_answers(fl.stream(parts, "minutes", **OPTIONS), fl.read(parts, "minutes", **OPTIONS), loss)


def test_bits_do_not_depend_on_threads_or_dask(folder, client):
    sets = around(WEIGHTS, 100, 0.1)
    orders, remote = (fl.stream(folder, "minutes", client=each, **OPTIONS) for each in (None, client))
    answers = [fl.evaluate(orders, sets, "mae", threads=count) for count in (1, 2, 7)]
    assert all(each.tolist() == fl.evaluate(remote, sets, "mae").tolist() for each in answers)


def test_row_numbers_count_across_files(folder):
    assert fl.explain(fl.stream(folder, "minutes", **OPTIONS), WEIGHTS, "mse").rows[0] == 23_001


def test_a_fit_that_may_keep_few_rows_is_still_exact(frame, folder, monkeypatch):
    monkeypatch.setattr(guarded, "MOST_VALUES", 0)
    exact = fl.fit(fl.read(frame, "minutes", **OPTIONS), "mae")
    assert fl.fit(fl.stream(folder, "minutes", **OPTIONS), "mae").loss == approx(exact.loss, rel=1e-13)


@pytest.mark.parametrize("step", [1e3, 1e100, 1e-100])
@pytest.mark.parametrize("loss", ["mse", "mae", "mape", "max"])
def test_row_weights_may_drift_between_parts(tmp_path, step, loss):
    X, y, _ = deliveries(2000, 1)
    frame = pd.DataFrame({"km": X[:, 0], "minutes": y, "n": step ** (np.arange(2000) // 400 - 2.0) * X[:, 0]})
    for part in range(5):
        frame[400 * part : 400 * part + 400].to_parquet(tmp_path / f"{part}.parquet")
    for ask in (
        lambda orders: fl.evaluate(orders, [1, 8], loss),
        lambda orders: fl.fit(orders, loss).loss,
        lambda orders: fl.compare(orders, [1, 8], [1, 9], loss).stderr["mse"],
    ):
        loaded, streamed = (opener(tmp_path, "minutes", sample_weight="n") for opener in (fl.read, fl.stream))
        assert ask(streamed) == approx(ask(loaded), rel=1e-12)


def test_passes_are_as_documented(folder):
    orders = fl.stream(folder, "minutes", **OPTIONS)
    sets = around(WEIGHTS, 300, 0.1)
    for most, ask in [
        (1, lambda: fl.evaluate(orders, sets, "mae")),
        (1, lambda: fl.best(orders, sets, ["mse", "mae", "max"])),
        (1, lambda: fl.slope(orders, WEIGHTS, "max")),
        (1, lambda: fl.compare(orders, *sets[:2])),
        (1, lambda: fl.explain(orders, WEIGHTS, "max")),
        (3, lambda: fl.fit(orders, "mse")),
        (6, lambda: fl.fit(orders, "mae")),
        (9, lambda: fl.sweep(orders, WEIGHTS, "km", "mae")),
    ]:
        with mock.patch.object(orders, "scan", wraps=orders.scan) as scan:
            ask()
        assert 1 <= scan.call_count <= most


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.parquet", lambda whole: whole[:-50], "cannot read .*b.parquet"),
        ("b.parquet", lambda whole: whole[:20] + bytes(60) + whole[80:], "cannot read .*b.parquet"),
        ("b.csv", lambda _: b"minutes\n1\n", "b.csv has no column 'km'"),
        ("b.csv", lambda _: b"km,minutes\n1,2\nx,3\n", "b.csv, line 3: column 'km' holds 'x'"),
        ("b.csv", lambda _: b"km,minutes\n1,2\n\n,3\n", "b.csv, line 4: column 'km' has a missing value"),
        ("b.csv", lambda _: b"km,minutes\n1,2\n3", "b.csv, line 3 has 1 values"),
    ],
)
def test_a_bad_file_stops_the_job_by_name(tmp_path, write, request, on_dask, name, content, message):
    pd.DataFrame({"km": np.arange(50.0), "minutes": 2.0}).to_parquet(tmp_path / "a.parquet")
    write(content((tmp_path / "a.parquet").read_bytes()), name)
    with pytest.raises(ValueError, match=message):
        orders = fl.stream(tmp_path, "minutes", ["km"], client=request.getfixturevalue("client") if on_dask else None)
        fl.evaluate(orders, [1, 0], "mae")


def test_what_a_stream_refuses(write):
    path = write("km,minutes\n1e200,2\n")
    with pytest.raises(ValueError, match="overflow"):
        fl.evaluate(fl.stream(path, "minutes"), [1e200, 0], "max")
    orders = fl.stream(path, "minutes")
    with pytest.raises(TypeError, match="no len"):
        len(orders)
    with pytest.raises(TypeError, match="use read"):
        fl.predict(orders, [1, 0])
    assert fl.evaluate(orders, [0, 0], "mae") == 2
    write("km,minutes\n1,2\n3,4\n")
    with pytest.raises(ValueError, match="have changed"):
        fl.evaluate(orders, [0, 0], "mae")
    for count in (1, 100):
        with pytest.raises(ValueError, match="no rows"):
            fl.evaluate(fl.stream(write("km,minutes\n"), "minutes"), np.zeros((count, 2)), "mae")


def test_the_command_line_takes_a_scheduler(folder, client):
    arguments = ["score", folder, "--target", "minutes", "--weights", "km=1,intercept=8", "--missing", "drop"]
    remote = run_json(*arguments, "--scheduler", client.scheduler.address)
    assert remote["streamed"]
    assert remote["losses"] == approx(run_json(*arguments)["losses"], rel=1e-12)


def test_killing_a_worker_in_mid_scan_changes_nothing(frame, client, tmp_path):
    def die_once(partition, marker, test_process):
        time.sleep(0.02)
        if 12_000 in partition.index and os.getpid() != test_process and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    parts, options = dd.from_pandas(frame, npartitions=12), {"features": ["km", "lights"], "missing": "drop"}
    sets = around(np.array([1, 0.5, 8]), 50, 1)
    expected = fl.evaluate(fl.stream(parts, "minutes", **options), sets, "mae")
    deadly = parts.map_partitions(die_once, str(tmp_path / "killed"), os.getpid(), meta=parts)
    assert fl.evaluate(fl.stream(deadly, "minutes", **options), sets, "mae").tolist() == expected.tolist()
    assert (tmp_path / "killed").exists()
