"""Predictions for orders that have no target yet."""

import csv
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastloss as fl

from .orders import orders_frame, saved_as
from .test_cli import run

FRAME = orders_frame(60_000)
FEATURES = ["km", "zone", "hour(placed)", "km:zone", "bin(lights,4)"]


@pytest.fixture(scope="module")
def fit():
    return fl.fit(fl.read(FRAME, "minutes", FEATURES, categorical=["zone"]), "mse")


@pytest.fixture(scope="module")
def expected(fit):
    return fl.predict(fl.read(FRAME, "minutes", FEATURES, categorical=["zone"]), fit.weights)


@pytest.mark.parametrize("kind", ["pandas", "polars", "csv", "parquet", "dask"])
def test_row_for_row_with_no_target(kind, fit, expected, tmp_path):
    lacks, is_new = FRAME.index % 7 == 0, FRAME.index % 1000 == 1
    frame = FRAME.drop(columns="minutes").assign(km=FRAME.km.mask(lacks), zone=FRAME.zone.mask(is_new, "Airport"))
    source = saved_as(frame, kind, tmp_path)
    found = fl.predict(source, fit, missing="drop", unseen="drop", where="row()<59990")
    assert np.array_equal(found, np.where(lacks | is_new | (FRAME.index >= 59_990), np.nan, expected), equal_nan=True)
    found = fl.predict(source, fit.weights, missing="drop", unseen="baseline")
    assert np.array_equal(
        found[is_new], fl.predict(frame[is_new].assign(zone="East"), fit, missing="drop"), equal_nan=True
    )
    with pytest.raises(ValueError, match=r"(row 0|line 2): column 'km' has a missing value"):
        fl.predict(source, fit, unseen="drop")
    with pytest.raises(ValueError, match=r"(row 1|line 3): column 'zone' holds the unseen level 'Airport'"):
        fl.predict(source, fit, missing="drop")


def test_a_blank_target_is_no_obstacle(write):
    assert fl.predict(write("Tomorrow\n\nkm;minutes\n1,5;\n2;\n"), {"km": 2, "intercept": 1}).tolist() == [4, 5]


def test_few_rows_and_few_columns(write, fit):
    assert fl.predict(write("km,zone,placed,lights\n"), fit).tolist() == []
    assert fl.predict(write("id\na\nb\n"), {"intercept": 7}).tolist() == [7, 7]
    assert fl.predict({"id": ["a", "b"]}, {"intercept": 7}).tolist() == [7, 7]
    assert fl.predict({"km": [None, None]}, {"km": 7}, missing="drop") == approx([np.nan] * 2, nan_ok=True)


def test_typed_levels():
    assert fl.predict({"day": ["Sat", "Fri"]}, {"day=Fri": 2, "intercept": 1}).tolist() == [1, 3]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="give weights by name"):
        fl.predict({"km": [1]}, [3, 8])
    with pytest.raises(TypeError, match="'missing' cannot apply to orders"):
        fl.predict(fl.Dataset([1], [1]), [3, 8], missing="drop")
    with pytest.raises(TypeError, match="unknown option 'target'"):
        fl.predict({"km": [1]}, {"km": 3}, target="minutes")
    with pytest.raises(ValueError, match="overflow"):
        fl.predict({"km": [1e200]}, {"km": 1e200})


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("out", ["eta.csv", "eta.parquet"])
def test_the_command_writes_a_row_for_each_row(kind, out, fit, expected, tmp_path):
    frame = FRAME.drop(columns="minutes").assign(km=FRAME.km.mask(FRAME.index % 7 == 0))
    fit.weights.save(saved := tmp_path / "new.json")
    arguments = ["--weights", saved, "--keep", "id,zone", "--keep", "km", "--out", tmp_path / out, "--missing", "drop"]
    printed = run("predict", saved_as(frame, kind, tmp_path), *arguments)
    assert f"Wrote 60,000 rows to {tmp_path / out}, 8,572 of them blank." in printed
    written = pd.read_csv(tmp_path / out, engine="pyarrow") if out == "eta.csv" else pd.read_parquet(tmp_path / out)
    wanted = frame[["id", "zone", "km"]].assign(predicted=np.where(frame.km.isna(), np.nan, expected))
    written["km"] = pd.to_numeric(written.km)  # from a CSV, kept columns are text
    pd.testing.assert_frame_equal(written.astype({"zone": str}), wanted, check_exact=True, check_dtype=False)


