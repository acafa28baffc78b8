"""Pictures of results. They need matplotlib: the extra `plot`.

Each function returns its figure. With a `path` it saves it there; without, pyplot can show it.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import kernel
from .analysis.compare import Comparison
from .analysis.evaluate import evaluate
from .analysis.explain import Explanation
from .analysis.grid import axis_values, grid
from .analysis.sample import draw_sample
from .analysis.slope import slope
from .analysis.sweep import Sweep
from .data.candidates import as_one_set
from .data.dataset import Dataset
from .data.orders import Orders
from .engine.block import Block
from .losses import parse_loss
from .saving import replacing
from .text import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS = 10_000
_MOST_BARS = 20
_BLUE, _ORANGE, _RED, _GREY = "#0072b2", "#e69f00", "#d55e00", "#8c8c8c"


def curves(sweeps: Sequence[Sweep], path: Any = None) -> Figure:
    """Sweeps side by side, each with its minimum and the tangent at the current weight."""
    figure, panels = _canvas(len(sweeps), path)
    for axes, each in zip(panels, sweeps, strict=True):
        order = np.argsort(each.values)
        values, losses = each.values[order], each.losses[order]
        axes.plot(values, losses, color=_BLUE, marker="." if len(values) < 30 else "")
        low, high = np.clip(each.best_interval, values[0], values[-1])
        if low < high:
            axes.plot([low, high], [each.best_loss] * 2, color=_RED, linewidth=4, alpha=0.5)
        least = f"least: {each.best_loss:.5g} at {each.best_value:.5g}"
        axes.plot(each.best_value, each.best_loss, "v", color=_RED, markersize=9, label=least, zorder=4)
        _mark_current(axes, each, (values[-1] - values[0]) / 7)
        axes.set(xlabel=_text(each.name), ylabel=_text(each.loss_name), title=_text(each.loss_name))
        axes.legend(loc="upper center")
    return _finish(figure, path)


def _mark_current(axes: Axes, sweep: Sweep, reach: float) -> None:
    at, height = sweep.weights[sweep.name], evaluate(sweep.orders, sweep.weights, sweep.loss_name)
    axes.plot(at, height, "o", color="black", label=f"current: {height:.5g} at {at:.5g}", zorder=3)
    if parse_loss(sweep.loss_name).is_convex:
        slopes, column = (
            slope(sweep.orders, sweep.weights, sweep.loss_name),
            sweep.orders.names.index(sweep.name),
        )
        left, right = slopes.left[column] + 0.0, slopes.right[column] + 0.0
        label = f"slope {left:.4g}" if f"{left:.4g}" == f"{right:.4g}" else f"kink: slopes {left:.4g} and {right:.4g}"
        heights = [height - left * reach, height, height + right * reach]
        axes.plot([at - reach, at, at + reach], heights, "--", color=_ORANGE, linewidth=2, label=label)


def landscape(
    orders: Orders, weights: Any, values: Mapping[str, Any], loss: str | Sequence[str], path: Any = None
) -> Figure:
    """Each loss over the grid of two weights' `values`, the others frozen."""
    if len(values) != 2:
        raise ValueError(f"a landscape needs values for two weights, not {len(values)}")
    (across, xs), (up, ys) = ((name, np.unique(axis_values(each, name))) for name, each in values.items())
    if min(len(xs), len(ys)) < 2:
        raise ValueError("a landscape needs at least two values of each weight")
    sets, current = grid(orders, weights, {across: xs, up: ys}), as_one_set(orders, weights)
    losses = [loss] if isinstance(loss, str) else loss
    figure, panels = _canvas(len(losses), path, width=5.6)
    for axes, name in zip(panels, losses, strict=True):
        scores = evaluate(orders, sets, name).reshape(len(xs), len(ys))
        # Levels crowd towards the bottom, where the choice is made.
        levels = np.unique(scores.min() + (np.ptp(scores) or 1.0) * np.linspace(0, 1, 15) ** 2)
        shades = axes.contourf(xs, ys, scores.T, levels, colors=_shades(len(levels) - 1))
        figure.colorbar(shades, ax=axes, label=_text(name), format="%.4g")
        i, j = np.unravel_index(scores.argmin(), scores.shape)
        least = f"least on the grid: {scores[i, j]:.5g} at ({xs[i]:.5g}, {ys[j]:.5g})"
        axes.plot(xs[i], ys[j], "v", color=_RED, markersize=9, label=least, clip_on=False)
        here = current[[orders.schema.position(across), orders.schema.position(up)]]
        if xs[0] <= here[0] <= xs[-1] and ys[0] <= here[1] <= ys[-1]:
            axes.plot(*here, "o", color="black", markeredgecolor="white", label="current")
        axes.set(xlabel=_text(across), ylabel=_text(up), title=_text(name))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)
    return _finish(figure, path)


