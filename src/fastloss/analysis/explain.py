"""Which orders carry the loss."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import kernel
from ..data.candidates import as_one_set, check_range
from ..data.orders import Orders
from ..data.relative import check_targets
from ..data.sides import as_side
from ..data.weights import Weights
from ..engine.block import Floats, Ints
from ..engine.sampling import spread_rows
from ..engine.threads import positive_count
from ..losses import parse_loss
from ..scoring.peaks import peak_operation
from ..scoring.routes import finish
from ..scoring.worst import concentration, worst_operation
from ..show import canvas, forms, pictures
from ..show.parts import Column, Finding, Panel, Part, Picture, Table
from ..show.result import Result
from ..show.text import number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED = 100_000  # orders, for the curve of shares


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
    """The orders with the largest shares of the loss, largest first.

    `rows` are 0-based positions in the input. `early`, `late` and `on_time` are the weighted shares of all orders
    that came before, after and exactly at their prediction.
    """

    loss_name: str
    loss: float
    rows: Ints
    actual: Floats
    residuals: Floats
    shares: Floats
    early: float
    late: float
    weights: Weights
    orders: Orders

    @property
    def predicted(self) -> Floats:
        return self.actual + self.residuals

    @property
    def on_time(self) -> float:
        rest = 1 - self.early - self.late
        return rest if rest > 1e-13 else 0.0  # the shares' own rounding

    def plot(self, path: Any = None, labels: Sequence[str] | None = None, *, ax: Any = None) -> Figure:
        """These orders among the rest, with `labels` in place of the row numbers; and how few orders carry how much.

        Saved to `path`, if given.
        """
        return canvas.draw(self._panels(labels), path, ax, fewest=1)

    def _panels(self, labels: Sequence[str] | None) -> list[Panel]:
        one, loss, rows = as_one_set(self.orders, self.weights), parse_loss(self.loss_name), self.orders.tally.rows
        sample = self.orders.sample(_SAMPLED)
        drawn = sample.take(spread_rows(sample.rows, pictures.MOST_POINTS))
        misses = kernel.active.misses(drawn, one)[0]
        rest = np.stack([drawn.column(drawn.features) + misses, misses])
        worst = np.stack([self.predicted, self.residuals])[:, self.shares > 0]
        labels = [f"row {row}" for row in self.rows] if labels is None else labels
        title = "Orders" + f" ({drawn.rows:,} of {rows:,} shown)" * (drawn.rows < rows)
        panels = [Panel(title, partial(pictures.worst_orders, rest, worst, labels))]
        if loss.is_mean and self.shares.any():
            curve = concentration(self.orders, one, loss, sample)
            panels.append(Panel("How few orders carry how much", partial(pictures.concentration, *curve, loss.name)))
        return panels

    def _table(self) -> Table:
        return Table(
            [
                Column("row", self.rows),
                Column("predicted", self.predicted),
                Column("actual", self.actual, forms.typed),
                Column("miss", self.residuals),
                Column("share", self.shares, forms.shares, f"share of {self.loss_name}"),
            ]
        )

    def _parts(self, digits: int, names: Sequence[Column] = ()) -> list[Part]:
        """`names` stand in place of the row numbers."""
        rows, *values = self._table().columns
        labels = list(map(" ".join, zip(*(each.values for each in names), strict=True))) or None
        carried, early, late, on_time = map(percent, (self.shares.sum(), self.early, self.late, self.on_time))
        these = "the worst order carries" if len(self.rows) == 1 else f"the worst {len(self.rows):,} orders carry"
        return [
            Table([*(names or [rows]), *values], shown=range(len(self.rows))),
            Finding(f"{self.loss_name} is {number(self.loss, digits)}, and {these} {carried} of it."),
            f"Of all orders, {early} came early, {late} late and {on_time} exactly on time.",
            Picture(partial(self._panels, labels)),
        ]


def explain(orders: Orders, weights: Any, loss: str, *, top: int = 10, threads: int | None = None) -> Explanation:
    """Under `rmse` the shares are those of MSE; under `max` the largest misses split the whole.

    `weights` may be the name of a column of predictions.
    """
    one, parsed = as_side(orders, weights), parse_loss(loss)
    operations = [worst_operation(orders, one, parsed, positive_count(top, "top"))]
    worst, *peak = orders.scan(operations if parsed.is_mean else [*operations, peak_operation(orders, one)], threads)
    check_range(orders, one[None])
    total, early, late = worst.sums.tolist()
    if not parsed.is_mean:
        total = worst.losses[0]
        shares = (np.arange(len(worst.ids)) < peak[0].rows) * (total > 0) / peak[0].rows
    elif not math.isfinite(total) or (
        total < 1e-305 and parsed.is_convex and parsed.charges_every_miss and early + late > 0
    ):
        check_targets(parsed, orders)
        raise ValueError(f"{loss!r} {'overflows' if total > 1 else 'underflows'} on these orders. Rescale the target")
    else:
        shares = worst.losses / (total or 1.0)
    return Explanation(
        loss,
        float(finish(orders, one[None], parsed, np.array([total]), threads)[0]),
        orders.row_numbers(worst.ids),
        worst.actual,
        worst.misses,
        shares,
        early / orders.tally.weight,
        late / orders.tally.weight,
        Weights.of(orders.schema, one),
        orders,
    )
