"""The levels that a fit may move: which of them are needed, their Gram matrix, and least squares on them alone."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..data.narrowed import scaled_slots
from ..data.orders import Orders
from ..engine.block import Block, Floats, Ints
from ..engine.sampling import noise
from ..engine.scan import ADDING_COST, Operation
from .scaling import Scaling, Standard

_MOST_PAIRS = 1 << 20  # up to here, the Gram matrix has room for every pair, whether it occurs or not
_LEAST_SHARE = 1e-280
_ROUNDED_COUNT = 1e-12  # of all the rows; a true pivot of the counts is a fair part of one row
_FAINT = 1e-13  # of a level's own weight
_WEAK = 1e-7  # likewise


class Pattern(NamedTuple):
    """Where a Gram matrix with levels has entries: the `Layout` of csrc/gram.pxi."""

    eliminated: int
    shares: Floats
    starts: Ints | None = None
    partners: NDArray[np.int32] | None = None


def pattern_of(orders: Orders, threads: int | None) -> Pattern:
    """As yet without shares."""
    schema = orders.schema
    eliminated = len(next(iter(schema.level_slots.values())))
    others = schema.levels - eliminated
    if eliminated * others <= _MOST_PAIRS:
        return Pattern(eliminated, np.ones(schema.levels))
    operation = Operation(_pairs, _union, 200 * len(schema.categories))
    levels, partners = np.divmod(orders.scan([operation], threads)[0], schema.levels)
    starts = levels.searchsorted(np.arange(eliminated + 1))
    return Pattern(eliminated, np.ones(schema.levels), starts, (partners - eliminated).astype(np.int32))


def _pairs(block: Block) -> Ints:
    codes = block.code_rows()[0]
    return _union((codes[:, :1].astype(np.int64) * block.levels + codes[:, 1:]).ravel())


def _union(*parts: Ints) -> Ints:
    """Sorting is several times quicker than `np.unique`, which hashes."""
    keys = np.sort(np.concatenate(parts), kind="stable" if len(parts) > 1 else None)
    return keys[np.diff(keys, prepend=-1) != 0]


def gram_cost(categories: int, dense: int) -> float:
    """The work of adding a row's levels to a Gram matrix."""
    return ADDING_COST * categories * (categories / 2 + 1 + dense / 8)


