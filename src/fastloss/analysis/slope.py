"""The derivatives of a loss by every weight."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..data.candidates import as_one_set
from ..data.orders import Orders
from ..engine.block import Floats
from ..losses import parse_convex_loss
from ..scoring.tangents import left_and_right
from ..show.parts import Column, Table
from ..show.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Slope(Result):
    """The derivatives from the left and from the right, one entry a weight. They differ at a kink."""

    names: tuple[str, ...]
    left: Floats
    right: Floats

    def _table(self) -> Table:
        sides = (Column(side, getattr(self, side), heading=f"{side} slope") for side in ("left", "right"))
        return Table([Column("weight", self.names), *sides])


def slope(orders: Orders, weights: Any, loss: str, *, threads: int | None = None) -> Slope:
    """How the loss changes with each weight alone. Slopes around zero do not prove an overall minimum."""
    left, right = left_and_right(orders, as_one_set(orders, weights), parse_convex_loss(loss, "slope"), threads)
    return Slope(orders.names, left[orders.schema.slots], right[orders.schema.slots])
