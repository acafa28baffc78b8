"""The functions of every kernel build (csrc/kernel.pxi). None checks shapes: the callers must.

A set of weights has one entry a level, one a feature, and then the intercept. The passes behind the shortcuts
(factor, fold, boxes, sweep, crossings, leeway) take no codes. Sums are weighted, and not yet
divided by the total weight.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..engine.block import Block, Floats, Ints
from ..losses import Loss, Term

def pack(sources: list[Floats], strips: Floats, first_row: int) -> None:
    """Copy (rows, columns) arrays with any strides into strips, side by side."""

def gather(block: Block, rows: Ints, out: Floats, first: int = 0) -> None:
    """Copy the listed rows into the strips `out` from its row `first` on, and zero their padding."""

def gather_codes(codes: NDArray[Any], rows: Ints, out: NDArray[Any], first: int = 0) -> None:
    """Likewise for codes, whose padding stays as it is."""

def cache_line_offset(memory: Floats) -> int:
    """The bytes from its start to the next cache line."""

def measure(block: Block) -> Floats:
    """Each column's largest magnitude; infinity if any value is not finite."""

def weigh_by_target(block: Block, out: Floats) -> tuple[float, float]:
    """Copy the block with each row's weight divided by its target's size. Gives the largest weight and their sum."""

def miss_bound(weights: Floats, bounds: Floats) -> float:
    """The largest miss that any of the sets could give; infinity if a weight is not finite."""

def rounding_rate(terms: int) -> float:
    """A miss is known only to this times the summed sizes of its terms, the target among them."""

