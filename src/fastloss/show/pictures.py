"""The panels that pictures are made of. Each function draws one on the axes given last, from plain values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .canvas import label, legend
from .text import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 10_000
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#8c8c8c"
_VISIBLE_ANGLE = math.radians(20)
_MOST_NAMED = 5
_BINS = 50
_MOST_WEIGHTS = 40

Floats = NDArray[np.float64]
Point = tuple[float, float]


class Curve(NamedTuple):
    """A loss along one weight."""

    name: str
    loss_name: str
    values: Floats
    losses: Floats
    best: Point
    best_interval: tuple[float, float]
    current: Point
    slopes: tuple[float, float] | None  # left and right of the current point


def curve(line: Curve, axes: Axes) -> None:
    order = np.argsort(line.values)
    values, losses = line.values[order], line.losses[order]
    axes.plot(values, losses, color=BLUE, marker="." if len(values) < 30 else "")
    low, high = np.clip(line.best_interval, values[0], values[-1])
    if low < high:
        axes.plot([low, high], [line.best[1]] * 2, color=RED, linewidth=4, alpha=0.5)
    least = f"least: {line.best[1]:.5g} at {line.best[0]:.5g}"
    axes.plot(*line.best, "v", color=RED, markersize=9, label=least, zorder=4)
    at, height = line.current
    axes.plot(at, height, "o", color="black", label=f"current: {height:.5g} at {at:.5g}", zorder=3)
    if line.slopes:
        _tangent(line.current, line.slopes, (values[-1] - values[0]) / 7, axes)
    axes.set(xlabel=label(line.name), ylabel=label(line.loss_name))
    axes.legend(loc="upper center")


def _tangent(point: Point, slopes: tuple[float, float], reach: float, axes: Axes) -> None:
    """MAE has a kink at every order. One is named only if it bends the line as it is drawn."""
    (at, height), (left, right) = point, (each + 0.0 for each in slopes)
    aspect = np.ptp(axes.get_xlim()) / np.ptp(axes.get_ylim())
    is_kinked = math.atan(right * aspect) - math.atan(left * aspect) > _VISIBLE_ANGLE
    slope = 0 if left <= 0 <= right else (left + right) / 2
    text = f"kink: slopes {left:.4g} and {right:.4g}" if is_kinked else f"slope {slope:.4g}"
    heights = [height - left * reach, height, height + right * reach]
    axes.plot([at - reach, at, at + reach], heights, "--", color=ORANGE, linewidth=2, label=text)


def landscape(values: Mapping[str, Floats], loss_name: str, scores: Floats, here: Point, axes: Axes) -> None:
    """A loss's scores over the grid of two weights' `values`."""
    from matplotlib import colormaps

    (across, xs), (up, ys) = values.items()
    # Levels crowd towards the bottom, where the choice is made.
    levels = np.unique(scores.min() + (np.ptp(scores) or 1.0) * np.linspace(0, 1, 15) ** 2)
    shades = axes.contourf(xs, ys, scores.T, levels, colors=colormaps["viridis_r"](np.linspace(0, 1, len(levels) - 1)))
    axes.figure.colorbar(shades, ax=axes, label=label(loss_name), format="%.4g")
    i, j = np.unravel_index(scores.argmin(), scores.shape)
    least = f"least on the grid: {scores[i, j]:.5g} at ({xs[i]:.5g}, {ys[j]:.5g})"
    axes.plot(xs[i], ys[j], "v", color=RED, markersize=9, label=least, clip_on=False)
    if xs[0] <= here[0] <= xs[-1] and ys[0] <= here[1] <= ys[-1]:
        axes.plot(*here, "o", color="black", markeredgecolor="white", label="current")
    axes.set(xlabel=label(across), ylabel=label(up))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)


def distributions(names: Sequence[str], misses: Floats, weights: Floats, axes: Axes) -> None:
    """Each side's row of `misses` as a histogram. The far tails are left out, or they would squeeze the rest."""
    edges, shapes, texts = _bin_edges(misses), [], []
    for name, each, colour in zip(names, misses, (BLUE, ORANGE), strict=True):
        shares = np.histogram(each, edges, weights=weights / weights.sum())[0]
        axes.stairs(100 * shares, edges, color=colour, fill=True, alpha=0.25)
        shapes.append(axes.stairs(100 * shares, edges, color=colour, linewidth=1.6))
        beyond = weights[(each < edges[0]) | (each > edges[-1])].sum() / weights.sum()
        texts.append(label(name, 24) + f" ({100 * beyond:.2g}% off the scale)" * bool(beyond))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="← came late      miss      came early →", ylabel="share of orders, %")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])  # room for the legend
    legend(axes, shapes, texts, loc="upper left")


