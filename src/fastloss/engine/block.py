"""Rows in the kernel's layout (csrc/table.pxi)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import kernel

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

STRIP = 16


class Codes(NamedTuple):
    """The rows' categories (csrc/codes.pxi). `strips[s, category, i]` is the slot of a level's weight in a set."""

    strips: NDArray[Any]  # of 16 bits where that is enough, else of 32
    firsts: Ints  # each category's first slot, and then the number of all their levels
    scales: Floats | None = None  # laid out alike: what multiplies each level's weight, if not 1

    @classmethod
    def room(cls, rows: int, firsts: Ints) -> Codes:
        strips = np.empty((-(-rows // STRIP), len(firsts) - 1, STRIP), np.uint16 if firsts[-1] <= 1 << 16 else np.int32)
        strips[-1:] = firsts[:-1, None]
        return cls(strips, firsts)


class Block(NamedTuple):
    """`strips[s, column, i]` belongs to row `16 * s + i`. Columns: features, target, maybe row weight.

    A set of weights for it has a slot for each level, then one for each feature, then the intercept.
    """

    strips: Floats
    rows: int
    weighted: bool = False
    # Where the rows stood in the input. Blocks that an operation makes for itself have no ids.
    ids: range | Ints = range(0)
    codes: Codes | None = None
    true_terms: int = 0  # if not 0, misses are rounded as if a prediction added up this many terms
    groups: tuple[NDArray[Any], ...] = ()  # each row's level in the categories that have no weights; copies lack them

    @classmethod
    def from_rows(cls, rows: Floats, weighted: bool = False, codes: Codes | None = None) -> Block:
        strips = new_strips(*rows.shape)
        kernel.active.pack([rows], strips, 0)
        return cls(strips, len(rows), weighted, codes=codes)

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> Block:
        """The rows of blocks that have ids, one block after another."""
        if len(blocks) == 1:
            return blocks[0]
        whole, ids, done = blocks[0]._room(sum(each.rows for each in blocks)), [], 0
        for block in blocks:
            rows = np.arange(block.rows)
            block.copy_into(whole, rows, done)
            ids.append(block.ids_of(rows) if isinstance(block.ids, range) else block.ids)
            done += block.rows
        return whole._replace(ids=np.concatenate(ids))

    @property
    def features(self) -> int:
        """How many numeric ones."""
        return self.strips.shape[1] - 1 - self.weighted

    @property
    def levels(self) -> int:
        return int(self.codes.firsts[-1]) if self.codes else 0

    @property
    def categories(self) -> int:
        return self.codes.strips.shape[1] if self.codes else 0

    def to_rows(self) -> Floats:
        """A (rows, columns) array, without the categories."""
        return _by_row(self.strips, self.rows)

    def code_rows(self) -> tuple[NDArray[Any], Floats]:
        """The codes and their scales, each as a (rows, categories) array."""
        codes = _by_row(self.codes.strips, self.rows) if self.codes else np.empty((self.rows, 0), np.int32)
        scales = self.codes and self.codes.scales
        return codes, np.ones(codes.shape) if scales is None else _by_row(scales, self.rows)

    def with_scales(self, scales: Floats | None) -> Block:
        """The same rows and codes. Without scales, each level's column only marks its rows."""
        return self._replace(codes=self.codes and self.codes._replace(scales=scales))

    def design(self) -> Floats:
        """For a few rows: a column for each level and then for each feature."""
        features = self.to_rows()[:, : self.features]
        if self.codes is None:
            return features
        design = np.column_stack([np.zeros((self.rows, self.levels)), features])
        np.put_along_axis(design, *self.code_rows(), axis=1)
        return design

    def column(self, index: int) -> Floats:
        return self.strips[:, index].reshape(-1)[: self.rows]

    def weight_column(self, slot: int) -> Floats:
        """What multiplies the weight."""
        if slot < self.levels:
            return self.project(np.eye(1, self.levels + 1, slot)).column(0)
        return self.column(slot - self.levels) if slot - self.levels < self.features else np.ones(self.rows)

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
        part, codes = slice(start // STRIP, -(-stop // STRIP)), self.codes
        if codes:
            codes = Codes(codes.strips[part], codes.firsts, None if codes.scales is None else codes.scales[part])
        ids, groups = self.ids[start:stop], self.groups and tuple(each[start:stop] for each in self.groups)
        return Block(self.strips[part], stop - start, self.weighted, ids, codes, self.true_terms, groups)

    def take(self, rows: Ints) -> Block:
        taken = self._room(len(rows))
        self.copy_into(taken, rows, 0)
        return taken

    def pick(self, rows: Ints) -> Block:
        """Like `take`, with the rows' ids."""
        picked = self._room(len(rows), self.ids_of(rows))
        self.copy_into(picked, rows, 0)
        return picked

    def _room(self, rows: int, ids: range | Ints = range(0)) -> Block:
        codes = self.codes and Codes.room(rows, self.codes.firsts)
        if codes and self.codes and self.codes.scales is not None:
            codes = codes._replace(scales=new_strips(rows, self.categories))
        return Block(new_strips(rows, self.strips.shape[1]), rows, self.weighted, ids, codes, self.true_terms)

    def copy_into(self, other: Block, rows: Ints, first: int) -> None:
        """To the rows of `other` from `first` on. This zeroes the rest of the last strip that it writes to."""
        kernel.active.gather(self, rows, other.strips, first)
        if self.codes and other.codes:
            kernel.active.gather_codes(self.codes.strips, rows, other.codes.strips, first)
            if self.codes.scales is not None and other.codes.scales is not None:
                kernel.active.gather(Block(self.codes.scales, self.rows), rows, other.codes.scales, first)

    def thinned(self, count: int) -> Block:
        """Evenly spaced rows: at least `count`, or all."""
        return self if self.rows < 2 * count else self.take(np.arange(0, self.rows, self.rows // count))

    def project(self, matrix: Floats, keeps_codes: bool = False) -> Block:
        """A block whose column k is `matrix[k]` times (levels, features, target, 1); row weights carry over."""
        strips = new_strips(self.rows, len(matrix) + self.weighted)
        kernel.active.project(self, matrix, strips)
        return Block(strips, self.rows, self.weighted, self.ids, self.codes if keeps_codes else None)


def _by_row(strips: NDArray[Any], rows: int) -> NDArray[Any]:
    return strips.transpose(0, 2, 1).reshape(len(strips) * STRIP, strips.shape[1])[:rows]


def new_strips(rows: int, columns: int, size: int = STRIP) -> Floats:
    """Room for `rows` rows, on a cache line. Only the last strip is zeroed, for the sake of its padding."""
    count = -(-rows // size)
    memory = np.empty(count * columns * size + 8)
    strips = np.ndarray((count, columns, size), np.float64, memory, kernel.active.cache_line_offset(memory))
    strips[-1:] = 0
    return strips
