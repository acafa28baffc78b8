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


def test_version_1_opens(write):
    weights = fl.Weights.load(write(VERSION_1, "old.json"))
    assert list(weights.items()) == [("км", 3.0000000000000004), ("day=Sat", 5), ("intercept", -1e-300)]
    assert (weights.categories["day"].levels, weights.categories["day"].baseline) == (("Fri", "Sat"), "Fri")


def test_what_is_saved_today_is_version_1(write, tmp_path):
    fl.Weights.load(write(VERSION_1, "old.json", "utf-16")).save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_bytes()) == json.loads(VERSION_1)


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
        (VERSION_1.replace('"version": 1', '"version": 2'), "needs a newer fastloss"),
        (VERSION_1.replace("5.0", "NaN"), "must be finite"),
        (VERSION_1.replace("5.0", '"5"'), "not a number"),
        (VERSION_1.replace("day=Sat", "км"), "twice"),
        (VERSION_1.replace("day=Sat", "day=Sun"), "'day=Sat' is missing"),
    ],
)
def test_damaged_files_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        fl.Weights.load(write(text, "bad.json"))


def test_weights_read_by_name_and_by_position():
    weights = fl.Weights({"km": 3, "intercept": 8})
    assert (weights["km"], weights[-1], np.asarray(weights).tolist(), 0 in weights) == (3, 8, [3, 8], False)