def misses(block: Block, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's miss, and the rounding to which it is known."""

def project(block: Block, matrix: Floats, out: Floats) -> None:
    """Column k of `out` becomes `matrix[k]` times (the block's levels, its first columns, then 1).

    If `out` has a column to spare, the row weights go in its last.
    """

def score(block: Block, weights: Floats, loss: Loss) -> Floats:
    """Each set's total loss, with no shortcut."""

def score_panels(block: Block, panels: Floats, count: int, loss: Loss) -> Floats:
    """Likewise for `count` sets that lie in panels (csrc/panel.pxi), on a block with codes."""

def divide(totals: Floats, weight: float) -> None:
    """In place, and in a third of NumPy's time on a few numbers."""

def factor(block: Block, bounds: Floats, weighted: bool) -> Floats:
    """The triangle of a QR factorisation of [1 X y]; if `weighted`, rows count by their weights."""

def stack_factors(upper: Floats, lower: Floats) -> Floats:
    """The triangle of two triangles' rows together."""

def tangent(block: Block, weights: Floats, loss: Loss, at_kinks: bool) -> Floats:
    """For each set: its total loss, a subgradient and, if `at_kinks`, half of right minus left slope."""

def raise_floors(sets: Block, planes: Floats, floors: Floats) -> None:
    """Raise each row's floor to its highest projection by any of the planes."""

def fold(block: Block, loss: Loss, centre: Floats, half: Floats, out: Floats) -> tuple[Floats, int]:
    """The value, gradient and (if curved) lower Hessian of the rows that fold in a box; and how many do not.

    Those are copied to the strips `out`, which have one to spare.
    """

def varying(sets: Floats) -> Ints:
    """For each weight, 1 if it differs between the sets, else 0."""

def split(sets: Floats, order: Ints, spreads: Floats) -> int:
    """Part `sets` and `order` in place, and give the size of the first part: 0 if all sets are equal."""

def plan_boxes(
    sample: Block, loss: Loss, sets: Floats, order: Ints, origin: Floats, spreads: Floats, costs: tuple[float, ...]
) -> tuple[Ints, Floats, float]:
    """Reorder `sets` and `order` into a tree of boxes. Gives its moves, its boxes, and the work that a row takes."""

def score_boxes(block: Block, weights: Floats, loss: Loss, origin: Floats, moves: Ints, boxes: Floats) -> Floats:
    """Each set's total over the rows that did not fold, followed by each box's polynomial."""

def unfold(totals: Floats, sets: Floats, loss: Loss, moves: Ints, boxes: Floats) -> None:
    """Add the polynomials in `totals` to the sets' entries."""

def sweep(block: Block, weights: Floats, column: int, edges: Floats, loss: Loss) -> Floats:
    """The total at each value of one weight. `edges` are the sorted values with both ends doubled."""

def crossings(block: Block, weights: Floats, column: int, edges: Floats, loss: Loss) -> Floats:
    """For each cell between `edges`, as in `sweep`, the `Crossings` of csrc/crossings.pxi."""

def leeway(block: Block, weights: Floats, column: int, low: float, high: float, stay_within: bool) -> Floats:
    """How far a weight can fall, and rise, before a miss enters [low, high] or, if `stay_within`, leaves."""

def worst(block: Block, weights: Floats, loss: Loss, top: int) -> tuple[Floats, Floats]:
    """The total loss and the weight of early and late rows; and (loss, miss, row) of the top rows, unsorted."""

def column_sums(block: Block, factors: Floats, absolute: bool) -> Floats:
    """For each weight: its column, or that column's sizes, times `factors`, summed over whole strips."""

def level_sums(block: Block, factors: Floats) -> Floats:
    """For each level: its rows' features and target times `factors`, summed."""

def level_ranges(block: Block, category: int) -> Floats:
    """For each level, minus the least and the greatest of its rows' codes of `category`; in that one, of its scales."""

def standardise(block: Block, scaling: Any, out: Floats) -> None:
    """`out` gets the block's scales in the standard form of solvers/scaling.py."""

def gram(block: Block, pattern: Any, dense: int, factors: Floats) -> Floats:
    """X' diag(factors) X for the levels, if there is a `pattern`, and the first `dense` columns (csrc/gram.pxi)."""

def gram_length(pattern: Any, dense: int) -> int: ...
def gram_diagonal(pattern: Any, gram: Floats) -> Floats:
    """Of one without dense columns."""

def gram_times(pattern: Any, dense: int, gram: Floats, x: Floats) -> Floats: ...
def independent_columns(matrix: Floats, diagonal: Floats, floor: float) -> NDArray[Any]:
    """Factorise in place, and tell which pivots are above `floor` times their entries of `diagonal`."""

class Cholesky:
    """csrc/cholesky.pxi describes it."""

    def __init__(self, pattern: Any, dense: int) -> None: ...
    def factorise(self, gram: Floats, ridge: float, floor: float) -> float: ...
    def solve(self, x: Floats) -> None: ...
    def complement(self, gram: Floats) -> Floats: ...
    def selected_inverse(self, of_complement: Floats) -> Floats: ...

def squared_lengths(block: Block, metric: Any) -> Floats:
    """Of each row in z: its leverage, times the total weight."""

def draw(block: Block, metric: Any, rate: float, lots: Floats) -> tuple[Ints, Floats]:
    """The rows whose lot is below `rate` * row weight * (squared length + the rank), and that product."""

def multipliers(block: Block, loss: Loss, dual: Any) -> tuple[Floats, Floats]:
    """For each term and row: the multiplier by the dual's rule, and 1 if the row is inside the bend or tied."""

def linearise(
    block: Block,
    loss: Loss,
    dual: Any,
    metric: Any,
    columns: Ints,
    width: float,
    longest: float,
    charged: bool,
    rarest: float,
) -> tuple[Floats, Floats, Ints, Floats]:
    """By the dual's rule: the gradient in levels and `columns`, the Hessian in z, a band's rows and distances."""

def smoothed_sums(block: Block, loss: Loss, weights: Floats, metric: Any, miss: float, per_row: float) -> Floats:
    """The Hessian of csrc/newton.pxi, and after it the gradient, both in z."""

def certificate(
    block: Block, weights: Floats, loss: Loss, dual: Any, rows: Ints, given: Floats, columns: Ints
) -> Floats:
    """The totals of csrc/certificate.pxi; then by slot, a slope, its carry, and its terms' sizes.

    Those are worked out for the levels and for `columns`.
    """

class InteriorPoint:
    """csrc/interior.pxi describes it. `block` is in z, and `blurs` are the widths over which kinks are rounded."""

    mu: float
    infeasibility: float
    mean_multiplier: float

    def __init__(
        self,
        block: Block,
        pattern: Any,
        terms: Sequence[Term],
        weights: Floats,
        blurs: Floats,
        linear: Floats,
        hessian: Floats | None,
        unit: float,
        slope_unit: float,
        weight_unit: float,
        mu: float,
        finds_leaders: bool,
        least_weights: Floats,
        proximal_c: float,
    ) -> None: ...
    def weigh(self, block: Block) -> Floats: ...
    def assess(self, sums: Floats) -> None: ...
    def restarts(self) -> bool: ...
    def aim(self) -> None: ...
    def predict(self, block: Block) -> Floats: ...
    def correct(self, sums: Floats) -> None: ...
    def measure(self, block: Block) -> tuple[float, float]: ...
    def advance(self, limits: tuple[float, float], is_bold: bool) -> bool: ...
    def distance(self) -> float: ...
    def solution(self, stiff: float) -> tuple[Floats, Floats, Floats]: ...

def sort_by_code(codes: NDArray[Any], count: int, rows: Ints | None) -> tuple[Ints, Ints]:
    """All the rows, in their own order or that of `rows`, sorted stably by code; and where each code's run ends."""

def audit(
    block: Block,
    weights: Floats,
    losses: Sequence[Loss],
    with_largest: bool,
    codes: Sequence[NDArray[Any] | None],
    firsts: Ints,
) -> tuple[Floats, Floats]:
    """Records by timing and group (csrc/groups.pxi) and, if asked, each group's largest miss.

    Each way to split the rows has a code a row, or None for one group. Its groups start at its entry of `firsts`.
    """

def compare(
    block: Block, weights: Floats, losses: Sequence[Loss], group_ends: Ints, cell_ends: Ints
) -> tuple[Floats, Floats, Floats]:
    """By group: the counts, and a paired summary for each loss (csrc/compare.pxi).

    Then a column for each cell: its weight, and its summed difference in each loss that is a mean.
    """

def pool(into: Floats, other: Floats, losses: Sequence[Loss]) -> None:
    """Merge paired summaries in place."""
