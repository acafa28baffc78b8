"""The rows with the largest losses."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation, add
from ..losses import Loss


class Worst(NamedTuple):
    """Sums over all rows (loss, weight of the early, weight of the late), and the top rows in order."""

    sums: Floats
    losses: Floats
    misses: Floats
    ids: Ints
    actual: Floats
    rows: Block | None  # only if asked for


def worst_operation(orders: Orders, weights: Floats, loss: Loss, top: int, with_rows: bool = False) -> Operation:
    summarise = partial(_worst, weights, loss, top, with_rows)
    return Operation(summarise, partial(_merge, top), 3 * orders.schema.terms + 30, 16 * top)


def _worst(weights: Floats, loss: Loss, top: int, with_rows: bool, block: Block) -> Worst:
    sums, entries = kernel.active.worst(block, weights, loss, min(top, block.rows))
    losses, misses, places = entries[np.lexsort((entries[:, 2], -entries[:, 0]))].T
    rows = block.pick(places.astype(np.int64))
    return Worst(sums, losses, misses, np.asarray(rows.ids), rows.column(rows.features), rows if with_rows else None)


def _merge(top: int, a: Worst, b: Worst) -> Worst:
    losses, misses, ids, actual = (np.concatenate(pair) for pair in zip(a[1:5], b[1:5], strict=True))
    order = np.argsort(-losses, kind="stable")[:top]
    rows = a.rows and b.rows and Block.joined([a.rows, b.rows]).pick(order)
    return Worst(add(a.sums, b.sums), losses[order], misses[order], ids[order], actual[order], rows)
