"""What every question needs from its orders, whether they are in memory or streamed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation
from .batch import Counts
from .packing import Tally
from .schema import Schema


class Orders(ABC):
    schema: Schema
    pass_cost: float  # the work a row of reading the orders once more, beyond the operations' own
    is_reweighted = False  # for a relative loss
    mean_reweighting = 1.0  # the blocks' total weight over the tally's; known after a pass

    @property
    def names(self) -> tuple[str, ...]:
        """The weights, in order: the features, then "intercept"."""
        return self.schema.names

    @property
    def counts(self) -> Counts:
        return self.tally.counts

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out."""
        return self.counts.dropped

    @property
    def filtered(self) -> int:
        """How many rows `where` left out."""
        return self.counts.filtered

    @property
    def unseen(self) -> int:
        """How many rows have a level that is new to the weights that they were read for."""
        return self.counts.unseen

    @property
    @abstractmethod
    def tally(self) -> Tally:
        """A stream knows it after its first pass, so ask after a scan rather than before."""

    @property
    @abstractmethod
    def rough_rows(self) -> int:
        """The row count by which to choose a route. It never changes, and never takes a pass."""

    @property
    @abstractmethod
    def known_bounds(self) -> Floats:
        """The columns' largest magnitudes, as far as they are known without a pass."""

    @abstractmethod
    def scan(self, operations: Sequence[Operation], threads: int | None) -> list[Any]:
        """Each operation's summary of all the rows, in one pass."""

    @abstractmethod
    def preview(self, count: int) -> Block:
        """About `count` rows to plan on. They may be untypical, so only speed may depend on them."""

    def sample(self, count: int) -> Block:
        """About `count` rows from all over the user's own orders, to show. It may take a pass."""
        raise NotImplementedError

    def by_row(self, matrix: Floats, threads: int | None) -> Floats:
        """`matrix[0]` times (levels, features, target, 1) for each of the user's rows; NaN where it was left out."""
        raise NotImplementedError

    def small_block(self, most_rows: float) -> Block | None:
        """All the rows, if they are at hand and no more than `most_rows`."""
        return None

    def for_many_passes(self, threads: int | None) -> Orders:
        """The same orders, in the form that is quickest to read again."""
        return self

    def row_numbers(self, ids: Ints) -> Ints:
        """Positions in the input, from the ids that blocks carry."""
        return ids


def check_orders(orders: object) -> None:
    if not isinstance(orders, Orders):
        raise TypeError(f"the first argument must be orders from Dataset, read or stream, not {type(orders).__name__}")
