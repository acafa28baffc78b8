"""The best weights there are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.candidates import as_one_set, by_name, is_named
from ..data.orders import Orders, check_orders
from ..data.weights import Weights
from ..data.weights_file import FittedOn
from ..engine.blas import single_threaded_blas
from ..losses import parse_convex_loss
from ..show.parts import Column, Finding, Part, Table, of_weights
from ..show.result import Result
from ..show.text import FULL, first_and_last, number
from ..solvers.minimise import minimise
from ..solvers.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """`gap` bounds how far `loss` is above the true minimum.

    `undetermined` names the weights whose columns are collinear: other values of them predict the same.
    """

    loss_name: str
    weights: Weights
    loss: float
    gap: float
    undetermined: tuple[str, ...]

    def _table(self) -> Table:
        return Table([Column("weight", self.weights.names), Column("value", np.array(self.weights))])

    def _parts(self, digits: int) -> list[Part]:
        weights = of_weights(self.weights.with_baselines())
        is_rounding = digits < FULL and self.gap <= 1e-9 * self.loss
        nearness = "the exact minimum" if is_rounding else f"within {self.gap:.1e} of the minimum"
        parts: list[Part] = [weights, Finding(f"{self.loss_name} is {number(self.loss, digits)}, {nearness}.")]
        if self.undetermined:
            names = first_and_last(self.undetermined, 20)
            parts.append(f"Not determined, as their columns are collinear or zero: {names}. Other values fit as well.")
        return parts


def fit(orders: Orders, loss: str, *, fixed: Mapping[str, Any] | None = None, threads: int | None = None) -> Fit:
    """The exact minimiser of a convex loss, with the weights in `fixed` frozen at their values."""
    check_orders(orders)
    parsed = parse_convex_loss(loss, "exact fit")
    if fixed is not None and not is_named(fixed):
        raise TypeError("fixed must map a weight's name to its value, as in {'lights': 1.5}")
    frozen = {} if fixed is None else by_name(fixed)
    schema = orders.schema
    start = as_one_set(orders, dict.fromkeys(orders.names, 0.0) | frozen) if frozen else np.zeros(schema.width)
    free = np.sort(np.delete(schema.slots, list(map(schema.position, frozen))) if frozen else schema.slots)
    with single_threaded_blas():
        problem = Problem(orders, start, free, parsed, threads)
        weights, value, gap = minimise(problem, parsed)
    fitted_on = FittedOn(schema.target, loss, orders.tally.counts.kept)
    return Fit(loss, Weights.of(schema, weights, fitted_on), value, gap, schema.names_at(problem.undetermined))
