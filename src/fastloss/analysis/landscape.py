"""A picture of the loss over two weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.candidates import as_one_set
from ..data.orders import Orders
from ..show import canvas, pictures
from ..show.parts import Panel
from .evaluate import evaluate
from .grid import axis_values, sparse_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def landscape(
    orders: Orders,
    weights: Any,
    values: Mapping[str, Any],
    loss: str | Sequence[str],
    path: Any = None,
    *,
    ax: Any = None,
    threads: int | None = None,
) -> Figure:
    """Each loss over the grid of two weights' `values`, the others frozen. Saved to `path`, if given."""
    canvas.picture_format(path)
    losses = [loss] if isinstance(loss, str) else loss
    return canvas.draw(landscape_panels(orders, weights, values, losses, threads), path, ax)


def landscape_panels(
    orders: Orders, weights: Any, values: Mapping[str, Any], losses: Sequence[str], threads: int | None
) -> list[Panel]:
    if len(values) != 2:
        raise ValueError(f"a landscape needs values for two weights, not {len(values)}")
    axes = {name: np.unique(axis_values(each, name)) for name, each in values.items()}
    shape = tuple(map(len, axes.values()))
    if min(shape) < 2:
        raise ValueError("a landscape needs at least two values of each weight")
    current, sets = as_one_set(orders, weights), sparse_grid(orders, weights, axes)
    scores = {name: evaluate(orders, sets, name, threads=threads).reshape(shape) for name in losses}
    across, up = (current[orders.schema.slot(name)] for name in axes)
    return [Panel(name, partial(pictures.landscape, axes, name, each, (across, up))) for name, each in scores.items()]
