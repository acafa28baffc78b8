"""The rows with the largest losses."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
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
    features: Floats  # only if asked for


def worst_operation(weights: Floats, loss: Loss, top: int, with_features: bool = False) -> Operation:
    summarise = partial(_worst, weights, loss, top, with_features)
    return Operation(summarise, partial(_merge, top), 3 * len(weights) + 30, 16 * top)


def _worst(weights: Floats, loss: Loss, top: int, with_features: bool, block: Block) -> Worst:
    sums, entries = kernel.active.worst(block, weights, loss, min(top, block.rows))
    losses, misses, places = entries[np.lexsort((entries[:, 2], -entries[:, 0]))].T
    rows = places.astype(np.int64)
    values = block.take(rows).to_rows()
    features = values[:, : block.features if with_features else 0].copy()
    return Worst(sums, losses, misses, block.ids_of(rows), values[:, block.features].copy(), features)


def _merge(top: int, a: Worst, b: Worst) -> Worst:
    columns = [np.concatenate(pair) for pair in zip(a[1:], b[1:], strict=True)]
    order = np.argsort(-columns[0], kind="stable")[:top]
    return Worst(add(a.sums, b.sums), *(column[order] for column in columns))
