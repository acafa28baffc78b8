"""Every combination of some weights' values."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.candidates import Variations, as_one_set, by_name, check_set_count, check_varied, is_named, real_numbers
from ..data.orders import Orders, check_orders
from ..engine.block import Floats


def grid(orders: Orders, weights: Any, values: Mapping[str, Any]) -> Floats:
    """A (K, P) array of every combination of `values`, with the other weights as in `weights`.

    The last name in `values` changes fastest, so the scores reshape to one axis a name.
    """
    check_orders(orders)
    return _combinations(orders, weights, values, len(orders.names)).table()


def sparse_grid(orders: Orders, weights: Any, values: Mapping[str, Any]) -> Variations:
    """The same sets for `evaluate` and `best`, in memory that does not grow with the levels."""
    return _combinations(orders, weights, values, orders.schema.terms)


def _combinations(orders: Orders, weights: Any, values: Mapping[str, Any], width: int) -> Variations:
    base = as_one_set(orders, weights)[orders.schema.slots]
    if not is_named(values):
        raise TypeError("the grid must map a weight's name to its values, as in {'km': [2, 3, 4]}")
    values = by_name(values)
    check_varied(orders, weights, values)
    # Counted before any is converted, so that a huge range is refused without being built.
    check_set_count(math.prod(operator.length_hint(each, 1) for each in values.values()), width)
    axes = {orders.schema.position(name): axis_values(each, name) for name, each in values.items()}
    columns = np.empty((len(axes), *map(len, axes.values())))
    for at, axis in enumerate(np.ix_(*axes.values())):
        columns[at] = axis
    return Variations(base, np.array(list(axes), np.int64), columns.reshape(-1, math.prod(columns.shape[1:])).T)


def axis_values(values: Any, name: str, width: int = 1) -> Floats:
    """The values that one weight takes in sets of `width` weights, checked."""
    check_set_count(operator.length_hint(values, 1), width)
    array = np.atleast_1d(real_numbers(values, f"the values of {name!r}"))
    if array.ndim != 1 or len(array) == 0:
        raise ValueError(f"the values of {name!r} must be a list of one number or more, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"the values of {name!r} must be finite, but one is {array[~np.isfinite(array)][0]}")
    return array
