"""What is judged against the target: a set of weights, or a column that holds another system's predictions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.block import Floats
from .candidates import as_one_set, by_name, check_not_predictions, is_named
from .orders import Orders, check_orders
from .rebasing import filled_if_read_for
from .schema import listing
from .weights import Weights, unwrapped


def as_side(orders: Orders, side: Any) -> Floats:
    """In the kernel's slots."""
    check_orders(orders)
    if not isinstance(side, str):
        return as_one_set(orders, side)
    if side not in orders.schema.numbers:
        raise ValueError(
            f"{side!r} is not among these orders' columns of numbers, {listing(orders.schema.numbers)}: "
            "read them with it among the features"
        )
    return np.eye(1, orders.schema.width, orders.schema.slot(side))[0]


def as_pair(orders: Orders, a: Any, b: Any) -> Floats:
    """A weight that only the other side names is 0."""
    check_orders(orders)
    a, b = unwrapped(a), unwrapped(b)
    return np.stack([as_side(orders, _completed(orders, a, b)), as_side(orders, _completed(orders, b, a))])


def _completed(orders: Orders, side: Any, other: Any) -> Any:
    if isinstance(side, str) or not is_named(side):
        return side
    check_not_predictions(side, schema := orders.schema)
    side = side if isinstance(side, Weights) else Weights(by_name(side))
    if side.names == schema.names:
        return side
    filled = filled_if_read_for(dict(side.items()), side.categories, schema)
    named = set(schema.names)
    if isinstance(other, str):
        named = {other}
    elif is_named(other):
        check_not_predictions(other, schema)
        named = set(by_name(other))
        named.update(name for each in getattr(other, "categories", ()) for name in schema.names_of(each))
    for feature, category in schema.categories.items():
        names = schema.term(feature).weight_names(category.levels)
        # Its own levels, which `rebased` deals with: those that it remembers, or all but its baseline.
        if feature in side.categories or (len(names) > 1 and sum(name not in filled for name in names) == 1):
            named.difference_update(names)
    absent = named.union(filled).difference(side)
    return side | {name: 0.0 for name in schema.names if name in absent} if absent else side
