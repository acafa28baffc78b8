"""Finds the few rows that hold nearly all of a feature's variation, such as a distance in metres among kilometres.

A fit passes through such a row, so it owns the weight and yet has no miss to show for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.block import STRIP, Block, Floats, Ints
from ..engine.scan import Operation, add
from ..losses import Loss
from ..solvers.problem import Problem

FEWEST_ROWS = 50
MOST_ROWS = 10
_NEARLY_ALL = 0.9
_FAR = 10  # times as far from the middle as the farthest ordinary row
_FAR_FROM_SPARSE = 100  # as far as any other, where most rows have one value


class Dominant(NamedTuple):
    rows: Ints  # ids, the farthest first
    values: Floats
    low: float  # the range of the other rows
    high: float

    def conditions(self, name: str) -> tuple[str, ...]:
        """For `where`, to leave the rows out."""
        below, above = self.values[self.values < self.low], self.values[self.values > self.high]
        lower = [f"{name}>{_between(below.max(), self.low)}"] if len(below) else []
        return (*lower, *([f"{name}<{_between(self.high, above.min())}"] if len(above) else []))


class _Ends(NamedTuple):
    """The lowest and the highest values of each column, in order, a column to a row."""

    values: Floats
    ids: Ints


def find_dominant(problem: Problem, loss: Loss) -> dict[str, Dominant]:
    """By a free number, or the number of some slopes. As a rule, the fit's figures clear a number with no pass."""
    schema = problem.orders.schema
    if problem.orders.tally.rows < FEWEST_ROWS:
        return {}
    is_weighted = loss.is_mean and schema.sample_weight is not None
    of_numbers = _search(problem, _suspects(problem, is_weighted), is_weighted)
    found = {schema.numbers[column]: each for column, each in of_numbers.items()}
    for column, (name, slots) in enumerate(schema.level_slots.items() if schema.scaled else ()):
        if name in schema.scaled and np.diff(problem.free.searchsorted([slots.start, slots.stop])):
            for each in _search(problem, np.array([column]), is_weighted, len(slots)).values():
                found.setdefault(":".join(schema.term(name).numbers), each)
    return found


