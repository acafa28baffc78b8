"""Copies batches of columns into one checked block."""

from __future__ import annotations

import bisect
import itertools
import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import STRIP, Block, Codes, Floats, Ints, new_strips
from ..engine.scan import Operation, scan_block
from ..errors import BadValue, missing_value
from .batch import Batch, Counts
from .schema import Schema

_PACK_COST = 40  # a value, most of it for the first touch of new memory
_SECTION_VALUES = 1 << 19  # handled at once, so that conversions and masks stay small


class Tally(NamedTuple):
    """What one look at every row tells."""

    counts: Counts
    rows: int  # that count: kept, and not of weight 0
    weight: float
    bounds: Floats  # the largest magnitude: for each level that of its category's scales, then of each stored column

    @classmethod
    def of_no_rows(cls, schema: Schema, counts: Counts = Counts()) -> Tally:  # noqa: B008
        return cls(counts, 0, 0.0, np.zeros(schema.levels + len(schema.columns)))

    def plus(self, other: Tally) -> Tally:
        return Tally(
            self.counts.plus(other.counts),
            self.rows + other.rows,
            self.weight + other.weight,
            np.maximum(self.bounds, other.bounds),
        )

    def require_rows(self, source: str | None = None) -> None:
        counts = self.counts
        if counts.input_rows == 0:
            raise ValueError(f"{source} has no rows" if source else "there are no rows to score")
        if counts.kept == 0:
            fates = {"fail `where`": counts.filtered, "have a missing value": counts.dropped}
            fates["have an unseen level"] = counts.input_rows - sum(fates.values())
            causes = [f"{'all ' * (n == counts.input_rows)}{n:,} {fate}" for fate, n in fates.items() if n]
            raise ValueError(f"no rows are left: {', and '.join(causes)}")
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
    starts = list(itertools.accumulate((batch.counts.kept for batch in batches), initial=0))
    counts, positions = reduce(Counts.plus, (batch.counts for batch in batches), Counts()), _positions(batches)
    block = _room(schema, starts[-1], first_id)
    if block.rows == 0:
        return Packed(block, Tally.of_no_rows(schema, counts))

    waiting: list[Batch | None] = [*batches]
    batches.clear()
    copied: list[list[int]] = [[] for _ in waiting]  # the row counts that threads have copied from each

    def fill(section: Block) -> tuple[Floats, Ints]:
        _copy(waiting, starts, copied, section, int(section.ids[0]) - first_id)
        return _inspect(section, schema, missing, first_id)

    values = len(schema.columns) + block.categories
    most = max(STRIP, _SECTION_VALUES // values)
    try:
        bounds, fates = scan_block(block, [Operation(fill, _join, _PACK_COST * values, STRIP, most)], threads)[0]
    except BadValue as fault:
        raise fault if positions is None else fault.in_row(int(positions[fault.row])) from None
    idle = None
    if positions is not None:
        positions += first_id
        block = block._replace(ids=positions)
    if len(fates):
        dropped = int(np.count_nonzero(fates < 0))
        counts = counts._replace(kept=counts.kept - dropped, dropped=counts.dropped + dropped)
        block, idle = _set_aside(block, fates, most)
    weight, heaviest = float(block.rows), 0.0
    if block.weighted and block.rows:
        heaviest = float(bounds[-1])
        scale = weight_scale if weight_scale and suits(weight_scale, heaviest) else scale_for(heaviest)
        bounds[-1] *= scale
        weight = _scale_weights(block, scale, threads)
    return Packed(block, Tally(counts, block.rows, weight, with_levels(bounds, block)), idle, heaviest)


def with_levels(bounds: Floats, block: Block) -> Floats:
    """The bounds of a `Tally`, from those of the block's columns."""
    if block.codes is None:
        return bounds
    if block.codes.scales is None:
        return np.append(np.ones(block.levels), bounds)
    of_scales = kernel.active.measure(Block(block.codes.scales, block.rows))
    return np.append(np.repeat(of_scales, np.diff(block.codes.firsts)), bounds)


def _room(schema: Schema, rows: int, first_id: int) -> Block:
    codes = Codes.room(rows, schema.first_slots) if schema.categories else None
    if codes and schema.scaled:
        codes = codes._replace(scales=new_strips(rows, len(schema.categories)))
    groups = tuple(np.empty(rows, np.uint16 if len(each) <= 1 << 16 else np.int32) for each in schema.groups.values())
    strips, ids = new_strips(rows, len(schema.columns)), range(first_id, first_id + rows)
    return Block(strips, rows, schema.sample_weight is not None, ids, codes, groups=groups)


def _positions(batches: list[Batch]) -> Ints | None:
    """Of the batches' rows in the input, unless that has no others."""
    if all(batch.positions is None for batch in batches):
        return None
    firsts = itertools.accumulate((batch.counts.input_rows for batch in batches), initial=0)
    return np.concatenate(
        [
            first + (np.arange(batch.counts.kept) if batch.positions is None else batch.positions)
            for first, batch in zip(firsts, batches, strict=False)
        ]
    )


def _copy(batches: list[Batch | None], starts: list[int], copied: list[list[int]], section: Block, first: int) -> None:
    index, done = bisect.bisect_right(starts, first) - 1, 0
    if section.codes:
        codes = np.empty((section.categories, len(section.strips) * STRIP), section.codes.strips.dtype)
        codes[:, section.rows :] = section.codes.firsts[:-1, None]
    while done < section.rows:
        batch, low, size = batches[index], first + done - starts[index], starts[index + 1] - starts[index]
        count = min(section.rows - done, size - low)
        rows, place = slice(low, low + count), slice(done, done + count)
        assert batch is not None
        copied[index].append(count)
        if sum(copied[index]) == size > 0:
            batches[index] = None
        _copy_numbers([entry[rows] for entry in batch.numbers], section.strips, done)
        for category, entry in enumerate(batch.codes):
            codes[category, place] = entry[rows]
        if section.codes and section.codes.scales is not None:
            scales = [np.ones(count) if entry is None else entry[rows] for entry in batch.scales]
            _copy_numbers(scales, section.codes.scales, done)
        for group, entry in zip(section.groups, batch.groups, strict=True):
            group[place] = entry[rows]
        index, done = index + 1, done + count
    if section.codes:
        section.codes.strips[:] = codes.reshape(section.categories, -1, STRIP).transpose(1, 0, 2)


def _copy_numbers(entries: list[NDArray[Any]], strips: Floats, first: int) -> None:
    entries = [np.asarray(each, np.float64) for each in entries]
    tables = [each if each.ndim == 2 else each[:, None] for each in entries]
    kernel.active.pack([each if each.flags.aligned else each.copy() for each in tables], strips, first)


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


def _set_aside(block: Block, fates: Ints, most: int) -> tuple[Block, Block | None]:
    """Close up the rows that count, in place, and copy out those of weight 0."""
    zero = fates[fates >= 0]
    idle = block.pick(zero) if len(zero) else None
    counts = np.ones(block.rows, bool)
    counts[zero] = counts[~fates[fates < 0]] = False
    kept, step = np.flatnonzero(counts), most // STRIP * STRIP
    for start in range(0, len(kept), step):
        block.copy_into(block, kept[start : start + step], start)
    groups = tuple(each[counts] for each in block.groups)
    return block.section(0, len(kept))._replace(ids=block.ids_of(kept), groups=groups), idle


def _scale_weights(block: Block, scale: float, threads: int | None) -> float:
    def total(section: Block) -> float:
        if scale != 1:
            section.strips[:, -1] *= scale
        return float(section.column(-1).sum())

    weight: float = scan_block(block, [Operation(total, float.__add__, 0)], threads)[0]
    return weight
