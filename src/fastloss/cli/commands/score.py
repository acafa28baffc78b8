from functools import cache, partial
from typing import Annotated, Any

import numpy as np

import fastloss as fl

from ...analysis.grid import sparse_grid
from ...analysis.landscape import landscape_panels
from ...data.candidates import Variations
from ...data.orders import Orders
from ...engine.block import Floats
from ...engine.threads import positive_count
from ...show import canvas
from ...show.parts import Column, Finding, Part, Picture, Table
from ...show.text import in_words
from .. import parsing
from ..models import aligned_table, open_for
from ..options import Shared, option
from ..output import Report, export_csv
from .common import SET, Export, Files, Losses, checked_outputs, loss_names, open_for_grid


def score(
    shared: Shared,
    files: Files,
    weights: Annotated[str | None, option(SET, "SET")] = None,
    candidates: Annotated[str | None, option("A table of sets, one column a weight.", "FILE")] = None,
    grid: Annotated[list[str] | None, option("Values of a weight, the end included.", "NAME=START:STOP:STEP")] = None,
    loss: Losses = None,
    top: Annotated[int | None, option("How many of the best sets to show; by default, 5.", "N")] = None,
    plot: Annotated[str | None, option("Draw the landscape of two --grid weights.", "FILE")] = None,
    export: Export = None,
) -> Report:
    """Score one set of weights, or find the best of many.

    Without --loss, it shows MSE, MAE and the largest miss.
    """
    losses, count = loss_names(loss, ["mse", "mae", "max"]), positive_count(5 if top is None else top, "--top")
    outputs = checked_outputs(plot, export, weights, candidates)
    if bool(candidates) == bool(weights or grid):
        raise ValueError("give either --weights, with any --grid, or --candidates")
    if plot and len(grid or ()) != 2:
        raise ValueError("--plot draws a landscape, which needs two --grid options; sweep draws one weight")
    if not (candidates or grid):
        shared.most_loaded = 1e8
        shared.notes += ["--top has no effect: it ranks the sets of --grid or --candidates"] * (top is not None)
    sets: Floats | Variations
    pictures: list[Part] = []
    if candidates:
        orders, sets = _open_for_table(shared, files, candidates, outputs)
    else:
        orders, base, axes = open_for_grid(shared, files, weights, grid, outputs)
        sets = sparse_grid(orders, base, axes)
        panels = cache(partial(landscape_panels, orders, base, axes, losses, shared.threads))
        pictures += [Picture(panels)] * (len(axes) == 2 and all(np.ptp(each) for each in axes.values()))
        if plot:
            canvas.draw(panels(), plot)
    results = list(fl.best(orders, sets, losses, top=count, threads=shared.threads).values())
    rows = [
        (each.loss_name, *row) for each in results for row in zip(each.indices, each.losses, each.weights, strict=True)
    ]
    if export:
        export_csv(export, ["loss", "candidate", "score", *orders.names], ([*r[:3], *r[3].values()] for r in rows))
    fields: dict[str, Any] = {
        "candidates": len(sets),
        "losses": {each.loss_name: each.losses[0] for each in results},
    }
    fields["best"] = {
        name: [{"index": index, "loss": value, "weights": each} for of, index, value, each in rows if of == name]
        for name in losses
    }
    return Report(orders, _parts(results, len(sets), shared.digits) + pictures, fields)


def _parts(results: list[fl.Best], sets: int, digits: int) -> list[Part]:
    names, least = [each.loss_name for each in results], [each.losses[0] for each in results]
    if sets == 1:
        return [Table([Column("loss", names), Column("value", least)])]
    tables = [each._shown(digits)._replace(caption=f"Best of {sets:,} by {each.loss_name}") for each in results]
    found = [f"{each.indices[0]} has the least {each.loss_name}" for each in results]
    return [*tables, Finding(f"Of {sets:,} sets, candidate {in_words(found)}.")]


def _open_for_table(shared: Shared, files: list[str], path: str, outputs: list[str | None]) -> tuple[Orders, Floats]:
    columns = parsing.candidates(path, shared.decimal)
    orders = open_for(shared, files, [fl.Weights(dict.fromkeys(columns, 0.0))], outputs)
    return orders, aligned_table(columns, orders)
