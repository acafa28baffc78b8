"""Standard errors by the sandwich formula: the spread of the rows' slopes, between two inverses of the curvature."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..data.groups import Grouping
from ..data.schema import Schema, stand_in
from ..engine.block import STRIP, Block, Floats, Ints
from ..engine.scan import Operation
from ..losses import Loss
from ..solvers.basis import Basis
from ..solvers.levels import Pattern, gram_cost
from ..solvers.problem import Problem
from ..solvers.scaling import Scaling
from .bread import Blocks, Bread
from .derivatives import Derivatives, derivatives, find_windows

MOST_VALUES = 1 << 25  # in the table of clusters by weights, or of one category's levels by the other weights
FEWEST_ROWS = 10
FEWEST_CLUSTERS = 5
_FEWEST_BEARING = 3  # rows, in effect, that tell a number from the other columns
_FEWEST_CURVED = 4  # rows that lie near a kink or in a bend
_FEWEST_BEYOND = 4  # rows to be expected on the rarer side of a kink

UNDETERMINED = "not determined"
FEW_ROWS = "too few orders to tell"
FEW_CLUSTERS = "too few clusters to tell"
FLAT = "too few orders lie where the loss bends"


class Errors(NamedTuple):
    values: Floats  # by slot
    reasons: dict[str, Ints]  # the free slots that have no honest error, by cause
    freedom: Ints  # by slot: the degrees of freedom of its error
    clusters: int | None


class _Chart(NamedTuple):
    """Rewrites rows in z, as a `Basis` does, which cannot be sent to a worker."""

    matrix: Floats
    pattern: Pattern | None
    scaling: Scaling
    apart: Floats  # from the dense columns in z to what the other columns leave of each number

    @classmethod
    def of(cls, basis: Basis, first_number: int) -> _Chart:
        matrix = np.pad(np.insert(basis.dense.T, -1, 0, axis=1), ((0, 1), (0, 0)))  # the target is left at zero
        rows = basis.dense[first_number:-1]
        apart = np.pad(rows / np.abs(rows).max(axis=1, keepdims=True, initial=1e-300), ((0, 0), (0, 1)))
        scaling = basis.levels.scaling if basis.levels else Scaling()
        return cls(np.ascontiguousarray(matrix), basis.pattern, scaling, np.ascontiguousarray(apart))

    def bearing(self, charted: Block, masses: Floats) -> Floats:
        """For each number, the second and fourth powers of its rows' influence on its weight, summed."""
        if not len(self.apart):
            return np.zeros((2, 0))
        strips = charted._replace(codes=None).project(self.apart).strips[:, : len(self.apart)]
        squares = np.square(strips * charted.padded(masses).reshape(-1, 1, STRIP))
        return np.array([np.einsum("sci->c", squares), np.einsum("sci,sci->c", squares, squares)])

    def rows(self, block: Block) -> Block:
        return self.scaling.rows(block.project(self.matrix, keeps_codes=self.pattern is not None))


class _Clusters(NamedTuple):
    """A row for each cluster that has been met."""

    ids: Ints
    sums: Floats  # of the slopes times each column in z, and then of the rows' weights
    has_column: NDArray[np.bool_]  # by slot: whether a row of it is marked there


class _Sums(NamedTuple):
    curvature: Floats
    support: Floats  # by slot, over the rows that are marked there: their count, weight, squared weight, curved count
    bearing: Floats
    squares: Floats | None
    clusters: _Clusters | None


def check_size(schema: Schema, cluster: Grouping | None) -> None:
    largest = len(next(iter(schema.level_slots.values()), ()))
    if largest * (schema.width - largest) > MOST_VALUES:
        raise ValueError(
            f"intervals for {largest:,} levels beside {schema.width - largest:,} other weights are over the limit of "
            f"{MOST_VALUES:,} pairs: group the rare levels"
        )
    if cluster and cluster.count * schema.width > MOST_VALUES:
        raise ValueError(
            f"{cluster.count:,} clusters by {schema.width:,} weights are over the limit of {MOST_VALUES:,} pairs: "
            "use larger clusters"
        )


