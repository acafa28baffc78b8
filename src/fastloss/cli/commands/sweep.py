from dataclasses import replace
from typing import Annotated

import numpy as np

import fastloss as fl

from ...analysis.grid import sparse_grid
from ...analysis.sweep import side_by_side, sweep_table
from .. import parsing
from ..options import Shared, option
from ..output import Report, export_table
from .common import Export, Files, Losses, Plot, WeightsText, checked_outputs, loss_names, open_for_grid


def sweep(
    shared: Shared,
    files: Files,
    weights: WeightsText,
    grid: Annotated[str, option("The weight to vary; its values are optional.", "NAME[=START:STOP:STEP]")],
    loss: Losses = None,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Show the loss along one weight, and its exact minimum there.

    Without --loss, it shows MSE and MAE.
    """
    losses, outputs = loss_names(loss, ["mse", "mae"]), checked_outputs(plot, export, weights)
    bare = "=" not in grid or grid in parsing.weights(weights)
    orders, base, axes = open_for_grid(shared, files, weights, [] if bare else [grid], outputs)
    name, values = (grid, None) if bare else next(iter(axes.items()))
    results = [fl.sweep(orders, base, name, each, values, threads=shared.threads) for each in losses]
    if values is None and len(losses) > 1:  # one range that shows every loss's minimum
        spans = [each.values for each in results]
        values = np.linspace(np.min(spans), np.max(spans), len(spans[0]))
        sets = sparse_grid(orders, base, {name: values})
        results = [
            replace(each, values=values, losses=fl.evaluate(orders, sets, each.loss_name, threads=shared.threads))
            for each in results
        ]
    if plot:
        fl.plots.curves(results, plot)
    if export:
        export_table(export, sweep_table(results))
    wanted = ("losses", "best_value", "best_loss", "best_interval", "is_exact")
    sweeps = {each.loss_name: {key: getattr(each, key) for key in wanted} for each in results}
    return Report(
        orders, side_by_side(results, shared.digits), {"name": name, "values": results[0].values, "sweeps": sweeps}
    )
