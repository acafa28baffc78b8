"""Orders that are read again, part by part, for every pass."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.block import Block, Floats, Ints
from ..engine.merge import OrderedMerge
from ..engine.parts import Abandoned, DaskParts, LocalParts
from ..engine.sampling import noise, spread_rows
from ..engine.scan import Operation, scan_block
from ..errors import BadValue
from .batch import Part
from .orders import Orders
from .packing import Packed, Tally, pack, scale_for, suits
from .schema import Schema, listing

# A row's id is its part's position in the bits above these, and its own position in the part below.
_PART_SHIFT = 40
_PREVIEW_ROWS = 1024


class _Pass(NamedTuple):
    """What a pass has learned from some consecutive parts. `summaries` is None until a row counts."""

    summaries: list[Any] | None
    tally: Tally
    heaviest: float = 0.0  # row weight, unscaled
    part_rows: tuple[int, ...] = ()


class _Reader(NamedTuple):
    schema: Schema
    missing: str
    weight_scale: float | None

    def packed(self, part: Part, index: int, threads: int) -> Iterator[Packed]:
        seen = 0
        with closing(part.batches(threads)) as batches:
            for batch in batches:
                first_id = (index << _PART_SHIFT) + seen
                try:
                    packed = pack(self.schema, [batch], self.missing, 1, first_id, self.weight_scale)
                except BadValue as fault:
                    raise fault.at(part.locate(seen + fault.row)) from None
                seen += packed.tally.counts.input_rows
                yield packed
                del packed  # so that the next block gets its memory, which is still in the cache


class Stream(Orders):
    """Made by `stream`. It answers the same questions as a `Dataset`, with a few blocks in memory."""

    pass_cost = math.inf  # no shortcut is worth decoding the source again

    def __init__(self, schema: Schema, parts: LocalParts | DaskParts, missing: str) -> None:
        self.schema, self._parts, self._missing = schema, parts, missing
        self._first_pass: _Pass | None = None
        self._weight_scale: float | None = None

    def __repr__(self) -> str:
        return f"<Stream: {len(self._parts.parts):,} parts; weights {listing(self.names)}>"

    @property
    def tally(self) -> Tally:
        return self._learned().tally

    @property
    def rough_rows(self) -> int:
        return 100_000_000

    @property
    def known_bounds(self) -> Floats:
        return self._first_pass.tally.bounds if self._first_pass else Tally.of_no_rows(self.schema).bounds

    def scan(self, operations: Sequence[Operation], threads: int | None) -> list[Any]:
        # Row weights are scaled to suit the first rows. If later ones dwarf those, the pass is made again.
        scale = self._weight_scale or (1.0 if self.schema.sample_weight is None else scale_for(self._opening[1]))
        result = self._pass(operations, scale, threads)
        if not suits(scale, result.heaviest):
            scale = scale_for(result.heaviest)
            result = self._pass(operations, scale, threads)
        self._weight_scale = scale
        result.tally.require_rows()
        first = self._first_pass = self._first_pass or result._replace(summaries=None)
        same_counts = (first.part_rows, first.tally[:-1]) == (result.part_rows, result.tally[:-1])
        if not (same_counts and np.array_equal(first.tally.bounds, result.tally.bounds)):
            raise ValueError("the stream's rows have changed since it first read them; open it again")
        return result.summaries or []

    def _pass(self, operations: Sequence[Operation], scale: float, threads: int | None) -> _Pass:
        visit = partial(_scan_part, _Reader(self.schema, self._missing, scale), operations)
        return self._parts.reduce(visit, partial(_merge, [each.merge for each in operations]), threads)

    def preview(self, count: int) -> Block:
        return self._opening[0]

    def sample(self, count: int) -> Block:
        operation = Operation(partial(_draw, count / self.tally.rows), list.__add__, 0)
        return Block.joined(self.scan([operation], None)[0])

    def by_row(self, matrix: Floats, threads: int | None) -> Floats:
        raise TypeError("a stream gives no value for each row, as they would not fit in memory: use read")

    def row_numbers(self, ids: Ints) -> Ints:
        starts = np.cumsum([0, *self._learned().part_rows])
        numbers: Ints = starts[ids >> _PART_SHIFT] + (ids & ((1 << _PART_SHIFT) - 1))
        return numbers

    def _learned(self) -> _Pass:
        if self._first_pass is None:
            self.scan([], None)
        assert self._first_pass is not None
        return self._first_pass

    @cached_property
    def _opening(self) -> tuple[Block, float]:
        """Some of the first rows that count, and the heaviest weight among them."""
        visit = partial(_open_part, _Reader(self.schema, self._missing, None))
        seen = Tally.of_no_rows(self.schema)
        for index in range(len(self._parts.parts)):
            opening, tally = self._parts.visit(index, visit)
            if opening:
                return opening
            seen = seen.plus(tally)
        seen.require_rows()
        raise AssertionError("a part with rows that count has an opening")


def _draw(rate: float, block: Block) -> list[Block]:
    seed = int(block.ids[0])
    count = int(rate * block.rows + noise(1, seed + 1)[0])
    return [block.pick(spread_rows(block.rows, count, seed) if count else np.arange(0))]


def _open_part(
    reader: _Reader, part: Part, index: int, threads: int, stop: threading.Event
) -> tuple[tuple[Block, float] | None, Tally]:
    seen = Tally.of_no_rows(reader.schema)
    for block, tally, _, heaviest in reader.packed(part, index, threads):
        if block.rows:
            return (block.take(spread_rows(block.rows, _PREVIEW_ROWS)), heaviest), seen
        seen = seen.plus(tally)
    return None, seen


def _scan_part(
    reader: _Reader,
    operations: Sequence[Operation],
    part: Part,
    index: int,
    threads: int,
    stop: threading.Event,
) -> _Pass:
    def unless_stopped(operation: Operation, block: Block) -> Any:
        if stop.is_set():
            raise Abandoned
        return operation.summarise(block)

    watched = [each._replace(summarise=partial(unless_stopped, each)) for each in operations]
    merged = OrderedMerge(partial(_merge, [each.merge for each in operations]))
    merged.add(0, _Pass(None, Tally.of_no_rows(reader.schema)))

    def scanned(packed: Packed) -> _Pass:
        if stop.is_set():
            raise Abandoned
        block, tally, _, heaviest = packed
        counts = block.rows and watched and suits(reader.weight_scale or 1.0, heaviest)
        return _Pass(scan_block(block, watched, threads) if counts else None, tally, heaviest)

    for number, each in enumerate(map(scanned, reader.packed(part, index, threads)), 1):
        merged.add(number, each)
    result = merged.result()
    return result._replace(part_rows=(result.tally.counts.input_rows,))


def _merge(merges: Sequence[Any], a: _Pass, b: _Pass) -> _Pass:
    summaries = a.summaries or b.summaries
    if a.summaries and b.summaries:
        summaries = [merge(*pair) for merge, *pair in zip(merges, a.summaries, b.summaries, strict=True)]
    return _Pass(summaries, a.tally.plus(b.tally), max(a.heaviest, b.heaviest), a.part_rows + b.part_rows)
