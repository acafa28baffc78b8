"""Named weights, and their file."""

import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastloss as fl

# Users have files like this one. It must open, whole, in every later release: never edit it.
VERSION_1 = """{
  "format": "fastloss-weights",
  "version": 1,
  "weights": {"км": 3.0000000000000004, "day=Sat": 5.0, "intercept": -1e-300},
  "categories": {"day": {"levels": ["Fri", "Sat"], "baseline": "Fri"}}
}"""

# So must this.
VERSION_2 = """{
  "format": "fastloss-weights",
  "version": 2,
  "weights": {"a:b": 2.0, "km:zone=S": 0.5, "km": 3.0, "zone=S:hour(t)=17": 4.0, "bin(km,0.5)=1.5": 1.0},
  "categories": {
    "km:zone": {"levels": ["N", "S"], "baseline": "N"},
    "zone:hour(t)": {"levels": [["N", "9"], ["S", "17"]], "baseline": ["N", "9"]},
    "bin(km,0.5)": {"levels": ["1.5"], "baseline": null}
  },
  "terms": {
    "a:b": [{"column": "a:b"}],
    "km:zone": [{"column": "km"}, {"column": "zone", "has_levels": true}],
    "zone:hour(t)": [{"column": "zone", "has_levels": true}, {"column": "t", "has_levels": true, "function": "hour"}],
    "bin(km,0.5)": [{"column": "km", "has_levels": true, "function": "bin", "width": "0.5"}]
  },
  "timezone": "Europe/Berlin",
  "fitted_on": {"target": "minutes", "loss": "mae", "rows": 300}
}"""


def test_version_1_opens(write):
    weights = fl.Weights.load(write(VERSION_1, "old.json"))
    assert list(weights.items()) == [("км", 3.0000000000000004), ("day=Sat", 5), ("intercept", -1e-300)]
    assert (weights.categories["day"].levels, weights.categories["day"].baseline) == (("Fri", "Sat"), "Fri")


def test_version_1_had_no_terms(write, tmp_path):
    old = VERSION_1.replace("км", "a:b").replace("day", "hour(t)")
    fl.Weights.load(write(old, "old.json", "utf-16")).save(tmp_path / "new.json")
    weights = fl.Weights.load(tmp_path / "new.json")
    assert (dict(weights), weights.timezone, weights.fitted_on) == (json.loads(old)["weights"], None, None)
    orders = {"a:b": [1], "hour(t)": ["Sat"], "a": [7], "b": [7], "t": ["2026-01-01 10:00"], "y": [0]}
    assert fl.evaluate(fl.read(orders, "y", weights), weights, "max") == 8
    del orders["a:b"]
    with pytest.raises(ValueError, match="has no column 'a:b'"):
        fl.read(orders, "y", weights)


def test_version_2_opens(write):
    weights = fl.Weights.load(write(VERSION_2, "old.json"))
    assert weights.fitted_on == ("minutes", "mae", 300)
    orders = {"a:b": [1], "km": [1.5], "zone": ["S"], "t": ["2026-07-01T15:30Z"], "y": [0]}
    assert fl.evaluate(fl.read(orders, "y", weights), weights, "max") == 2 + 0.75 + 4.5 + 4 + 1


def test_what_is_saved_today_is_version_2(write, tmp_path):
    fl.Weights.load(write(VERSION_2, "old.json")).save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_bytes()) == json.loads(VERSION_2)


def test_an_edit_keeps_the_terms_but_is_no_longer_the_fit(write):
    weights = fl.Weights.load(write(VERSION_2, "old.json"))
    edited = weights | {"km": 4}
    assert (edited.terms, edited.categories, edited.timezone) == (weights.terms, weights.categories, "Europe/Berlin")
    assert (edited["km"], edited.fitted_on) == (4, None)
    for name, cause in [("km:zone=N", "its baseline"), ("zone=N:hour(t)=17", "no level of it")]:
        with pytest.raises(ValueError, match=cause):
            weights | {name: 1}


@given(st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False), max_size=5))
def test_every_bit_round_trips(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "weights.json"
    fl.Weights(values).save(path)
    loaded = fl.Weights.load(path)
    assert loaded.names == tuple(values)
    assert np.asarray(loaded).tobytes() == np.array(list(values.values()), float).tobytes()


def test_a_failed_save_leaves_the_old_file(write, monkeypatch):
    path = write(VERSION_1, "model.json")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model.json"):
        fl.Weights({"km": 1}).save(path)
    assert (path.read_text("utf-8"), list(path.parent.iterdir())) == (VERSION_1, [path])


def test_saving_keeps_links_and_permissions(write, tmp_path):
    path, link = write("", "model.json"), tmp_path / "latest.json"
    path.chmod(0o600)
    link.symlink_to(path)
    fl.Weights({"km": 1}).save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, fl.Weights.load(path)["km"]) == (True, 0o600, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:-20], "cannot load weights from .*bad.json"),
        ('{"km": 3}', "lacks"),
        (VERSION_1.replace('"version": 1', '"version": 3'), "needs a newer fastloss"),
        (VERSION_1.replace("5.0", "NaN"), "must be finite"),
        (VERSION_1.replace("5.0", '"5"'), "not a number"),
        (VERSION_1.replace("day=Sat", "км"), "twice"),
        (VERSION_1.replace("day=Sat", "day=Sun"), "'day=Sat' is missing"),
        (VERSION_2.replace('"hour"', '"eval"'), "there is no term 'eval'"),
        (VERSION_2.replace('"0.5"', '"1"'), "is defined as"),
        (VERSION_2.replace('["N", "S"]', '["N", 5]'), "not text"),
        (VERSION_2.replace('["S", "17"]', '"S"'), "cannot load"),
    ],
)
def test_damaged_files_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        fl.Weights.load(write(text, "bad.json"))


def test_weights_read_by_name_and_by_position():
    weights = fl.Weights({"km": 3, "intercept": 8})
    assert (weights["km"], weights[-1], np.asarray(weights).tolist(), 0 in weights) == (3, 8, [3, 8], False)
