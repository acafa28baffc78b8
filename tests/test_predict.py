"""Predictions for orders that have no target yet."""

import numpy as np
import pytest
from pytest import approx

import fastloss as fl

from .orders import orders_frame, saved_as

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
