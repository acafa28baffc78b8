"""Opens the orders that some sets of weights speak of: their names choose the columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..data.orders import Orders
from ..data.schema import INTERCEPT, Category, listing
from ..data.weights import Weights, rebased
from ..engine.block import Floats
from .options import Shared


def open_for(shared: Shared, files: Sequence[str], sets: Sequence[Weights], outputs: Sequence[str | None]) -> Orders:
    """The orders with every column that any of the sets names."""
    categories = shared.categories | _saved_levels(sets)
    features = list(dict.fromkeys(_column_of(name, categories) for each in sets for name in each if name != INTERCEPT))
    intercept = any(INTERCEPT in each for each in sets)
    orders = shared.open(files, features, intercept, categories, outputs)
    moved = {}
    for each in sets:
        for column, own in _with_levels(each, orders).categories.items():
            if own.baseline is not None and column not in each.categories:
                shared.notes.append(f"{column}={own.baseline} has no weight, so it is taken as the baseline")
                if own.baseline != orders.schema.categories[column].baseline:
                    moved[column] = _baseline_first(own)
    if moved and intercept and len(sets) == 1:  # only now is it known; a grid must vary the weights as they were typed
        return shared.open(files, features, intercept, categories | moved, outputs)
    return orders


def aligned(weights: Weights, orders: Orders) -> dict[str, float]:
    """The set under the orders' names and baselines. It weighs the columns that it does not name 0."""
    return dict.fromkeys(orders.names, 0.0) | _with_levels(weights, orders).rebased(orders.schema)


def aligned_table(columns: Mapping[str, Floats], orders: Orders) -> Floats:
    """Like `aligned`, for many typed sets: a column of values for each name."""
    like = _with_levels(Weights(dict.fromkeys(columns, 0.0)), orders)
    zeros = np.zeros(len(next(iter(columns.values()))))
    values = rebased({name: columns.get(name, zeros) for name in like}, like.categories, orders.schema)
    return np.column_stack([values.get(name, zeros) for name in orders.names])


def _saved_levels(sets: Sequence[Weights]) -> dict[str, Sequence[str]]:
    """The levels that all saved sets know, so that any other is refused by its line."""
    levels: dict[str, Sequence[str]] = {}
    for each in sets:
        for column, own in each.categories.items():
            levels[column] = list(filter(set(own.levels).__contains__, levels.get(column, _baseline_first(own))))
    return levels


def _baseline_first(category: Category) -> list[str]:
    return sorted(category.levels, key=lambda level: level != category.baseline)


def _column_of(name: str, categories: Iterable[str]) -> str:
    return next((column for column in categories if name.startswith(f"{column}=")), name)


def _with_levels(weights: Weights, orders: Orders) -> Weights:
    """Typed weights name their levels, and the one level that they leave out is their baseline."""
    categories = dict(weights.categories)
    for column, category in orders.schema.categories.items():
        named = [name.removeprefix(f"{column}=") for name in weights if name.startswith(f"{column}=")]
        if column not in categories and named:
            unnamed = [level for level in category.levels if f"{column}={level}" not in weights]
            if len(unnamed) > 1:
                raise ValueError(f"only one level of {column!r} may go without a weight, not {listing(unnamed)}")
            if strange := sorted(set(named) - set(category.levels)):
                raise ValueError(f"column {column!r} has no level {listing(strange)}; --levels can list absent ones")
            categories[column] = Category((*unnamed, *named), unnamed[0] if unnamed else None)
    return Weights({INTERCEPT: 0.0, **weights} if orders.schema.intercept else weights, categories)
