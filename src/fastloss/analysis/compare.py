"""Which of two sets is better, and whether the gap is noise."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import kernel
from ..data.candidates import as_one_set, check_range
from ..data.orders import Orders
from ..data.relative import check_targets
from ..data.weights import Weights
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add
from ..losses import Loss, parse_loss
from ..scoring.routes import finish
from ..show import pictures
from ..show.text import number, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALWAYS = ("mse", "mae", "max")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Sets `a` and `b` on the same orders. Pairs are (a, b), and differences are a - b.

    `stderr` is the standard error of the paired difference; `max` and `rmse` are no means and have none.
    `winners` names each loss's winner: "a", "b", or None where they are level within rounding.
    """

    a: Weights
    b: Weights
    wins_a: int
    wins_b: int
    ties: int
    bias: tuple[float, float]
    losses: Mapping[str, tuple[float, float]]
    difference: Mapping[str, float]
    stderr: Mapping[str, float]
    winners: Mapping[str, str | None]
    orders: Orders

    @property
    def verdict(self) -> str:
        won = {side: [name for name, winner in self.winners.items() if winner == side] for side in "ab"}
        if won["a"] and won["b"]:
            return f"The losses disagree: A wins on {', '.join(won['a'])}; B wins on {', '.join(won['b'])}."
        if not won["a"] and not won["b"]:
            return "A and B are level on every loss."
        side = "a" if won["a"] else "b"
        if len(won[side]) == len(self.winners):
            return f"{side.upper()} wins on every loss."
        return f"{side.upper()} wins on {', '.join(won[side])}, and they are level on the rest."

    def plot(self, path: Any = None) -> Figure:
        """A's misses against B's. Saved to `path`, if given."""
        sample = self.orders.sample(pictures.MOST_POINTS)
        (a, a_rounding), (b, b_rounding) = (
            kernel.active.misses(sample, as_one_set(self.orders, each)) for each in (self.a, self.b)
        )
        lead = np.abs(b) - np.abs(a)
        lead = np.sign(lead) * (np.abs(lead) > a_rounding + b_rounding)
        return pictures.misses(a, b, lead, (self.wins_a, self.wins_b, self.ties), path)

    def __repr__(self) -> str:
        rows = []
        for name, pair in self.losses.items():
            error, winner = self.stderr.get(name), (self.winners[name] or "level").capitalize()
            if self.winners[name] and error is not None and abs(self.difference[name]) < 2 * error:
                winner += ", within noise"
            spread = "" if error is None else f"{error:.3g}"
            rows.append([name, *map(number, pair), number(self.difference[name]), spread, winner])
        return "\n".join(
            [
                table(["loss", "A", "B", "A - B", "std. error", "better"], rows),
                "",
                f"Closer on orders: A {self.wins_a:,}, B {self.wins_b:,}, tied {self.ties:,}.",
                f"Bias (mean signed miss, not a loss): A {number(self.bias[0])}, B {number(self.bias[1])}.",
                self.verdict,
            ]
        )


def compare(
    orders: Orders, a: Any, b: Any, losses: str | Sequence[str] = (), *, threads: int | None = None
) -> Comparison:
    """Judge two sets by MSE, MAE, the largest miss and any more `losses`, in one pass."""
    sets = np.stack([as_one_set(orders, a), as_one_set(orders, b)])
    asked = [losses] if isinstance(losses, str) else list(losses)
    parsed = [parse_loss(name) for name in dict.fromkeys([*_ALWAYS, *asked])]
    operation = Operation(
        partial(_compare, sets, parsed), partial(_merge, parsed), 8 * orders.schema.terms + 30 * len(parsed)
    )
    (wins_a, wins_b, *misses), paired = orders.scan([operation], threads)[0]
    check_range(orders, sets)
    rows, weight = orders.tally.rows, orders.tally.weight
    if not np.isfinite(misses).all():
        raise ValueError("the misses overflow on these orders. Rescale the target")

    scores, difference, stderr, winners = {}, {}, {}, {}
    for loss, summary in zip(parsed, paired, strict=True):
        if not np.isfinite(summary).all():
            check_targets(loss, orders)
            raise ValueError(f"{loss.name!r} overflows on these orders. Rescale the target")
        total, squared_weight, centre, spread = summary[2:].tolist()
        of_a, of_b = scores[loss.name] = tuple(finish(orders, sets, loss, summary[:2], threads).tolist())
        gap = of_a - of_b
        if loss.is_mean and not loss.root:
            gap = total / weight
            # The norm of weight * (difference - its mean). With equal weights this gives s / sqrt(n).
            norm = math.hypot(spread, math.sqrt(squared_weight) * (centre - gap))
            stderr[loss.name] = norm / weight * math.sqrt(rows / (rows - 1)) if rows > 1 else math.inf
        difference[loss.name] = gap
        level = abs(gap) <= 1e-14 * of_a or (wins_a == wins_b == 0 and loss.is_symmetric and loss.is_convex)
        winners[loss.name] = None if level else "a" if gap < 0 else "b"
    return Comparison(
        Weights.of(orders.schema, sets[0]),
        Weights.of(orders.schema, sets[1]),
        int(wins_a),
        int(wins_b),
        rows - int(wins_a) - int(wins_b),
        (float(misses[0] / weight), float(misses[1] / weight)),
        scores,
        difference,
        stderr,
        winners,
        orders,
    )


def _compare(sets: Floats, losses: list[Loss], block: Block) -> tuple[Floats, Floats]:
    return kernel.active.compare(block, sets, losses)


def _merge(losses: list[Loss], a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    paired = a[1].copy()
    kernel.active.pool(paired, b[1], losses)
    return add(a[0], b[0]), paired
