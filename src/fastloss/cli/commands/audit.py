from typing import Annotated, Any

import fastloss as fl

from ...analysis.audit import audit_parts
from ...show import canvas
from .. import parsing
from ..models import open_for
from ..options import Shared, option
from ..output import Report, export_csv
from .common import SIDE, Export, Files, Losses, Plot, checked_outputs, loss_names, short_name, side_of


def audit(
    shared: Shared,
    files: Files,
    weights: Annotated[str, option(SIDE, "SET")],
    by: Annotated[
        list[str] | None, option("A column, or a term such as hour(placed); repeat it for more.", "GROUP")
    ] = None,
    loss: Losses = None,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Show where a formula is wrong: overall, and group by group.

    It gives the bias, the early and late shares, MSE, MAE and any --loss. A bias above 0 means that predictions are
    too long.
    """
    losses, outputs = loss_names(loss), checked_outputs(plot, export, weights)
    side, groups = side_of(weights), list(dict.fromkeys(parsing.names(by)))
    if not groups:
        shared.most_loaded = 1e8
    orders = open_for(shared, files, [side], outputs, groups)
    if groups:
        audits = list(fl.audit(orders, side, groups, losses, threads=shared.threads).values())
    else:
        audits = [fl.audit(orders, side, None, losses, threads=shared.threads)]
    overall, grouped = audits[0].overall, audits if groups else []
    if plot:
        canvas.draw([panel for each in audits for panel in each._panels()], plot)
    if export:
        header = ["by", "group", *(column.name for column in overall._table().columns[1:])]
        export_csv(export, header, ([each.by, *row] for each in [*grouped, overall] for row in each._table().values()))
    fields = {
        "overall": _figures(overall, 0),
        "by": {each.by: {"groups": each.groups, **_figures(each, slice(None))} for each in grouped},
    }
    title = f"Audit of {short_name(weights) or ', '.join(parsing.names([weights]))}"
    return Report(orders, audit_parts(audits, shared.digits), fields, title)


def _figures(result: fl.Audit, groups: int | slice) -> dict[str, Any]:
    figures = {name: getattr(result, name)[groups] for name in ("rows", "bias", "early", "late")}
    return figures | {"losses": {name: values[groups] for name, values in result.losses.items()}}
