"""Moves weights that stay frozen into the target, so that the rest of the work sees fewer features."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.block import Block, Floats, Ints
from ..engine.scan import Operation


def narrowing(weights: Floats, kept: Ints) -> Floats:
    """The projection to the `kept` features and what the other features' `weights` leave of the target."""
    features = len(weights) - 1
    matrix = np.zeros((len(kept) + 1, features + 2))
    matrix[np.arange(len(kept)), kept] = 1
    matrix[-1, :features] = -weights[:features]
    matrix[-1, kept] = 0
    matrix[-1, features] = 1
    return matrix


def projected(operation: Operation, matrix: Floats) -> Operation:
    """The operation, on each block's projection by `matrix`."""
    return operation._replace(
        summarise=partial(_project_first, operation.summarise, matrix),
        cost=operation.cost + matrix.size,
        most_rows=min(operation.most_rows, max(operation.fewest_rows, (1 << 18) // len(matrix))),
    )


def _project_first(summarise: Callable[[Block], Any], matrix: Floats, block: Block) -> Any:
    return summarise(block.project(matrix))
