"""Pictures, drawn from plain values. They need matplotlib: the extra `plot`.

Each function returns its figure. With a `path` it saves it there; without, pyplot can show it.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..saving import replacing
from .text import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS = 10_000
_MOST_BARS = 20
_BLUE, _ORANGE, _RED, _GREY = "#0072b2", "#e69f00", "#d55e00", "#8c8c8c"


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


class Shown(NamedTuple):
    """How many of the orders a scatter plot holds."""

    drawn: int
    rows: int

    def __str__(self) -> str:
        return f" ({self.drawn:,} of {self.rows:,} shown)" * (self.drawn < self.rows)


def curves(sweeps: Sequence[Curve], path: Any) -> Figure:
    figure, panels = _canvas(len(sweeps), path)
    for axes, each in zip(panels, sweeps, strict=True):
        order = np.argsort(each.values)
        values, losses = each.values[order], each.losses[order]
        axes.plot(values, losses, color=_BLUE, marker="." if len(values) < 30 else "")
        low, high = np.clip(each.best_interval, values[0], values[-1])
        if low < high:
            axes.plot([low, high], [each.best[1]] * 2, color=_RED, linewidth=4, alpha=0.5)
        least = f"least: {each.best[1]:.5g} at {each.best[0]:.5g}"
        axes.plot(*each.best, "v", color=_RED, markersize=9, label=least, zorder=4)
        _mark_current(axes, each, (values[-1] - values[0]) / 7)
        axes.set(xlabel=_text(each.name), ylabel=_text(each.loss_name), title=_text(each.loss_name))
        axes.legend(loc="upper center")
    return _finish(figure, path)


def _mark_current(axes: Axes, curve: Curve, reach: float) -> None:
    at, height = curve.current
    axes.plot(at, height, "o", color="black", label=f"current: {height:.5g} at {at:.5g}", zorder=3)
    if curve.slopes:
        left, right = (each + 0.0 for each in curve.slopes)
        label = f"slope {left:.4g}" if f"{left:.4g}" == f"{right:.4g}" else f"kink: slopes {left:.4g} and {right:.4g}"
        heights = [height - left * reach, height, height + right * reach]
        axes.plot([at - reach, at, at + reach], heights, "--", color=_ORANGE, linewidth=2, label=label)


def landscape(values: Mapping[str, Floats], losses: Mapping[str, Floats], here: Point, path: Any) -> Figure:
    """Each loss's scores over the grid of two weights' `values`."""
    (across, xs), (up, ys) = values.items()
    figure, panels = _canvas(len(losses), path, width=5.6)
    for axes, (name, scores) in zip(panels, losses.items(), strict=True):
        # Levels crowd towards the bottom, where the choice is made.
        levels = np.unique(scores.min() + (np.ptp(scores) or 1.0) * np.linspace(0, 1, 15) ** 2)
        shades = axes.contourf(xs, ys, scores.T, levels, colors=_shades(len(levels) - 1))
        figure.colorbar(shades, ax=axes, label=_text(name), format="%.4g")
        i, j = np.unravel_index(scores.argmin(), scores.shape)
        least = f"least on the grid: {scores[i, j]:.5g} at ({xs[i]:.5g}, {ys[j]:.5g})"
        axes.plot(xs[i], ys[j], "v", color=_RED, markersize=9, label=least, clip_on=False)
        if xs[0] <= here[0] <= xs[-1] and ys[0] <= here[1] <= ys[-1]:
            axes.plot(*here, "o", color="black", markeredgecolor="white", label="current")
        axes.set(xlabel=_text(across), ylabel=_text(up), title=_text(name))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)
    return _finish(figure, path)


def _shades(count: int) -> Any:
    from matplotlib import colormaps

    return colormaps["viridis_r"](np.linspace(0, 1, count))


def misses(a: Floats, b: Floats, lead: Floats, counts: tuple[int, int, int], path: Any) -> Figure:
    """Misses under A against misses under B. `lead` is 1, -1 or 0 where A, B or neither is closer; so go `counts`."""
    figure, (axes,) = _canvas(1, path, width=6, height=5.6)
    note, kinds = Shown(len(a), sum(counts)), [(1, _BLUE, "A closer"), (-1, _ORANGE, "B closer"), (0, _GREY, "tied")]
    for (sign, colour, label), count in zip(kinds, counts, strict=True):
        axes.plot(a[lead == sign], b[lead == sign], color=colour, label=f"{label}: {count:,}", **_dots(len(a)))
    for tilt in (1, -1):
        axes.axline((0, 0), slope=tilt, color=_GREY, linewidth=0.8)
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="miss under A (predicted − actual)", ylabel="miss under B", title=f"Misses of A and B{note}")
    for handle in axes.legend(loc="upper left").legend_handles:
        if handle is not None:
            handle.set(alpha=1, markersize=7)
    return _finish(figure, path)


def worst_orders(
    rest: Floats, rows: int, worst: Floats, shares: Floats, labels: Sequence[str], loss_name: str, path: Any
) -> Figure:
    """The worst orders among some of all `rows`, and their shares. Both are given as (predictions, misses)."""
    figure, (among, bars) = _canvas(2, path, width=5.2)
    guilty = shares > 0
    among.plot(*rest, color=_BLUE, **_dots(rest.shape[1]))
    among.plot(*worst[:, guilty], "o", color=_RED, label=f"the worst {guilty.sum():,}")
    among.axhline(0, color=_GREY, linewidth=0.8)
    among.set(xlabel="predicted", ylabel="miss (below 0: came late)", title=f"Orders{Shown(rest.shape[1], rows)}")
    among.legend()

    names = [_text(name) for name in labels[:_MOST_BARS]]
    bars.barh(range(len(names)), 100 * shares[:_MOST_BARS], color=_RED, tick_label=names)
    bars.invert_yaxis()
    bars.set(xlabel=f"share of {_text(loss_name)}, %", title="Largest shares")
    return _finish(figure, path)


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
