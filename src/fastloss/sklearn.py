"""`fit` as a scikit-learn estimator. It needs scikit-learn: the extra `sklearn`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .analysis.fit import fit
from .analysis.predict import predict
from .convert.frames import as_table, column_names, columns_of
from .data.dataset import Dataset
from .data.schema import MAX_LEVELS
from .engine.block import Floats
from .losses import parse_loss
from .reading import read

_AS_GIVEN = [np.float64, np.float32]
_TARGET, _SAMPLE_WEIGHT = "y of fit()", "sample_weight of fit()"  # names that no frame is likely to use


class Regressor(RegressorMixin, BaseEstimator):
    """The linear model with exactly the least `loss`, without a penalty.

    Fitting sets `coef_`, `intercept_`, `loss_` and `gap_`, and `undetermined_`: the positions of
    collinear weights, with the intercept's last. A frame's column of typed categories has an entry of `coef_`
    for each level but its first, and `weights_` has them all by name. `bounds` goes by those names, as in `fit`:
    an array's columns are "x0", "x1" and so on.
    """

    # Unlike the rest of fastloss this has a default loss, since scikit-learn requires one.
    def __init__(
        self,
        loss: str = "mse",
        *,
        fit_intercept: bool = True,
        bounds: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Regressor:
        if levels := _typed_levels(X):
            X, y = validate_data(self, X, y, skip_check_array=True)
        else:
            X, y = validate_data(self, X, y, dtype=_AS_GIVEN, y_numeric=True)
        if sample_weight is not None and np.asarray(sample_weight).ndim == 0:
            sample_weight = np.full(len(y), sample_weight)
        if levels:
            orders = self._read(X, y, sample_weight, levels)
        else:
            orders = Dataset(X, y, sample_weight=sample_weight, intercept=self.fit_intercept, threads=self.threads)
        result = fit(orders, self.loss, bounds=self.bounds, threads=self.threads)
        self.weights_, self.intercept_ = result.weights, result.weights.get("intercept", 0.0)
        self.coef_ = np.asarray(result.weights)[: len(orders.names) - orders.schema.intercept]
        self.loss_, self.gap_ = result.loss, result.gap
        self.undetermined_ = list(map(orders.schema.position, result.undetermined))
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        if levels := {name: each.levels for name, each in self.weights_.categories.items()}:
            if as_table(X) is None:
                raise TypeError("this model was fitted on a dataframe with categories, so it predicts for one too")
            validate_data(self, X, skip_check_array=True, reset=False)
            return predict(self._read(X, np.zeros(len(X)), None, levels), self.weights_, threads=self.threads)
        predictions: Floats = validate_data(self, X, dtype=_AS_GIVEN, reset=False) @ self.coef_ + self.intercept_
        return predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ValueError, TypeError):  # `fit` names a bad loss
            tags.regressor_tags.poor_score = not parse_loss(self.loss).is_symmetric  # R² punishes its bias
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any, levels: dict[str, Any]) -> Dataset:
        check_consistent_length(X, y, sample_weight)
        table = as_table(X)
        features = {name: _with_named_levels(column) for name, column in columns_of(table, column_names(table)).items()}
        columns = features | {_TARGET: column_or_1d(y, warn=True)}
        if sample_weight is not None:
            columns[_SAMPLE_WEIGHT] = column_or_1d(sample_weight)
        return read(
            columns,
            _TARGET,
            list(features),
            categorical=levels,
            sample_weight=None if sample_weight is None else _SAMPLE_WEIGHT,
            intercept=self.fit_intercept,
            threads=self.threads,
        )


def _typed_levels(X: Any) -> dict[str, list[Any]]:
    """The levels of each column that a frame types as a category: in the type's order, if that has one."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    levels = {}
    for column in frame.iter_columns() if isinstance(frame, nw.DataFrame) else ():
        if column.dtype in (nw.Enum, nw.Categorical) and frame.implementation.is_pandas_like():
            levels[str(column.name)] = _with_named_levels(column.to_native()).dtype.categories.tolist()
        elif isinstance(column.dtype, nw.Enum):
            levels[str(column.name)] = list(column.dtype.categories)
        elif column.dtype == nw.Categorical:  # polars shares one list of levels among all its columns
            levels[str(column.name)] = sorted(set(column.drop_nulls().to_list()))
    return levels


def _with_named_levels(column: Any) -> Any:
    """A pandas category may hold any objects. The converter would name intervals row by row, and spell durations
    unlike their list of levels. A slice of a table still lists all the table's.
    """
    if not hasattr(getattr(column, "dtype", None), "ordered"):
        return column
    if len(column.dtype.categories) > MAX_LEVELS:
        column = column.cat.remove_unused_categories()
    return column if column.dtype.categories.inferred_type == "string" else column.cat.rename_categories(str)
