"""Rows in the kernel's layout (csrc/table.pxi)."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import kernel

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

STRIP = 16


class Block(NamedTuple):
    """`strips[s, column, i]` belongs to row `16 * s + i`. Columns: features, target, maybe row weight."""

    strips: Floats
    rows: int
    weighted: bool = False
    # Where the rows stood in the input. Blocks that an operation makes for itself have no ids.
    ids: range | Ints = range(0)

    @classmethod
    def from_rows(cls, rows: Floats, weighted: bool = False) -> Block:
        strips = new_strips(*rows.shape)
        kernel.active.pack([rows], strips, 0)
        return cls(strips, len(rows), weighted)

    @property
    def features(self) -> int:
        return self.strips.shape[1] - 1 - self.weighted

    def to_rows(self) -> Floats:
        """A (rows, columns) array."""
        return self.strips.transpose(0, 2, 1).reshape(-1, self.strips.shape[1])[: self.rows]

    def column(self, index: int) -> Floats:
        return self.strips[:, index].reshape(-1)[: self.rows]

    def row_weights(self) -> Floats:
        return self.column(-1) if self.weighted else np.ones(self.rows)

    def ids_of(self, rows: Ints) -> Ints:
        return rows + self.ids.start if isinstance(self.ids, range) else self.ids[rows]

    def piece(self, start: int, most: int) -> Block:
        """A view of at most `most` rows from `start`, which begins a strip."""
        stop = min(start + most, self.rows)
        strips = self.strips[start // STRIP : -(-stop // STRIP)]
        return Block(strips, stop - start, self.weighted, self.ids[start:stop])

    def take(self, rows: Ints) -> Block:
        strips = new_strips(len(rows), self.strips.shape[1])
        kernel.active.gather(self, rows, strips)
        return Block(strips, len(rows), self.weighted)

    def project(self, matrix: Floats) -> Block:
        """A block whose column k is `matrix[k]` times (features, target, 1); row weights carry over."""
        strips = new_strips(self.rows, len(matrix) + self.weighted)
        kernel.active.project(self, matrix, strips)
        return Block(strips, self.rows, self.weighted, self.ids)


def new_strips(rows: int, columns: int) -> Floats:
    """Room for `rows` rows, on a cache line. Only the last strip is zeroed, for the sake of its padding."""
    count = -(-rows // STRIP)
    memory = np.empty(count * columns * STRIP + 8)
    skip = -memory.__array_interface__["data"][0] % 64 // 8
    strips = memory[skip : skip - 8].reshape(count, columns, STRIP)
    strips[-1:] = 0
    return strips
