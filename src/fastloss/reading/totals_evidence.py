"""Points for one row being a total: by its numbers, and by its other cells. A point about halves the odds of chance."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from ..convert.text import MISSING, decimal_marks
from ..engine.block import Floats
from .piece import Chunk

NO_LABEL = -1  # points for a row of numbers alone
NEAR_ROWS = 6


def _may_match(values: list[float], run: list[list[float]]) -> bool:
    """A quick test that most rows fail."""
    cells = [(value, total, count) for value, total, _, count in zip(values, *run, strict=True) if value == value]
    is_sum = any(abs(total - value) < 0.01 * abs(value) for value, total, _ in cells)
    return is_sum or all(abs(total - value * n) <= (0.5 + 0.005 * abs(value)) * n for value, total, n in cells)


def arithmetic_points(values: Floats, runs: Floats, is_at_an_end: bool) -> Floats:
    """By run, from its moments: how unlikely the values are to be its sums by chance. 0 for means, -1 for neither."""
    if len(runs) <= 2 and not is_at_an_end and not any(_may_match(values.tolist(), run) for run in runs.tolist()):
        return np.full(len(runs), -1.0)
    sums, squares, counts = runs.transpose(1, 0, 2)
    errors, sizes = np.abs(sums - values), np.abs(values)
    is_exact = errors < 1e-9 * sizes
    is_sum = is_exact | ((errors * np.sqrt(counts) < 0.01 * sizes) & (counts > 1))  # the rows may be rounded
    is_mean = np.abs(sums / counts - values) <= np.maximum(0.005 * sizes, np.where(values % 1, 0.05, 0.5))
    has_others = (np.isfinite(values) & ~is_sum & ~(is_mean & ((counts > 1) | (values == 0)))).any(axis=1)
    # Kish's effective count of rows, to which zeros and values that cancel add nothing.
    effective = np.where(is_sum, sums * sums / squares, 0)
    points = np.minimum(np.ceil(effective.max(axis=1) - 0.05), 7).clip(1)
    if is_at_an_end:  # a sum that wanders about zero meets some row by chance, but seldom this one
        points = np.maximum(points, np.log2(counts * is_exact + 1).max(axis=1).clip(max=4))
    # Columns that are multiples of one another have the same effective count, and are one piece of evidence.
    several = np.where(effective > 1.05, effective, np.nan)
    points += 2 * (np.fmax.reduce(several, axis=1) > np.fmin.reduce(several, axis=1) * (1 + 1e-9))
    is_small = (~is_sum | ((sizes < 10) & (values % 1 == 0))).all(axis=1)
    points = np.maximum(points - 2 * is_small - (is_sum & ~is_exact).any(axis=1), 0.5) - 3 * has_others
    only_means = ~has_others & np.isfinite(values).any() & (counts.max(axis=1) > 1)
    # Where rows were hidden or deleted, a total is still about as large as all the others together.
    is_near = (np.abs(np.log(values / sums)) < 0.25) & (sums * sums > 5 * squares)
    is_stale = is_at_an_end & is_near.any(axis=1) & (is_near | is_mean | np.isnan(values)).all(axis=1)
    points = np.where(is_sum.any(axis=1) & (points > 0), points, np.where(only_means, 0, -1))
    return np.where(is_stale, np.maximum(points, 3), points)


def points_for_label(chunk: Chunk, row: int, totals: Collection[int]) -> tuple[int, Collection[tuple[int, str]]]:
    """How far the row's cells other than numbers stand out from those of the orders near it, whatever they say.

    Also the words that do, with their places.
    """
    assert chunk.cells is not None
    own = chunk.cells(row)
    rows = range(max(row - NEAR_ROWS, 0), row) if row else range(1, min(NEAR_ROWS, chunk.rows))
    near = [chunk.cells(at) for at in rows if at not in totals]
    points, seen = {}, {word for at in rows if at not in totals for word in words_in(chunk, at)}
    for at, cell in enumerate(own):
        others = [cells[at] if at < len(cells) else "" for cells in near]
        if (any(others) or cell) and _shape(cell) != "number":
            shapes = set(map(_shape, others))
            is_new = cell not in others and (_shape(cell) == "word" or _shape(cell) not in shapes)
            is_odd = is_new and "word" not in shapes and any(others) and cell.lower() not in MISSING
            points[at, cell] = 3 if is_odd else 1 if is_new else -2
    label = {(at, word) for at, word in words_in(chunk, row) - seen if points.get((at, own[at]), 0) > 0}
    return max(points.values(), default=NO_LABEL), label


def words_in(chunk: Chunk, row: int) -> set[tuple[int, str]]:
    assert chunk.cells is not None
    return {(at, word) for at, cell in enumerate(chunk.cells(row)) for word in cell.split() or [""]}


@lru_cache(1024)
def _shape(cell: str) -> str:
    if decimal_marks(cell):
        return "number"
    return "code" if any(map(str.isdigit, cell)) else "word" if len(cell) > 2 else "letter" if cell else "blank"
