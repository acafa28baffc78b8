"""MSE through a triangle R with |R (b, w, -1)| = |X w + b - y| for every w and b.

R comes from Householder QR of [1 X y], so unlike the Gram matrix it does not square the table's
condition. One pass makes it; a set then costs as much as on a table of a few rows.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import with_zero_column
from ..data.narrowed import has_loose_bounds, projected
from ..data.orders import Orders
from ..engine.block import Block, Floats
from ..engine.scan import Operation, add, scan_block
from ..losses import Loss, parse_loss
from .tile import Route, pair_cost, tile_route

_MSE = parse_loss("mse")


def row_cost(features: int) -> float:
    columns = features + 2
    return 1.8 * columns * columns + 6 * columns


def factor_pays(rows: int, sets: int, features: int, loss: Loss) -> bool:
    pair = pair_cost(loss, features + 1)
    return rows * sets * pair > 1.1 * rows * row_cost(features) + sets * pair * (features + 100) + 3e6


def factor_operation(orders: Orders, matrix: Floats | None = None, weighted: bool = True) -> Operation:
    """Makes the triangle of the orders' numbers, or of their projection by `matrix`."""
    features = len(orders.schema.numbers) if matrix is None else len(matrix) - 1
    known = orders.known_bounds[orders.schema.levels :]
    bounds = known if matrix is None and known.any() and not has_loose_bounds(orders) else None
    operation = Operation(partial(_factor, bounds, weighted), _merge, row_cost(features), 24 * features + 256, 1 << 17)
    if matrix is not None:
        return projected(operation, matrix, orders.schema.terms)
    return operation._replace(key="factor") if weighted or orders.schema.sample_weight is None else operation


def triangle_of(orders: Orders, threads: int | None) -> Floats:
    return finite(orders.scan([factor_operation(orders)], threads)[0])


def rough_triangle(orders: Orders, weighted: bool, threads: int | None) -> Floats | None:
    """By Cholesky's method, in a third of the time, to about 6 digits. None if the columns are too nearly collinear."""
    features = len(orders.schema.numbers)
    operation = Operation(partial(_gram, weighted), add, row_cost(features) / 3, 24 * features + 256, 1 << 17)
    gram = orders.scan([operation], threads)[0]
    if not ((squares := gram.diagonal()) > 1e-250).all() or not np.isfinite(gram).all():
        return None
    scaled = gram / np.outer(np.sqrt(squares), np.sqrt(squares))
    return np.linalg.cholesky(scaled).T * np.sqrt(squares) if np.linalg.eigvalsh(scaled)[0] > 1e-8 else None


def row_factors(block: Block, weighted: bool) -> Floats:
    return block.padded(block.row_weights() if weighted else 1.0)


def _gram(weighted: bool, block: Block) -> Floats:
    """The lower triangle, for the columns [1 X y]."""
    count, factors = block.features + 1, row_factors(block, weighted)
    sums, gram = kernel.active.column_sums(block, factors, False), np.zeros((count + 1, count + 1))
    gram[1:, 1:] = kernel.active.gram(block, None, count, factors).reshape(count, count)
    gram[:, 0] = sums[-1], *sums[:-1], np.einsum("i,i", block.column(count - 1), factors[: block.rows])
    return gram


def finite(triangle: Floats) -> Floats:
    if not np.isfinite(triangle).all():
        raise ValueError("the orders' values are too large: their sums overflow. Rescale the columns")
    return triangle


def factor_route(orders: Orders, sets: Floats, threads: int | None) -> Route:
    return Route([factor_operation(orders)], lambda made: Squares(orders, finite(made[0])).totals(sets, threads))


class Squares:
    """Sums of squared misses, from the orders' triangle."""

    def __init__(self, orders: Orders, triangle: Floats) -> None:
        self._orders, self.matrix = orders, by_weight(triangle)
        self._table = Block.from_rows(self.matrix)
        # The triangle spreads a row's rounding over all the misses. That matters only for a column that a
        # few huge values rule, and for a set that misses by little: this is the least miss that is safe.
        norms, bounds = column_norms(self.matrix), orders.tally.bounds
        features = len(norms) - 2
        heaviest = math.sqrt(bounds[-1]) if orders.schema.sample_weight else 1.0
        largest = np.insert(bounds[: features + 1], features, 1.0) * heaviest
        self._safe = np.where(largest > norms / 4, norms, 0.0) * (kernel.active.rounding_rate(len(norms)) / 2e-13)

    def tangent(self, weights: Floats) -> tuple[float, Floats]:
        """MSE and its gradient."""
        table = self.matrix / math.sqrt(self._orders.tally.weight)
        misses = np.einsum("ij,j->i", table, np.append(weights, -1.0))
        return float(np.einsum("i,i", misses, misses)), 2 * np.einsum("i,ij->j", misses, table[:, :-1])

    def totals(self, sets: Floats, threads: int | None) -> Floats:
        route = tile_route(with_zero_column(sets), _MSE)
        totals = route.totals(scan_block(self._table, route.operations, threads))
        if self._safe.any():
            safe = np.einsum("kj,j->k", np.abs(sets), self._safe[:-1]) + self._safe[-1]
            if len(doubtful := np.flatnonzero(np.sqrt(totals) < safe)):
                route = tile_route(sets[doubtful], _MSE)
                totals[doubtful] = route.totals(self._orders.scan(route.operations, threads))
        return totals


def by_weight(triangle: Floats) -> Floats:
    """The triangle's columns in the order of a set's weights (features, intercept), then the target."""
    return np.concatenate([triangle[:, 1:-1], triangle[:, :1], triangle[:, -1:]], axis=1)


def triangulate(matrix: Floats) -> Floats:
    """The triangle of a small, tall matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def column_norms(matrix: Floats) -> Floats:
    """Without overflow or underflow."""
    norms: Floats = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return norms


def _factor(bounds: Floats | None, weighted: bool, block: Block) -> Floats:
    return kernel.active.factor(block, kernel.active.measure(block) if bounds is None else bounds, weighted)


def _merge(a: Floats, b: Floats) -> Floats:
    return kernel.active.stack_factors(a, b)