def _bin_edges(misses: Floats) -> Floats:
    """Of a round width, and centred on its multiples, so that misses in whole minutes do not make a comb."""
    ends = np.quantile(misses, [0.005, 0.995] if misses.shape[1] >= 200 else [0, 1], axis=1)
    low, high = ends.min(), ends.max()
    least = max(high - low, 1e-9 * max(-low, high)) / min(_BINS, 4 + misses.shape[1] ** 0.5) or 1.0
    if high - low > 2 and any(np.allclose(np.diff(each), np.diff(each).round()) for each in misses):
        least = max(least, 1.0)
    power = 10.0 ** math.floor(math.log10(least))
    width = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.75)
    edges: Floats = (np.arange(math.floor(low / width) - 1, math.ceil(high / width) + 1) + 0.500001) * width
    return edges


def worst_orders(rest: Floats, worst: Floats, labels: Sequence[str], axes: Axes) -> None:
    """The worst orders among some of the others. Both are given as (predictions, misses)."""
    axes.plot(*rest, color=BLUE, **dots(rest.shape[1]))
    axes.plot(*worst, "o", color=RED, label=f"the worst {worst.shape[1]:,}")
    axes.axhline(0, color=GREY, linewidth=0.8)
    name_points(worst[0], worst[1], labels, axes)
    axes.set(xlabel="predicted", ylabel="miss (below 0: came late)")
    axes.legend()


def name_points(xs: Floats, ys: Floats, labels: Sequence[str], axes: Axes) -> None:
    """The first few, but for those whose name would run into another."""
    axes.margins(y=0.08)
    axes.autoscale_view()
    named: list[Floats] = []
    for x, y, text in list(zip(xs, ys, labels, strict=False))[:_MOST_NAMED]:
        place = (axes.transScale + axes.transLimits).transform((x, y))
        if not any((np.abs(place - other) < (0.3, 0.05)).all() for other in named):
            named.append(place)
            offset, side = (-6, "right") if place[0] > 0.6 else (6, "left")
            style: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center", "fontsize": 8}
            axes.annotate(label(text, 24), (x, y), (offset, 0), **style)


def concentration(orders: Floats, carried: Floats, loss_name: str, axes: Axes) -> None:
    """The share of the loss that each share of the orders carries, the worst first."""
    axes.plot(100 * orders, 100 * carried, color=BLUE)
    axes.plot([0, 100], [0, 100], ":", color=GREY, label="if all orders missed alike")
    for share, marker in [(0.01, "o"), (0.1, "s"), (0.5, "D")]:
        if share >= orders[1]:
            part = float(np.interp(share, orders, carried))
            text = f"the worst {share:.0%} carry {percent(round(part, 2))}"
            axes.plot(100 * share, 100 * part, marker, color=RED, label=text)
    axes.set(xlabel="share of orders, worst first, %", ylabel=f"share of {label(loss_name)}, %")
    axes.legend(loc="lower right")


def weights(names: Sequence[str], values: Floats, ends: Floats, axes: Axes) -> None:
    """One above another. Of too many to name, those that are furthest from zero for their intervals."""
    shown = np.arange(len(names))
    if len(names) > _MOST_WEIGHTS:
        sizes = (
            np.abs(values) if np.isnan(ends).all() else np.nan_to_num(np.abs(values) / (np.ptp(ends, axis=1) + 1e-300))
        )
        shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_WEIGHTS])
        axes.set_xlabel(f"the {_MOST_WEIGHTS} of {len(names):,} weights that stand out most")
    places = np.arange(len(shown))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, *ends[shown].T, color=BLUE)
    axes.plot(values[shown], places, "o", color=BLUE, markersize=4)
    axes.set_yticks(places, [label(names[at], 28) for at in shown.tolist()], fontsize=min(10, 240 / max(len(shown), 1)))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.grid(axis="y", color="0.92")


def dots(count: int) -> dict[str, Any]:
    size, alpha = (7, 1.0) if count < 200 else (2.5, 0.4)
    return {"linestyle": "", "marker": "o", "markersize": size, "markeredgewidth": 0, "alpha": alpha}
