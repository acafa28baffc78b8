"""Two sets on the same rows, overall or by group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.groups import Grouping
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.sampling import spread_rows
from ..engine.scan import Operation, add
from ..losses import Loss
from .by_group import check_sums, with_roots
from .clusters import Cells, Clustering, corrected, run_lengths

_SORTING_COST = 100


class PairedSums(NamedTuple):
    """As in csrc/compare.pxi, for every group."""

    rows: Ints
    counts: Floats
    paired: Floats
    cells: Cells


class Paired(NamedTuple):
    """An entry for each group that has rows. Differences and errors have a column for each loss."""

    codes: Ints
    rows: Ints
    wins: Ints
    bias: Floats
    losses: Floats  # by group, loss and side
    difference: Floats
    row_errors: Floats
    cluster_errors: Floats  # by stretch, if there are no clusters
    clusters: Ints


def paired_operation(orders: Orders, sets: Floats, losses: Sequence[Loss], clustering: Clustering) -> Operation:
    cost = 8 * orders.schema.terms + 30 * len(losses) + _SORTING_COST * any(clustering)
    fewest = 256 + 4 * sum(each.count for each in clustering if each)
    summarise, merge = partial(_sums, sets, losses, clustering), partial(_merge, losses, clustering)
    return Operation(summarise, merge, cost, fewest, max(fewest, 1 << 18))


def _sums(sets: Floats, losses: Sequence[Loss], clustering: Clustering, block: Block) -> PairedSums:
    runs = clustering.sorted(block)
    counts, paired, by_cell = kernel.active.compare(runs.block, sets, losses, runs.group_ends, runs.cell_ends)
    return PairedSums(run_lengths(runs.group_ends), counts, paired, runs.cells(by_cell))


def _merge(losses: Sequence[Loss], clustering: Clustering, a: PairedSums, b: PairedSums) -> PairedSums:
    paired = a.paired.copy()
    kernel.active.pool(paired, b.paired, losses)
    return PairedSums(a.rows + b.rows, add(a.counts, b.counts), paired, clustering.merge(a.cells, b.cells))


def paired_means(orders: Orders, losses: Sequence[Loss], clustering: Clustering, sums: PairedSums) -> Paired:
    """The errors of a root are those of the mean under it, and those of `max` mean nothing."""
    codes = np.flatnonzero(sums.rows)
    rows, counts, paired = sums.rows[codes], sums.counts[codes], sums.paired[codes]
    check_sums(orders, counts, dict(zip(losses, paired.swapaxes(0, 1), strict=True)))
    weight = counts[:, :1]
    means = {loss: paired[:, at, :2] / (weight if loss.is_mean else 1) for at, loss in enumerate(losses)}
    scores = np.stack(list(with_roots(means).values()), axis=1)
    total, squared_weight, centre, spread = paired.transpose(2, 0, 1)[2:]
    is_plain = [loss.is_mean and not loss.root for loss in losses]
    difference = np.where(is_plain, total / weight, scores[..., 0] - scores[..., 1])
    # The norm of weight * (difference - its mean). With equal weights this gives s / sqrt(n).
    norms = np.hypot(spread, np.sqrt(squared_weight) * (centre - total / weight))
    errors = corrected(norms / weight, rows), *clustering.errors(sums.cells)
    return Paired(codes, rows, counts[:, 1:3].astype(np.int64), counts[:, 3:] / weight, scores, difference, *errors)


def sampled_misses(orders: Orders, sets: Floats, rate: float, by: Grouping | None, code: int) -> tuple[Floats, Floats]:
    """Each set's misses on about this share of the rows, or of those in one group; and these rows' weights."""
    found = np.hstack(orders.scan([Operation(partial(_sample, sets, rate, by, code), list.__add__, 20)], None)[0])
    return found[:-1], found[-1]


def _sample(sets: Floats, rate: float, by: Grouping | None, code: int, block: Block) -> list[Floats]:
    rows = np.flatnonzero(by.codes(block) == code) if by else np.arange(block.rows)
    if len(rows) == 0:
        return []
    sample = block.take(rows[spread_rows(len(rows), math.ceil(rate * len(rows)))])
    weights = sample.row_weights() * (len(rows) / sample.rows)
    return [np.stack([*(kernel.active.misses(sample, each)[0] for each in sets), weights])]
