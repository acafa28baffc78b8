"""The loss of one set or of many, by the cheapest exact route."""

from __future__ import annotations

from typing import Any

from ..data.candidates import as_sets
from ..data.orders import Orders
from ..losses import parse_loss
from ..scoring.routes import score


def evaluate(orders: Orders, weights: Any, loss: str, *, threads: int | None = None) -> Any:
    """The loss of one set of weights as a float, or of K sets as an array of K floats.

    One set is a sequence in the order of `orders.names`, or a mapping or Series by name. Many are a
    (K, P) array, a list of mappings or a dataframe.
    """
    sets, single = as_sets(orders, weights)
    scores = score(orders, sets, parse_loss(loss), threads)
    return float(scores[0]) if single else scores
