"""Tables and panels with an entry for each group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .canvas import label, legend
from .parts import Table
from .pictures import BLUE, GREY, ORANGE, Floats, name_points
from .text import MOST_WEIGHTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_ORDERS = 30  # a smaller group's figures are mostly chance
_SHOWN_OF_MANY = 30
_MOST_BARS = 40
_MOST_IN_ORDER = 1_000


class Groups(NamedTuple):
    name: str
    labels: Sequence[str]
    rows: NDArray[np.int64]

    @property
    def fit_along_an_axis(self) -> bool:
        """Many groups do only if their order means something, as that of dates and bins does."""
        count = len(self.labels)
        return count <= _MOST_BARS or (count <= _MOST_IN_ORDER and all(x[:1] in "-0123456789" for x in self.labels))

    @property
    def are_small(self) -> NDArray[np.bool_]:
        """Beside the others, so none is unless two are large."""
        small: NDArray[np.bool_] = self.rows < FEW_ORDERS
        return small & (np.count_nonzero(~small) > 1)

    def extremes(self, values: Floats) -> NDArray[np.intp]:
        """The groups with the highest value and with the lowest, the small ones aside."""
        large = np.flatnonzero(~self.are_small)
        return large[[values[large].argmax(), values[large].argmin()]]


def most_telling(table: Table, importance: Floats, what: str) -> Table:
    """Of too many groups, show those that matter most."""
    if table.rows <= MOST_WEIGHTS:
        return table
    shown = np.sort(np.argsort(-importance, kind="stable")[:_SHOWN_OF_MANY]).tolist()
    return table._replace(shown=shown, note=f"the {len(shown)} of {table.rows:,} groups where {what} weighs most")


def signed(groups: Groups, values: Floats, errors: Floats | None, meaning: Sequence[str], axes: Axes) -> None:
    """A value for each group, in one colour above zero and another below. `meaning` names it, and then those two."""
    from matplotlib.patches import Patch

    _values(groups, values, np.where(values > 0, ORANGE, BLUE), meaning[0], axes)
    axes.axhline(0, color=GREY, linewidth=0.8)
    keys: list[Any] = [Patch(color=ORANGE), Patch(color=BLUE)]
    texts = [label(each) for each in meaning[1:]]
    if errors is not None and groups.fit_along_an_axis:
        low, high = axes.get_ylim()
        axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))  # one vast error must not flatten the rest
        known = np.flatnonzero(np.isfinite(errors))
        keys.append(axes.errorbar(known, values[known], 2 * errors[known], fmt="none", color="black", linewidth=0.8))
        texts.append("2 std. errors")
    _legend(axes, keys, texts)


def sizes(groups: Groups, values: Floats, overall: float, name: str, axes: Axes) -> None:
    _values(groups, values, np.full(len(values), GREY), name, axes)
    _legend(axes, [axes.axhline(overall, color="black", linestyle="--", linewidth=0.8)], ["all orders"])


def timing(groups: Groups, early: Floats, late: Floats, axes: Axes) -> None:
    """The shares that came late, on time and early, stacked."""
    if not groups.fit_along_an_axis:
        _against_rows(groups, 100 * late, np.full(len(late), BLUE), "came late, %", axes)
        return
    places, keys = np.arange(len(late)), {}
    layers: list[Any] = [
        ("late", 0, late, BLUE),
        ("on time", late, 1 - early - late, GREY),
        ("early", 1 - early, early, ORANGE),
    ]
    for name, bottom, share, colour in layers:
        if share.max() > 1e-9:
            bars = axes.bar(places, 100 * share, _width(groups), 100 * bottom, color=_shades(groups, [colour]))
            keys[name] = bars[groups.rows.argmax()]
    axes.set(ylabel="share of orders, %", ylim=(0, 100))
    _name_groups(groups, axes)
    _legend(axes, list(keys.values()), list(keys))


def _values(groups: Groups, values: Floats, colours: NDArray[Any], name: str, axes: Axes) -> None:
    if not groups.fit_along_an_axis:
        _against_rows(groups, values, colours, name, axes)
        return
    axes.bar(np.arange(len(values)), values, _width(groups), color=_shades(groups, colours))
    axes.set(ylabel=label(name))
    axes.grid(axis="y", color="0.9")
    axes.set_axisbelow(True)
    _name_groups(groups, axes)


def _against_rows(groups: Groups, values: Floats, colours: NDArray[Any], name: str, axes: Axes) -> None:
    """Small groups scatter by chance, so a group stands out only among those of its size."""
    size = 14 if len(values) < 2_000 else 3
    axes.scatter(groups.rows, values, size, _shades(groups, colours), linewidths=0, rasterized=len(values) > 2_000)
    axes.set(xscale="log", xlabel=f"orders in each {label(groups.name)}", ylabel=label(name))
    odd = np.argsort(-np.abs(values - np.average(values, weights=groups.rows)) * np.sqrt(groups.rows))[:3]
    odd = np.append(groups.extremes(values), odd)
    name_points(groups.rows[odd].astype(float), values[odd], [groups.labels[at] for at in odd.tolist()], axes)


def _width(groups: Groups) -> float:
    return 0.8 if len(groups.labels) <= 2 * _MOST_BARS else 1.0


def _shades(groups: Groups, colours: Any) -> Floats:
    from matplotlib.colors import to_rgba_array

    distinct, which = np.unique(np.broadcast_to(colours, len(groups.rows)), return_inverse=True)
    shades: Floats = to_rgba_array(distinct.tolist())[which]
    shades[groups.are_small, 3] = 0.35
    return shades


def _name_groups(groups: Groups, axes: Axes) -> None:
    texts = [label(each, 16) for each in groups.labels]
    longest, count = max(map(len, texts)), len(texts)
    is_level = longest <= 3 < count - _MOST_BARS or count * (longest + 1) <= 75
    step = math.ceil(count / 18) if count > _MOST_BARS else 1
    size = 8 if count * (longest + 1) > 48 else 10
    axes.set_xticks(range(0, count, step), texts[::step], rotation=0 if is_level else 90, fontsize=size)
    axes.set_xlabel(label(groups.name) + f"  (pale: under {FEW_ORDERS} orders)" * bool(groups.are_small.any()))


def _legend(axes: Axes, keys: list[Any], texts: list[str]) -> None:
    """Between the title and the axes, where it hides nothing."""
    axes.set_title(axes.get_title(), pad=22)
    style: dict[str, Any] = {"frameon": False, "fontsize": 9, "borderaxespad": 0, "handlelength": 1.2}
    legend(axes, keys, texts, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(keys), columnspacing=1, **style)
