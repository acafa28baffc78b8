"""Copies batches of columns into one checked block."""

from __future__ import annotations

import bisect
import itertools
import math
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import STRIP, Block, Codes, Floats, Ints, new_strips
from ..engine.scan import Operation, scan_block
from ..errors import BadValue, missing_value
from .batch import Batch
from .schema import Schema

_PACK_COST = 40  # a value, most of it for the first touch of new memory
_SECTION_VALUES = 1 << 19  # handled at once, so that conversions and masks stay small


class Tally(NamedTuple):
    """What one look at every row tells."""

    input_rows: int
    dropped: int
    rows: int  # that count: neither dropped nor of weight 0
    weight: float
    bounds: Floats  # the largest magnitude: 1 for each level, then that of each stored column

    @classmethod
    def of_no_rows(cls, schema: Schema) -> Tally:
        return cls(0, 0, 0, 0.0, np.zeros(schema.levels + len(schema.columns)))

    def plus(self, other: Tally) -> Tally:
        return Tally(
            self.input_rows + other.input_rows,
            self.dropped + other.dropped,
            self.rows + other.rows,
            self.weight + other.weight,
            np.maximum(self.bounds, other.bounds),
        )

    def require_rows(self, source: str | None = None) -> None:
        if self.input_rows == 0:
            raise ValueError(f"{source} has no rows" if source else "there are no rows to score")
        if self.dropped == self.input_rows:
            raise ValueError(f"no rows are left: all {self.dropped:,} have a missing value")
        if self.rows == 0:
            raise ValueError("sample_weight is zero in every row; at least one must be above zero")


class Packed(NamedTuple):
    block: Block
    tally: Tally
    idle: Block | None = None  # rows of weight 0, which only `predict` and `residuals` see
    heaviest: float = 0.0  # row weight, before it was scaled


def check_missing(missing: str) -> None:
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}")


def scale_for(heaviest: float) -> float:
    """The power of two by which to multiply row weights, so that their sums and squares stay in range."""
    exponent = math.frexp(heaviest)[1]
    return 1.0 if abs(exponent) < 20 else 2.0 ** -max(-1000, min(exponent, 1000))


def suits(scale: float, heaviest: float) -> bool:
    return heaviest * scale <= 2.0**40


