"""The coordinates z in which solvers move."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Block, Floats
from .levels import Levels, Pattern
from .scaling import Standard


class Metric(NamedTuple):
    """What the kernel needs to find a row's leverage (csrc/select.pxi)."""

    projection: Floats
    rank: int
    pattern: Pattern | None
    inverse: Floats | None
    scaling: Standard | None


class Basis:
    """A linear map from z to a move of the weights, written `basis @ z`; `slopes @ basis` is its transpose.

    If levels move, z begins with an entry for each, and their columns stay codes, in standard form. The other
    columns are orthonormal, and orthogonal to the levels. `dense` has a column of weights for each of those.
    """

    __array_ufunc__ = None  # NumPy then leaves `slopes @ basis` to this class

    def __init__(self, dense: Floats, levels: Levels | None = None) -> None:
        self.dense, self.levels = dense, levels
        self.pattern = levels.pattern if levels else None
        self.rank = dense.shape[1] + (levels.rank if levels else 0)
        self._first_dense = len(levels.shares) if levels else 0

    def __matmul__(self, z: Floats) -> Floats:
        if self.levels is None:
            return self.dense @ z
        move = self.dense @ z[self._first_dense :]
        move[: self._first_dense] += self.levels.scaling.weights(z[: self._first_dense])
        self.levels.rebase(move)
        return move

    def __rmatmul__(self, slopes: NDArray[Any]) -> NDArray[Any]:
        if self.levels is None:
            return slopes @ self.dense
        of_levels = self.levels.scaling.slopes(slopes[..., : self._first_dense]) * (self.levels.pattern.shares > 0)
        return np.concatenate([of_levels, slopes @ self.dense], -1)

    def solve(self, slopes: Floats) -> Floats:
        """Divide by the Gram matrix of the columns in z."""
        if self.levels is None:
            return slopes
        return np.append(self.levels.solve(slopes[: self._first_dense]), slopes[self._first_dense :])

    @cached_property
    def units(self) -> Floats:
        """For each entry of z, one over the root mean square of its column; 0 if it does not move."""
        shares = np.append(self.pattern.shares if self.pattern else [], np.ones(self.dense.shape[1]))
        return np.divide(1, np.sqrt(shares), out=np.zeros(len(shares)), where=shares > 0)

    @cached_property
    def metric(self) -> Metric:
        inverse, scaling = (self.levels.inverse, self.levels.scaling) if self.levels else (None, None)
        standard = scaling if isinstance(scaling, Standard) else None
        return Metric(np.ascontiguousarray(self.dense.T), self.rank, self.pattern, inverse, standard)

    def chart(self, rows: Block, origin: Floats) -> Block:
        """The rows as the same problem in z, for the weights `origin + basis @ z`."""
        matrix = np.zeros((self.dense.shape[1] + 1, len(origin) + 1))
        matrix[:-1, :-2], matrix[:-1, -1] = self.dense[:-1].T, self.dense[-1]
        matrix[-1, :-2], matrix[-1, -2], matrix[-1, -1] = -origin[:-1], 1, -origin[-1]
        return self.levels.scaling.rows(rows.project(matrix, keeps_codes=True)) if self.levels else rows.project(matrix)
