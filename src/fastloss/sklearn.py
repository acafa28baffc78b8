"""`fit` as a scikit-learn estimator. It needs scikit-learn: the extra `sklearn`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .analysis.fit import fit
from .data.dataset import Dataset
from .engine.block import Floats

_AS_GIVEN = [np.float64, np.float32]


class Regressor(RegressorMixin, BaseEstimator):
    """The linear model with exactly the least `loss`, without a penalty.

    Fitting sets `coef_`, `intercept_`, `loss_` and `gap_`, and `undetermined_`: the positions of
    collinear columns, with the intercept's last.
    """

    # Unlike the rest of fastloss this has a default loss, since scikit-learn requires one.
    def __init__(self, loss: str = "mse", *, fit_intercept: bool = True, threads: int | None = None) -> None:
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Regressor:
        X, y = validate_data(self, X, y, dtype=_AS_GIVEN, y_numeric=True)
        if sample_weight is not None and np.asarray(sample_weight).ndim == 0:
            sample_weight = np.full(len(y), sample_weight)
        orders = Dataset(X, y, sample_weight=sample_weight, intercept=self.fit_intercept, threads=self.threads)
        result = fit(orders, self.loss, threads=self.threads)
        self.coef_ = np.asarray(result.weights)[: X.shape[1]]
        self.intercept_ = result.weights.get("intercept", 0.0)
        self.loss_, self.gap_ = result.loss, result.gap
        self.undetermined_ = [orders.names.index(name) for name in result.undetermined]
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        predictions: Floats = validate_data(self, X, dtype=_AS_GIVEN, reset=False) @ self.coef_ + self.intercept_
        return predictions
