"""Many sets on the user's orders: as they are, or narrowed to the few weights in which they differ."""

from __future__ import annotations

import numpy as np

from ..data.candidates import Sets, check_range, checked_slots
from ..data.narrowed import Narrowed
from ..data.orders import Orders
from ..engine.block import Floats
from ..losses import Loss
from .factor import factor_pays, row_cost

_FEWEST_SETS = 24


def narrowed_if_it_pays(orders: Orders, sets: Sets, *losses: Loss) -> tuple[Orders, Floats]:
    """Orders, and checked sets in their slots, that score as `sets` do.

    A relative loss must come alone.
    """
    schema = orders.schema
    if not schema.categories or len(sets) < _FEWEST_SETS:
        return orders, checked_slots(orders, sets.table())
    moving = schema.slots[sets.varying()]
    # Making a column costs about as much as scoring eight sets on it.
    by_tile = len(moving) <= schema.terms + 8 and len(sets) >= 8 * len(moving)
    loss = min(losses, key=lambda each: each.is_convex)  # what suits a step suits any loss
    by_factor = all(each.is_squares for each in losses) and factor_pays(orders.rough_rows, len(sets), len(moving), loss)
    by_factor = by_factor and row_cost(len(moving)) + 8 * len(moving) * schema.terms < len(sets) * schema.terms
    if not (by_tile or by_factor):
        return orders, checked_slots(orders, sets.table())
    first = checked_slots(orders, sets.table(slice(1)))[0]
    narrow = Narrowed(orders, loss, first, np.sort(moving))
    positions = np.argsort(schema.slots)[np.searchsorted(np.sort(schema.slots), narrow.kept)]
    intercepts = sets.columns(np.array([len(schema.names) - 1]))[:, 0] if schema.intercept else np.zeros(len(sets))
    narrow_sets = narrow.sets(sets.columns(positions), intercepts)
    if not np.isfinite(narrow_sets).all():
        checked_slots(orders, sets.table())  # it names the weight
    check_range(narrow, narrow_sets)
    return narrow, narrow_sets
