"""The arguments that several commands take, and their checks."""

import os
from collections.abc import Sequence
from typing import Annotated

from typer import Argument

from ...data.orders import Orders
from ...data.weights import Weights
from ...engine.block import Floats
from ...losses import EXAMPLES, parse_loss
from ...show.canvas import picture_format
from .. import parsing
from ..models import open_for
from ..options import Shared, option
from ..output import check_writable

FILES = "CSV, TSV, Parquet, Arrow or Excel files, a folder or a glob."
SET = "A saved file, or km=3,intercept=8. The names choose the columns."
SIDE = "A saved file, km=3,intercept=8, or a column of predictions."
_LOSSES = f"{', '.join(EXAMPLES)}, or a sum such as early+4*late"

Files = Annotated[list[str], Argument(help=FILES, metavar="FILE", show_default=False)]
WeightsText = Annotated[str, option(SET, "SET")]
OneLoss = Annotated[str, option(f"One of {_LOSSES}.", "LOSS")]
Losses = Annotated[list[str] | None, option(f"Any of {_LOSSES}; repeat it for more.", "LOSS")]
Plot = Annotated[str | None, option("Draw a picture: .png, .svg or .pdf.", "FILE")]
Export = Annotated[str | None, option("Write the table as CSV.", "FILE")]


def loss_names(given: Sequence[str] | None, otherwise: Sequence[str] = ()) -> list[str]:
    return [parse_loss(name).name for name in dict.fromkeys(given or otherwise)]


def checked_outputs(plot: str | None, export: str | None, *inputs: str | None) -> list[str | None]:
    if plot:
        picture_format(plot)
    if export and not export.lower().endswith(".csv"):
        raise ValueError(f"--export writes CSV, so end the name in .csv: {export}")
    check_writable([plot, export], list(filter(None, inputs)))
    return [plot, export]


def side_of(text: str) -> Weights | str:
    """A set of weights, or else the name of a column."""
    return parsing.weights(text) if os.path.isfile(text) or "=" in text or text.endswith(".json") else text


def short_name(text: str) -> str | None:
    """Of a side, unless it is a typed list."""
    return os.path.basename(text) if os.path.isfile(text) else None if "=" in text else text


def open_for_grid(
    shared: Shared, files: list[str], text: str | None, grid: list[str] | None, outputs: list[str | None]
) -> tuple[Orders, dict[str, float], dict[str, Floats]]:
    given = parsing.weights(text) if text else Weights({})
    axes = parsing.grids(grid or (), sum("=" not in name for name in given) or len(grid or ()))
    unnamed = {name: values[0] for name, values in axes.items() if name not in given}
    base = given | unnamed
    orders = open_for(shared, files, [base], outputs)
    return orders, base.rebased(orders.schema), axes
