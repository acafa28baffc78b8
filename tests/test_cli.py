import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from unittest import mock

import numpy as np
import pytest
from pytest import approx

import fastloss as fl
from fastloss import cli
from fastloss.cli import parsing

from .examples import RULE

FIVE = "id,km,lights,couriers,minutes\na,1,2,4,12\nb,2,0,3,12.5\n\nc,3,4,6,20\nd,4,3,1,24\n=cmd[red]$x^$,2,1,2,48.5\n"
SET = "km=3,lights=1.5,couriers=-0.5,intercept=8"
DAYS = "km,day,minutes\n1,Thu,11\n2,Fri,16\n3,Sat,24\n1,Sat,18\n2,Thu,14\n4,Fri,22\n"


def run(*arguments):
    """What the command printed. A failure raises `SystemExit` with its message."""
    with mock.patch.object(sys, "argv", ["fastloss", *map(str, arguments)]), redirect_stdout(io.StringIO()) as out:
        try:
            cli.run()
        except SystemExit as stop:
            if stop.code:
                raise
    return out.getvalue()


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


@pytest.fixture(params=[[], ["--stream"]])
def orders(write, request):
    return [write(FIVE), "--target", "minutes", *request.param]


def test_score_one_set(orders):
    assert run_json("score", *orders, "--weights", SET)["losses"] == {"mse": 231.2, "mae": 6.8, "max": 34}
    assert run_json("score", *orders, "--weights", "km=0", "--loss", "mae")["losses"] == {"mae": 23.4}
    assert "mae     6.8" in run("score", *orders, "--weights", SET)


def test_score_a_grid(orders):
    result = run_json(
        "score", *orders, "--weights", SET, "--grid", "km=2:7:0.5", "--grid", "intercept=8,30", "--top", 2
    )
    assert result["candidates"] == 22
    assert [(each["index"], each["loss"]) for each in result["best"]["mse"]] == [(12, approx(204)), (10, approx(205.7))]
    assert result["best"]["mae"][0]["weights"] == RULE


def test_score_a_table_of_candidates(orders, write, tmp_path):
    sets = write("intercept;km;lights;couriers\n8;5;1,5;-0,5\n8;3;1,5;-0,5\n", "sets.csv")
    result = run_json("score", *orders, "--candidates", sets, "--loss", "mae", "--export", tmp_path / "top.csv")
    assert [(each["index"], each["loss"]) for each in result["best"]["mae"]] == [(1, 6.8), (0, 10)]
    assert (tmp_path / "top.csv").read_text("utf-8-sig").splitlines()[1] == "mae,1,6.8,3.0,1.5,-0.5,8.0"


@pytest.mark.parametrize(
    ("text", "count", "some"),
    [
        ("0.8:1.2:0.004", 101, {-1: 1.2, 50: 1}),
        ("0:1:0.1", 11, {3: 0.3}),
        ("3:1:-1", 3, {-1: 1}),
        ("0:1:0.3", 4, {-1: 0.9}),
    ],
)
def test_a_grid_keeps_its_end_point(text, count, some):
    values = parsing.grids([f"km={text}"], 1)["km"]
    assert (len(values), {at: values[at] for at in some}) == (count, some)


def test_fit_save_and_compare(orders, tmp_path):
    saved = tmp_path / "mae.json"
    fixed = ["--fixed", "lights=1.5,couriers=-0.5", "--fixed", "intercept=8"]
    result = run_json("fit", *orders, "--features", "km,lights,couriers", "--loss", "mae", *fixed, "--save", saved)
    assert (result["weights"], result["loss"], dict(fl.Weights.load(saved))) == (RULE, 6.8, RULE)
    result = run_json("compare", *orders, saved, SET.replace("km=3", "km=5"), "--loss", "huber:5")
    assert (result["wins_a"], result["wins_b"], result["losses"]["mse"]) == (4, 1, [231.2, 204])
    assert (result["winners"]["mae"], result["clear"]["mae"], result["judged_by"]) == ("a", False, ["huber:5"])


def test_compare_judges_both_sets_on_the_same_rows(write):
    path = write("km,lights,minutes\n1,,100\n2,1,6\n")
    arguments = ["compare", path, "--target", "minutes", "km=3", "lights=5,intercept=2", "--missing", "drop"]
    assert run_json(*arguments)["losses"]["mae"] == [0, 1]
    assert "1 more dropped" in run(*arguments)


def test_sweep(orders):
    result = run_json("sweep", *orders, "--weights", SET, "--grid", "km=2:7:1")
    assert result["sweeps"]["mae"]["losses"] == [9.2, 6.8, 8.4, 10, 11.6, 13.2]
    assert "mse is least at km = 5: 204" in run("sweep", *orders, "--weights", SET, "--grid", "km")


