"""The loss of one set or of many, by the cheapest exact route."""

from __future__ import annotations

from typing import Any

from ..data.candidates import in_order_of_names
from ..data.orders import Orders
from ..losses import parse_loss
from ..scoring.candidates import narrowed_if_it_pays
from ..scoring.routes import score


def evaluate(orders: Orders, weights: Any, loss: str, *, threads: int | None = None) -> Any:
    """The loss of one set of weights as a float, or of K sets as an array of K floats.

    One set is a sequence in the order of `orders.names`, or a mapping or Series by name. Many are a
    (K, P) array, a list of mappings or a dataframe.
    """
    (sets, single), parsed = in_order_of_names(orders, weights), parse_loss(loss)
    scores = score(*narrowed_if_it_pays(orders, sets, parsed), parsed, threads)
    return float(scores[0]) if single else scores
