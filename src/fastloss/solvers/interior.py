"""The general solver: a primal-dual interior-point method (csrc/interior.pxi) on rows that are in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import STRIP, Block, Floats
from ..engine.sampling import noise
from ..engine.scan import ADDING_COST, THREAD_WORK, Operation, add, scan_block
from ..losses import Kind, Term
from .basis import Basis
from .levels import gram_cost

EXACT = 1e-15
_MOST_ITERATIONS = 200
_BOLD_ITERATIONS = 40  # after these, only steps that are sure to converge
_MOST_REFINEMENTS = 10
_LEAST_WEIGHT = 1e-5
_NO_WEIGHT = 1e-30
_STIFF = 1e4  # in ordinary slopes for each ordinary miss
_SLOT_COST = 150  # in each pass


class Program(NamedTuple):
    """Minimise, over the weights w = anchor + basis @ z: linear . w + z' hessian z / 2 + the rows' terms.

    `weights[k, i]` multiplies term k of row i, with zeros up to a whole strip. A kink of slopes 0 and
    infinity is the inequality miss <= knot in the rows where it has weight, so a bound on a weight is one more row.
    """

    rows: Block
    terms: Sequence[Term]
    weights: Floats
    anchor: Floats
    basis: Basis
    linear: Floats
    hessian: Floats | None = None  # laid out like a Gram matrix


class Units(NamedTuple):
    """An ordinary row's miss, slope and weight."""

    miss: float
    slope: float
    weight: float

    @classmethod
    def of(cls, terms: Sequence[Term], miss: float, weight: float) -> Units:
        slopes = (t.high - t.low if t.kind is Kind.KINK else t.size * min(miss, t.high - t.low) for t in terms)
        return cls(miss, max(slopes), weight)