def test_costs_of_ones_own(orders):
    cost = "early+4*late+50*outside:inf,15"
    result = run_json("score", *orders, "--weights", SET, "--loss", cost, "--loss", "mape")
    assert result["losses"] == {cost: 37.2, "mape": approx(34 / 48.5 / 5)}
    result = run_json(
        "sweep", *orders, "--weights", SET, "--grid", "intercept", "--loss", "outside:40,0", "--loss", "mae"
    )
    assert result["sweeps"]["outside:40,0"]["best_interval"] == [42, 48]
    assert run_json("fit", *orders, "--features", "km", "--loss", "early+100*late")["loss"] == approx(20.2)


def test_explain_names_orders_and_their_text_stays_text(orders, tmp_path):
    arguments = ["explain", *orders, "--weights", SET, "--loss", "mse", "--top", 2]
    assert run_json(*arguments)["rows"] == [4, 0]
    assert run_json(*arguments, "--lines")["labels"] == ["line 7", "line 2"]
    text = run(*arguments, "--id", "id", "--export", tmp_path / "worst.csv", "--plot", tmp_path / "worst.svg")
    assert "=cmd[red]$x^$" in text
    assert list(csv.reader((tmp_path / "worst.csv").read_text("utf-8-sig").splitlines()))[1][:2] == [
        "'=cmd[red]$x^$",
        "4",
    ]


def test_control_characters_do_not_reach_the_terminal(write):
    arguments = ["explain", write("id,minutes\n\x1b[2J,1\n"), "--target", "minutes", "--weights", "intercept=0"]
    assert "\\x1b[2J" in run(*arguments, "--loss", "mae", "--id", "id")


def test_saved_levels_score_another_file(write, tmp_path):
    saved = tmp_path / "model.json"
    run("fit", write(DAYS), "--target", "minutes", "--categorical", "day", "--loss", "mae", "--save", saved)
    other = [write("day,minutes,km\nThu,11,1\nSat,18,1\n", "april.csv"), "--target", "minutes"]
    assert run_json("score", *other, "--weights", saved)["losses"]["max"] == 0
    assert run_json("compare", *other, saved, "km=3,intercept=8")["losses"]["max"] == [0, 7]
    with pytest.raises(SystemExit, match="line 2: column 'day' holds the unseen level 'Mon'"):
        run("score", write("day,minutes,km\nMon,11,1\n"), "--target", "minutes", "--weights", saved)


def test_typed_levels_keep_their_own_baseline(write, capsys):
    arguments = [write(DAYS), "--target", "minutes", "--categorical", "day", "--weights"]
    result = run_json("sweep", *arguments, "km=3,day=Fri=0,day=Sat=7,intercept=8", "--grid", "day=Fri", "--loss", "mae")
    assert (result["sweeps"]["mae"]["best_value"], result["sweeps"]["mae"]["best_loss"]) == (2, 0)
    assert "day=Thu has no weight, so it is taken as the baseline" in capsys.readouterr().err
    sets = write("km;day=Fri;day=Sat;day=Thu;Intercept\n3,000;3;8;1;7\n", "sets.csv")
    assert run_json("score", *arguments[:-1], "--candidates", sets, "--decimal", ",")["losses"]["max"] == 0
    with pytest.raises(SystemExit, match="only one level"):
        run("score", *arguments, "km=3,day=Sat=7,intercept=8")


def test_between(write):
    path = write("from,to\n2026-03-29 01:50,2026-03-29 03:10\n")
    result = run_json("fit", path, "--between", "from,to", "--timezone", "Europe/Berlin", "--loss", "mae")
    assert result["weights"] == {"intercept": 20}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score"], "either --weights"),
        (["score", "--weights", "kms=3"], "no column 'kms'"),
        (["score", "--weights", "km=2,5"], "decimal point"),
        (["score", "--weights", "km=nan"], "finite"),
        (["score", "--weights", "km=1,km=2"], "twice"),
        (["score", "--weights", "gone.json"], "neither a file"),
        (["score", "--weights", "id=1"], "line 2: column 'id' holds 'a'.*--categorical"),
        (["score", "--weights", SET, "--loss", "smape"], "unknown loss"),
        (["score", "--weights", SET, "--grid", "km=7:2:1"], "never leads"),
        (["score", "--weights", SET, "--grid", "km=0:1:1e-300"], "too many"),
        (["score", "--weights", SET, "--threads", "0"], "at least 1"),
        (["score", "--weights", "km=3", "--weights", "intercept=8"], "--weights only once"),
        (["score", "--weights", SET, "--grid", "KM=1,2"], "named more than once"),
        (["score", "--weights", SET, "--export", "top.xlsx"], "writes CSV"),
        (["fit", "--loss", "mae", "--loss", "mse"], "--loss only once"),
        (["fit", "--loss", "outside:1,2"], "not convex"),
        (["fit", "--loss", "mae", "--features", "km", "--save", "no/such/folder.json"], "folder does not exist"),
        (["sweep", "--weights", SET, "--grid", "kms"], "no weight called 'kms'"),
        (["sweep", "--weights", SET, "--grid", "km", "--plot", "km.doc"], "end its name"),
        (["explain", "--weights", SET, "--loss", "mae", "--id", "code"], "no column 'code'"),
    ],
)
def test_a_mistake_gets_one_clear_message(write, arguments, message):
    with pytest.raises(SystemExit, match=f"^fastloss: .*{message}"):
        run(*arguments, write(FIVE), "--target", "minutes")


