"""One number an order."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.candidates import as_one_set, by_name, is_named
from ..data.orders import Orders
from ..data.schema import listing
from ..data.weights import Weights, unwrapped
from ..engine.block import Floats
from ..reading.arguments import make_arguments


def predict(source: Any, weights: Any, *, threads: int | None = None, **options: Any) -> Floats:
    """The prediction for each input row; NaN where the row was left out.

    `source` is orders, or anything that `read` takes, with its `options`. It then needs no target.
    """
    if isinstance(source, Orders):
        if options:
            raise TypeError(f"{listing(list(options))} cannot apply to orders that are read already")
        return _by_row(source, weights, 0.0, threads)
    from ..reading.opening import Source
    from ..reading.predicting import predictions

    if not is_named(weights := unwrapped(weights)):
        raise TypeError("to predict for a file or a frame, give weights by name: the names choose the columns")
    weights = weights if isinstance(weights, Weights) else Weights(by_name(weights))
    own = {name: options.pop(name) for name in ("categorical", "where", "missing", "unseen") if name in options}
    opened = Source(source, make_arguments(None, weights, options=options, **own))
    chunks = predictions(opened, opened.find_schema(threads), weights, threads)
    return np.concatenate([np.empty(0), *(values for _, values, _ in chunks)])


def residuals(orders: Orders, weights: Any, *, threads: int | None = None) -> Floats:
    """Each input row's miss, prediction - actual; NaN where the row was left out."""
    return _by_row(orders, weights, -1.0, threads)


def _by_row(orders: Orders, weights: Any, target_factor: float, threads: int | None) -> Floats:
    one = as_one_set(orders, weights)
    return orders.by_row(np.concatenate([one[:-1], [target_factor], one[-1:]])[None], threads)