def standard_errors(problem: Problem, loss: Loss, weights: Floats, value: float, cluster: Grouping | None) -> Errors:
    """At the minimum `weights`, where the loss is `value`. Under MSE these are HC1's, or its clustered ones."""
    orders, basis = problem.orders, problem.basis
    rows, dense = orders.tally.rows, basis.dense.shape[1]
    windows = find_windows(problem, loss, weights)
    # In this unit the slopes' squares stay in range.
    unit = (2 * value if loss.root else loss.steepness(value / orders.mean_reweighting)) or 1.0
    of_rows = partial(derivatives, loss, weights, unit, windows, basis.metric if windows else None, rows)
    length = kernel.active.gram_length(basis.pattern, dense)
    cost = 400 + 2 * problem.leverage_cost + 2 * dense * dense + 2 * gram_cost(len(orders.schema.categories), dense)
    fewest = 256 + length // 4
    usual = _usual_values(problem)
    summarise = partial(
        _add_up, of_rows, _Chart.of(basis, orders.schema.levels), usual, cluster, rows / problem.total_weight
    )
    sums: _Sums = orders.scan([Operation(summarise, _merge, cost, fewest, max(fewest, 1 << 14))], problem.threads)[0]

    curvature = Blocks.of(sums.curvature, basis)
    steepest = float(np.append(curvature.diagonal, curvature.rest.diagonal()).max(initial=0)) or 1.0
    bread = Bread(problem, Blocks(*(each / steepest for each in curvature)))
    spare = rows - basis.rank
    if sums.clusters is None:
        assert sums.squares is not None
        freedom, variances = spare, bread.variances(Blocks.of(sums.squares, basis)) * (rows / max(spare, 1))
    else:
        slopes, masses = sums.clusters.sums[:, :-1], sums.clusters.sums[:, -1:]
        slopes -= masses / masses.sum() * slopes.sum(axis=0)  # rows on a kink leave the total a little off zero
        freedom = len(masses) - 1
        variances = bread.clustered_variances(slopes) * (len(masses) / max(freedom, 1) * (rows - 1) / max(spare, 1))
    errors = np.sqrt(variances) * (unit / steepest) / bread.sizes
    beyond = max((min(each.above, 1 - each.above) for each in windows if each), default=0.5)
    fewest_rows = np.inf if spare <= 0 else FEWEST_ROWS if loss.is_curved else max(FEWEST_ROWS, _FEWEST_BEYOND / beyond)
    # An error that rests on few rows, few clusters or a thin density is itself uncertain.
    limits = [np.full(len(errors), freedom), _bearing_rows(problem, sums)]
    limits += [sums.support[-1]] * bool(windows) + ([sums.clusters.has_column.sum(axis=0) - 1] if sums.clusters else [])
    count = None if sums.clusters is None else len(sums.clusters.ids)
    freedoms = np.min(limits, axis=0).clip(1).astype(np.int64)
    return Errors(errors, _reasons(problem, loss, sums, fewest_rows, usual), freedoms, count)


def _add_up(
    of_rows: Callable[[Block], Derivatives],
    chart: _Chart,
    usual: Floats,
    cluster: Grouping | None,
    scale: float,
    block: Block,
) -> _Sums:
    dense, masses = len(chart.matrix) - 1, block.row_weights() * scale
    slopes, squares, curvatures = of_rows(block)
    charted, marks = chart.rows(block), _marks(block, usual)

    def gram(factors: Floats) -> Floats:
        return kernel.active.gram(charted, chart.pattern, dense, block.padded(factors))

    def by_column(factors: Any) -> Floats:
        return kernel.active.column_sums(marks, block.padded(factors), False)

    counts = by_column(1.0)
    by_weight = [by_column(masses), by_column(masses * masses)] if block.weighted else [counts, counts]
    support = np.array([counts, *by_weight, by_column(curvatures > 0)])
    common = gram(masses * curvatures), support, chart.bearing(charted, masses)
    if cluster is None:
        return _Sums(*common, gram(masses * masses * squares), None)
    return _Sums(*common, None, _by_cluster(cluster.codes(block), charted, marks, masses * slopes, masses))


