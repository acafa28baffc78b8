"""The loss along one weight, and its exact minimum there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.candidates import as_one_set, check_varied, with_values
from ..data.narrowed import Narrowed, dwarfs_what_is_left
from ..data.orders import Orders
from ..data.weights import Weights
from ..engine.blas import single_threaded_blas
from ..engine.block import Floats
from ..losses import Loss, parse_loss
from ..scoring.cells import along
from ..scoring.routes import score
from ..scoring.tangents import left_and_right
from ..show import canvas, forms, pictures
from ..show.parts import Column, Finding, Panel, Part, Picture, Table
from ..show.result import Result
from ..show.text import FULL, number, visible
from ..solvers.line import bottom
from ..solvers.problem import Problem
from ..solvers.steps import lowest_gap
from .grid import axis_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_VALUES = 201
_MOST_SHOWN = 11
_LEAST_SPARED = 100_000  # values a pass


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    """`losses` at `values` of the weight `name`, with the others frozen at `weights`.

    `best_*` is the exact minimum along that line, which need not be the overall minimum. Where the bottom is
    flat, `best_value` is the middle of `best_interval`, or its end if it has only one. For a loss with a step
    and given `values`, they are the best of those values, and `is_exact` is False.
    """

    name: str
    loss_name: str
    values: Floats
    losses: Floats
    best_value: float
    best_loss: float
    best_interval: tuple[float, float]
    weights: Weights
    orders: Orders
    is_exact: bool

    def plot(self, path: Any = None, *, ax: Any = None) -> Figure:
        """The curve, its minimum and the tangent at the current weight. Saved to `path`, if given."""
        return curves([self], path, ax=ax)

    @property
    def summary(self) -> str:
        return self._finding(FULL)

    def _finding(self, digits: int) -> Finding:
        low, high = forms.apart(self.best_interval, digits)
        place = f"at {visible(self.name)} = {low}" if low == high else f"for {visible(self.name)} from {low} to {high}"
        among = "With the other weights frozen" if self.is_exact else "Among these values"
        return Finding(f"{among}, {self.loss_name} is least {place}: {number(self.best_loss, digits)}.")

    def _table(self) -> Table:
        return sweep_table([self])

    def _parts(self, digits: int) -> list[Part]:
        return side_by_side([self], digits)


def curves(sweeps: Sequence[Sweep], path: Any = None, *, ax: Any = None) -> Figure:
    """Sweeps side by side, each with its minimum and the tangent at the current weight."""
    return canvas.draw(_panels(sweeps), path, ax)


def _panels(sweeps: Sequence[Sweep]) -> list[Panel]:
    return [Panel(each.loss_name, partial(pictures.curve, _curve(each))) for each in sweeps]


def _curve(sweep: Sweep) -> pictures.Curve:
    orders, loss, slopes = sweep.orders, parse_loss(sweep.loss_name), None
    one, column = as_one_set(orders, sweep.weights), orders.schema.slot(sweep.name)
    if loss.is_convex:
        left, right = left_and_right(orders, one, loss, None)
        slopes = left[column], right[column]
    least, current = (sweep.best_value, sweep.best_loss), (one[column], score(orders, one[None], loss, None)[0])
    return pictures.Curve(
        sweep.name, loss.name, sweep.values, sweep.losses, least, sweep.best_interval, current, slopes
    )


def sweep_table(sweeps: Sequence[Sweep]) -> Table:
    """Of sweeps over the same values."""
    count = len(values := sweeps[0].values)
    shown = np.linspace(0, count - 1, min(_MOST_SHOWN, count)).round().astype(int).tolist()
    columns = [Column(sweeps[0].name, values, forms.typed), *(Column(each.loss_name, each.losses) for each in sweeps)]
    return Table(columns, shown=shown, note=f"{len(shown)} of {count:,} values" * (len(shown) < count))


def side_by_side(sweeps: Sequence[Sweep], digits: int) -> list[Part]:
    return [Picture(partial(_panels, sweeps)), sweep_table(sweeps), *(each._finding(digits) for each in sweeps)]


def sweep(
    orders: Orders, weights: Any, name: str, loss: str, values: Any = None, *, threads: int | None = None
) -> Sweep:
    """Vary the weight `name` alone. Without `values`, they span the minimum and the current weight."""
    one, parsed = as_one_set(orders, weights), parse_loss(loss)
    column = orders.schema.slot(name)
    check_varied(orders, weights, [name])
    if values is not None:
        values = axis_values(values, name, orders.schema.terms).copy()
    given, named = orders, Weights.of(orders.schema, one)
    if orders.schema.categories or _narrowing_pays(orders, parsed):
        orders, one, column = _narrowed(orders, one, column, parsed, threads)
    is_exact = parsed.is_convex or values is None
    if is_exact:
        with single_threaded_blas():
            problem = Problem(orders, one, np.array([column]), parsed, threads)
            low, high, least = _exact_bottom(problem, column, parsed)
        middle = _middle(low, high, float(one[column]))
        if least is None or low < high:
            (least,) = problem.score(with_values(one, column, [middle]), parsed)
        if values is None:
            values = _telling_range(problem, one[column], middle, high - low if high - low < math.inf else 0.0)
    losses = along(orders, one, column, values, parsed, threads)
    if not is_exact:
        low, high, middle, least = _best_on_grid(values, losses)
    assert least is not None
    return Sweep(name, loss, values, losses, middle, least, (low, high), named, given, is_exact)


def _narrowing_pays(orders: Orders, loss: Loss) -> bool:
    """Whether a copy of two columns spares the passes more than it costs. A step needs all the columns anyway."""
    spared = orders.rough_rows * (orders.schema.terms - 4)
    return loss.is_convex and orders.pass_cost == 0 and spared > _LEAST_SPARED


def _narrowed(orders: Orders, one: Floats, column: int, loss: Loss, threads: int | None) -> tuple[Orders, Floats, int]:
    """The same question on orders whose frozen weights have moved into the target."""
    moving = np.array([column])
    # Keeping the target slows only passes that are free.
    keeps_target = orders.pass_cost > 0 or dwarfs_what_is_left(orders, one, moving)
    narrow = Narrowed(orders, loss, one, moving, keeps_target)
    weights = narrow.sets(one[None, narrow.kept], one[-1:])[0]
    column = len(weights) - 1 if column == len(one) - 1 else int(narrow.kept.searchsorted(column))
    return narrow.for_many_passes(threads), weights, column


def _exact_bottom(problem: Problem, column: int, loss: Loss) -> tuple[float, float, float | None]:
    """The interval on which the loss is least and, if that came with it, the loss there."""
    if loss.is_convex:
        return bottom(problem, column, loss)
    convex = bottom(problem, column, loss.without_steps)[:2]
    return *lowest_gap(problem.orders, problem.start, column, loss, convex, problem.threads), None


def _middle(low: float, high: float, current: float) -> float:
    ends = [end for end in (low, high) if math.isfinite(end)]
    return sum(ends) / len(ends) if ends else current


def _telling_range(problem: Problem, current: float, best: float, flat_width: float) -> Floats:
    """Wide enough to show the current weight, and to move predictions by a typical miss."""
    reach = 0.0
    if len(problem.undetermined) == 0:
        typical = problem.least_misses / problem.sizes[problem.columns[0]]
        reach = max(1.25 * abs(current - best), typical, flat_width)
    if reach <= 1e-9 * abs(best):
        reach = abs(best) or 1.0
    return np.linspace(best - reach, best + reach, _DEFAULT_VALUES)


def _best_on_grid(values: Floats, losses: Floats) -> tuple[float, float, float, float]:
    """The run of neighbouring values around the first best one, that value, and its loss."""
    order = np.argsort(values, kind="stable")
    first = int(losses.argmin())
    at = int(np.flatnonzero(order == first)[0])
    worse = np.flatnonzero(losses[order] > losses[first])
    low, high = worse[worse < at].max(initial=-1) + 1, worse[worse > at].min(initial=len(values)) - 1
    return float(values[order[low]]), float(values[order[high]]), float(values[first]), float(losses[first])
