"""Every combination of some weights' values."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.candidates import as_one_set, by_name, check_set_count, check_varied, is_named, real_numbers
from ..data.orders import Orders
from ..engine.block import Floats


def grid(orders: Orders, weights: Any, values: Mapping[str, Any]) -> Floats:
    """A (K, P) array of every combination of `values`, with the other weights as in `weights`.

    The last name in `values` changes fastest, so the scores reshape to one axis a name.
    """
    base = as_one_set(orders, weights)[orders.schema.slots]
    if not is_named(values):
        raise TypeError("the grid must map a weight's name to its values, as in {'km': [2, 3, 4]}")
    values = by_name(values)
    check_varied(orders, weights, values)
    # Counted before any is converted, so that a huge range is refused without being built.
    check_set_count(math.prod(operator.length_hint(each, 1) for each in values.values()), len(base))
    axes = {orders.schema.position(name): axis_values(each, name) for name, each in values.items()}
    sets = np.empty((*map(len, axes.values()), len(base)))
    sets[...] = base
    for position, column in zip(axes, np.ix_(*axes.values()), strict=True):
        sets[..., position] = column
    return sets.reshape(math.prod(sets.shape[:-1]), len(base))


def axis_values(values: Any, name: str, width: int = 1) -> Floats:
    """The values that one weight takes in sets of `width` weights, checked."""
    check_set_count(operator.length_hint(values, 1), width)
    array = np.atleast_1d(real_numbers(values, f"the values of {name!r}"))
    if array.ndim != 1 or len(array) == 0:
        raise ValueError(f"the values of {name!r} must be a list of one number or more, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"the values of {name!r} must be finite, but one is {array[~np.isfinite(array)][0]}")
    return array