def _shades(count: int) -> Any:
    from matplotlib import colormaps

    return colormaps["viridis_r"](np.linspace(0, 1, count))


def misses(comparison: Comparison, path: Any = None) -> Figure:
    """Each order's miss under A against its miss under B."""
    figure, (axes,) = _canvas(1, path, width=6, height=5.6)
    orders = comparison.orders
    sample, note = _sample(orders)
    (a, a_rounding), (b, b_rounding) = (
        kernel.active.misses(sample, as_one_set(orders, each)) for each in (comparison.a, comparison.b)
    )
    lead = np.abs(b) - np.abs(a)
    tied = np.abs(lead) <= a_rounding + b_rounding
    for chosen, colour, label in [
        (~tied & (lead > 0), _BLUE, f"A closer: {comparison.wins_a:,}"),
        (~tied & (lead < 0), _ORANGE, f"B closer: {comparison.wins_b:,}"),
        (tied, _GREY, f"tied: {comparison.ties:,}"),
    ]:
        axes.plot(a[chosen], b[chosen], color=colour, label=label, **_dots(len(a)))
    for tilt in (1, -1):
        axes.axline((0, 0), slope=tilt, color=_GREY, linewidth=0.8)
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="miss under A (predicted − actual)", ylabel="miss under B", title=f"Misses of A and B{note}")
    for handle in axes.legend(loc="upper left").legend_handles:
        if handle is not None:
            handle.set(alpha=1, markersize=7)
    return _finish(figure, path)


def worst_orders(explanation: Explanation, path: Any = None, labels: Sequence[str] | None = None) -> Figure:
    """The orders that carry most of the loss among the rest, and their shares."""
    figure, (among, shares) = _canvas(2, path, width=5.2)
    orders, guilty = explanation.orders, explanation.shares > 0
    sample, note = _sample(orders)
    rest = kernel.active.misses(sample, as_one_set(orders, explanation.weights))[0]
    among.plot(sample.column(sample.features) + rest, rest, color=_BLUE, **_dots(len(rest)))
    predicted = explanation.actual + explanation.residuals
    worst = f"the worst {guilty.sum():,}"
    among.plot(predicted[guilty], explanation.residuals[guilty], "o", color=_RED, label=worst)
    among.axhline(0, color=_GREY, linewidth=0.8)
    among.set(xlabel="predicted", ylabel="miss (below 0: came late)", title=f"Orders{note}")
    among.legend()

    names = [_text(name) for name in (labels or [f"row {row}" for row in explanation.rows])[:_MOST_BARS]]
    shares.barh(range(len(names)), 100 * explanation.shares[:_MOST_BARS], color=_RED, tick_label=names)
    shares.invert_yaxis()
    shares.set(xlabel=f"share of {_text(explanation.loss_name)}, %", title="Largest shares")
    return _finish(figure, path)


def _sample(orders: Orders) -> tuple[Block, str]:
    """Few enough rows to draw quickly, and what a title should say of them."""
    rows = orders.preview(_MOST_POINTS) if isinstance(orders, Dataset) else draw_sample(orders, _MOST_POINTS, None)
    return rows, f" ({rows.rows:,} of {orders.tally.rows:,} shown)" * (rows.rows < orders.tally.rows)


def _dots(count: int) -> dict[str, Any]:
    size, alpha = (7, 1.0) if count < 200 else (2.5, 0.4)
    return {"linestyle": "", "marker": "o", "markersize": size, "markeredgewidth": 0, "alpha": alpha}


def _text(text: str) -> str:
    """Users' text, short, and never read as a formula."""
    text = visible(text)
    return (text if len(text) <= 40 else f"…{text[-39:]}").replace("$", r"\$")


def picture_format(path: Any) -> str:
    """The format that `path` asks for. Raises if it cannot be drawn, so call it before any long work."""
    try:
        import_module("matplotlib")
    except ImportError:
        raise ImportError("pictures need matplotlib: install it, or fastloss with the extra 'plot'") from None
    kind = "png" if path is None else Path(path).suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise ValueError(f"cannot draw {path}: end its name in .png, .svg or .pdf")
    return kind


def _canvas(panels: int, path: Any, width: float = 4.8, height: float = 4.2) -> tuple[Figure, list[Axes]]:
    picture_format(path)
    make: Any
    if path is None:
        from matplotlib.pyplot import figure as make
    else:  # no window and no global state
        from matplotlib.figure import Figure as make
    across = min(panels, 3)
    down = -(-panels // across)
    figure = make(figsize=(width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, at + 1) for at in range(panels)]


def _finish(figure: Figure, path: Any) -> Figure:
    if path is not None:
        with replacing(path) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the picture shows that well enough
            figure.savefig(file, format=picture_format(path), dpi=110)
    return figure
