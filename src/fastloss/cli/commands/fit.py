from typing import Annotated

from typer import Option

import fastloss as fl

from ...losses import parse_convex_loss
from .. import parsing
from ..options import Shared, option
from ..output import Report
from .common import Files, OneLoss, Plot, checked_outputs


def fit(
    shared: Shared,
    files: Files,
    loss: OneLoss,
    features: Annotated[
        list[str] | None, option("Columns, or patterns such as item_*. By default, all.", "A,B")
    ] = None,
    fixed: Annotated[list[str] | None, option("Weights to freeze.", "NAME=VALUE,...")] = None,
    bound: Annotated[
        list[str] | None, option("Limits for weights, such as 'item_*>=0' or '1<=km<=4'.", "NAME>=VALUE,...")
    ] = None,
    step: Annotated[
        list[str] | None, option("Make all weights, or those named, multiples of this.", "0.5|NAME=0.5,...")
    ] = None,
    intercept: Annotated[bool, Option(help="Whether the model has an intercept.")] = True,
    intervals: Annotated[float | None, option("Add each weight's interval at this level.", "0.95")] = None,
    cluster: Annotated[str | None, option("Groups whose orders are alike, such as week(placed).", "GROUP")] = None,
    plot: Plot = None,
    save: Annotated[str | None, option("Save the weights as JSON.", "FILE")] = None,
) -> Report:
    """Find the weights with exactly the least loss."""
    name = parse_convex_loss(loss, "exact fit").name
    checked_outputs(plot, None)
    frozen = parsing.assignments(*fixed or ())
    bounds = parsing.bounds(bound) if bound else None
    steps = parsing.steps(step) if step else None
    chosen = None if features is None else parsing.names(features)
    orders = shared.open(files, chosen, intercept, shared.categories, [save, plot], [cluster] if cluster else [])
    result = fl.fit(
        orders,
        name,
        fixed=frozen,
        bounds=bounds,
        step=steps,
        intervals=intervals,
        cluster=cluster,
        threads=shared.threads,
    )
    if save:
        result.weights.save(save)
    if plot:
        result.plot(plot)
    return Report(orders, result._parts(shared.digits) + [f"Saved to {save}."] * bool(save), vars(result))