def ordinary_miss(rows: Block, weights: Floats) -> float:
    """The median size of the misses that are more than rounding; 0 if there are none."""
    for block in (rows.thinned(128), rows):
        misses, roundings = kernel.active.misses(block, weights)
        sizes = np.abs(misses)
        sizes = np.sort(sizes[sizes > 64 * roundings])
        if len(sizes):
            return float(sizes[len(sizes) // 2])
    return 0.0


class Solver:
    """After `run`, `shift` leads from the anchor to the solution, and `multipliers` are weighted like the terms.

    `freedom` goes from 0, for a multiplier that is held at a bound, to 1, for one whose row is on a kink.
    """

    def __init__(
        self,
        program: Program,
        units: Units,
        mu: float,
        threads: int | None,
        is_careful: bool = False,
        proximal_c: float | None = None,
        lifts_rows: bool = True,
    ) -> None:
        self.program, self.units, self.threads, self._is_careful = program, units, threads, is_careful
        rows, count, self._pattern = program.rows, program.basis.dense.shape[1], program.basis.pattern
        self.charted = program.basis.chart(rows, program.anchor)._replace(ids=range(rows.rows))
        self.charted.strips[-1, :, (rows.rows - 1) % STRIP + 1 :] = 0
        self.blurs = rows.padded(kernel.active.misses(rows, program.anchor)[1] / 2)
        linear = program.linear @ program.basis
        # Rows that lead their levels (csrc/cholesky.pxi) cost time, and matter only beside much lighter forces.
        is_mixed = len({term.kind for term in program.terms}) > 1
        finds_leaders = self._pattern is not None and (is_careful or rows.weighted or is_mixed)
        self._method = kernel.active.InteriorPoint(
            self.charted,
            self._pattern,
            program.terms,
            program.weights,
            self.blurs,
            linear,
            program.hessian,
            *units,
            mu,
            finds_leaders,
            _least_weights(program, units) if lifts_rows else np.full(program.weights.shape[1], _NO_WEIGHT),
            _proximal_c(program, units) if proximal_c is None else proximal_c,
        )
        categories = self.charted.categories
        cost = 12 * count + 2 * ADDING_COST * categories + _SLOT_COST * len(program.terms)
        self._gram_cost = count * count + gram_cost(categories, count)
        self._weigh = self._pass(self._method.weigh, add, cost + self._gram_cost, makes_gram=True)
        self._predict = self._pass(self._method.predict, _merge_predictions, cost)
        self._measure = self._pass(self._method.measure, np.maximum, cost)
        self._iterations = 0
        for _ in range(2 if finds_leaders and rows.weighted else 1):  # the first finds heavy rows that lead
            self._method.assess(self._weigh())
        while self._method.restarts():
            self._method.assess(self._weigh())

    def _pass(
        self, summarise: Callable[[Block], Any], merge: Callable[..., Any], cost: float, makes_gram: bool = False
    ) -> Callable[[], Any]:
        block, threads = self.charted, self.threads
        # These rows stay in the cache of one core, so a second has more to make up for.
        if block.rows * cost < 4 * THREAD_WORK:
            return partial(summarise, block)
        summary = kernel.active.gram_length(self._pattern, 0) // 2 if makes_gram else 4 * block.levels
        operation = Operation(
            summarise, merge, cost, max(1024, block.rows // 8, min(summary, block.rows // 2 + STRIP)), 1 << 20
        )
        return lambda: scan_block(block, [operation], threads)[0]

    def run(self, tolerance: float, farthest: float = math.inf, is_bold: bool = True) -> bool:
        """Go on until a row's share of the gap is `tolerance` of its loss. Another call goes on from there.

        False if there seems to be no solution within `farthest` ordinary misses.
        """
        method = self._method
        while not self._has_arrived(tolerance) and method.distance() <= farthest:
            method.aim()
            method.correct(self._predict())
            self._iterations += 1
            if not method.advance(self._measure(), is_bold and self._iterations < _BOLD_ITERATIONS):
                break
            last_mu = method.mu
            method.assess(self._weigh())
            is_bold = is_bold and method.mu < 2 * last_mu  # bold steps can feed on their own errors
        self.z, self.multipliers, self.freedom = method.solution(_STIFF)
        return method.distance() <= farthest and method.infeasibility <= max(10 * tolerance, 1e-7)

    def _has_arrived(self, tolerance: float) -> bool:
        method = self._method
        goal = tolerance * method.mean_multiplier
        is_near = method.mu <= goal or method.mean_multiplier < 1e-14 / len(self.charted.strips)  # a loss of zero
        is_spent = 0 < method.mu < 1e-4 * goal or self.has_stalled
        return (is_near and method.infeasibility <= max(tolerance, min(1e5 * tolerance, 1e-10))) or is_spent

    @property
    def has_stalled(self) -> bool:
        return self._iterations >= _MOST_ITERATIONS

    @property
    def shift(self) -> Floats:
        return self.program.basis @ self.z

    @property
    def distance(self) -> float:
        """How far the solution is from the anchor, in ordinary misses."""
        return self._method.distance()

    @property
    def infeasibility(self) -> float:
        return self._method.infeasibility

    @property
    def mean_multiplier(self) -> float:
        """In ordinary slopes."""
        return self._method.mean_multiplier

    def rebalance(self) -> None:
        """Iterative refinement of the multipliers that are free to move, against the rows as they were given.

        The method works on rounded copies of the rows, so its own balance is too coarse for the certificate.
        """
        program, units = self.program, self.units
        stiffness = self.freedom * program.weights * (_STIFF * units.slope / units.miss)
        for k, (kind, knot, low, high, size) in enumerate(program.terms):
            if kind is Kind.BEND:  # clear of a bend's ends, its slopes are known exactly, and this is Newton's method
                t = self.moves(self.z) - self.charted.strips[:, self.charted.features].reshape(-1) - knot
                is_clear = np.minimum(np.abs(t - low), np.abs(t - high)) > 1e-6 * units.miss
                np.copyto(self.multipliers[k], program.weights[k] * size * t.clip(low, high), where=is_clear)
                np.copyto(stiffness[k], program.weights[k] * size * ((low < t) & (t < high)), where=is_clear)
        gram, dense = self.gram(stiffness.sum(axis=0)), self.charted.features
        hessian, is_curved = program.hessian, any(term.kind is Kind.BEND for term in program.terms)
        if hessian is not None:
            gram += hessian
        # A ridge keeps rounding from being chased along directions in which the loss is level.
        total = float(np.abs(self.multipliers).sum(where=self._moving_rows() if self._is_careful else True))
        factor = kernel.active.Cholesky(self._pattern, dense)
        factor.factorise(gram, 1e-9 * total / units.miss, 1e-15)
        last_length = math.inf
        for _ in range(_MOST_REFINEMENTS):
            imbalance = program.linear + kernel.active.column_sums(program.rows, self.multipliers.sum(axis=0), False)
            step = -imbalance @ program.basis
            if hessian is not None:
                step -= kernel.active.gram_times(self._pattern, dense, hessian, self.z)
            if (
                not (length := float(np.hypot.reduce(step * program.basis.units, initial=0))) < last_length / 2
            ):  # only rounding is left
                break
            last_length = length
            factor.solve(step)
            self.z += step * is_curved
            self.multipliers += stiffness * self.moves(step)
            if length < 1e-13 * total:
                break

    def _moving_rows(self) -> NDArray[np.bool_]:
        """The others add no rounding to the balance, however large their multipliers are."""
        units = self.program.basis.units
        moving: NDArray[np.bool_] = self.moves(units * (1 + noise(len(units)))) != 0
        return moving

    def aligned_basis(self) -> Basis:
        """The basis, turned so that the directions which the rows on kinks hold fast are among its own.

        Cholesky's method loses sight of a direction in which the loss is all but level, unless it is an axis.
        """
        basis, count = self.program.basis, self.charted.features
        factors = (self.freedom * self.program.weights).sum(axis=0)
        gram, dense = self.gram(factors), basis.dense.copy()
        corner = gram[len(gram) - count * count :].reshape(count, count)
        if basis.levels:  # each axis takes along the levels' moves that keep those rows on their kinks
            levels, factor = self.charted.levels, kernel.active.Cholesky(self._pattern, 0)
            factor.factorise(kernel.active.gram(self.charted, self._pattern, 0, factors), 1e-12 * factors.sum(), 1e-13)
            borders = kernel.active.level_sums(self.charted, factors).T[:count]
            moves = borders.copy()
            for move in moves:
                factor.solve(move)
            dense[:levels], corner = dense[:levels] - basis.levels.scaling.weights(moves).T, corner - moves @ borders.T
        return Basis(dense @ np.ascontiguousarray(np.linalg.eigh(corner)[1][:, ::-1]), basis.levels)

    def moves(self, step: Floats) -> Floats:
        """What a step in z does to each row's miss, up to a whole strip."""
        moves = np.empty((len(self.charted.strips), 1, self.charted.strips.shape[2]))
        kernel.active.project(self.charted, np.append(step, 0.0)[None], moves)
        return moves.reshape(-1)

    def gram(self, factors: Floats) -> Floats:
        """X' diag(factors) X in z, laid out as in csrc/gram.pxi."""

        def summarise(block: Block) -> Floats:
            return kernel.active.gram(block, self._pattern, block.features, factors[block.ids[0] :])

        gram: Floats = self._pass(summarise, add, self._gram_cost, makes_gram=True)()
        return gram


def _proximal_c(program: Program, units: Units) -> float:
    """Beside a row on a kink, whose stiffness grows without end, a bend's curvature would be lost in Cholesky's method.

    A proximal term on the kink's multiplier (Friedlander and Orban, 2012) bounds that stiffness, and moves no minimum.
    """
    curvature = max((term.size for term in program.terms if term.kind is Kind.BEND), default=math.inf)
    return min(1e-10 * units.slope / curvature / units.miss, 1e-3)


def _least_weights(program: Program, units: Units) -> Floats:
    """The least weight that each row is followed with, in ordinary ones. A lighter row counts for its share.

    The barrier holds a row of weight s about mu / s from its kink, so it would fling the weight of a level or
    number that only light rows have. Those are lifted alike, since one that lacked its due pull would block the steps.
    """
    rows, least = program.rows, np.full(program.weights.shape[1], _LEAST_WEIGHT)
    if rows.weighted and program.basis.levels:
        weights = program.weights[0] / units.weight
        codes, scales = rows.code_rows()
        if rows.codes and rows.codes.scales is not None:  # a row of scale 0 is not in its level's column
            rows = rows.with_scales(np.sign(rows.codes.scales))
        lightest = kernel.active.column_sums(rows, weights, True)[codes].min(axis=1, where=scales != 0, initial=1)
        for feature in range(rows.features):
            is_used = rows.column(feature) != 0
            if (total := weights[: rows.rows] @ is_used) < 1:
                np.minimum(lightest, total, out=lightest, where=is_used)
        lifted = weights[: rows.rows] / lightest.clip(1e-300, 1)
        least[: rows.rows] = np.where(lifted > 0, np.maximum(lifted, _NO_WEIGHT), _LEAST_WEIGHT)
    return least


def _merge_predictions(a: Floats, b: Floats) -> Floats:
    both: Floats = add(a, b)
    both[:2] = np.maximum(a[:2], b[:2])
    return both