def _usual_values(problem: Problem) -> Floats:
    """Of each stored column. Beside a free intercept, a number's weight rests on the rows that have another value."""
    schema = problem.orders.schema
    usual = np.zeros(len(schema.columns))
    if schema.numbers and schema.width - 1 in problem.free[-1:]:
        rows = np.sort(problem.orders.sample(256).to_rows()[:, : len(schema.numbers)], axis=0)
        usual[: len(schema.numbers)] = rows[len(rows) // 2]
    return usual


def _marks(block: Block, usual: Floats) -> Block:
    """With 1 for each value that is not its column's usual one, and for each scale that is not zero."""
    marks = block._replace(strips=(block.strips != usual[:, None]).astype(np.float64))
    scales = block.codes and block.codes.scales
    return marks if scales is None else marks.with_scales((scales != 0).astype(np.float64))


def _by_cluster(codes: NDArray[Any], charted: Block, marks: Block, slopes: Floats, masses: Floats) -> _Clusters:
    is_met = np.bincount(codes) > 0
    places, count = (is_met.cumsum() - 1).take(codes), int(is_met.sum())

    def sums(block: Block, factors: Floats, last: Floats) -> Floats:
        (levels, scales), width = block.code_rows(), block.levels
        cells = (places[:, None] * width + levels).ravel()
        of_levels = np.bincount(cells, (scales * factors[:, None]).ravel(), count * width).reshape(count, width)
        columns = [*(block.column(at) * factors for at in range(block.features)), last]
        return np.column_stack([of_levels, *(np.bincount(places, each, count) for each in columns)])

    return _Clusters(np.flatnonzero(is_met), sums(charted, slopes, masses), sums(marks, masses, masses) > 0)


def _merge(a: _Sums, b: _Sums) -> _Sums:
    squares = None if a.squares is None or b.squares is None else a.squares + b.squares
    clusters = _joined(a.clusters, b.clusters) if a.clusters and b.clusters else None
    return _Sums(a.curvature + b.curvature, a.support + b.support, a.bearing + b.bearing, squares, clusters)


def _joined(a: _Clusters, b: _Clusters) -> _Clusters:
    ids = np.union1d(a.ids, b.ids)
    both = _Clusters(ids, np.zeros((len(ids), a.sums.shape[1])), np.zeros((len(ids), a.has_column.shape[1]), bool))
    for each in (a, b):
        both.sums[places := ids.searchsorted(each.ids)] += each.sums
        both.has_column[places] |= each.has_column
    return both


def _bearing_rows(problem: Problem, sums: _Sums) -> Floats:
    """By slot: how many rows, in effect, the weight rests on (Satterthwaite). A level rests on its own."""
    _, masses, squares, _ = sums.support
    rows, (second, fourth) = masses * masses / np.maximum(squares, 1e-300), sums.bearing
    rows[problem.orders.schema.levels : -1] = second * second / np.maximum(fourth, 1e-300)
    return np.asarray(rows * (1 + 1e-9))


def _reasons(problem: Problem, loss: Loss, sums: _Sums, fewest_rows: float, usual: Floats) -> dict[str, Ints]:
    schema, rows = problem.orders.schema, problem.orders.tally.rows
    counts, masses, squares, curved = sums.support
    effective = masses * masses / np.maximum(squares, 1e-300)  # Kish's count of rows
    # How well each slot is supported: below 1 is too little.
    support = {
        FEW_ROWS: np.where(2 * counts >= rows, np.maximum(effective, FEWEST_ROWS), effective * (1 + 1e-9)) / fewest_rows
    }
    least_bearing = min(_FEWEST_BEARING, rows / 10)
    support[FEW_ROWS] = np.minimum(support[FEW_ROWS], _bearing_rows(problem, sums) / least_bearing)
    if sums.clusters:
        fewest = min(FEWEST_CLUSTERS, max(len(sums.clusters.ids), 2))
        support[FEW_CLUSTERS] = sums.clusters.has_column.sum(axis=0) / fewest
    if not loss.is_squares:
        support[FLAT] = curved / _FEWEST_CURVED
    is_free = np.isin(np.arange(schema.width), problem.free)
    reasons = {UNDETERMINED: np.isin(np.arange(schema.width), problem.undetermined)}
    reasons |= {cause: each < 1 for cause, each in support.items()}
    numbers = slice(schema.levels, schema.width - 1)
    for cause in support:  # the intercept lies where such a number is zero
        reasons[cause][-1] |= (reasons[cause] & is_free & ~reasons[UNDETERMINED])[numbers] @ (
            usual[: len(schema.numbers)] != 0
        )
    for name, levels in schema.level_slots.items():
        slots = slice(levels.start, levels.stop)
        base = stand_in(schema.term(name), map(schema.term, schema.features), schema.intercept)
        if (
            base is not None
            and is_free[schema.slot(base)]
            and any(each[slots][~is_free[slots]].sum() < 1 for each in support.values())
        ):
            cause = f"too little is known of the baseline of {name}, so list a commoner level first"
            reasons[cause] = np.isin(np.arange(schema.width), [*levels, schema.slot(base)])
    found = {}
    for cause, is_lacking in reasons.items():
        if len(slots_lacking := np.flatnonzero(is_lacking & is_free)):
            found[cause], is_free[slots_lacking] = slots_lacking, False
    return found
