"""Partialling the levels out of the numbers (Frisch, Waugh and Lovell), before Householder QR sees those.

The normal equations then hold only columns whose condition is mild. What is left of each number is
worked out row by row, and refined, so the numbers keep the digits of QR.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import kernel
from ..data.narrowed import narrowing, scaled_slots
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.scan import LOOKUP_COST, Operation, add
from ..scoring import factor
from .dependence import nearly_dependent
from .levels import Levels, Pattern, free_levels, gram_cost, pattern_of, whole_categories
from .scaling import Scaling, Standard

_SETTLED = 1e-7  # of the least that is left of any column: what the levels may still explain


class Partialled:
    """The columns of the free numbers and of the target, less their least-squares fits by the free levels.

    `known` are those numbers' slots, with the intercept's unless a category takes its place. A level that is nearly
    collinear with others counts as a number. `fits` has the levels' moves for each column, and `table` is a factor of
    what is left, as a root mean square.
    """

    def __init__(self, orders: Orders, start: Floats, free: Ints, weighted: bool, threads: int | None) -> None:
        self._orders, self._threads, schema = orders, threads, orders.schema
        has_slopes = bool(scaled_slots(schema))
        self._scaling = Standard(orders, free_levels(orders, free), weighted, threads) if has_slopes else Scaling()
        numbers, pattern = free[(free >= schema.levels) & (free < schema.width - 1)], pattern_of(orders, threads)
        self._choose_columns(start, free, numbers)
        sums, gram, counts, total = self._add_up(pattern, weighted)
        self.levels = Levels(orders, free, self._scaling, pattern, gram / total, counts if weighted else None)
        if has_slopes and len(near := nearly_dependent(orders, self.levels, counts if weighted else gram, threads)):
            self.levels.hand_over(near)
            self._choose_columns(start, free, np.append(near, numbers))
            sums = self._add_up(pattern, weighted)[0]
        self.fits = self.levels.solve(sums / total)
        self.explained = _lengths(self.fits, sums / total)
        for _ in range(2):
            self.table, sums = self._left_over(weighted)
            correction = self.levels.solve(sums / total)
            self.fits += correction
            sizes = np.hypot(self.explained, factor.column_norms(self.table))
            left = np.abs(np.diagonal(factor.triangulate(self.table)))[sizes > 0] / sizes[sizes > 0]
            if (_lengths(correction, sums / total) <= _SETTLED * left.min(initial=1) * sizes).all():
                break

    def _choose_columns(self, start: Floats, free: Ints, numbers: Ints) -> None:
        schema = self._orders.schema
        self.known, self._matrix = numbers, narrowing(start, numbers)
        if whole_categories(self._orders, free):
            self._matrix[-1, -1] = -start[-1]
        else:
            self.known = np.append(numbers, schema.width - 1)
            self._matrix = np.insert(self._matrix, -1, np.eye(1, schema.width + 1, schema.width), axis=0)
        self._matrix[:, : schema.levels] = self._scaling.z(self._matrix[:, : schema.levels])

    def _add_up(self, pattern: Pattern, weighted: bool) -> list[Floats]:
        summarise = partial(_sums, self._scaling, self._matrix, pattern, weighted)
        cost = 2 * gram_cost(len(self._orders.schema.categories), len(self._matrix))
        operation = Operation(summarise, _add_each, cost, kernel.active.gram_length(pattern, 0) // 4 + 256, 1 << 17)
        return list(map(factor.finite, self._orders.scan([operation], self._threads)[0]))

    def unweighted_table(self) -> Floats:
        return self._left_over(False)[0]

    def _left_over(self, weighted: bool) -> tuple[Floats, Floats]:
        matrix, schema = self._matrix.copy(), self._orders.schema
        matrix[:, : schema.levels] -= factor.finite(self.fits)
        cost = factor.row_cost(len(matrix)) + (LOOKUP_COST * len(schema.categories) + schema.terms) * len(matrix)
        fewest = 24 * len(matrix) + 2 * schema.levels + 256
        most = max(fewest, min(1 << 17, (1 << 19) // len(matrix)))
        operation = Operation(partial(_factor, self._scaling, matrix, weighted), _stack, cost, fewest, most)
        triangle, sums = map(factor.finite, self._orders.scan([operation], self._threads)[0])
        return triangle[:, 1:] / abs(triangle[0, 0]), sums


def _lengths(fits: Floats, sums: Floats) -> Floats:
    """The root mean square of each fit's predictions, without overflow."""
    units = np.maximum(np.abs(fits).max(axis=1, keepdims=True), 1e-300)
    lengths: Floats = np.sqrt(units[:, 0]) * np.sqrt(np.abs((fits / units * sums).sum(axis=1)))
    return lengths


def _sums(scaling: Scaling, matrix: Floats, pattern: Pattern, weighted: bool, block: Block) -> list[Floats]:
    """The columns' sums by level; the Gram matrix with the rows' weights, and without; and the total weight."""
    block, factors = scaling.rows(block), factor.row_factors(block, weighted)
    sums = kernel.active.level_sums(block.project(matrix, keeps_codes=True), factors).T
    counts = kernel.active.gram(block, pattern, 0, block.padded(1.0)) if weighted else np.zeros(0)
    return [sums, kernel.active.gram(block, pattern, 0, factors), counts, factors.sum(keepdims=True)]


def _add_each(a: list[Floats], b: list[Floats]) -> list[Floats]:
    return list(map(add, a, b))


def _factor(scaling: Scaling, matrix: Floats, weighted: bool, block: Block) -> tuple[Floats, Floats]:
    left = scaling.rows(block).project(matrix, keeps_codes=True)
    triangle = kernel.active.factor(left, kernel.active.measure(left), weighted)
    return triangle, kernel.active.level_sums(left, factor.row_factors(block, weighted)).T


def _stack(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return kernel.active.stack_factors(a[0], b[0]), add(a[1], b[1])
