"""What fastloss assumes of the system and of other libraries."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from scipy.optimize import minimize_scalar

import fastloss as fl
from fastloss.cli.memory import usable_memory
from fastloss.engine import cgroups
from fastloss.engine.threads import thread_count

from .examples import MINUTES, NAMES, RULE, X
from .test_cli import run, run_json

VERSION_1 = {"a/cpu.cfs_quota_us": 50, "a/cpu.cfs_period_us": 100, "a/b/cpu.cfs_quota_us": -1}
VERSION_1 |= {"a/b/cpu.cfs_period_us": 100, "a/memory.limit_in_bytes": 10**6, "a/b/memory.limit_in_bytes": 2**62}
VERSION_2 = {"a/cpu.max": "50 100", "a/b/cpu.max": "max 100", "a/memory.max": "max", "a/b/memory.max": 10**6}


@pytest.mark.parametrize("root", ["", "/outer"])
@pytest.mark.parametrize(
    ("files", "controllers", "kind"), [(VERSION_1, "cpu,memory", "cgroup"), (VERSION_2, "", "cgroup2")]
)
def test_nested_cgroups_limit_threads_and_memory(tmp_path, monkeypatch, request, files, controllers, kind, root):
    (tmp_path / "a/b").mkdir(parents=True)
    mount = f"1 2 0:3 {root or '/'} {tmp_path} rw shared:4 - {kind} {kind} rw,{controllers}"
    for name, text in (files | {"cgroup": f"0:{controllers}:{root}/a/b", "mountinfo": mount}).items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cgroups.cpu_limit.cache_clear()
    request.addfinalizer(cgroups.cpu_limit.cache_clear)
    assert (thread_count(None), thread_count(3), usable_memory()) == (1, 3, 10**6)


def test_a_read_only_file_is_not_replaced(write):
    (path := write("kept", "w.json")).chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        fl.Weights(RULE).save(path)
    with pytest.raises(SystemExit, match="read-only"):
        run("fit", write("y\n1\n"), "--target", "y", "--loss", "mae", "--save", path)
    assert path.read_text() == "kept"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_saving_keeps_the_owner_and_the_group(write):
    os.chown(path := write("old", "w.json"), 1234, 5678)
    fl.Weights(RULE).save(path)
    assert (path.stat().st_uid, path.stat().st_gid, fl.Weights.load(path)) == (1234, 5678, RULE)


def test_a_closed_stderr(write):
    command = [sys.executable, "-m", "fastloss", "score", write("day,y\na,1\nb,3\n"), "--target", "y", "--json"]
    command += ["--categorical", "day", "--weights", "day=b=2,intercept=1"]  # which prints a note
    assert json.loads(subprocess.check_output(["sh", "-c", '"$@" 2>&-', "sh", *command]))["losses"]["max"] == 0


def test_a_thread_that_outlives_the_main_one(write):
    job = """
import sys, threading, fastloss as fl
fl.read(sys.argv[1], "y")
def work():
    threading.main_thread().join()
    print(fl.evaluate(fl.read(sys.argv[1], "y", threads=2), [[k] for k in range(64)], "max", threads=2).max())
threading.Thread(target=work).start()"""
    assert subprocess.check_output([sys.executable, "-c", job, write("y\n" + "1\n" * 300_000)]).strip() == b"62.0"


def test_an_optimiser_of_one_variable():
    objective = fl.objective(fl.Dataset([1, 2, 4], [3, 6, 12], intercept=False), "mse")
    assert minimize_scalar(objective).x == approx(3)
    assert objective.gradient(3).tolist() == approx([0], abs=1e-12)


def test_labelled_sets_are_matched_by_name_in_columns(five):
    sets = pd.DataFrame([RULE, RULE | {"km": 4}]).T[::-1]
    assert fl.objective(five, "mae", layout="columns")(sets).tolist() == fl.evaluate(five, sets.T, "mae").tolist()


def test_the_reference_takes_weights_by_name(five):
    expected, backwards = fl.evaluate(five, RULE, "mae"), dict(reversed(RULE.items()))
    for rows, weights in [
        (X, RULE),
        (X, fl.Weights(RULE)),
        (X, pd.Series(RULE)),
        (pd.DataFrame(X, columns=NAMES), backwards),
    ]:
        assert fl.reference.evaluate(rows, MINUTES, weights, "mae") == approx(expected)
    frame = pd.DataFrame({"day": [1, 2, 2, 1], "km": [1, 2, 3, 5], "y": [4, 9, 11, 20]})
    found = fl.fit(fl.read(frame, "y", categorical=["day"]), "mse")
    assert fl.reference.evaluate(frame, frame.y, found.weights, "mse") == approx(found.loss)


def test_edited_weights_keep_their_levels():
    weights = fl.fit(fl.read({"day": list("ab"), "y": [1, 5]}, "y", categorical=["day"]), "mae").weights
    assert fl.predict(fl.read({"day": ["b"], "y": [0]}, "y", categorical=["day"]), weights | {"intercept": 2}) == [6]
    for name in ("day=a", "day=c"):
        with pytest.raises(ValueError, match=f"cannot give '{name}' a weight"):
            weights | {name: 1}


def test_an_arrow_stream_that_fails_is_named():
    def batches():
        raise pa.ArrowNotImplementedError("no such codec")
        yield

    with pytest.raises(ValueError, match=r"cannot read .*no such codec"):
        fl.read(pa.RecordBatchReader.from_batches(pa.schema({"y": pa.int8()}), batches()), "y")


def test_the_options_for_files_on_the_command_line(write):
    rows = "".join(f"01.02.2026 9:00;02.02.2026 9:0{k};{k};{k * k}\n" for k in range(1, 6))
    path = write(f"1;2;3;4\nout;back;km;share (rain, fog)\n{rows}01.02.2026;01.02.2026;NEW;0\nSum;;15;55\n")
    arguments = ["fit", path, "--between", "out,back", "--features", 'km,"share (rain, fog)"', "--loss", "mae"]
    options = {"--header": 2, "--totals": "drop", "--missing-values": "NEW", "--date-format": "%d.%m.%Y %H:%M"}
    given = ["--missing", "drop", *np.ravel(list(options.items()))]
    assert run_json(*arguments, *given)["weights"] == approx({"km": 1, "share (rain, fog)": 0, "intercept": 1440})
    for option in ("--header", "--missing-values", "--date-format"):
        at = given.index(option)
        with pytest.raises(SystemExit, match=option):
            run(*arguments, *given[:at], *given[at + 2 :])
