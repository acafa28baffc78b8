"""A sample of the orders in which a row's chance follows its weight and its leverage.

So rare levels, far-out values and heavy rows are all in it, and its fit is about equally good for every row.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernel
from ..engine.block import STRIP, Block, Floats
from ..engine.sampling import noise
from ..engine.scan import Operation
from .basis import Metric
from .problem import Problem


class Sample(NamedTuple):
    rows: Block
    chances: Floats  # that each row had of being drawn
    odds: Floats  # what those would be without their limit of 1, for one row drawn in all


def draw_sample(problem: Problem, size: float) -> Sample:
    """About `size` rows, or all of them if that is over half."""
    rate = size / (2 * problem.basis.rank * problem.total_weight)  # leverages add up to the number of columns
    is_whole = 2 * size > problem.orders.tally.rows
    draw = partial(_draw, problem.basis.metric, rate, is_whole)
    drawn = problem.orders.scan(
        [Operation(draw, list.__add__, problem.leverage_cost + 20, most_rows=1 << 16)], problem.threads
    )[0]
    rows, chances = Block.joined([each[0] for each in drawn]), np.concatenate([each[1] for each in drawn])
    return Sample(rows, np.ones(rows.rows) if is_whole else np.minimum(chances, 1), chances / size)


def _draw(metric: Metric, rate: float, is_whole: bool, block: Block) -> list[tuple[Block, Floats]]:
    padded = len(block.strips) * STRIP
    lots = block.padded(-1.0) if is_whole else noise(padded, int(block.ids[0]))
    rows, chances = kernel.active.draw(block, metric, rate, lots)
    return [(block if is_whole else block.pick(rows), chances)]