class Levels:
    """A category is whole if the intercept and all its weights are free. Its baseline then moves like any level,
    in place of the intercept, and `rebase` shifts it back to zero. So a rare baseline costs no digits.

    `gram` is the levels' weighted Gram matrix over the total weight, and `counts` the plain one if rows have weights.
    Both are of the columns as `scaling` gives them, and so are the moves that go in and out, unless called weights.
    """

    def __init__(
        self, orders: Orders, free: Ints, scaling: Scaling, pattern: Pattern, gram: Floats, counts: Floats | None
    ) -> None:
        self.intercept, self.scaling, self._gram = orders.schema.width - 1, scaling, gram
        self.shares = kernel.active.gram_diagonal(pattern, gram)
        self.masses = scaling.masses(self.shares)
        self._is_used = self.shares > _LEAST_SHARE
        self._is_free, self._whole = free_levels(orders, free), whole_categories(orders, free)
        self.pattern = pattern._replace(shares=self.shares * (self._is_free & self._is_used))
        self._is_weighted, self._counts = counts is not None, gram if counts is None else counts
        if isinstance(scaling, Standard):  # a true pivot may then be of any size
            self._leave_out_dependent(self._counts, kernel.active.gram_diagonal(pattern, self._counts), _WEAK)
        else:
            rows = float(orders.tally.rows) if self._is_weighted else 1.0
            self._leave_out_dependent(self._counts, np.full(len(self.shares), rows), _ROUNDED_COUNT)
        self.unweighted_pattern = self.pattern._replace(shares=self.pattern.shares.copy())
        if self._is_weighted:
            self._leave_out_dependent(gram, self.shares, _FAINT)
        self._factorise()

    @property
    def seemingly_dependent(self) -> Ints:
        """The levels that were left out since others explain them, whatever the rows' weights."""
        return np.flatnonzero(self._is_free & self._is_used & (self.unweighted_pattern.shares == 0))

    def hand_over(self, slots: Ints) -> None:
        """Some of those are fitted as numbers."""
        self._is_free[slots] = False

    def _factorise(self) -> None:
        self._factor = kernel.active.Cholesky(self.pattern, 0)
        self._factor.factorise(self._gram, 0, 0)
        self.rank = int(np.count_nonzero(self.pattern.shares))

    def give_up_weak_directions(self) -> Floats:
        """Stop moving levels that only light rows tell apart from the others. Gives those weights, orthonormal.

        Cholesky's method would lose sight of such a direction once the heavy rows are stiff, unless it is an axis.
        """
        was_moving = self.pattern.shares > 0
        if self._is_weighted:
            self._leave_out_dependent(self._gram, self.shares, _WEAK)
        weak = np.flatnonzero(was_moving & (self.pattern.shares == 0))
        moves = np.zeros((len(weak), len(self.shares)))
        if len(weak) == 0:
            return moves.T
        self._factorise()
        moves[np.arange(len(weak)), weak] = 1 / np.sqrt(self.shares[weak])
        moves -= self.solve(self._times_gram(moves))
        squares, axes = np.linalg.eigh(moves @ self._times_gram(moves).T)
        return self.scaling.weights(moves).T @ (axes / np.sqrt(np.maximum(squares, _FAINT)))

    def _times_gram(self, moves: Floats) -> Floats:
        return np.array([kernel.active.gram_times(self.pattern, 0, self._gram, move) for move in moves])

    def _leave_out_dependent(self, gram: Floats, sizes: Floats, floor: float) -> None:
        """Of levels that depend on one another, the heaviest is left out, which leaves the rest well conditioned."""
        first, shares = self.pattern.eliminated, self.pattern.shares
        order = np.argsort(shares[first:], kind="stable")
        complement = kernel.active.Cholesky(self.pattern, 0).complement(gram)[np.ix_(order, order)]
        order += first
        shares[order] *= kernel.active.independent_columns(complement, sizes[order] * (shares[order] > 0), floor)

    def solve(self, sums: Floats) -> Floats:
        """The least-squares weights of the levels, from the mean of a column in each; or from several such, by row."""
        solution = np.array(sums, np.float64, order="C")
        for each in solution.reshape(-1, len(self.shares)):
            self._factor.solve(each)
        return solution

    @cached_property
    def inverse(self) -> Floats:
        """The Gram matrix's inverse, as far as the rows' leverages need it."""
        shares = self.pattern.shares[self.pattern.eliminated :]
        kept, inverse = np.ix_(shares > 0, shares > 0), np.zeros((len(shares), len(shares)))
        scales = np.multiply.outer(*[np.sqrt(shares[shares > 0])] * 2)
        factor = kernel.active.Cholesky(self.pattern, 0)
        inverse[kept] = np.linalg.inv(factor.complement(self._gram)[kept] / scales) / scales
        return factor.selected_inverse(inverse)

    def rebase(self, weights: Floats) -> None:
        """In place. Where the baseline has no rows, the heaviest level stands in for it."""
        for slots, baseline in self._whole:
            shift = weights[baseline if self._is_used[baseline] else slots.start + self.shares[slots].argmax()]
            weights[slots] -= shift * self._is_used[slots]
            weights[self.intercept] += shift

    def undetermined(self, moves: Floats, weights: Floats) -> Ints:
        """The slots that can move without changing a prediction.

        `moves` are the levels' parts of two such moves of the numbers, each with random factors near 1, and `weights`
        the parts of the levels that were handed over.
        """
        found = np.zeros(self.intercept + 1, bool)
        for seed, (of_numbers, handed_over) in enumerate(zip(moves, weights, strict=True)):
            # A random blend of all the moves that change nothing is zero only where each of them is.
            of_levels = (1 + noise(len(self.shares), seed + 1)) * (self._is_free & (self.pattern.shares == 0))
            of_levels -= self.solve(kernel.active.gram_times(self.pattern, 0, self._gram, of_levels))
            for z, rest, floor in ((of_levels, 0 * handed_over, 1e-6), (of_numbers, handed_over, 1e-9)):
                move = np.zeros(len(found))
                move[: len(z)], cancelling = self.scaling.moved(z, rest)
                for slots, baseline in self._whole:
                    move[self.intercept] += move[baseline]
                    move[slots] -= move[baseline]
                found |= np.abs(move) > floor + 1e-11 * cancelling
        return np.flatnonzero(found)


def free_levels(orders: Orders, free: Ints) -> NDArray[np.bool_]:
    """Whether each level may move, as the baseline of a whole category does."""
    is_free = np.zeros(orders.schema.width, bool)
    is_free[free] = is_free[[baseline for _, baseline in whole_categories(orders, free)]] = True
    return is_free[: orders.schema.levels]


def whole_categories(orders: Orders, free: Ints) -> list[tuple[slice, int]]:
    """Each one's slots, and that of its baseline."""
    schema, found = orders.schema, []
    for name, slots in schema.level_slots.items() if schema.width - 1 in free[-1:] else ():
        category = schema.categories[name]
        if slots in scaled_slots(schema):  # its columns do not add up to the intercept's
            continue
        if category.baseline is not None and np.diff(free.searchsorted([slots.start, slots.stop])) == len(slots) - 1:
            found.append((slice(slots.start, slots.stop), slots.start + category.levels.index(category.baseline)))
    return found
