"""What a `Dataset` is given, as a batch. Plain numbers need no copy, and all else goes through the converter."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..convert.frames import as_table, check_indexes, column_names, columns_of, stored_indexes
from ..errors import Advice, BadValue, missing_value
from .batch import Batch, Counts
from .schema import Schema, check_feature_count, listing


def batch_of(
    X: Any, y: Any, sample_weight: Any, names: Sequence[str] | None, intercept: bool, groups: Any, missing: str
) -> tuple[Schema, Batch]:
    by_name = {f"X[{name!r}]": column for name, column in X.items()} if isinstance(X, Mapping) else {"X": X}
    labels = {} if groups is None else _group_columns(groups)
    check_indexes(by_name | {"y": y, "sample_weight": sample_weight} | {f"groups[{n!r}]": labels[n] for n in labels})
    tail = {"y": _one_column(y, "y")}
    if sample_weight is not None:
        tail["sample_weight"] = _one_column(sample_weight, "sample_weight")
    rows = len(tail["y"])
    given = None if names is None else [names] if isinstance(names, str) else [str(name) for name in names]
    if given is None and _is_plain_pandas(X) and not stored_indexes(own := column_names(X)):
        X, given = X.to_numpy(np.float64), own
    if (table := as_table(X)) is None:
        features, entries = _matrix(np.empty((rows, 0)) if X is None else X, given, getattr(X, "name", None))
    else:
        features, entries = _chosen(table, given)
    schema = Schema(tuple(features), bool(intercept), "y", None if sample_weight is None else "sample_weight")
    for what, entry in [*(("X", entry) for entry in entries), *tail.items()]:
        if len(entry) != rows:
            raise ValueError(f"{what} has {len(entry):,} rows but y has {rows:,}; they must be the same")
    batch = Batch(Counts(rows, rows), [*entries, *tail.values()])
    return _with_groups(schema, batch, labels, missing) if labels else (schema, batch)


def _group_columns(groups: Any) -> dict[str, Any]:
    if (table := as_table(groups)) is None:
        raise TypeError("groups must map a name to each row's label, as in {'city': labels}")
    return columns_of(table)


def _with_groups(schema: Schema, batch: Batch, groups: Mapping[str, Any], missing: str) -> tuple[Schema, Batch]:
    from .vocabulary import levels_and_codes

    levels, codes, numbers = {}, [], list(batch.numbers)
    for name, column in groups.items():
        levels[name], own = levels_and_codes(name, column)
        if len(own) != batch.counts.kept:
            raise ValueError(
                f"groups[{name!r}] has {len(own):,} rows but y has {batch.counts.kept:,}; they must be the same"
            )
        if (absent := own < 0).any():
            if missing == "raise":
                raise missing_value(name, int(absent.argmax()))
            numbers[-1] = np.where(absent, np.nan, numbers[-1][:])  # so that the row is dropped
        codes.append(np.maximum(own, 0))
    return replace(schema, groups=levels), batch._replace(numbers=numbers, groups=codes)


def _is_plain_pandas(table: Any) -> bool:
    """Whether it is a frame of plain numbers, so small that one more copy costs less than a step a column."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(table, pandas.DataFrame) or len(table) > 20_000:
        return False
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(table.dtypes))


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
        return np.where(values.mask, np.nan, array) if array.dtype.kind in "biuf" else values
    return array


def _is_arrow(values: Any) -> bool:
    """Whether it has a type of its own, of which NumPy might make other values."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return False
    return any(hasattr(values, name) for name in ("__arrow_c_array__", "__arrow_c_stream__", "__arrow_array__"))


def _one_column(values: Any, name: str) -> NDArray[Any]:
    if (table := None if isinstance(values, Mapping) else as_table(values)) is not None:
        if len(columns := columns_of(table)) != 1:
            raise ValueError(f"{name} must be one column of values, but it has {len(columns)}")
        (values,) = columns.values()
    if not _is_arrow(values):
        array = as_array(values, name)
        if array.ndim == 2 and array.shape[1] == 1:
            array = values = array[:, 0]
        if array.ndim != 1:
            raise ValueError(f"{name} must be one column of values, but its shape is {array.shape}")
        if array.dtype.kind in "biuf":
            return array
        values = values if isinstance(values, list | tuple) else array  # NumPy makes all of a list's values alike
    from ..convert.numbers import column_numbers

    try:
        return column_numbers(name, values)
    except BadValue as fault:
        advice = fault.advice and Advice(fault.advice.text + ", which read takes", fault.advice.option)
        raise BadValue(name, fault.row, fault.fault, advice) from None


def _matrix(X: Any, names: list[str] | None, own_name: Any) -> tuple[list[str], list[NDArray[Any]]]:
    if _is_arrow(X) or np.ndim(array := as_array(X, "X")) == 1:
        names = names or [own_name if isinstance(own_name, str) and own_name else "x0"]
        array = _one_column(X, names[0])[:, None]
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
    return names, [_one_column(array[:, j], name) for j, name in enumerate(names)]


def _chosen(table: Any, names: list[str] | None) -> tuple[list[str], list[NDArray[Any]]]:
    """`names` choose among a frame's columns, or rename all of them if they share no name with it."""
    own = column_names(table)
    check_feature_count(len(own if names is None else names))
    renames = names is None or not {n.casefold().strip() for n in own} & {n.casefold() for n in names}
    columns = columns_of(table, None if renames else names)
    names = list(columns) if names is None else names
    if renames and len(names) == len(columns):
        columns = dict(zip(names, columns.values(), strict=True))
    if unknown := [name for name in names if name not in columns]:
        raise ValueError(f"X has no column {listing(unknown)}; its columns are {listing(own)}")
    return names, [_one_column(columns[name], name) for name in names]
