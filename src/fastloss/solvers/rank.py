"""Which columns a fit needs. Each function takes a factor whose columns have length 1, or had before partialling."""

from __future__ import annotations

import math
import sys

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Floats, Ints
from ..engine.sampling import noise
from ..scoring.factor import column_norms

FAINT = 1e-7  # its square is lost in the rounding of a sum


def without_faint_rows(weighted: Floats, unweighted: Floats, least_length: float) -> Floats:
    """`weighted`, made exactly collinear where only rows of negligible weight keep it from being so.

    Such rows cannot change the loss, and a fit that followed them would drown in rounding. A column of `unweighted`
    had at least `least_length` before anything was partialled out of it.
    """
    left, values, axes = np.linalg.svd(weighted, full_matrices=False)
    moves = axes * (np.abs(axes) > 1e-13)  # a column that only faint rows have would blow up the axes' rounding
    apart = column_norms(unweighted @ moves.T) / (np.abs(moves) @ np.maximum(column_norms(unweighted), least_length))
    cleared: Floats = left * np.where((values < FAINT) & (apart > 1e4 * values), 0.0, values) @ axes
    return cleared


def independent(scaled: Floats) -> tuple[Ints, Ints]:
    """A largest independent choice of columns, and all that take part in a dependence."""
    count = scaled.shape[1]
    if count == 0 or np.linalg.svd(scaled, compute_uv=False)[-1] > (
        tolerance := 32 * sys.float_info.epsilon * math.sqrt(count)
    ):
        return np.arange(count), np.arange(0)
    _, values, axes = np.linalg.svd(scaled)
    rank = int((values > tolerance).sum())
    null = axes[rank:]
    # A column is tangled if the rank survives its removal: its share of the null space is above the noise.
    doubt = tolerance * np.linalg.norm(axes[:rank] / values[:rank, None], axis=0)
    tangled = np.linalg.norm(null, axis=0) > doubt
    # Either way the later of equally good columns is left out. The shorter list is the quicker to find.
    needed = _pivots(axes[:rank]) if 2 * rank < count else ~_pivots(null[:, ::-1])[::-1]
    return np.flatnonzero(needed), np.flatnonzero(tangled | ~needed)


def null_blends(scaled: Floats, needed: Ints) -> Floats:
    """Two random blends of the moves that change no prediction, each of a length near 1 or else zero."""
    blends = 1 + noise(2 * scaled.shape[1]).reshape(2, -1)
    blends[:, needed] = 0
    if blends.any():
        blends[:, needed] = -np.linalg.lstsq(scaled[:, needed], scaled @ blends.T, rcond=0)[0].T
    return blends / max(np.abs(blends).max(initial=0), 1)


def _pivots(rows: Floats) -> NDArray[np.bool_]:
    """As many independent columns as there are rows, each the first that is nearly as long as any."""
    chosen = np.zeros(rows.shape[1], bool)
    for _ in range(len(rows)):
        lengths = np.linalg.norm(rows, axis=0) * ~chosen
        column = np.argmax(lengths >= 0.1 * lengths.max())
        chosen[column], direction = True, rows[:, column] / lengths[column]
        rows = rows - np.outer(direction, direction @ rows)
    return chosen
