"""The inverse of the loss's curvature, which carries noise in the rows' slopes over to the weights.

In z, the largest category's block is diagonal, so it is eliminated: the noise is then one independent part for each
of its levels, and a part for the other unknowns, of which there are few.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.block import Floats
from ..solvers.basis import Basis
from ..solvers.levels import whole_categories
from ..solvers.problem import Problem

_FLAT = 1e-10  # of the steepest curvature: the least that any direction gets, so that a flat one has a huge error


class Blocks(NamedTuple):
    """A Gram matrix of csrc/gram.pxi, parted after the largest category's levels."""

    diagonal: Floats
    border: Floats
    rest: Floats

    @classmethod
    def of(cls, gram: Floats, basis: Basis) -> Blocks:
        pattern, dense = basis.pattern, basis.dense.shape[1]
        corner = gram[len(gram) - dense * dense :].reshape(dense, dense)
        if pattern is None:
            return cls(np.zeros(0), np.zeros((0, dense)), _symmetric(corner))
        levels, first = len(pattern.shares), pattern.eliminated
        others = levels - first
        count = first * others if pattern.partners is None else len(pattern.partners)
        by_level, among, pairs, _ = np.split(
            gram, len(gram) - corner.size - np.array([count + others * others, count, 0])
        )
        by_level = by_level.reshape(levels, -1)
        sums, diagonal, border = by_level[:, :dense], by_level[:, dense], np.zeros((first, others + dense))
        if pattern.starts is None:
            border[:, :others] = pairs.reshape(first, others)
        else:
            border[np.arange(first).repeat(np.diff(pattern.starts)), pattern.partners] = pairs
        border[:, others:] = sums[:first]
        among = np.tril(among.reshape(others, others), -1) + np.diag(diagonal[first:])
        return cls(diagonal[:first], border, _symmetric(np.block([[among, sums[first:]], [sums[first:].T, corner]])))


def _symmetric(lower: Floats) -> Floats:
    return np.tril(lower) + np.tril(lower, -1).T


class Bread:
    """Variances come out times the square of `sizes`, which keeps them in range whatever the columns' units."""

    def __init__(self, problem: Problem, curvature: Blocks) -> None:
        self._problem, self._first = problem, len(curvature.diagonal)
        self.sizes = np.where(problem.sizes > 0, problem.sizes, 1.0)
        moves = (problem.basis.units > 0) & (np.append(curvature.diagonal, curvature.rest.diagonal()) > 0)
        self._over_diagonal = np.divide(1, curvature.diagonal, out=np.zeros(self._first), where=moves[: self._first])
        self._made_up = curvature.border * self._over_diagonal[:, None]  # by the levels, for a move of another unknown
        kept = np.ix_(*[moves[self._first :]] * 2)
        scales = np.multiply.outer(*[problem.basis.units[self._first :]] * 2)[kept]
        values, axes = np.linalg.eigh((curvature.rest - curvature.border.T @ self._made_up)[kept] * scales)
        inverse = np.zeros_like(curvature.rest)
        inverse[kept] = axes / np.maximum(values, _FLAT * values.max(initial=_FLAT)) @ axes.T * scales
        of_rest = self._weights(np.hstack([-self._made_up.T, np.eye(len(inverse))]))
        # Multiplied out before any noise meets it, a flat direction reaches only the weights that it moves.
        self._of_rest = inverse @ of_rest

    def variances(self, squares: Blocks) -> Floats:
        """By slot, from the Gram matrix with the squares of independent rows' slopes."""
        own = squares.diagonal * self._over_diagonal**2
        across = squares.border - squares.diagonal[:, None] * self._made_up
        of_rest = squares.rest - squares.border.T @ self._made_up - self._made_up.T @ across
        shared = self._weights((self._over_diagonal[:, None] * across).T)
        spread = of_rest @ self._of_rest + 2 * shared
        return np.maximum((spread * self._of_rest).sum(axis=0) + self._of_own(own), 0)

    def clustered_variances(self, sums: Floats) -> Floats:
        """By slot, from each cluster's sums of slopes in z."""
        of_levels, of_rest = sums[:, : self._first], sums[:, self._first :]
        moves = (of_rest - of_levels @ self._made_up) @ self._of_rest
        if self._first:
            moves += self._weights(of_levels * self._over_diagonal)
        variances: Floats = np.square(moves).sum(axis=0)
        return variances

    def _of_own(self, variances: Floats) -> Floats:
        """The levels' independent parts move weights of their own, apart from those that move a baseline."""
        problem, errors = self._problem, np.sqrt(variances)
        if problem.basis.levels is None:
            return np.zeros(len(self.sizes))
        baselines = np.zeros(problem.orders.schema.levels)
        baselines[[slot for _, slot in whole_categories(problem.orders, problem.free)]] = 1
        shared = np.flatnonzero(problem.basis.levels.scaling.slopes(baselines)[: self._first])
        parts = np.zeros((len(shared) + 1, self._first))
        parts[-1], parts[np.arange(len(shared)), shared] = errors, errors[shared]
        parts[-1, shared] = 0
        squares: Floats = np.square(self._weights(parts)).sum(axis=0)
        return squares

    def _weights(self, moves: Floats) -> Floats:
        """For each row: the move of the weights, from the first entries of z."""
        basis = self._problem.basis
        if len(moves) > moves.shape[1]:
            return moves @ self._weights(np.eye(moves.shape[1]))
        padded = np.zeros((len(moves), len(basis.units)))
        padded[:, : moves.shape[1]] = moves
        return np.array([basis @ z for z in padded]).reshape(len(moves), len(self.sizes)) * self.sizes
