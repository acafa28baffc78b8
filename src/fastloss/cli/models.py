"""Opens the orders that some sets of weights speak of: their names choose the columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..data.orders import Orders
from ..data.schema import INTERCEPT, Category, listing
from ..data.weights import Weights
from .options import Shared


def open_for(
    shared: Shared, files: Sequence[str], sets: Sequence[Weights], outputs: Sequence[str | None]
) -> tuple[Orders, list[dict[str, float]]]:
    """The orders with every column that any set names, and the sets on those. A set weighs the rest 0."""
    categories = shared.categories
    for each in reversed(sets):  # saved weights bring their levels, so that any other is refused by its line
        categories |= {column: _baseline_first(category) for column, category in each.categories.items()}
    for column in {column for each in sets for column in each.categories}:
        known = [each.categories[column].levels for each in sets if column in each.categories]
        categories[column] = [level for level in categories[column] or () if all(level in k for k in known)]
    features = dict.fromkeys(_column_of(name, categories) for each in sets for name in each if name != INTERCEPT)
    intercept = any(INTERCEPT in each for each in sets)
    orders = shared.open(files, list(features), intercept, categories, outputs)
    own = _with_levels(sets[0], orders).categories
    moved = {
        c: _baseline_first(k) for c, k in own.items() if k.baseline not in (None, orders.schema.categories[c].baseline)
    }
    if moved and intercept and len(sets) == 1:  # a grid or a sweep must move the weights that were typed
        orders = shared.open(files, list(features), intercept, categories | moved, outputs)
    zeros = dict.fromkeys(orders.names, 0.0)
    return orders, [zeros | _with_levels(each, orders).rebased(orders.schema) for each in sets]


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
            unnamed = [level for level in category.levels if level not in named]
            if len(unnamed) > 1:
                raise ValueError(f"only one level of {column!r} may go without a weight, not {listing(unnamed)}")
            if strange := [level for level in named if level not in category.levels]:
                raise ValueError(f"column {column!r} has no level {listing(strange)}; --levels can list absent ones")
            categories[column] = Category((*unnamed, *named), unnamed[0] if unnamed else None)
    return Weights({INTERCEPT: 0.0, **weights} if orders.schema.intercept else weights, categories)