def predicted_text(path, *arguments):
    run("predict", path, "--weights", "km=2", "--out", out := path.with_name("eta.csv"), *arguments)
    return list(csv.reader(out.read_text("utf-8-sig").splitlines()))


def test_kept_text_stays_text(write):
    path = write('=id;km\n007;1,5\n=1+1;1\n-5;1\n"a;""b""";1\nЯ;1\n')
    assert predicted_text(path, "--keep", "=id") == [
        ["'=id", "predicted"],
        ["007", "3"],
        ["'=1+1", "2"],
        ["-5", "2"],
        ['a;"b"', "2"],
        ["Я", "2"],
    ]
    with pytest.raises(SystemExit, match=r"line 40002: column 'id' .* may be garbled"):
        predicted_text(write(b"id,km\n" + b"a,1\n" * 40_000 + b"\xe9,1\n"), "--keep", "id")


def test_a_blank_prediction_is_still_a_row(write):
    assert predicted_text(write("id,km\na,\nb,1\n"), "--missing", "drop") == [["predicted"], [""], ["2"]]
    assert predicted_text(write("id,km\n"), "--keep", "id") == [["id", "predicted"]]


@pytest.mark.parametrize("name", ["eta.csv", "eta.parquet"])
def test_a_late_fault_leaves_the_old_file(name, write):
    path, out = write("km\n" + "1\n" * 900_000 + "oops\n"), write("old", name)
    with pytest.raises(SystemExit, match="line 900002"):
        run("predict", path, "--weights", "km=2", "--out", out)
    assert (out.read_text(), len(list(out.parent.iterdir()))) == ("old", 2)


def test_mistakes_on_the_command_line(write):
    path = write("km,predicted,day\n1,2,Sat\n")
    for arguments, message in [
        (["--out", path], "it is an input"),
        (["--out", path.with_suffix(".xlsx")], "end the name in .csv or .parquet"),
        (["--out", path.with_name("e.csv"), "--keep", "predicted"], "name of the new one"),
        (["--out", path.with_name("e.csv"), "--keep", "id"], "no column 'id'"),
        (["--out", path.with_name("e.csv"), "--categorical", "day"], "do not use the levels of 'day'"),
    ]:
        with pytest.raises(SystemExit, match=message):
            run("predict", path, "--weights", "km=2", *arguments)


def test_the_formula_command(fit, tmp_path):
    fit.weights.save(saved := tmp_path / "new.json")
    assert (run("formula", saved), run("formula", saved, "--sql")) == (
        f"{fit.weights.formula()}\n",
        f"{fit.weights.sql()}\n",
    )


@pytest.mark.parametrize("ask", [partial(fl.evaluate, loss="mae"), fl.audit, partial(fl.compare, b=[3, 8]), fl.predict])
def test_predictions_given_as_weights_are_named(ask):
    orders = fl.read(FRAME, "minutes", ["km"])
    for predictions in (FRAME.km * 3, FRAME.km.to_numpy(), FRAME.set_index("id").km):
        with pytest.raises(ValueError, match="If they are predictions, read their column"):
            ask(orders, predictions)


def test_a_fit_stands_for_its_weights(fit):
    orders = fl.read(FRAME, "minutes", fit)
    assert fl.evaluate(orders, [fit, fit.weights], "mse") == approx([fit.loss] * 2)
    assert fl.sweep(orders, fit, "km", "mse").best_loss == approx(fit.loss)
    assert fl.fit(orders, "mse", fixed=fit).weights == fit.weights


def test_kept_columns_keep_their_spelling_when_they_are_used(write, capsys):
    path = write("id;store;km\n9007199254740993;007;1.200,50\n-x;8;2\n")
    written = predicted_text(path, "--keep", "id,store,km", "--where", "store<8")
    assert written[1:] == [["9007199254740993", "007", "1.200,50", "2401"], ["'-x", "8", "2", ""]]
    assert "has an apostrophe before it" in capsys.readouterr().err