def _search(problem: Problem, columns: Ints, is_weighted: bool, levels: int = 0) -> dict[int, Dominant]:
    """Among columns of numbers, or of scales if there are `levels`. A row need only outweigh its own level's share."""

    def scan(summarise: Callable[[Block], Any], merge: Any, cost: float) -> Any:
        summarise = partial(_of_scales, summarise) if levels else summarise
        operation = Operation(summarise, merge, cost * len(columns), most_rows=STRIP + (1 << 21) // len(columns))
        return problem.orders.scan([operation], problem.threads)[0]

    if not len(columns):
        return {}
    lanes = np.sort(scan(partial(_lanes, columns), np.maximum, 30))
    # The range of all the rows, and one that is no wider than what ten rows at either end leave.
    whole, inner = lanes[..., -1].sum(axis=0), lanes[..., -MOST_ROWS - 1].sum(axis=0)
    if not len(columns := columns[whole / _FAR > inner / 2]):
        return {}
    values, ids = scan(partial(_ends, columns), _merge, 200)
    middles = values[:, MOST_ROWS] / 2 + values[:, MOST_ROWS + 1] / 2
    distances = np.abs(values - middles[:, None])
    ranked = -np.sort(-distances, axis=1)[:, : MOST_ROWS + 1]
    # The farthest ordinary row is the eleventh or, if that lies in the middle, the last that does not.
    is_far = ranked / _FAR > ranked.min(axis=1, keepdims=True, where=ranked > 0, initial=np.inf)
    found = {}
    for at in np.flatnonzero(is_far[:, 0]).tolist():
        count = int(is_far[at].sum())
        order, reach = np.argsort(-distances[at], kind="stable"), ranked[at, count]
        summarise = partial(_squares, int(columns[at]), values[at, MOST_ROWS : MOST_ROWS + 2], reach, is_weighted)
        weight, total, squares, of_far, *at_ends = scan(summarise, add, 200)
        holds_nearly_all = of_far * (1 - _NEARLY_ALL) > _NEARLY_ALL * (squares - total * total / weight) / (levels or 1)
        is_sparse = max(at_ends) > 0.75 * problem.orders.tally.rows
        if holds_nearly_all and (not is_sparse or ranked[at, 0] / _FAR_FROM_SPARSE > reach):
            far, others = order[:count], values[at, order[count:]]
            found[int(columns[at])] = Dominant(ids[at, far], values[at, far], others.min(), others.max())
    return found


def _suspects(problem: Problem, is_weighted: bool) -> Ints:
    """The free numbers whose largest value could be such a row."""
    first, last, bounds = problem.orders.schema.levels, problem.orders.schema.width - 1, problem.orders.tally.bounds
    slots = problem.free[(problem.free >= first) & (problem.free < last)]
    sizes, heaviest = problem.sizes[slots], bounds[-1] if is_weighted else 1.0
    # A row of the basis is as long as one over what the other columns leave of this one, which is below its spread.
    with np.errstate(all="ignore"):
        farthest = np.square(problem.basis.dense[slots] * (bounds[slots] + sizes)[:, None]).sum(axis=1)
    is_clear = (farthest > 0) & (MOST_ROWS * heaviest * farthest < _NEARLY_ALL * problem.total_weight)
    return slots[~is_clear] - first


def _of_scales(summarise: Callable[[Block], Any], block: Block) -> Any:
    """The scales take the place of the numbers, before the row weights."""
    assert block.codes is not None
    strips = np.concatenate([block.codes.scales, block.strips[:, -1:]], axis=1)
    return summarise(Block(strips, block.rows, block.weighted, block.ids))


def _lanes(columns: Ints, block: Block) -> Floats:
    """For each column and each place in a strip: half its highest value, and half its lowest, negated."""
    whole, rest = divmod(block.rows, STRIP)
    strips = block.strips[:, columns[0] : columns[-1] + 1]
    lanes = np.array([strips[:whole].max(axis=0, initial=-np.inf), -strips[:whole].min(axis=0, initial=np.inf)])
    if rest:
        np.maximum(lanes[..., :rest], [strips[-1, :, :rest], -strips[-1, :, :rest]], out=lanes[..., :rest])
    return lanes[:, columns - columns[0]] / 2


def _ends(columns: Ints, block: Block) -> _Ends:
    values = block.strips[:, columns].transpose(1, 0, 2).reshape(len(columns), -1)[:, : block.rows]
    places = _outermost(values)
    return _Ends(np.take_along_axis(values, places, axis=1), block.ids_of(places))


def _merge(a: _Ends, b: _Ends) -> _Ends:
    values, ids = np.hstack([a.values, b.values]), np.hstack([a.ids, b.ids])
    places = _outermost(values)
    return _Ends(np.take_along_axis(values, places, axis=1), np.take_along_axis(ids, places, axis=1))


def _outermost(values: Floats) -> Ints:
    count = MOST_ROWS + 1
    places = values.argsort(axis=1)
    return places if values.shape[1] <= 2 * count else np.hstack([places[:, :count], places[:, -count:]])


def _squares(column: int, ends: Floats, reach: float, is_weighted: bool, block: Block) -> Floats:
    """In units of `reach`. Of the rows within it: their weight, sum and squares. Then the others' squares, and how
    many rows equal each of the `ends`, the eleventh values from either side.
    """
    with np.errstate(over="ignore"):
        values = block.column(column)
        distances = values - (ends[0] / 2 + ends[1] / 2)
        is_within, distances = np.abs(distances) <= reach, distances / reach
        weights = block.row_weights() if is_weighted else np.ones(block.rows)
        squares = np.square(distances)
        sums = [each[is_within].sum() for each in (weights, weights * distances, weights * squares)]
        return np.array([*sums, (weights * squares)[~is_within].sum(), *(values == ends[:, None]).sum(axis=1)])


def _between(low: float, high: float) -> str:
    """A round number between the two, from the half of the gap that is nearer to zero."""
    inner, gap = min(low, high, key=abs), high / 2 - low / 2
    unit = 10.0 ** math.floor(math.log10(min(gap / 2, 10 * abs(inner) or 1)))
    edge = (math.floor(inner / unit + 1.25) if inner == low else math.ceil(inner / unit - 1.25)) * unit
    return f"{edge:.15g}" if low < float(f"{edge:.15g}") < high else repr(float(low + gap))
