"""Orders in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import kernel
from ..engine.block import STRIP, Block, Floats, new_strips
from ..engine.sampling import spread_rows
from ..engine.scan import Operation, scan_block
from .arrays import batch_of
from .candidates import check_magnitude
from .orders import Orders
from .packing import Packed, Tally, check_missing, pack, with_levels
from .schema import Schema, listing


class Dataset(Orders):
    """Features `X` and targets `y`, checked and copied once. It never changes, and threads may share it.

    `X` is an array of shape (rows, features), a dataframe, a mapping of columns, or None for no features.
    `sample_weight` is each row's relative importance. `groups` maps a name to each row's label, for `by` and
    `cluster`. `missing="drop"` leaves out rows with a missing value instead of refusing them.
    """

    pass_cost = 0.0

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Sequence[str] | None = None,
        *,
        sample_weight: Any = None,
        groups: Mapping[str, Any] | None = None,
        intercept: bool = True,
        missing: str = "raise",
        threads: int | None = None,
    ) -> None:
        check_missing(missing)
        schema, batch = batch_of(X, y, sample_weight, names, intercept, groups, missing)
        self._adopt(schema, pack(schema, [batch], missing, threads))

    @classmethod
    def from_packed(cls, schema: Schema, packed: Packed) -> Dataset:
        dataset = cls.__new__(cls)
        dataset._adopt(schema, packed)
        return dataset

    def _adopt(self, schema: Schema, packed: Packed) -> None:
        packed.tally.require_rows()
        packed.block.strips.flags.writeable = False
        if packed.block.codes:
            packed.block.codes.strips.flags.writeable = False
        self.schema, self.block, self._idle, self._tally = schema, packed.block, packed.idle, packed.tally
        self._remembered: dict[str, Any] = {}

    def __len__(self) -> int:
        return self._tally.counts.kept

    def __repr__(self) -> str:
        fates = {"dropped": self.dropped, "filtered": self.filtered, "unseen": self.unseen}
        others = "".join(f", {count:,} {fate}" for fate, count in fates.items() if count)
        return f"<Dataset: {len(self):,} rows{others}; weights {listing(self.names)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.schema, Packed(self.block, self._tally, self._idle))

    @property
    def tally(self) -> Tally:
        return self._tally

    @property
    def rough_rows(self) -> int:
        return self.block.rows

    @property
    def known_bounds(self) -> Floats:
        return self._tally.bounds

    def scan(self, operations: Sequence[Operation], threads: int | None) -> list[Any]:
        if not any(operation.key for operation in operations):
            return scan_block(self.block, operations, threads) if operations else []
        others = iter(self.scan([operation for operation in operations if not operation.key], threads))
        for operation in operations:
            if operation.key and operation.key not in self._remembered:  # alone, so that it always has the same bits
                self._remembered[operation.key] = scan_block(self.block, [operation], threads)[0]
        return [self._remembered[operation.key] if operation.key else next(others) for operation in operations]

    def preview(self, count: int) -> Block:
        return self.block.take(spread_rows(self.block.rows, count))

    sample = preview

    def small_block(self, most_rows: float) -> Block | None:
        return self.block if self.block.rows <= most_rows else None

    def by_row(self, matrix: Floats, threads: int | None) -> Floats:
        return by_row(Packed(self.block, self._tally, self._idle), matrix, threads)


def by_row(packed: Packed, matrix: Floats, threads: int | None) -> Floats:
    """See `Orders.by_row`. The rows' ids count from 0."""
    counts, idle = packed.tally.counts, packed.idle
    out = np.empty(-(-counts.input_rows // STRIP) * STRIP)
    if counts.kept < counts.input_rows:
        out.fill(np.nan)

    def fill(block: Block) -> None:
        if isinstance(block.ids, range):
            kernel.active.project(block, matrix, out[block.ids.start :].reshape(-1, 1, STRIP))
        else:
            out[block.ids] = block.project(matrix).column(0)

    if idle:  # the tally's bounds leave these rows out
        check_magnitude(np.delete(matrix, -2, axis=1), with_levels(kernel.active.measure(idle), idle))
    for block in (each for each in (packed.block, idle) if each and each.rows):
        scan_block(block, [Operation(fill, lambda a, b: None, 3 * (block.features + block.categories) + 40)], threads)
    return out[: counts.input_rows]


def _unpickle(schema: Schema, packed: Packed) -> Dataset:
    """Pickle does not keep the strips on a cache line."""
    strips = new_strips(packed.block.rows, len(schema.columns))
    np.copyto(strips, packed.block.strips)
    return Dataset.from_packed(schema, packed._replace(block=packed.block._replace(strips=strips)))
