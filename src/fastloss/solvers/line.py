"""The whole interval on which a loss is least, when only one weight is free."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import with_values
from ..engine.block import Block, Floats
from ..engine.scan import Operation
from ..losses import Kind, Loss
from ..scoring.masses import column_masses
from ..scoring.tangents import left_and_right, tangents
from .minimise import minimise
from .problem import Problem

_LEVEL = 2e-14  # a smaller share of the steepest possible slope is lost in the rounding of its sum


def bottom(problem: Problem, column: int, loss: Loss) -> tuple[float, float, float]:
    """Both ends of the interval, and the loss there."""
    orders, threads = problem.orders, problem.threads
    if not loss.terms:  # as in outside:inf,inf, or when a step is all there is
        return -math.inf, math.inf, 0.0
    weights, least, _ = minimise(problem, loss)
    if len(problem.undetermined):
        return -math.inf, math.inf, least
    value, slopes = float(weights[column]), np.zeros(2)
    if loss.is_kinked:
        slopes = np.array(left_and_right(orders, weights, loss, threads))[:, column]
    # A slope that is level by this measure may still be real, if the column's size is in a few light rows.
    level = _LEVEL * (loss.steepness(least) if loss.is_mean else 1.0)
    if (np.abs(slopes) > level * problem.sizes[column] * orders.mean_reweighting).all():
        return value, value, least

    # A flat bottom lasts until some miss meets a kink or enters a bend or, under max, grows to be the largest.
    stretches = [(t.knot, t.knot) if t.kind is Kind.KINK else (t.knot + t.low, t.knot + t.high) for t in loss.terms]
    reaches_from = partial(_reaches, problem, weights, column, stretches if loss.is_mean else [(-least, least)], loss)
    reaches = reaches_from(value)
    if loss.is_curved and reaches.any():  # a bend narrower than rounding hides from that test
        halfway = with_values(weights, column, value + np.where(np.isfinite(reaches), reaches / 2, 0))
        slopes = tangents(orders, halfway, loss, threads)[1][:, column]
    # Where no miss ever meets anything, the bottom is flat only if the loss has stopped rising.
    level = (
        level * column_masses(orders, 0, threads)[column] / orders.tally.weight if loss.is_mean and slopes.any() else 0
    )
    reaches[np.abs(slopes) > np.where(np.isfinite(reaches), level, 0)] = 0
    if loss.charges_every_miss:
        reaches[np.isinf(reaches)] = 0
    ends = value + reaches
    for side in np.flatnonzero(np.abs(ends) < np.abs(reaches) / 64):  # that sum cancelled, so measure from close by
        close_by = ends[side] - reaches[side] * 2.0**-26
        ends[side] = close_by + reaches_from(close_by)[side]
    return float(ends[0]), float(ends[1]), least


def _reaches(
    problem: Problem, weights: Floats, column: int, stretches: list[tuple[float, float]], loss: Loss, value: float
) -> Floats:
    """How far the weight can move down and up from `value`."""
    leeway = partial(_leeway, with_values(weights, column, np.array([value]))[0], column, stretches, not loss.is_mean)
    reaches: Floats = problem.orders.scan([Operation(leeway, np.minimum, 60)], problem.threads)[0] * [-1, 1]
    return reaches


def _leeway(
    weights: Floats, column: int, stretches: list[tuple[float, float]], stay_within: bool, block: Block
) -> Floats:
    return np.min([kernel.active.leeway(block, weights, column, *each, stay_within) for each in stretches], axis=0)
