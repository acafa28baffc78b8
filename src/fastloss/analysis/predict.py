"""One number an order."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.candidates import as_one_set
from ..data.orders import Orders
from ..engine.block import Floats


def predict(orders: Orders, weights: Any, *, threads: int | None = None) -> Floats:
    """The prediction for each input row; NaN where the row was dropped."""
    return _by_row(orders, weights, 0.0, threads)


def residuals(orders: Orders, weights: Any, *, threads: int | None = None) -> Floats:
    """Each input row's miss, prediction - actual; NaN where the row was dropped."""
    return _by_row(orders, weights, -1.0, threads)


def _by_row(orders: Orders, weights: Any, target_factor: float, threads: int | None) -> Floats:
    one = as_one_set(orders, weights)
    return orders.by_row(np.concatenate([one[:-1], [target_factor], one[-1:]])[None], threads)
