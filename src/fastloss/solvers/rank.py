"""Which columns a fit needs. Each function takes a factor whose columns have length 1."""

from __future__ import annotations

import math
import sys

import numpy as np
from numpy.typing import NDArray

from ..engine.block import Floats, Ints
from ..scoring.factor import column_norms

FAINT = 1e-7  # its square is lost in the rounding of a sum


def without_faint_rows(weighted: Floats, unweighted: Floats) -> Floats:
    """`weighted`, made exactly collinear where only rows of negligible weight keep it from being so.

    Such rows cannot change the loss, and a fit that followed them would drown in rounding.
    """
    left, values, axes = np.linalg.svd(weighted, full_matrices=False)
    apart = column_norms(unweighted @ axes.T) / (np.abs(axes) @ column_norms(unweighted))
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
    noise = tolerance * np.linalg.norm(axes[:rank] / values[:rank, None], axis=0)
    tangled = np.linalg.norm(null, axis=0) > noise
    # Either way the later of equally good columns is left out. The shorter list is the quicker to find.
    needed = _pivots(axes[:rank]) if 2 * rank < count else ~_pivots(null[:, ::-1])[::-1]
    return np.flatnonzero(needed), np.flatnonzero(tangled | ~needed)


def _pivots(rows: Floats) -> NDArray[np.bool_]:
    """As many independent columns as there are rows, each the first that is nearly as long as any."""
    chosen = np.zeros(rows.shape[1], bool)
    for _ in range(len(rows)):
        lengths = np.linalg.norm(rows, axis=0) * ~chosen
        column = np.argmax(lengths >= 0.1 * lengths.max())
        chosen[column], direction = True, rows[:, column] / lengths[column]
        rows = rows - np.outer(direction, direction @ rows)
    return chosen
