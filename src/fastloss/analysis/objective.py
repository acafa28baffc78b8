"""A loss as a plain function of the weights, for outside optimisers."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from ..data.candidates import as_one_set, in_order_of_names, is_named, real_numbers
from ..data.orders import Orders, check_orders
from ..engine.block import Floats
from ..engine.threads import thread_count
from ..losses import parse_convex_loss, parse_loss
from ..scoring import factor
from ..scoring.candidates import narrowed_if_it_pays
from ..scoring.root import root_slopes
from ..scoring.routes import finish, score
from ..scoring.tangents import tangents


class Objective:
    """Made by `objective`. Call it with one set for a float, or with many for an array."""

    def __init__(self, orders: Orders, loss: str, layout: str, threads: int | None) -> None:
        check_orders(orders)
        if layout not in ("rows", "columns"):
            raise ValueError(f"layout must be 'rows' or 'columns', not {layout!r}")
        thread_count(threads)
        self._orders, self._loss, self._layout, self._threads = orders, parse_loss(loss), layout, threads
        # An optimiser calls many times, so the factor pays for itself even at one set a call.
        has_factor = self._loss.is_squares and not orders.schema.categories
        self._squares = factor.Squares(orders, factor.triangle_of(orders, threads)) if has_factor else None

    def __call__(self, weights: Any) -> Any:
        weights = _listed(weights)
        if self._layout == "columns" and _has_row_labels(weights):
            weights = weights.T
        elif self._layout == "columns" and not is_named(weights):
            weights = real_numbers(weights, "the weights")
            if weights.ndim == 2 and len(weights) != len(self._orders.names):
                raise ValueError(
                    f"with layout='columns' the shape must be ({len(self._orders.names)}, sets), not {weights.shape}"
                )
            weights = weights.T
        given, single = in_order_of_names(self._orders, weights)
        orders, sets = narrowed_if_it_pays(self._orders, given, self._loss)
        if self._squares is None or len(sets) == 0:
            scores = score(orders, sets, self._loss, self._threads)
        else:
            totals = self._squares.totals(sets, self._threads)
            scores = finish(orders, sets, self._loss, totals, self._threads)
        return float(scores[0]) if single else scores

    def gradient(self, weights: Any) -> Floats:
        """The gradient at one set; at a kink, a true subgradient."""
        orders, loss = self._orders, parse_convex_loss(self._loss.name, "gradient")
        one = as_one_set(orders, _listed(weights))
        if self._squares is not None:
            mean_square, gradient = self._squares.tangent(one)
        else:
            (mean_square,), (gradient,), _ = tangents(orders, one[None], loss, self._threads, at_kinks=loss.is_kinked)
        if loss.root:
            gradient = np.mean(root_slopes(orders, one, mean_square, gradient, self._threads), axis=0)
        return np.asarray(gradient[orders.schema.slots])


def _listed(weights: Any) -> Any:
    """Optimisers of one variable pass a bare number."""
    return [float(weights)] if isinstance(weights, Real) or getattr(weights, "shape", None) == () else weights


def _has_row_labels(sets: Any) -> bool:
    return hasattr(sets, "iloc") and sets.ndim == 2 and sets.index.dtype.kind not in "iu"


def objective(orders: Orders, loss: str, *, layout: str = "rows", threads: int | None = None) -> Objective:
    """`layout` says how many sets come at once: "rows" is (K, P), and "columns" is (P, K), as from SciPy."""
    return Objective(orders, loss, layout, threads)
