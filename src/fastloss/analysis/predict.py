"""One number an order."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import kernel
from ..data.candidates import as_one_set, check_magnitude
from ..data.dataset import Dataset
from ..data.orders import check_orders
from ..engine.block import STRIP, Block, Floats
from ..engine.scan import Operation, scan_block


def predict(orders: Dataset, weights: Any, *, threads: int | None = None) -> Floats:
    """The prediction for each input row; NaN where the row was dropped."""
    return _by_row(orders, weights, 0.0, threads)


def residuals(orders: Dataset, weights: Any, *, threads: int | None = None) -> Floats:
    """Each input row's miss, prediction - actual; NaN where the row was dropped."""
    return _by_row(orders, weights, -1.0, threads)


def _by_row(orders: Dataset, weights: Any, target_factor: float, threads: int | None) -> Floats:
    check_orders(orders)
    if not isinstance(orders, Dataset):
        raise TypeError("a stream gives no value for each row, as they would not fit in memory: use read")
    one = as_one_set(orders, weights)
    matrix = np.concatenate([one[:-1], [target_factor], one[-1:]])[None]
    rows = orders.tally.input_rows
    out = np.empty(-(-rows // STRIP) * STRIP)
    if orders.dropped:
        out.fill(np.nan)

    def fill(block: Block) -> None:
        if isinstance(block.ids, range):
            kernel.active.project(block, matrix, out[block.ids.start :].reshape(-1, 1, STRIP))
        else:
            out[block.ids] = block.project(matrix).column(0)

    if orders.idle:
        check_magnitude(one[None], kernel.active.measure(orders.idle))
    for block in filter(None, [orders.block, orders.idle]):
        scan_block(block, [Operation(fill, lambda a, b: None, len(one) + 40)], threads)
    return out[:rows]
