"""What is being fitted, in coordinates that do not depend on units."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..data.candidates import check_range
from ..data.narrowed import narrowing
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats, Ints
from ..engine.scan import LOOKUP_COST
from ..losses import Loss
from ..scoring import factor
from ..scoring.masses import column_bounds
from ..scoring.routes import score
from .basis import Basis
from .partialling import Partialled
from .rank import FAINT, independent, null_blends, without_faint_rows

WIDE = 64  # columns; from here, a pass that multiplies each by each costs more than a dozen that do not


class Problem:
    """The weights in the ascending slots `free` may move, and the others stay as in `start`.

    `columns` are the free weights that are needed; those left out are collinear with them and keep
    their start. Solvers move in the coordinates z of `basis`, in which the length of a step is about the root
    mean square of what it does to the predictions. Rows count by their weights in all this, unless the loss
    ignores them.
    """

    def __init__(self, orders: Orders, start: Floats, free: Ints, loss: Loss, threads: int | None) -> None:
        orders = seen_by(loss, orders)
        self.orders, self.start, self.free, self.threads = orders, start, free, threads
        weighted = loss.is_mean and orders.schema.sample_weight is not None
        free_levels = free[: free.searchsorted(orders.schema.levels)]
        partialled = Partialled(orders, start, free, weighted, threads) if len(free_levels) else None
        table, known = (partialled.table, partialled.known) if partialled else self._factor(weighted, loss)
        check_range(orders, start[None])
        self.total_weight = orders.tally.weight * orders.mean_reweighting if weighted else orders.tally.rows
        self._measure(table, known, partialled)

        # The intercept goes first: it is the last to be left out, and the others are centred on it.
        frozen_intercept = len(start) - 1 not in free[-1:]
        numbers = known[: len(known) - frozen_intercept] if partialled else free
        usable = np.array(sorted(numbers[self.sizes[numbers] > 0], key=lambda j: j != len(start) - 1), np.int64)
        places = known.searchsorted(usable)
        scaled = table[:, places] / self.sizes[usable]
        if weighted and len(usable) and np.linalg.svd(scaled, compute_uv=False)[-1] < FAINT:
            evenly = partialled.unweighted_table() if partialled else self._factor(False, loss)[0]
            scaled = without_faint_rows(scaled, evenly[:, places] / self.sizes[usable], 1.0 if partialled else 0.0)
        needed, tangled = independent(scaled)
        self.columns = usable[needed]
        self.undetermined = np.concatenate([usable[tangled], numbers[self.sizes[numbers] == 0]])

        with np.errstate(over="ignore", invalid="ignore"):
            self._solve(table, known)
            if partialled:
                self._add_levels(partialled, free_levels, null_blends(scaled, needed) / self.sizes[usable], places)
        if not (np.isfinite(self.least_squares).all() and np.isfinite(self.basis.dense).all()):
            raise ValueError("the best weights overflow on these orders. Rescale the columns")

    def _factor(self, weighted: bool, loss: Loss) -> tuple[Floats, Ints]:
        """The factor with a column for each of some weights, then one for the target; and those weights."""
        orders, features = self.orders, len(self.start) - 1
        moving, matrix = self.free[self.free < features], None
        narrow_cost = factor.row_cost(len(moving)) + 3 * (len(moving) + 1) * (features + 8)
        if orders.schema.categories or narrow_cost < factor.row_cost(features):
            matrix = narrowing(self.start, moving)
        else:
            moving = np.arange(features)
        triangle = None
        if matrix is None and features >= WIDE and not loss.is_squares:  # it is then only a start, and a basis
            triangle = factor.rough_triangle(orders, weighted, self.threads)
        if triangle is None:
            triangle = factor.finite(orders.scan([factor.factor_operation(orders, matrix, weighted)], self.threads)[0])
        return factor.by_weight(triangle) / abs(triangle[0, 0]), np.append(moving, features)

    def _measure(self, table: Floats, known: Ints, partialled: Partialled | None) -> None:
        """`sizes` has the root mean square of each weight's column; of a frozen one, only a bound may be known.

        The levels of a category share the size of one scale, since a row has only one of them.
        """
        bounds = self.orders.tally.bounds
        if not partialled and self.start[: self.orders.schema.levels].any():  # a slope's levels share a loose one
            bounds = column_bounds(self.orders, self.threads)
        self.sizes = np.append(bounds[: len(self.start) - 1], 1.0)
        norms = factor.column_norms(table)
        if partialled:
            norms = np.hypot(norms, partialled.explained)
            levels = partialled.levels
            self.sizes[: len(levels.shares)] = levels.scaling.ordinary_scales(levels.shares)
        for each in self.orders.schema.level_slots.values():
            slots = slice(each.start, each.stop)
            parts = np.sqrt(levels.masses[slots]) if partialled else np.ones(len(each))
            self.sizes[slots] *= parts / parts.sum()
        self.sizes[known], self._target_size = norms[:-1], float(norms[-1])

    def _solve(self, table: Floats, known: Ints) -> None:
        """Least squares, and the basis, for the `columns` that the table has."""
        self.least_squares, count, sizes = self.unfitted(), len(self.columns), self.sizes[self.columns]
        rest = table[:, -1] - table[:, :-1] @ self.least_squares[known]
        triangle = factor.triangulate(np.column_stack([table[:, known.searchsorted(self.columns)] / sizes, rest]))
        self.basis = Basis(np.zeros((len(self.start), count)))
        self.basis.dense[self.columns] = np.linalg.inv(triangle[:count, :count]) / sizes[:, None]
        self.least_squares[self.columns] = np.linalg.solve(triangle[:count, :count], triangle[:count, count]) / sizes
        self.least_misses = abs(float(triangle[count, count]))  # as a root mean square

    def _add_levels(self, partialled: Partialled, free: Ints, null_moves: Floats, places: Ints) -> None:
        """Give the levels back what was partialled out of each column."""
        levels, known, of_numbers, dense = partialled.levels, partialled.known, partialled.fits[:-1], self.basis.dense
        count = len(levels.shares)
        dense[:count] -= levels.scaling.weights(of_numbers).T @ dense[known]
        move = self.least_squares - self.start
        move[:count] += levels.scaling.weights(partialled.fits[-1] - self.least_squares[known] @ of_numbers)
        levels.rebase(move)
        self.least_squares = self.start + move
        null_weights = np.zeros((len(null_moves), len(move)))
        null_weights[:, known[places]] = null_moves
        of_levels = levels.undetermined(-null_moves @ of_numbers[places], null_weights[:, :count])
        self.undetermined = np.union1d(self.undetermined[self.undetermined >= count], of_levels)
        intercept = self.free[-1:] if levels.intercept not in known else free[:0]
        self.columns = np.concatenate([intercept, self.columns, free[self.sizes[free] > 0]])
        weak = levels.give_up_weak_directions()
        weak = np.vstack([weak, np.zeros((len(move) - count, weak.shape[1]))])
        self.basis = Basis(np.hstack([dense, weak]), levels)

    def unfitted(self) -> Floats:
        """A copy of the start, with 0 for all the `columns`."""
        weights = self.start.copy()
        weights[self.columns] = 0
        return weights

    @property
    def may_fit_exactly(self) -> bool:
        return self.least_misses <= 2 * self.rounding(self.least_squares)

    @property
    def leverage_cost(self) -> float:
        """The work of finding a row's length in z."""
        schema, categories = self.orders.schema, len(self.orders.schema.categories)
        return (schema.terms + LOOKUP_COST * categories) * self.basis.dense.shape[1] + LOOKUP_COST * categories**2

    def rounding(self, weights: Floats) -> float:
        """About the root mean square of the rounding in the rows' misses."""
        return (
            self.rounding_of_predictions(weights)
            + kernel.active.rounding_rate(self.orders.schema.terms) * self._target_size
        )

    def rounding_of_predictions(self, weights: Floats) -> float:
        return kernel.active.rounding_rate(self.orders.schema.terms) * float(np.abs(weights) @ self.sizes)

    def score(self, sets: Floats, loss: Loss) -> list[float]:
        check_range(self.orders, sets)
        scores: list[float] = score(self.orders, sets, loss, self.threads).tolist()
        return scores


def precise_misses(rows: Block, weights: Floats) -> NDArray[Any]:
    """Some rows' misses in long doubles: enough to round a solution right."""
    table = rows.to_rows()[:, : rows.features + 1].astype(np.longdouble)
    targets = table[:, -1].copy()
    table[:, -1] = 1
    predictions = table @ weights[rows.levels :]
    if rows.codes:
        codes, scales = rows.code_rows()
        predictions += (weights[codes].astype(np.longdouble) * scales).sum(axis=1)
    misses: NDArray[Any] = predictions - targets
    return misses
