"""Opens the orders that some sets of weights speak of: their names choose the columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..data import rebasing
from ..data.orders import Orders
from ..data.schema import INTERCEPT, Schema
from ..data.terms import Level
from ..data.weights import Weights
from ..engine.block import Floats
from .options import Shared


def open_for(
    shared: Shared,
    files: Sequence[str],
    sides: Sequence[Weights | str],
    outputs: Sequence[str | None],
    groups: Sequence[str] = (),
) -> Orders:
    """The orders with every column that any of the sides names. A side may be a column itself."""
    intercept = any(INTERCEPT in each for each in sides if isinstance(each, Weights))
    orders = shared.open(files, sides, intercept, shared.categories, outputs, groups)
    if moved := check_sides(shared, sides, orders.schema):  # a grid must vary the weights as they were typed
        return shared.open(files, sides, intercept, shared.categories | moved, outputs, groups)
    return orders


def check_sides(shared: Shared, sides: Sequence[Weights | str], schema: Schema) -> dict[str, tuple[Level, ...]]:
    """Notes the baselines that a lone typed set leaves out, and gives its levels where the orders' differ in that."""
    for name in schema.categories.keys() - frozenset().union(*schema.models):  # it would only get weights of 0
        raise ValueError(f"the weights do not use the levels of {name!r}, so --categorical and --levels cannot name it")
    moved = {}
    for each in (each for each in sides if isinstance(each, Weights)):
        rebasing.check_levels_exist(each, each.categories, schema)
        for name, own in rebasing.with_typed_levels(each, each.categories, schema).items() if len(sides) == 1 else ():
            if own.baseline is not None and name not in each.categories:
                (baseline,) = schema.term(name).weight_names([own.baseline])
                shared.notes.append(f"{baseline} has no weight, so it is taken as the baseline")
                if schema.categories[name].baseline not in (None, own.baseline):
                    moved[name] = own.baseline_first
    return moved


def aligned_table(columns: Mapping[str, Floats], orders: Orders) -> Floats:
    """Many typed sets, a column of values for each name, under the orders' names and baselines."""
    values = rebasing.rebased(columns, {}, orders.schema)
    return np.column_stack([values[name] for name in orders.names])
