"""Puts panels on a figure, and the figure in a file. It needs matplotlib: the extra `plot`."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ..saving import replacing
from .parts import Panel
from .text import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH, _HEIGHT = 5.4, 4.2  # of a panel, in inches


def can_draw() -> bool:
    try:
        import_module("matplotlib")
    except ImportError:
        return False
    return True


def picture_format(path: Any) -> str:
    """The format that `path` asks for. Raises if it cannot be drawn, so call it before any long work."""
    if not can_draw():
        raise ImportError("pictures need matplotlib: install it, or fastloss with the extra 'plot'")
    kind = "png" if path is None else Path(path).suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise ValueError(f"cannot draw {path}: end its name in .png, .svg or .pdf")
    return kind


def label(text: str, most: int = 40) -> str:
    """Users' text, short, and never read as a formula."""
    text = visible(text)
    return (text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}").replace("$", r"\$")


def legend(axes: Axes, keys: Sequence[Any], texts: Sequence[str], **style: Any) -> None:
    """The texts go in afterwards, since an older matplotlib leaves out those that start with an underscore."""
    for entry, text in zip(axes.legend(keys, [" "] * len(keys), **style).texts, texts, strict=True):
        entry.set_text(text)


def draw(panels: Sequence[Panel], path: Any = None, ax: Any = None, fewest: int | None = None) -> Figure:
    """On a new figure, or on the axes `ax`: one for each panel, or for the `fewest` first ones at least.

    With a `path` the figure is saved there; without, pyplot can show it.
    """
    kind = picture_format(path)
    if ax is None:
        figure = _new_figure(panels, in_pyplot=path is None)
    else:
        figure = _on_axes(panels, np.ravel(ax).tolist(), fewest or len(panels))
    if path is not None:
        with replacing(path) as file:
            _save(figure, file, kind, 110)
    _show_only_once(figure)
    return figure


def as_png(panel: Panel) -> bytes:
    _save(_new_figure([panel], in_pyplot=False), file := io.BytesIO(), "png", 160)
    return file.getvalue()


def _new_figure(panels: Sequence[Panel], in_pyplot: bool) -> Figure:
    make: Any
    if in_pyplot:
        from matplotlib.pyplot import figure as make
    else:  # no window and no global state
        from matplotlib.figure import Figure as make
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    figure = make(figsize=(_WIDTH * across, _HEIGHT * down), layout="constrained")
    return _on_axes(panels, [figure.add_subplot(down, across, at + 1) for at in range(len(panels))], len(panels))


def _on_axes(panels: Sequence[Panel], given: list[Any], fewest: int) -> Figure:
    from matplotlib.axes import Axes

    if strange := [each for each in given if not isinstance(each, Axes)]:
        raise TypeError(f"ax must be matplotlib axes, or a list of them, not {type(strange[0]).__name__}")
    if not fewest <= len(given) <= len(panels):
        raise ValueError(f"ax holds {len(given)} axes, but this picture has room for {len(panels)}: pass that many")
    for axes, panel in zip(given, panels, strict=False):
        axes.set_title(label(panel.title, 56))
        panel.draw(axes)
    figure: Figure = given[0].figure.figure  # the whole one, if these axes are in a subfigure
    return figure


def _save(figure: Figure, file: BinaryIO, kind: str, dpi: int) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the picture shows that well enough
        figure.savefig(file, format=kind, dpi=dpi)


def _show_only_once(figure: Figure) -> None:
    """A notebook shows a cell's value, and then all of pyplot's open figures. Showing this one closes it."""
    if figure.canvas.manager is not None:
        from matplotlib import get_backend

        if "inline" in get_backend():
            vars(figure)["_ipython_display_"] = partial(_close_and_show, figure)


def _close_and_show(figure: Figure) -> None:
    from matplotlib.pyplot import close

    del vars(figure)["_ipython_display_"]
    close(figure)
    import_module("IPython.display").display(figure)
