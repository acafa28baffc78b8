"""Turns arrays, sequences and dataframe columns into a batch, without copying numbers that need no copy."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .batch import BadValue, Batch
from .schema import Schema, check_feature_count, listing


def batch_of(X: Any, y: Any, sample_weight: Any, names: Sequence[str] | None, intercept: bool) -> tuple[Schema, Batch]:
    by_name = {f"X[{name!r}]": column for name, column in X.items()} if isinstance(X, Mapping) else {"X": X}
    _check_indexes(**by_name, y=y, sample_weight=sample_weight)
    tail = {"y": _one_column(y, "y")}
    if sample_weight is not None:
        tail["sample_weight"] = _one_column(sample_weight, "sample_weight")
    rows = len(tail["y"])
    given = None if names is None else [names] if isinstance(names, str) else [str(name) for name in names]
    if given is None and _is_plain_pandas(X):
        X, given = X.to_numpy(np.float64), list(map(str, X.columns))
    columns = named_columns(X)
    if columns is None:
        features, entries = _matrix(np.empty((rows, 0)) if X is None else X, given, getattr(X, "name", None))
    else:
        features, entries = _chosen(columns, given)
    schema = Schema(tuple(features), bool(intercept), "y", None if sample_weight is None else "sample_weight")
    for what, entry in [*(("X", entry) for entry in entries), *tail.items()]:
        if len(entry) != rows:
            raise ValueError(f"{what} has {len(entry):,} rows but y has {rows:,}; they must be the same")
    return schema, [*entries, *tail.values()]


def _is_plain_pandas(table: Any) -> bool:
    """Whether it is a frame of plain numbers, so small that one more copy costs less than a step a column."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(table, pandas.DataFrame) or len(table) > 20_000:
        return False
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(table.dtypes))


def named_columns(table: Any, only: Collection[str] | None = None) -> dict[str, Any] | None:
    """The columns of a dataframe or a mapping, by name; None for anything else.

    Of a lazy frame, `only` those are worked out.
    """
    if isinstance(table, Mapping):
        return {str(name): column for name, column in table.items()}
    if not hasattr(type(table), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(table)
    if isinstance(frame, nw.LazyFrame):
        frame = (frame if only is None else frame.select(list(only))).collect()
    return {str(column.name): column.to_native() for column in frame.iter_columns()}


def as_array(values: Any, what: str) -> NDArray[Any]:
    """A NumPy array in which masked entries are missing values. Its type is not checked yet."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{what} is a sparse matrix; pass {what}.toarray()")
    try:
        if isinstance(values, list | tuple) and any(hasattr(kind, "recordmask") for kind in set(map(type, values))):
            values = np.ma.stack(values)
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length") from None
    if hasattr(values, "recordmask") and np.ma.is_masked(values):
        blank: Any = {"m": np.timedelta64("NaT", "s"), "O": None, "U": None}.get(array.dtype.kind, np.nan)
        array = np.where(values.mask, blank, array)
    return array


def _numbers(array: NDArray[Any], name: str) -> NDArray[Any]:
    """One column as real numbers, NaN where missing. Durations count in minutes."""
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "m":
        minutes: NDArray[Any] = array / np.timedelta64(1, "m")
        return minutes
    if kind in "OUST":
        return np.fromiter((_number(value, name, row) for row, value in enumerate(array.tolist())), np.float64)
    raise TypeError(f"column {name!r} has the type {array.dtype}; convert it to real numbers first")


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, or pandas' NA or NaT."""
    return value is None or type(value).__name__ == "NAType" or (value != value) is True


def _number(value: Any, name: str, row: int) -> float:
    if is_missing(value):
        return math.nan
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "m"))
    if hasattr(value, "total_seconds"):
        return float(value.total_seconds() / 60)
    if isinstance(value, str | bytes):
        raise BadValue(name, row, f"holds the text {value!r}; use read, which parses numbers and categories")
    try:
        if not isinstance(value, complex | np.datetime64):
            return float(value)
    except (TypeError, OverflowError):
        pass
    raise BadValue(name, row, f"holds {value!r}, which is not a real number")


def _one_column(values: Any, name: str) -> NDArray[Any]:
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column of values, but its shape is {array.shape}")
    return _numbers(array, name)


def _matrix(X: Any, names: list[str] | None, own_name: Any) -> tuple[list[str], list[NDArray[Any]]]:
    array = as_array(X, "X")
    if array.ndim == 1:
        array = array[:, None]
        names = names or ([own_name] if isinstance(own_name, str) and own_name else None)
    if array.ndim != 2:
        raise ValueError(f"X must have the shape (rows, features), but its shape is {array.shape}")
    check_feature_count(array.shape[1])
    names = [f"x{j}" for j in range(array.shape[1])] if names is None else names
    if len(names) != array.shape[1]:
        raise ValueError(f"X has {array.shape[1]} features but {len(names)} names were given")
    if array.dtype.kind in "biuf":
        return names, [array]
    if isinstance(X, list | tuple):  # one text or duration has made all the numbers the same
        array = np.array([list(row) if np.ndim(row) else [row] for row in X], object)
    return names, [_numbers(array[:, j], name) for j, name in enumerate(names)]


def _chosen(columns: dict[str, Any], names: list[str] | None) -> tuple[list[str], list[NDArray[Any]]]:
    """`names` choose among a frame's columns, or rename all of them if they share no name with it."""
    if names is None:
        names = list(columns)
    elif len(names) == len(columns) and not {n.casefold().strip() for n in columns} & {n.casefold() for n in names}:
        columns = dict(zip(names, columns.values(), strict=True))
    check_feature_count(len(names))
    if unknown := [name for name in names if name not in columns]:
        raise ValueError(f"X has no column {listing(unknown)}; its columns are {listing(list(columns))}")
    return names, [_one_column(columns[name], name) for name in names]


def _check_indexes(**inputs: Any) -> None:
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    labelled = [item for item in inputs.items() if isinstance(item[1], (pandas.Series, pandas.DataFrame))]
    for name, value in labelled[1:]:
        if len(value) == len(labelled[0][1]) and not value.index.equals(labelled[0][1].index):
            raise ValueError(
                f"the pandas indexes of {labelled[0][0]} and {name} differ, so their rows may not match: "
                "align them, or pass .to_numpy() to match rows by position"
            )
