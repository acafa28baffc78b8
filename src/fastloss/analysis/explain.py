"""Which orders carry the loss."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import kernel
from ..data.candidates import as_one_set, check_range
from ..data.orders import Orders
from ..data.relative import check_targets
from ..data.weights import Weights
from ..engine.block import Floats, Ints
from ..engine.threads import positive_count
from ..losses import parse_loss
from ..scoring.peaks import peak_operation
from ..scoring.routes import finish
from ..scoring.worst import worst_operation
from ..show import pictures
from ..show.text import number, percent, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The orders with the largest shares of the loss, largest first.

    `rows` are 0-based positions in the input. `early` and `late` are the weighted shares of all orders
    that came before and after their prediction.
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

    def plot(self, path: Any = None, labels: Sequence[str] | None = None) -> Figure:
        """These orders among the rest, with `labels` in place of the row numbers. Saved to `path`, if given."""
        sample = self.orders.sample(pictures.MOST_POINTS)
        misses = kernel.active.misses(sample, as_one_set(self.orders, self.weights))[0]
        rest = np.stack([sample.column(sample.features) + misses, misses])
        worst = np.stack([self.actual + self.residuals, self.residuals])
        labels = labels or [f"row {row}" for row in self.rows]
        return pictures.worst_orders(rest, self.orders.tally.rows, worst, self.shares, labels, self.loss_name, path)

    def text(self, heading: str, labels: Sequence[str]) -> str:
        """The printed form, with other labels in place of the row numbers."""
        numbers = (map(number, each) for each in (self.actual + self.residuals, self.actual, self.residuals))
        rows = zip(labels, *numbers, map(percent, self.shares), strict=True)
        return "\n".join(
            [
                table([heading, "predicted", "actual", "miss", f"share of {self.loss_name}"], rows),
                "",
                f"{self.loss_name} is {number(self.loss)}, and these orders carry {percent(self.shares.sum())} of it.",
                f"Of all orders, {percent(self.early)} came early and {percent(self.late)} late.",
            ]
        )

    def __repr__(self) -> str:
        return self.text("row", [str(row) for row in self.rows])


def explain(orders: Orders, weights: Any, loss: str, *, top: int = 10, threads: int | None = None) -> Explanation:
    """Under `rmse` the shares are those of MSE; under `max` the largest misses split the whole."""
    one, parsed = as_one_set(orders, weights), parse_loss(loss)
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
