"""Rows sorted into groups: by a category of the model, or by one that has no weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Block
from .orders import Orders
from .schema import listing
from .terms import level_text, parse_term


class Grouping(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]
    position: int  # among a block's groups, or among its categories
    first_slot: int | None = None  # if it is a category

    def codes(self, block: Block) -> NDArray[Any]:
        """Each row's group, from 0, as uint16 or int32."""
        if self.first_slot is None:
            return block.groups[self.position]
        assert block.codes is not None
        return np.subtract(block.codes.strips[:, self.position], self.first_slot, order="C").reshape(-1)[: block.rows]


def grouping(orders: Orders, name: str) -> Grouping:
    schema = orders.schema
    if not isinstance(name, str):
        raise TypeError(f"groups are named by a column or a term, not by {type(name).__name__}")
    known = [*schema.groups, *(each for each in schema.categories if each not in schema.scaled)]
    name = name if name in known else parse_term(name, lambda column: False).name
    if name not in known:
        raise ValueError(
            f"these orders have no group or category {name!r}, only {listing(known)}: read them with groups=[{name!r}]"
        )
    if name in schema.groups:
        return Grouping(name, len(schema.groups[name]), list(schema.groups).index(name))
    slots = schema.level_slots[name]
    return Grouping(name, len(slots), list(schema.level_slots).index(name), slots.start)


def labels_of(orders: Orders, name: str) -> tuple[str, ...]:
    schema, name = orders.schema, grouping(orders, name).name
    return tuple(map(level_text, schema.groups[name] if name in schema.groups else schema.categories[name].levels))
