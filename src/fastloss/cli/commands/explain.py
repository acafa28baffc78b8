from typing import Annotated

from typer import Option

import fastloss as fl

from ...losses import parse_loss
from ...show.parts import Column, Table
from .. import parsing
from ..models import open_for
from ..options import Shared, option
from ..output import Report, export_table
from .common import SIDE, Export, Files, OneLoss, Plot, checked_outputs, side_of

_FIELDS = ("loss_name", "loss", "rows", "predicted", "actual", "residuals", "shares", "early", "late", "on_time")


def explain(
    shared: Shared,
    files: Files,
    weights: Annotated[str, option(SIDE, "SET")],
    loss: OneLoss,
    top: Annotated[int, Option(help="How many orders to show.", metavar="N")] = 10,
    ids: Annotated[list[str] | None, Option("--id", help="Name orders by these columns.", metavar="A,B")] = None,
    lines: Annotated[bool, Option("--lines", help="Name orders by their lines in the file.")] = False,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Show the orders that carry most of the loss.

    Rows are counted from 0, without the header.
    """
    name, id_columns = parse_loss(loss).name, list(dict.fromkeys(parsing.names(ids)))
    if id_columns and lines:
        raise ValueError("give either --id or --lines")
    outputs, side = checked_outputs(plot, export, weights), side_of(weights)
    orders = open_for(shared, files, [side], outputs)
    result = fl.explain(orders, side, name, top=top, threads=shared.threads)
    names, labels = [], None
    if id_columns or lines:
        texts = shared.source.describe(result.rows.tolist(), id_columns)
        names = [Column(column, [each[at] for each in texts]) for at, column in enumerate(id_columns or ["place"])]
        labels = list(map(" ".join, texts))
    if plot:
        result.plot(plot, labels)
    if export:
        row, predicted, *others = result._table().columns
        export_table(export, Table([*names, row, *others, predicted]))  # last, so that the others keep their places
    fields = {key: getattr(result, key) for key in _FIELDS}
    fields |= {"labels": labels, "ids": {each.name: each.values for each in names if id_columns}}
    return Report(orders, result._parts(shared.digits, names), fields)
