"""Arrays and weights as users have them, and what is refused."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastloss as fl

from . import forcing
from .examples import LOSSES, RULE, deliveries


def scores(orders, weights, *losses):
    return [fl.evaluate(orders, weights, loss) for loss in losses]


def test_small_integers_do_not_wrap(build):
    orders = fl.Dataset(np.array([3, 10], np.uint8), np.array([10, 20], np.uint8))
    assert scores(orders, np.array([4, 0], np.uint8), "mse", "mae", "max") == [202, 11, 20]


def test_float32_sums_do_not_stall(build):
    y = np.array([4096] + [1] * 1000, np.float32)
    assert fl.evaluate(fl.Dataset(np.ones(1001, np.float32), y), [0, 0], "mse") == 16778216 / 1001


def test_a_column_target_does_not_broadcast(build):
    assert fl.evaluate(fl.Dataset([1, 2, 4], [[5], [10], [20]]), [5, 0], "mse") == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("names", [None, ["km", "lights"]])
def test_columns_and_weights_are_matched_by_name(frame, names):
    orders = fl.Dataset(frame({"lights": [4, 1], "km": [2, 5]}), [10, 16], names)
    right = {"km": 3, "lights": 1, "intercept": 0}
    for one in (right, pd.Series(right), fl.Weights(right)):
        assert fl.evaluate(orders, one, "mae") == 0
    many = {"intercept": [0, 1], "km": [3, 3], "lights": [1, 1]}
    for sets in (frame(many), [right, right | {"intercept": 1}]):
        assert fl.evaluate(orders, sets, "mae").tolist() == [0, 1]
    with pytest.raises(ValueError, match="unknown weight 'kms'"):
        fl.evaluate(orders, right | {"kms": 1}, "mae")
    with pytest.raises(ValueError, match="no value for the weight 'intercept'"):
        fl.evaluate(orders, {"km": 3, "lights": 1}, "mae")


@pytest.mark.parametrize(
    "km",
    [
        pd.array([1, None, 3], "Int64"),
        pd.DataFrame({"km": pd.array([1, None, 3], "Float32")}),
        pd.Series([1, pd.NA, 3], dtype=object),
        pd.Series([1, None, 3], dtype="int64[pyarrow]"),
        pl.Series([1, None, 3]),
        pa.array([1, None, 3]),
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        [decimal.Decimal(1), None, 3],
    ],
)
def test_missing_values_are_named_or_dropped(km):
    with pytest.raises(ValueError, match=r"row 1: column 'km' has a missing value"):
        fl.Dataset(km, [4, 9, 8], ["km"])
    orders = fl.Dataset(km, [4, 9, 8], ["km"], missing="drop")
    assert (fl.evaluate(orders, [3, 0], "mae"), len(orders), orders.dropped) == (1, 2, 1)
    np.testing.assert_array_equal(fl.predict(orders, [3, 0]), [3, np.nan, 9])
    np.testing.assert_array_equal(fl.residuals(orders, [3, 0]), [-1, np.nan, 1])


@pytest.mark.parametrize("wrap", [np.array, pd.Series, pl.Series, lambda y: list(pd.Series(y))])
def test_a_missing_duration_is_missing(wrap):
    y = wrap(np.array([25 * 60_000, "NaT"], "timedelta64[ms]"))
    with pytest.raises(ValueError, match=r"row 1.*missing"):
        fl.Dataset(None, y)
    assert fl.evaluate(fl.Dataset(None, y, missing="drop"), [0], "mae") == 25


def test_durations_among_other_values():
    orders = fl.Dataset(
        [[np.timedelta64(60, "s"), 3], [np.timedelta64(1, "h"), 4]],
        [np.timedelta64(6 * 10**10, "ns"), None],
        missing="drop",
    )
    assert orders.block.to_rows().tolist() == [[1, 3, 1]]


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(float).reshape(array.shape)
    moved[...] = array
    return moved


def in_records(array):
    records = np.zeros(array.shape, [("flag", "i4"), ("value", "f8")])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "form",
    [
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: a[::-1].copy()[::-1],
        np.asfortranarray,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.longdouble),
        unaligned,
        in_records,
    ],
)
def test_any_memory_layout_is_copied_and_left_alone(build, form):
    X, y, weights = deliveries(300)
    expected = fl.evaluate(fl.Dataset(X, y), [weights] * 2, "mae")
    given = form(X.copy()), form(y.copy())
    orders = fl.Dataset(*given)
    np.testing.assert_array_equal(given[0], X)
    for array in given:
        if array.flags.writeable:
            array[...] = 0
    np.testing.assert_array_equal(fl.evaluate(orders, form(np.array([weights] * 2)), "mae"), expected)


def test_rows_of_weight_zero_are_absent(build):
    orders = fl.Dataset(None, [-1, 3, -500], sample_weight=[1, 1, 0])
    assert scores(orders, [0], "mae", "mse", "max") == [2, 5, 3]
    assert fl.residuals(orders, [0]).tolist() == [1, -3, 500]
    assert fl.compare(orders, [0], [1]).ties == 0
    assert fl.explain(orders, [0], "max").rows.tolist() == [1, 0]


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 7, 1e300])
@pytest.mark.parametrize("loss", LOSSES)
def test_scaling_row_weights_changes_nothing(scale, loss):
    X, y, weights = deliveries(100)
    plain, scaled = (fl.Dataset(X, y, sample_weight=X[:, 0] * each) for each in (1, scale))
    assert fl.evaluate(scaled, weights, loss) == pytest.approx(fl.evaluate(plain, weights, loss), rel=1e-14)


def test_dropping_and_zero_weights_across_blocks():
    X, y, weights = deliveries(1000)
    importance = np.arange(1000) % 4
    X[::7, 1], y[100:260] = np.nan, np.nan
    with forcing.small_blocks():
        orders = fl.Dataset(X, y, sample_weight=importance, missing="drop")
        misses = fl.residuals(orders, weights)
    expected = X @ weights[:-1] + weights[-1] - y
    np.testing.assert_allclose(misses, expected, atol=1e-12)
    kept = ~np.isnan(expected)
    assert (len(orders), orders.dropped) == (kept.sum(), (~kept).sum())
    assert fl.evaluate(orders, weights, "mae") == pytest.approx(
        np.average(abs(expected[kept]), weights=importance[kept])
    )


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([1, np.inf], [1, 2], {"missing": "drop"}, "row 1: column 'x0' is infinite"),
        ([1, 2], [np.nan, 2], {}, "row 0: column 'y' has a missing value"),
        ([1, 2, 3], [1, 2], {}, "X has 3 rows but y has 2"),
        ([[1, 2], [3]], [1, 2], {}, "differ in length"),
        (np.zeros((2, 2, 2)), [1, 2], {}, "shape"),
        ([1, 2], [[1, 2], [3, 4]], {}, "one column"),
        ([], [], {}, "no rows"),
        ([np.nan], [1], {"missing": "drop"}, "no rows are left"),
        ([1, 2], [1, 2], {"sample_weight": [1, -1]}, "row 1.*negative"),
        ([1, 2], [1, 2], {"sample_weight": [0, 0]}, "zero in every row"),
        ([1, 2], [1, 2], {"sample_weight": [1]}, "sample_weight has 1 rows"),
        ([1, 2], [1, 2], {"names": ["intercept"]}, "may not be called"),
        ([[1, 2]], [1], {"names": ["a", "a"]}, "more than once"),
        ([[1, 2]], [1], {"names": ["a"]}, "2 features but 1 names"),
        ([[1, "x"]], [1], {}, "row 0: column 'x1' holds 'x', which is not a number"),
        ([1j], [1], {}, "not a real number"),
        (np.array(["2026-01-01"], "datetime64[D]"), [1], {}, "datetime64"),
        ([1], [1], {"missing": "skip"}, "'raise' or 'drop'"),
        (pd.DataFrame({"a": [1, 2]}), pd.Series([1, 2], index=[1, 0]), {}, "indexes of X and y differ"),
        ({"a": pd.Series([1, 2], index=[1, 0])}, pd.Series([1, 2]), {}, "indexes of X.'a'. and y differ"),
        (pd.DataFrame({"Km": [1], "Lights": [1]}), [1], {"names": ["lights", "km"]}, "no column 'lights'"),
        ([np.ma.array([1, 2], mask=[0, 1]), np.ma.array([3, 4])], [1, 2], {}, "row 0: column 'x1' has a missing"),
        (pd.DataFrame({"a": [1], "b": [1]}), [1], {"names": ["a", "c"]}, "no column 'c'"),
    ],
)
def test_bad_data_is_refused_by_its_cause(X, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fl.Dataset(X, y, **options)


@pytest.mark.parametrize(
    ("weights", "loss", "message"),
    [
        ([[np.nan, 0, 0, 0], [3, 0, 0, 0]], "mae", "candidate 0 has nan for 'km'"),
        ([[3, 0, 0, 0], [3, 0, 0, np.inf]], "max", "candidate 1 has inf for 'intercept'"),
        (np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0]), "mae", "nan for 'lights'"),
        ([1, 2, 3], "mae", "needs 4 weights"),
        (np.zeros((4, 2)), "mae", "one to a row"),
        ("km=3", "mae", "real numbers"),
        (None, "mae", "real numbers"),
        (RULE | {"km": "3"}, "mae", "real numbers"),
        (RULE, "smape", "unknown loss 'smape'"),
        (RULE, "quantile", "above 0 and below 1"),
        (RULE, "quantile:1", "above 0 and below 1"),
        (RULE, "huber:nan", "above 0"),
        (RULE, "outside:5", "outside:5,10"),
        (RULE, "mae:2", "no setting"),
        (RULE, ["mae"], "one name"),
    ],
)
def test_bad_questions_are_refused_by_their_cause(five, weights, loss, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fl.evaluate(five, weights, loss)


def test_the_data_goes_first_and_threads_are_counted(five):
    with pytest.raises(TypeError, match="first argument"):
        fl.evaluate(np.zeros((2, 2)), [1, 1, 1], "mae")
    with pytest.raises(ValueError, match="threads must be at least 1"):
        fl.evaluate(five, RULE, "mae", threads=0)


def test_one_set_gives_a_float_and_many_an_array(five):
    assert type(fl.evaluate(five, RULE, "mae")) is float
    assert fl.evaluate(five, [RULE], "mae").shape == (1,)
    assert fl.evaluate(five, np.empty((0, 4)), "mae").shape == (0,)


def test_grid_varies_the_last_name_fastest(five):
    sets = fl.grid(five, RULE, {"intercept": [7, 8], "km": range(3)})
    assert sets.tolist() == [[km, 1.5, -0.5, b] for b in (7, 8) for km in range(3)]
    assert fl.grid(five, RULE, {}).tolist() == [list(RULE.values())]
    for values, message in [
        ({"kms": [1]}, "no weight called 'kms'"),
        ({"km": []}, "one number"),
        ({"km": [np.nan]}, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            fl.grid(five, RULE, values)
