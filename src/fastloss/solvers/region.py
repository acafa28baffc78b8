"""The box in which `kinked` looks for the solution: the unit cube in the coordinates of some basis."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import Block, Floats
from ..scoring.factor import triangulate
from .problem import Problem, chart


def share_to_keep(rows: int, unknowns: int) -> float:
    """The share of rows that lie within about three standard errors of a plane fitted to `rows` of them."""
    return min(1.0, 4 * math.sqrt(unknowns / rows))


def sample_basis(problem: Problem, rehearsal: Problem) -> Floats:
    """Coordinates in which a sample's error is alike in every direction.

    They are the sample's own, with a little of the whole table for the directions that it missed.
    """
    columns = problem.columns
    both = np.vstack([rehearsal.design[:, columns], 1e-3 * problem.design[:, columns]])
    return problem.basis_from(triangulate(both / problem.sizes[columns]))


def box_keeping(share: float, rows: Block, jitter: Floats, origin: Floats, basis: Floats) -> Floats:
    """`basis`, rescaled so that about `share` of the rows would not fold around `origin`.

    Where many rows tie, the box is as thin as the jitter in the directions that would move them, and
    the other directions are sized by the other rows.
    """
    count = basis.shape[1]
    chosen = np.arange(0, rows.rows, max(1, int(rows.rows * share) // (150 + 10 * count)))
    rows = rows.take(chosen)
    misses, roundings = kernel.active.misses(rows, origin)
    misses, floor = np.abs(misses + jitter[chosen]), float(np.sort(roundings)[len(roundings) // 2]) / 8
    rates = rows.project(chart(origin, basis)).to_rows()[:, :count]
    sizes = np.abs(rates).sum(axis=1)
    misses = np.maximum(misses, floor)
    widest = float(np.sort(misses / np.maximum(sizes, 1e-9 * sizes.max() + 1e-300))[len(misses) * 3 // 4])

    sides, axes, reaches = [], np.eye(count), sizes
    while axes.shape[1] and (moved := reaches > 1e-6 * sizes).any():
        rates, misses, sizes, reaches = rates[moved], misses[moved], sizes[moved], reaches[moved]
        widths = misses / reaches
        nearest = np.argsort(widths)[: max(int(share * len(widths)), 8 * axes.shape[1])]
        directions = rates[nearest] / reaches[nearest, None]
        turn, rank, lone = _span(directions)
        if lone.any():  # such rows only pin the plane, and say nothing of how close the others lie
            sizes[nearest[lone]] = math.inf
            turn, rank, _ = _span(directions[~lone])
        sides.append(axes @ turn[:rank].T * widths[nearest[-1]])
        axes, rates = axes @ turn[rank:].T, rates @ turn[rank:].T
        reaches = np.abs(rates).sum(axis=1)
    return basis @ np.hstack([*sides, axes * widest])


def _span(rows: Floats) -> tuple[Floats, int, NDArray[np.bool_]]:
    """Orthonormal directions whose first `rank` span the rows; and the rows that alone give a direction."""
    count = rows.shape[1]
    _, strengths, turn = np.linalg.svd(triangulate(np.vstack([rows, np.zeros((count, count))])))
    rank = int((strengths > 1e-7 * strengths[0]).sum())
    leverages = np.square(rows @ (turn[:rank].T / strengths[:rank])).sum(axis=1)
    return np.eye(count) if rank in (0, count) else turn, rank, leverages > 0.999


def stretched(basis: Floats, edges: Floats, factor: float) -> Floats:
    """The box, longer by `factor` along `edges`. Rows that those edges do not move stay as foldable."""
    turn = np.linalg.qr(edges, mode="complete")[0]
    turn[:, : edges.shape[1]] *= factor
    longer: Floats = basis @ turn
    return longer
