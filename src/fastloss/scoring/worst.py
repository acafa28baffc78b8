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

_EXACT_ROWS = 5_000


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


def concentration(orders: Orders, weights: Floats, loss: Loss, sample: Block) -> tuple[Floats, Floats]:
    """Shares of the orders, worst first, and the shares of the loss that they carry. Both run from 0 to 1.

    A sample can miss the few rows that matter most. So the worst rows are exact, and it only shapes the rest.
    """
    worst = orders.scan([worst_operation(orders, weights, loss, _EXACT_ROWS)], None)[0]
    rows, exact = orders.tally.rows, len(worst.losses)
    counts, carried = np.arange(exact + 1.0), np.append(0, np.cumsum(worst.losses) / worst.sums[0])
    if exact < rows:
        sampled = np.sort(kernel.active.worst(sample, weights, loss, sample.rows)[1][:, 0])[::-1]
        rest = np.cumsum(np.minimum(sampled[exact * sample.rows // rows :], worst.losses[-1]) / worst.sums[0])
        counts = np.append(counts, np.linspace(exact, rows, len(rest) + 1)[1:])
        carried = np.append(carried, carried[-1] + (1 - carried[-1]) * (rest / rest[-1] if rest[-1] else rest + 1))
    return counts / rows, carried
