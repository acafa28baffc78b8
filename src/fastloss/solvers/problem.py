"""What is being fitted, in coordinates that do not depend on units."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..data.candidates import check_range
from ..data.orders import Orders
from ..data.relative import seen_by
from ..engine.block import Block, Floats, Ints
from ..losses import Loss
from ..scoring import factor
from ..scoring.narrowing import narrowing
from ..scoring.routes import score
from .rank import FAINT, independent, without_faint_rows


class Problem:
    """The weights at `free` may move, and the others stay as in `start`.

    `columns` are the free weights that are needed; those left out are collinear with them and keep
    their start. Solvers move in coordinates z, with weights = origin + basis @ z, in which the columns
    are orthonormal: the length of a step is the root mean square of what it does to the predictions.
    Rows count by their weights in all this, unless the loss ignores them.
    """

    def __init__(self, orders: Orders, start: Floats, free: Ints, loss: Loss, threads: int | None) -> None:
        orders = seen_by(loss, orders)
        self.orders, self.start, self.free, self.threads = orders, start, free, threads
        weighted = loss.is_mean and orders.schema.sample_weight is not None
        table, known = self._factor(free, weighted)
        self.total_weight = orders.tally.weight * orders.mean_reweighting if weighted else orders.tally.rows
        norms = factor.column_norms(table)
        # The root mean square of each weight's column; of a frozen one, only a bound may be known.
        self.sizes = np.append(orders.tally.bounds[: len(start) - 1], 1.0)
        self.sizes[known], self._target_size = norms[:-1], float(norms[-1])
        design = np.zeros((len(table), len(start)))
        design[:, known] = table[:, :-1]

        # The intercept goes first: it is the last to be left out, and the others are centred on it.
        usable = np.array(sorted(free[self.sizes[free] > 0], key=lambda j: j != len(start) - 1), np.int64)
        scaled = design[:, usable] / self.sizes[usable]
        if weighted and len(usable) and np.linalg.svd(scaled, compute_uv=False)[-1] < FAINT:
            evenly = np.zeros_like(design)
            evenly[:, known] = self._factor(free, False)[0][:, :-1]
            scaled = without_faint_rows(scaled, evenly[:, usable] / self.sizes[usable])
        needed, tangled = independent(scaled)
        self.columns = usable[needed]
        self.undetermined = sorted({*usable[tangled].tolist(), *free[self.sizes[free] == 0].tolist()})

        others = start.copy()
        others[self.columns] = 0
        scaled = design[:, self.columns] / self.sizes[self.columns]
        triangle = factor.triangulate(np.column_stack([scaled, table[:, -1] - design @ others]))
        count = len(self.columns)
        self.basis = self.basis_from(triangle[:count, :count])
        self.least_squares = others
        with np.errstate(over="ignore"):
            solved = np.linalg.solve(triangle[:count, :count], triangle[:count, count])
            self.least_squares[self.columns] = solved / self.sizes[self.columns]
        if not (np.isfinite(self.least_squares).all() and np.isfinite(self.basis).all()):
            raise ValueError("the best weights overflow on these orders. Rescale the columns")
        self.least_misses = abs(float(triangle[count, count]))  # as a root mean square

    def _factor(self, free: Ints, weighted: bool) -> tuple[Floats, Ints]:
        """The factor with a column for each of some weights, then one for the target; and those weights."""
        orders, features = self.orders, len(self.start) - 1
        moving, matrix = free[free < features], None
        if factor.row_cost(len(moving)) + 3 * (len(moving) + 1) * (features + 8) < factor.row_cost(features):
            matrix = narrowing(self.start, moving)
        else:
            moving = np.arange(features)
        if matrix is None and weighted == (orders.schema.sample_weight is not None):
            triangle = factor.triangle_of(orders, self.threads)
        else:
            triangle = factor.finite(orders.scan([factor.factor_operation(orders, matrix, weighted)], self.threads)[0])
        check_range(orders, self.start[None])
        return factor.by_weight(triangle) / abs(triangle[0, 0]), np.append(moving, features)

    def basis_from(self, triangle: Floats) -> Floats:
        """The basis that makes the identity of a factor of `columns`, each scaled by its size."""
        basis = np.zeros((len(self.start), len(self.columns)))
        with np.errstate(over="ignore"):
            basis[self.columns] = np.linalg.inv(triangle) / self.sizes[self.columns, None]
        return basis

    @cached_property
    def orthonormal(self) -> Floats:
        """The projection of a block's features and 1 into z."""
        return np.ascontiguousarray(self.basis.T)

    @property
    def may_fit_exactly(self) -> bool:
        return self.least_misses <= 2 * self.rounding(self.least_squares)

    def rounding(self, weights: Floats) -> float:
        """About the root mean square of the rounding in the rows' misses."""
        return self.rounding_of_predictions(weights) + kernel.active.rounding_rate(len(weights)) * self._target_size

    def rounding_of_predictions(self, weights: Floats) -> float:
        return kernel.active.rounding_rate(len(weights)) * float(np.abs(weights) @ self.sizes)

    def score(self, sets: Floats, loss: Loss) -> list[float]:
        check_range(self.orders, sets)
        scores: list[float] = score(self.orders, sets, loss, self.threads).tolist()
        return scores


def chart(origin: Floats, basis: Floats) -> Floats:
    """The projection that turns a block into the same problem in z."""
    count = basis.shape[1]
    matrix = np.zeros((count + 1, len(origin) + 1))
    matrix[:count, :-2], matrix[:count, -1] = basis[:-1].T, basis[-1]
    matrix[-1, :-2], matrix[-1, -2], matrix[-1, -1] = -origin[:-1], 1, -origin[-1]
    return matrix


def precise_misses(rows: Block, weights: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
    """Some rows' columns by weight, and their misses, in long doubles: enough to round a solution right."""
    table = rows.to_rows()[:, : len(weights)].astype(np.longdouble)
    targets = table[:, -1].copy()
    table[:, -1] = 1
    return table, table @ weights - targets
