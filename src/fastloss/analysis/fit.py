"""The best weights there are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ..data.candidates import as_one_set, by_name, is_named
from ..data.groups import Grouping, grouping
from ..data.orders import Orders, check_orders
from ..data.weights import Weights, unwrapped
from ..data.weights_file import FittedOn
from ..engine.blas import single_threaded_blas
from ..engine.block import Ints
from ..inference import sandwich
from ..inference.dominant import find_dominant
from ..inference.student import t_reaches
from ..losses import Loss, parse_convex_loss
from ..solvers.bounds import Bounds
from ..solvers.lattice import Lattice
from ..solvers.minimise import Solution, minimise, rooted
from ..solvers.pivoting import holding, minimise_within
from ..solvers.problem import Problem
from ..solvers.rounding import minimise_on
from .constraints import checked_bounds, checked_lattice
from .fitted import Fit, Outliers, Rounding, Uncertainty


def fit(
    orders: Orders,
    loss: str,
    *,
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    step: float | Mapping[str, float] | None = None,
    intervals: float | None = None,
    cluster: str | None = None,
    threads: int | None = None,
) -> Fit:
    """The exact minimiser of a convex loss, with the weights in `fixed` frozen at their values.

    `bounds` maps a name, or a pattern such as "item_*", to (low, high); None is no bound.
    `step=0.5` makes every weight a multiple of that, and a mapping like `bounds` only some.
    `intervals=0.95` adds standard errors and intervals. `cluster` names a group within which orders are alike.
    """
    check_orders(orders)
    parsed, schema = parse_convex_loss(loss, "exact fit"), orders.schema
    clusters = _checked_clusters(orders, intervals, cluster)
    if fixed is not None and not is_named(fixed := unwrapped(fixed)):
        raise TypeError("fixed must map a weight's name to its value, as in {'lights': 1.5}")
    if isinstance(fixed, Weights):
        fixed.check_clock(schema)
    frozen = {} if fixed is None else by_name(fixed)
    start = as_one_set(orders, dict.fromkeys(orders.names, 0.0) | frozen) if frozen else np.zeros(schema.width)
    free = np.sort(np.delete(schema.slots, list(map(schema.position, frozen))) if frozen else schema.slots)
    limits = lattice = None
    if bounds is not None or step is not None:
        limits = checked_bounds(schema, {} if bounds is None else bounds, start, free)
        lattice = None if step is None else checked_lattice(schema, step, limits, free)
    with single_threaded_blas():
        problem = Problem(orders, limits.clip(start) if limits else start, free, parsed, threads)
        if limits is None:
            solution, undetermined, rounding, at_bound = minimise(problem, parsed), problem.undetermined, None, free[:0]
        else:
            solution, undetermined, rounding = _within(problem, parsed, limits, lattice)
            at_bound = np.flatnonzero(limits.touches(solution.weights))
        weights = Weights.of(schema, solution.weights, FittedOn(schema.target, loss, orders.counts.kept))
        found = find_dominant(problem, parsed)
        result = Fit(
            loss,
            weights,
            solution.loss,
            solution.gap,
            schema.names_at(undetermined),
            {name: tuple(orders.row_numbers(each.rows).tolist()) for name, each in found.items()},
            {name: Outliers(tuple(each.values.tolist()), each.conditions(name)) for name, each in found.items()},
            at_bound=schema.names_at(at_bound),
            rounding=rounding,
        )
        if intervals is None:
            return result
        held = dict.fromkeys(frozen, "frozen")
        if limits and result.at_bound:
            problem = holding(problem, parsed, solution.weights, limits.touches(solution.weights))
            held |= dict.fromkeys(result.undetermined, sandwich.UNDETERMINED)
            held |= dict.fromkeys(result.at_bound, "on a bound")
        return _with_intervals(result, problem, parsed, solution, held, intervals, clusters)


def _within(
    problem: Problem, loss: Loss, bounds: Bounds, lattice: Lattice | None
) -> tuple[Solution, Ints, Rounding | None]:
    """With the slots that are undetermined."""
    relaxed = minimise_within(problem, loss, bounds)
    solution, undetermined = rooted(problem, loss, relaxed.solution), problem.undetermined
    is_pinned, rounding = bounds.low == bounds.high, None
    if lattice and len(lattice.slots):
        found, is_exact = minimise_on(lattice, problem, loss, relaxed)
        unrounded, solution = solution, rooted(problem, loss, found)
        rounding = Rounding(is_exact, max(solution.loss - unrounded.loss, 0.0))
    else:  # a weight that presses on its bound is there in every minimum
        is_pinned |= relaxed.slopes != 0
    if len(undetermined):
        undetermined = holding(problem, loss, solution.weights, is_pinned).undetermined
    return solution, undetermined, rounding


def _checked_clusters(orders: Orders, intervals: Any, cluster: str | None) -> Grouping | None:
    if intervals is None:
        if cluster is not None:
            raise ValueError("a cluster changes only the intervals, so ask for those too, as with a level of 0.95")
        return None
    if not isinstance(intervals, Real) or not 0 < float(intervals) < 1:
        raise ValueError(f"intervals takes a level between 0 and 1, such as 0.95, not {intervals!r}")
    clusters = None if cluster is None else grouping(orders, cluster)
    sandwich.check_size(orders.schema, clusters)
    return clusters


def _with_intervals(
    result: Fit,
    problem: Problem,
    loss: Loss,
    solution: Solution,
    held: Mapping[str, str],
    level: float,
    clusters: Grouping | None,
) -> Fit:
    """`held` are the weights that the problem may not move, each with the cause."""
    schema, causes = problem.orders.schema, dict(held)
    if result.rounding or not loss.is_mean or problem.basis.rank == 0:
        cause = "the largest miss rests on a few orders" if problem.basis.rank else sandwich.UNDETERMINED
        cause = "a step makes the weights jump, which no standard error describes" if result.rounding else cause
        uncertainty = Uncertainty(float(level), None, None)
        return replace(result, uncertainty=uncertainty, no_interval=dict.fromkeys(schema.names, cause) | causes)
    errors = sandwich.standard_errors(problem, loss, solution.weights, solution.loss, clusters)
    for cause, slots in errors.reasons.items():
        causes |= dict.fromkeys(schema.names_at(slots), cause)
    reaches = errors.values * t_reaches(float(level), errors.freedom)
    columns = (
        each[schema.slots].tolist() for each in (errors.values, solution.weights - reaches, solution.weights + reaches)
    )
    rows = {name: row for name, *row in zip(schema.names, *columns, strict=True) if name not in causes}
    return replace(
        result,
        uncertainty=Uncertainty(float(level), clusters.name if clusters else None, errors.clusters),
        stderr={name: error for name, (error, _, _) in rows.items()},
        intervals={name: (low, high) for name, (_, low, high) in rows.items()},
        no_interval={name: causes[name] for name in schema.names if name in causes},
    )
