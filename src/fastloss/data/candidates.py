"""Turns weights as users give them into the kernel's form: rows of slots (see `Schema`)."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .. import kernel
from ..convert.frames import as_table, columns_of
from ..engine.block import Floats, Ints
from .arrays import as_array
from .orders import Orders, check_orders
from .schema import Schema, listing
from .weights import Weights, unwrapped

MAX_CANDIDATE_VALUES = 1 << 28  # sets times weights: 2 GiB
MAX_MISS = 1e300

_FLOAT64 = np.dtype(np.float64)
_ALL = slice(None)
_IF_PREDICTIONS = (
    ". If they are predictions, read their column among the features, and give its name to audit or compare"
)


class Sets:
    """Sets in the order of the names, one to a row of `values`."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def table(self, rows: slice | Ints = _ALL) -> Floats:
        return self.values[rows]

    def columns(self, positions: Ints) -> Floats:
        return self.values.take(positions, 1)

    def varying(self) -> Ints:
        """The positions of the weights that may differ between the sets."""
        return np.flatnonzero(kernel.active.varying(np.require(self.values, requirements=("C", "A"))))


class Variations(Sets):
    """Sets that differ from `base` only at `positions`, kept without their full table."""

    def __init__(self, base: Floats, positions: Ints, values: Floats) -> None:
        self.base, self.positions, self.values = base, positions, values

    def table(self, rows: slice | Ints = _ALL) -> Floats:
        check_set_count(len(values := self.values[rows]), len(self.base))
        sets = np.tile(self.base, (len(values), 1))
        sets[:, self.positions] = values
        return sets

    def columns(self, positions: Ints) -> Floats:
        own = dict(zip(self.positions.tolist(), self.values.T, strict=True))
        columns = [own.get(at, np.broadcast_to(self.base[at], len(self))) for at in positions.tolist()]
        return np.stack(columns, 1) if columns else np.empty((len(self), 0))

    def varying(self) -> Ints:
        return self.positions


def as_sets(orders: Orders, weights: Any) -> tuple[Floats, bool]:
    """A checked (sets, slots) array, and whether `weights` was one set rather than a list of them."""
    sets, single = in_order_of_names(orders, weights)
    return checked_slots(orders, sets.table()), single


def checked_slots(orders: Orders, sets: Floats) -> Floats:
    sets = orders.schema.in_slots(sets)
    check_range(orders, sets)
    return sets


def in_order_of_names(orders: Orders, weights: Any) -> tuple[Sets, bool]:
    """Like `as_sets`, with a column for each of the orders' names, and with only the shape checked."""
    check_orders(orders)
    schema = orders.schema
    if type(weights) is not np.ndarray or weights.dtype is not _FLOAT64:
        if isinstance(weights, Variations):
            return weights, False
        weights = _to_array(schema, weights)
    count, single = len(schema.names), weights.ndim == 1
    if weights.ndim not in (1, 2) or weights.shape[-1] != count:
        hint = "; many sets go one to a row" if weights.ndim == 2 else _IF_PREDICTIONS * (weights.size > 10 * count)
        raise ValueError(
            f"a set needs {count} weights ({listing(schema.names)}), but the shape given is {weights.shape}{hint}"
        )
    sets = weights[None] if single else weights
    check_set_count(len(sets), count)
    return Sets(sets), single


def as_one_set(orders: Orders, weights: Any) -> Floats:
    sets, single = as_sets(orders, weights)
    if not single:
        raise ValueError(f"this takes one set of weights, not a table of {len(sets):,}: pass one row of it")
    one: Floats = sets[0].copy()
    return one


def check_varied(orders: Orders, weights: Any, names: Collection[str]) -> None:
    """Call it before giving new values to some of a set's weights."""
    if isinstance(weights := unwrapped(weights), Weights):
        weights.check_unmoved(orders.schema, names)


def check_set_count(sets: int, weights: int) -> None:
    if sets * (weights or 1) > MAX_CANDIDATE_VALUES:
        raise ValueError(
            f"{sets:,} sets of {weights} weights are too many to hold in memory: the limit is "
            f"{MAX_CANDIDATE_VALUES:,} numbers in all. Use a coarser grid, or fewer sets at a time"
        )


