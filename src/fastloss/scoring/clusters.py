"""Standard errors that allow for rows being alike: those of one cluster, or else those that stand close together.

A pass sorts a block so that each cell, the rows of one group in one cluster, is a run, and adds up each run.
Without clusters, the cells are consecutive pieces of a group's rows. Summaries merge in the input's order, so
the pieces can be joined into equal stretches at the end, when the rows have been counted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import kernel
from ..data.groups import Grouping
from ..engine.block import Block, Floats, Ints

STRETCHES = 20
FEWEST_FOR_STRETCHES = 400  # rows
_MOST_UNJOINED = 1 << 15  # cells
_SHORTEST_PIECE = 4  # rows, within groups; a stretch has at least 20
_SHORTEST_RUN = 16  # rows, on average; where clusters change more often, sorting pays


class Cells(NamedTuple):
    keys: Ints  # the group times the clustering's `span`, plus the cluster
    rows: Ints
    sums: Floats  # a column for each cell: its weight, and then weighted sums


class Sorted(NamedTuple):
    block: Block
    group_ends: Ints  # for every group, also those with no rows here
    cell_ends: Ints
    keys: Ints

    def cells(self, sums: Floats) -> Cells:
        return Cells(self.keys, run_lengths(self.cell_ends), sums)


def run_lengths(ends: Ints) -> Ints:
    lengths = ends.copy()
    lengths[1:] -= ends[:-1]
    return lengths


class Clustering(NamedTuple):
    """The errors are worked out within each group of `by`, or over all rows."""

    by: Grouping | None
    cluster: Grouping | None

    @property
    def groups(self) -> int:
        return self.by.count if self.by else 1

    @property
    def span(self) -> int:
        """The most cells that a group needs."""
        return self.cluster.count if self.cluster else STRETCHES * max(2, min(32, 1200 // self.groups))

    def sorted(self, block: Block) -> Sorted:
        order, group_ends = None, np.array([block.rows])
        if self.cluster:
            clusters = self.cluster.codes(block)
            if np.count_nonzero(clusters[1:] != clusters[:-1]) * _SHORTEST_RUN > block.rows:
                order = kernel.active.sort_by_code(clusters, self.cluster.count, None)[0]
        if self.by:
            order, group_ends = kernel.active.sort_by_code(self.by.codes(block), self.by.count, order)
        if order is not None:
            block = block.take(order)
        if not self.cluster:
            return Sorted(block, group_ends, *self._pieces(group_ends))
        clusters = clusters if order is None else clusters[order]
        is_last = np.append(clusters[1:] != clusters[:-1], True)
        is_last[group_ends - 1] = True
        lasts = np.flatnonzero(is_last)
        return Sorted(
            block, group_ends, lasts + 1, group_ends.searchsorted(lasts, "right") * self.span + clusters[lasts]
        )

    def _pieces(self, group_ends: Ints) -> tuple[Ints, Ints]:
        sizes = run_lengths(group_ends)
        counts = np.minimum(-(-sizes // _SHORTEST_PIECE) if self.by else sizes, self.span)
        groups = np.arange(len(sizes)).repeat(counts)
        to_come = counts.cumsum()[groups] - np.arange(1, len(groups) + 1)
        return group_ends[groups] - to_come * sizes[groups] // counts[groups], groups * self.span

    def merge(self, a: Cells, b: Cells) -> Cells:
        both = Cells(*(np.concatenate(pair, axis=-1) for pair in zip(a, b, strict=True)))
        most = max(_MOST_UNJOINED, min(2 * self.groups * self.span, _MOST_UNJOINED << 5))  # joining must shrink them
        return both if len(both.keys) <= most else self._joined(both, self.span)

    def _joined(self, cells: Cells, stretches: int) -> Cells:
        """One cell for each group's cluster or, without clusters, for each of its `stretches`."""
        keys, rows, sums = cells
        if self.by or self.cluster:
            order = keys.argsort(kind="stable")
            keys, rows, sums = keys[order], rows[order], sums.take(order, axis=1)
        targets = keys
        if not self.cluster:
            groups = keys // self.span
            sizes = np.bincount(groups, rows)
            middles = rows.cumsum() - rows / 2 - (sizes.cumsum() - sizes)[groups]
            targets = keys + (middles * stretches / sizes[groups]).astype(np.int64)
        starts = _starts(targets)
        places = np.arange(len(starts)).repeat(np.diff(starts, append=len(keys)))
        # This is quicker than `reduceat` on short runs.
        joined: Floats = np.array([np.bincount(places, each) for each in (rows, *sums)])
        return Cells(keys[starts], joined[0].astype(np.int64), joined[1:])

    def errors(self, cells: Cells) -> tuple[Floats, Ints]:
        """For each group that has rows: the standard error of each weighted mean, and how many clusters it has."""
        keys, _, sums = self._joined(cells, STRETCHES)
        starts = _starts(keys // self.span)
        counts, totals = np.diff(starts, append=len(keys)), np.add.reduceat(sums, starts, axis=1)
        deviations = sums[1:] - (totals[1:] / totals[0]).repeat(counts, axis=1) * sums[0]
        norms = np.hypot.reduceat(np.abs(deviations), starts, axis=1)  # squares could leave the range
        return corrected((norms / totals[0]).T, counts), counts


def corrected(norms: Floats, counts: Ints) -> Floats:
    """Standard errors from norms of deviations, a row for each count of independent units. One unit tells nothing."""
    return np.where(counts[:, None] > 1, norms * np.sqrt(counts / np.maximum(counts - 1, 1))[:, None], np.inf)


def _starts(keys: Ints) -> Ints:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
