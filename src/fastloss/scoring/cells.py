"""The loss at many values of one weight, by running sums over the cells between them (csrc/sweep.pxi)."""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import check_range, with_values
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Loss
from .boxes import in_safe_range
from .routes import finish, score

_FEWEST_FOR_CELLS = 32


def along(orders: Orders, weights: Floats, column: int, values: Floats, loss: Loss, threads: int | None) -> Floats:
    ends = with_values(weights, column, [values.min(), values.max()])
    check_range(orders, ends)
    orders, only_kinks = seen_by(loss, orders), loss.is_mean and loss.is_convex and not loss.is_curved
    if not (only_kinks and len(values) >= _FEWEST_FOR_CELLS and in_safe_range(orders.tally.bounds, ends)):
        return score(orders, with_values(weights, column, values), loss, threads)
    distinct, places = (
        (values, slice(None)) if (values[1:] > values[:-1]).all() else np.unique(values, return_inverse=True)
    )
    edges = np.concatenate([distinct[:1], distinct, distinct[-1:]])
    summarise = partial(_cells, with_values(weights, column, [0.0])[0], column, edges, loss)
    operation = Operation(summarise, add, (80 + len(weights)) * len(loss.terms), 16 * len(distinct), 1 << 20)
    return finish(orders, ends, loss, orders.scan([operation], threads)[0], threads)[places]


def _cells(weights: Floats, column: int, edges: Floats, loss: Loss, block: Block) -> Floats:
    return kernel.active.sweep(block, weights, column, edges, loss)