def check_range(orders: Orders, sets: Floats) -> None:
    """Refuse weights that are not finite, or whose predictions could overflow.

    A stream knows its magnitudes only after a pass, so whatever scans one calls this again.
    """
    if kernel.active.miss_bound(sets, orders.known_bounds) <= MAX_MISS:
        return
    if not np.isfinite(sets).all():
        k, j = np.argwhere(~np.isfinite(sets))[0]
        raise ValueError(
            f"candidate {k} has {sets[k, j]} for {listing(orders.schema.names_at([j]))}; weights must be finite"
        )
    check_magnitude(sets, orders.known_bounds)


def check_magnitude(sets: Floats, bounds: Floats) -> None:
    if kernel.active.miss_bound(sets, bounds) > MAX_MISS:
        raise ValueError(f"these weights overflow on these orders: a miss could pass {MAX_MISS:g}. Rescale them")


def with_zero_column(sets: Floats) -> Floats:
    padded = np.zeros((len(sets), sets.shape[1] + 1))
    padded[:, :-1] = sets
    return padded


def with_values(weights: Floats, column: int, values: Any) -> Floats:
    """Copies of one set, with each of `values` in turn for one weight."""
    sets = np.tile(weights, (len(values), 1))
    sets[:, column] = values
    return sets


def real_numbers(values: Any, what: str) -> Floats:
    array = as_array(values, what)
    if array.dtype.kind in "biuf":
        check_set_count(len(array) if array.ndim else 1, math.prod(array.shape[1:]))
        return np.asarray(array, np.float64)
    try:
        if array.dtype.kind == "O" and array.ndim and not any(isinstance(v, str) for v in array.flat):
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise TypeError(f"{what} must be real numbers, but {values!r:.80} was given")


def is_named(weights: Any) -> bool:
    """Whether this is a mapping or a pandas Series."""
    return hasattr(weights, "keys") and not hasattr(weights, "columns")


def by_name(weights: Any) -> dict[str, Any]:
    return dict(zip(_positions(weights.keys()), (value for _, value in weights.items()), strict=True))


def check_not_predictions(weights: Any, schema: Schema) -> None:
    """A pandas Series names weights by its index, so one of which no label is a weight holds something else."""
    labels = list(weights.index[:1000]) if hasattr(weights, "iloc") else []
    is_odd = labels and (len(weights) > len(schema.names) or not isinstance(labels[0], str))
    if is_odd and not any(schema.has_weight(str(each)) for each in labels):
        raise ValueError(
            f"this Series has {len(weights):,} values, and its index names none of the weights "
            f"{listing(schema.names)}. If they are weights in that order, pass .to_numpy(){_IF_PREDICTIONS}"
        )


def _to_array(schema: Schema, weights: Any) -> Floats:
    if is_named(weights := unwrapped(weights)):
        return real_numbers(values_in_order(schema, weights), "the weights").T
    if isinstance(weights, list | tuple):
        if any(type(each) not in (float, list) and is_named(unwrapped(each)) for each in weights):
            weights = [values_in_order(schema, each) if is_named(each) else each for each in map(unwrapped, weights)]
    elif hasattr(weights, "iloc") and (table := np.asarray(weights)).dtype.kind == "f":
        # pandas is slow to hand over columns one by one, and a category may give it 100,000.
        return real_numbers(table[:, values_in_order(schema, _positions(weights.columns))], "the weights")
    elif (frame := as_table(weights)) is not None:
        columns = columns_of(frame)
        return real_numbers(
            [as_array(each, "the weights") for each in values_in_order(schema, columns)], "the weights"
        ).T
    return real_numbers(weights, "the weights")


def _positions(names: Collection[Any]) -> dict[str, int]:
    positions = {str(name): at for at, name in enumerate(names)}
    if len(positions) < len(names):
        raise ValueError("a weight is named more than once")
    return positions


def values_in_order(schema: Schema, weights: Mapping[str, Any]) -> list[Any]:
    check_not_predictions(weights, schema)
    if schema.models and type(weights) is dict and all(isinstance(each, Real) for each in weights.values()):
        weights = Weights(weights)  # as `read` took it
    values = weights.rebased(schema) if isinstance(weights, Weights) else by_name(weights)
    if tuple(values) == schema.names:
        return list(values.values())
    if values.keys() != set(schema.names):
        unknown = [name for name in values if not schema.has_weight(name)]
        absent = [name for name in schema.names if name not in values]
        faults = [f"unknown weight {listing(unknown)}"] * bool(unknown)
        faults += [f"no value for the weight {listing(absent)}"] * bool(absent)
        raise ValueError(f"{' and '.join(faults)}; these orders take {listing(schema.names)}")
    return [values[name] for name in schema.names]
