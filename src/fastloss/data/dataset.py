"""Orders in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import kernel
from ..engine.block import Block, Floats, new_strips
from ..engine.sampling import spread_rows
from ..engine.scan import Operation, scan_block
from .arrays import batch_of
from .orders import Orders
from .packing import Packed, Tally, check_missing, pack
from .schema import Schema, listing


class Dataset(Orders):
    """Features `X` and targets `y`, checked and copied once. It never changes, and threads may share it.

    `X` is an array of shape (rows, features), a dataframe, a mapping of columns, or None for no features.
    `sample_weight` is each row's relative importance. `missing="drop"` leaves out rows with a missing
    value instead of refusing them.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Sequence[str] | None = None,
        *,
        sample_weight: Any = None,
        intercept: bool = True,
        missing: str = "raise",
        threads: int | None = None,
    ) -> None:
        check_missing(missing)
        schema, batch = batch_of(X, y, sample_weight, names, intercept)
        self._adopt(schema, pack(schema, [batch], missing, threads))

    @classmethod
    def from_packed(cls, schema: Schema, packed: Packed) -> Dataset:
        dataset = cls.__new__(cls)
        dataset._adopt(schema, packed)
        return dataset

    @classmethod
    def from_sample(cls, schema: Schema, block: Block) -> Dataset:
        """Unweighted rows that were drawn from checked orders."""
        tally = Tally(block.rows, 0, block.rows, float(block.rows), kernel.active.measure(block))
        return cls.from_packed(schema, Packed(block._replace(ids=range(block.rows)), tally))

    def _adopt(self, schema: Schema, packed: Packed) -> None:
        packed.tally.require_rows()
        packed.block.strips.flags.writeable = False
        self.schema, self.block, self.idle, self._tally = schema, packed.block, packed.idle, packed.tally
        self.factor: Floats | None = None  # analysis/shortcuts/factor.py keeps its triangle here

    def __len__(self) -> int:
        return self._tally.input_rows - self._tally.dropped

    def __repr__(self) -> str:
        dropped = f", {self.dropped:,} dropped" if self.dropped else ""
        return f"<Dataset: {len(self):,} rows{dropped}; weights {listing(self.names)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.schema, Packed(self.block, self._tally, self.idle))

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
        return scan_block(self.block, operations, threads)

    def preview(self, count: int) -> Block:
        return self.block.take(spread_rows(self.block.rows, count))


def _unpickle(schema: Schema, packed: Packed) -> Dataset:
    """Pickle does not keep the strips on a cache line."""
    strips = new_strips(packed.block.rows, len(schema.columns))
    np.copyto(strips, packed.block.strips)
    return Dataset.from_packed(schema, packed._replace(block=packed.block._replace(strips=strips)))
