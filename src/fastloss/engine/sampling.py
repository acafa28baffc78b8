"""Draws that look random but depend on nothing except where the rows stand, so results repeat exactly."""

from __future__ import annotations

from functools import cache

import numpy as np

from .block import Floats, Ints

_TABLE = 1 << 16


@cache
def _table() -> Floats:
    """The start of the SplitMix64 sequence, as numbers in [0, 1)."""
    bits = np.arange(1, 2 * _TABLE + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    table = (bits >> np.uint64(11)) * 2.0**-53
    table.flags.writeable = False
    return table


def noise(count: int, seed: int = 0) -> Floats:
    """`count` numbers in [0, 1)."""
    start = seed * 40503 % 65521
    if count <= _TABLE:
        return _table()[start : start + count]
    # Repeats of the table, each shrunk a little differently so that no number comes twice.
    shrinks = 1 - _table()[: -(-count // _TABLE), None] / 64
    return (shrinks * _table()[start : start + _TABLE]).ravel()[:count]


def spread_rows(rows: int, count: int, seed: int = 0) -> Ints:
    """One row from each of `count` equal stretches, or every row if there are no more."""
    if count >= rows:
        return np.arange(rows)
    return np.minimum(((np.arange(count) + noise(count, seed)) * (rows / count)).astype(np.int64), rows - 1)
