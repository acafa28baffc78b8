"""Rows in the kernel's layout (csrc/table.pxi)."""

from __future__ import annotations

from collections.abc import Sequence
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

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> Block:
        """The rows of blocks that have ids, one block after another."""
        if len(blocks) == 1:
            return blocks[0]
        strips, ids, done = new_strips(sum(each.rows for each in blocks), blocks[0].strips.shape[1]), [], 0
        for block in blocks:
            rows = np.arange(block.rows)
            kernel.active.gather(block, rows, strips, done)
            ids.append(block.ids_of(rows) if isinstance(block.ids, range) else block.ids)
            done += block.rows
        return cls(strips, done, blocks[0].weighted, np.concatenate(ids))

    @property
    def features(self) -> int:
        return self.strips.shape[1] - 1 - self.weighted

    def to_rows(self) -> Floats:
        """A (rows, columns) array."""
        return self.strips.transpose(0, 2, 1).reshape(-1, self.strips.shape[1])[: self.rows]

    def column(self, index: int) -> Floats:
        return self.strips[:, index].reshape(-1)[: self.rows]

    def weight_column(self, weight: int) -> Floats:
        """What multiplies the weight: a feature, or ones for the intercept."""
        return self.column(weight) if weight < self.features else np.ones(self.rows)

    def row_weights(self) -> Floats:
        return self.column(-1) if self.weighted else np.ones(self.rows)

    def padded(self, values: Floats | float) -> Floats:
        """One value a row, then zeros up to a whole strip."""
        out = np.zeros(len(self.strips) * STRIP)
        out[: self.rows] = values
        return out

    def ids_of(self, rows: Ints) -> Ints:
        return rows + self.ids.start if isinstance(self.ids, range) else self.ids[rows]

    def section(self, start: int, most: int) -> Block:
        """A view of at most `most` rows from `start`, which begins a strip."""
        stop = min(start + most, self.rows)
        strips = self.strips[start // STRIP : -(-stop // STRIP)]
        return Block(strips, stop - start, self.weighted, self.ids[start:stop])

    def take(self, rows: Ints) -> Block:
        strips = new_strips(len(rows), self.strips.shape[1])
        kernel.active.gather(self, rows, strips)
        return Block(strips, len(rows), self.weighted)

    def pick(self, rows: Ints) -> Block:
        """Like `take`, with the rows' ids."""
        return Block(*self.take(rows)[:3], self.ids_of(rows))

    def thinned(self, count: int) -> Block:
        """Evenly spaced rows: at least `count`, or all."""
        return self if self.rows < 2 * count else self.take(np.arange(0, self.rows, self.rows // count))

    def project(self, matrix: Floats) -> Block:
        """A block whose column k is `matrix[k]` times (features, target, 1); row weights carry over."""
        strips = new_strips(self.rows, len(matrix) + self.weighted)
        kernel.active.project(self, matrix, strips)
        return Block(strips, self.rows, self.weighted, self.ids)


def new_strips(rows: int, columns: int) -> Floats:
    """Room for `rows` rows, on a cache line. Only the last strip is zeroed, for the sake of its padding."""
    count = -(-rows // STRIP)
    memory = np.empty(count * columns * STRIP + 8)
    strips = np.ndarray((count, columns, STRIP), np.float64, memory, kernel.active.cache_line_offset(memory))
    strips[-1:] = 0
    return strips
