"""SciPy's optimisers and scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.optimize import differential_evolution, minimize
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import fastloss as fl
from fastloss.sklearn import Regressor

from .examples import CONVEX, deliveries


@pytest.fixture(scope="module")
def orders():
    return fl.Dataset(*deliveries(2000)[:2])


@pytest.mark.parametrize("loss", [name for name in CONVEX if name != "max"])
def test_minimize_with_the_gradient(orders, loss):
    objective = fl.objective(orders, loss)
    assert minimize(objective, np.zeros(4), jac=objective.gradient).fun == approx(fl.fit(orders, loss).loss, rel=1e-5)


@pytest.mark.parametrize("loss", CONVEX)
def test_the_gradient_is_the_slope(orders, loss):
    assert fl.objective(orders, loss).gradient([1, 2, 3, 4]) == approx(
        fl.slope(orders, [1, 2, 3, 4], loss).left, rel=1e-12
    )


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_differential_evolution_passes_columns(orders, loss):
    objective = fl.objective(orders, loss, layout="columns")
    found = differential_evolution(objective, [(-10, 10)] * 4, vectorized=True, updating="deferred", tol=1e-7, seed=0)
    assert found.fun == approx(fl.fit(orders, loss).loss, rel=1e-5)


def test_orientation_is_never_guessed(orders):
    square = np.arange(16.0).reshape(4, 4)
    assert (
        fl.objective(orders, "mae", layout="columns")(square).tolist() == fl.evaluate(orders, square.T, "mae").tolist()
    )
    with pytest.raises(ValueError, match="layout='columns'"):
        fl.objective(orders, "mae", layout="columns")(np.zeros((9, 4)))
    with pytest.raises(ValueError, match="layout must be"):
        fl.objective(orders, "mae", layout="auto")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("loss", ["mse", "mae", "quantile:0.9", "huber:1", "expectile:0.99"])
def test_the_regressor_passes_scikit_learns_checks(loss):
    assert {each["status"] for each in check_estimator(Regressor(loss=loss))} <= {"passed", "skipped"}


@pytest.mark.parametrize("intercept", [True, False])
def test_the_regressor_matches_linear_regression(intercept):
    X, y, _ = deliveries(300)
    ours, theirs = (kind(fit_intercept=intercept).fit(X, y, X[:, 0]) for kind in (Regressor, LinearRegression))
    assert ours.predict(X) == approx(theirs.predict(X), rel=1e-11)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_regressor_takes_typed_categories(library):
    def frame(km, day, shop):
        if library == "pandas":
            return pd.DataFrame(
                {"day": pd.Categorical(day, ["Tue", "NA", "Mon"]), "km": km, "shop": pd.Categorical(shop)}
            )
        types = {"day": pl.Enum(["Tue", "NA", "Mon"]), "shop": pl.Categorical}
        return pl.DataFrame({"day": day, "km": km, "shop": list(map(str, shop))}, schema_overrides=types)

    X = frame([1, 2, 3, 1, 2, 5], ["Mon", "Mon", "Tue", "Tue", "NA", "NA"], [7, 7, 7, 30, 30, 7])
    model = Regressor("mae").fit(X, [15, 18, 19, 12, 20, 30], sample_weight=[1, 2, 1, 1, 1, 1])
    assert model.weights_.names[:3] == ("day=NA", "day=Mon", "km")
    assert model.coef_[:3].tolist() == [5, 2, 3]
    assert model.predict(frame([10], ["Mon"], [30])) == approx([41])
    with pytest.raises(ValueError, match="'shop' holds the unseen level '8'"):
        model.predict(frame([10], ["Mon"], [8]))
    with pytest.raises(TypeError, match="fitted on a dataframe"):
        model.predict([[0, 1, 7]])


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 6, 11] * 2, [0, 5, 10, 15]),
        pd.Categorical(pd.to_timedelta([0, 1, 2] * 2, "h")),
        pd.Categorical(pd.to_datetime([0, 1, 2] * 2, unit="D").to_period("D")),
        pd.Categorical([1.0, 2.5, 3.0] * 2),
        pd.Categorical([7, 8, 9] * 2, range(100_001)),
    ],
    ids=["intervals", "durations", "periods", "floats", "a slice of too many"],
)
def test_the_regressor_takes_levels_of_any_type(column):
    X = pd.DataFrame({"level": column})
    model = Regressor().fit(X, [1, 5, 20, 3, 7, 22])
    assert model.coef_ == approx([4, 19])
    assert model.predict(X[1:3]) == approx([6, 21])