def pack(
    schema: Schema,
    batches: list[Batch],
    missing: str,
    threads: int | None,
    first_id: int = 0,
    weight_scale: float | None = None,
) -> Packed:
    """Each of `batches` is let go once it is copied, so that the rows are not held twice.

    Row weights are multiplied by `weight_scale` if that `suits` them, and else by a scale of their own.
    """
    starts = list(itertools.accumulate((batch[0].shape[0] for batch in batches), initial=0))
    rows, columns = starts[-1], len(schema.columns)
    weighted = schema.sample_weight is not None
    codes = Codes.room(rows, schema.first_slots) if schema.categories else None
    block = Block(new_strips(rows, columns), rows, weighted, range(first_id, first_id + rows), codes)
    if rows == 0:
        return Packed(block, Tally.of_no_rows(schema))

    copied: list[list[int]] = [[] for _ in batches]  # the row counts that threads have copied from each

    def fill(section: Block) -> tuple[Floats, Ints]:
        _copy(batches, starts, copied, section, int(section.ids[0]) - first_id)
        return _inspect(section, schema, missing, first_id)

    values = columns + block.categories
    most = max(STRIP, _SECTION_VALUES // values)
    bounds, fates = scan_block(block, [Operation(fill, _join, _PACK_COST * values, STRIP, most)], threads)[0]
    dropped, idle = 0, None
    if len(fates):
        dropped = int(np.count_nonzero(fates < 0))
        block, idle = _set_aside(block, fates, first_id, most)
    weight, heaviest = float(block.rows), 0.0
    if weighted and block.rows:
        heaviest = float(bounds[-1])
        scale = weight_scale if weight_scale and suits(weight_scale, heaviest) else scale_for(heaviest)
        bounds[-1] *= scale
        weight = _scale_weights(block, scale, threads)
    return Packed(block, Tally(rows, dropped, block.rows, weight, with_levels(bounds, block)), idle, heaviest)


def with_levels(bounds: Floats, block: Block) -> Floats:
    """The bounds of a `Tally`, from those of the block's columns."""
    return np.append(np.ones(block.levels), bounds) if block.codes else bounds


def _copy(batches: list[Batch], starts: list[int], copied: list[list[int]], section: Block, first: int) -> None:
    index, done = bisect.bisect_right(starts, first) - 1, 0
    categories = section.categories
    if section.codes:
        codes = np.empty((categories, len(section.strips) * STRIP), section.codes.strips.dtype)
        codes[:, section.rows :] = section.codes.firsts[:-1, None]
    while done < section.rows:
        low = first + done - starts[index]
        count = min(section.rows - done, starts[index + 1] - starts[index] - low)
        entries = [entry[low : low + count] for entry in batches[index]]
        copied[index].append(count)
        if sum(copied[index]) == starts[index + 1] - starts[index] > 0:
            batches[index] = ()
        for category in reversed(range(categories)):
            codes[category, done : done + count] = entries.pop()
        entries = [np.asarray(each, np.float64) for each in entries]
        tables = [each if each.ndim == 2 else each[:, None] for each in entries]
        kernel.active.pack([each if each.flags.aligned else each.copy() for each in tables], section.strips, done)
        index, done = index + 1, done + count
    if section.codes:
        section.codes.strips[:] = codes.reshape(categories, -1, STRIP).transpose(1, 0, 2)


_NONE = np.empty(0, np.int64)


def _inspect(section: Block, schema: Schema, missing: str, first_id: int) -> tuple[Floats, Ints]:
    """The bounds of the rows that count, and the others: row r if its weight is 0, ~r if it is dropped."""
    bounds = kernel.active.measure(section)
    lightest = section.column(-1).min() if section.weighted else 1.0
    if bounds.max() < math.inf and lightest > 0:
        return bounds, _NONE
    first = int(section.ids[0]) - first_id
    absent = np.zeros(section.rows, bool)
    faults = []
    for index in np.flatnonzero(bounds == math.inf).tolist():
        values = section.column(index)
        absent |= np.isnan(values)
        bad = np.isinf(values) if missing == "drop" else ~np.isfinite(values)
        if bad.any():
            row = int(bad.argmax())
            name, at = schema.columns[index], first + row
            faults.append(missing_value(name, at) if np.isnan(values[row]) else BadValue(name, at, "is infinite"))
    weights = section.row_weights()
    if (weights < 0).any():
        row = int((weights < 0).argmax())
        fault = f"is negative ({weights[row]:g}); a sample_weight must be 0 or more"
        faults.insert(0, BadValue(schema.columns[-1], first + row, fault))
    if faults:
        raise min(faults, key=lambda each: each.row)
    aside = absent | (weights == 0)
    others = np.flatnonzero(aside)
    bounds = kernel.active.measure(section.take(np.flatnonzero(~aside)))
    return bounds, np.where(absent[others], ~(others + first), others + first)


def _join(a: tuple[Floats, Ints], b: tuple[Floats, Ints]) -> tuple[Floats, Ints]:
    return np.maximum(a[0], b[0]), np.concatenate([a[1], b[1]])


def _set_aside(block: Block, fates: Ints, first_id: int, most: int) -> tuple[Block, Block | None]:
    """Close up the rows that count, in place, and copy out those of weight 0."""
    zero = fates[fates >= 0]
    idle = block.take(zero)._replace(ids=zero + first_id) if len(zero) else None
    counts = np.ones(block.rows, bool)
    counts[zero] = counts[~fates[fates < 0]] = False
    kept, step = np.flatnonzero(counts), most // STRIP * STRIP
    for start in range(0, len(kept), step):
        block.copy_into(block, kept[start : start + step], start)
    kept += first_id
    return block.section(0, len(kept))._replace(ids=kept), idle


def _scale_weights(block: Block, scale: float, threads: int | None) -> float:
    def total(section: Block) -> float:
        if scale != 1:
            section.strips[:, -1] *= scale
        return float(section.column(-1).sum())

    weight: float = scan_block(block, [Operation(total, float.__add__, 0)], threads)[0]
    return weight
