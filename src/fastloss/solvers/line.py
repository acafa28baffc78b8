"""The whole interval on which a loss is least, when only one weight is free."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .. import kernel
from ..data.candidates import with_values
from ..engine.block import STRIP, Block, Floats
from ..engine.scan import Operation, add
from ..losses import Kind, Loss
from ..scoring.tangents import one_sided, tangents
from . import minimise
from .problem import Problem

_LEVEL = 2e-14  # a smaller share of the steepest possible slope is lost in the rounding of its sum


def bottom(problem: Problem, column: int, loss: Loss) -> tuple[float, float, float]:
    """Both ends of the interval, and the loss there."""
    orders, threads = problem.orders, problem.threads
    weights, least, _ = minimise(problem, loss)
    if problem.undetermined:
        return -math.inf, math.inf, least
    value, slopes = float(weights[column]), np.zeros(2)
    if loss.is_kinked or not loss.is_mean:
        slopes = np.array(one_sided(orders, weights, loss, threads))[:, column]
    if loss.kind in (Kind.SQUARE, Kind.EXPECTILE) or (np.abs(slopes) > _LEVEL * problem.sizes[column]).all():
        return value, value, least

    # A flat bottom lasts until some miss meets a bend of the loss.
    limit = {Kind.HUBER: loss.early, Kind.LARGEST: least}.get(loss.kind, 0.0)
    leeway = Operation(partial(_leeway, weights, column, limit, not loss.is_mean), np.minimum, 60)
    reaches, size = orders.scan([leeway, Operation(partial(_total_size, column), add, 10)], threads)
    reaches = np.where(reaches < math.inf, reaches, 0.0) * [-1, 1]
    if loss.kind is Kind.HUBER and reaches.any():  # a curved piece narrower than rounding hides from that test
        halfway = with_values(weights, column, value + reaches / 2)
        slopes = tangents(orders, halfway, loss, threads)[1][:, column] / loss.early
    reaches[np.abs(slopes) > (_LEVEL * size / orders.tally.weight if loss.is_mean else 0)] = 0
    return value + float(reaches[0]), value + float(reaches[1]), least


def _leeway(weights: Floats, column: int, limit: float, stay_within: bool, block: Block) -> Floats:
    return kernel.active.leeway(block, weights, column, limit, stay_within)


def _total_size(column: int, block: Block) -> float:
    weights = np.zeros(len(block.strips) * STRIP)
    weights[: block.rows] = block.row_weights()
    return float(kernel.active.column_sums(block, weights, True)[column] if column < block.features else weights.sum())