def test_advice_is_spelled_as_an_option_and_users_text_is_left_alone(write):
    with pytest.raises(SystemExit, match=r"holds 'a; sheet= b', which is not a number; .* name it in --categorical$"):
        run("score", write("km,y\na; sheet= b,1\n"), "--target", "y", "--weights", "km=1")


def test_an_output_never_replaces_an_input(write):
    path = write(FIVE)
    with pytest.raises(SystemExit, match="it is an input"):
        run("fit", path, "--target", "minutes", "--features", "km", "--loss", "mae", "--save", path)
    assert path.read_text() == FIVE


def test_it_streams_by_itself_when_memory_is_short(write, monkeypatch):
    arguments = ["score", write(FIVE), "--target", "minutes", "--weights", SET]
    assert not run_json(*arguments)["streamed"]
    monkeypatch.setattr("fastloss.cli.options.usable_memory", lambda: 100)
    assert run_json(*arguments)["streamed"]


def test_the_process_fails_without_a_traceback(write):
    command = [sys.executable, "-m", "fastloss", "score", write("km,y\n,1\n"), "--target", "y", "--weights", "km=1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "--missing 'drop'" in done.stderr


def test_long_work_shows_a_bar_on_a_terminal():
    code = (
        "import time; from fastloss.cli.output import progress_bar; from fastloss.engine.progress import start_pass\n"
    )
    code += "with progress_bar(): start_pass(4)(); time.sleep(1.5)"
    ours, theirs = pty.openpty()
    child, shown = (
        subprocess.Popen([sys.executable, "-c", code], stderr=theirs, env=os.environ | {"TERM": "xterm"}),
        b"",
    )
    os.close(theirs)
    with suppress(OSError):  # the terminal closes with the child
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert child.wait() == 0
    assert b"25%" in shown


def test_demo():
    text = run("demo")
    assert "mae is least at km = 3: 6.8" in text
    assert "too short (Riverside)" in text
    assert "new wins on mse and mae." in text
    minutes = float(text.partition("zone Riverside): ")[2].split()[0])
    assert minutes == approx(3 * 2.5 + 1.5 * 3 - 0.5 * 4 + 8 + 5, abs=0.1)
    assert "agree with the pure-Python reference" in text


def test_flights_agree_with_numpy(real_data):
    import pandas as pd

    grids = ["--grid", "dep_delay=0.8:1.2:0.004", "--grid", "intercept=-10:0:0.1", "--loss", "mae", "--loss", "mse"]
    path, weights = real_data / "flights.parquet", "dep_delay=1,distance=0,intercept=-5"
    result = run_json("score", path, "--target", "arr_delay", "--missing", "drop", "--weights", weights, *grids)
    pairs = pd.read_parquet(path).value_counts(["dep_delay", "arr_delay"])
    x, y = np.array(pairs.index.tolist()).T
    for loss, power in [("mae", 1), ("mse", 2)]:
        misses = (w * x - y + np.linspace(-10, 0, 101)[:, None] for w in np.linspace(0.8, 1.2, 101))
        scores = np.concatenate([abs(each) ** power @ pairs.to_numpy() / pairs.sum() for each in misses])
        assert result["best"][loss][0]["index"] == scores.argmin()
        assert result["losses"][loss] == approx(scores.min(), rel=1e-12)


def test_a_grid_beside_many_frozen_levels(tmp_path):
    levels = np.arange(30_000)
    (orders := tmp_path / "o.csv").write_text("id,km,y\n" + "".join(f"{i},{i % 5},{3 * (i % 5) + 8}\n" for i in levels))
    fl.fit(fl.read(orders, "y", categorical=["id"]), "mse", fixed={"km": 3}).weights.save(saved := tmp_path / "w.json")
    grids = "--grid", "km=0:10:0.1", "--grid", "intercept=0:10:0.1"
    (best,) = run_json("score", orders, "--target", "y", "--weights", saved, *grids, "--top", 1)["best"]["mae"]
    assert (best["index"], best["weights"]["km"], best["weights"]["intercept"]) == (30 * 101 + 80, 3, 8)
