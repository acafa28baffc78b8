"""The commands that ask a question of files. Each docstring is the command's help."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

import fastloss as fl

from ..analysis.grid import sparse_grid
from ..analysis.sweep import side_by_side
from ..data.candidates import Variations
from ..data.orders import Orders
from ..engine.block import Floats
from ..engine.threads import positive_count
from ..losses import EXAMPLES, parse_convex_loss, parse_loss
from ..show.pictures import picture_format
from ..show.text import number, table, visible
from . import parsing
from .models import aligned, aligned_table, open_for
from .options import Shared, option
from .output import Report, check_writable, export_csv

_FILES = "CSV, TSV, Parquet, Arrow or Excel files, a folder or a glob."
_LOSSES = f"{', '.join(EXAMPLES)}, or a sum such as early+4*late"
_SET = "A saved file, or km=3,intercept=8. The names choose the columns."

Files = Annotated[list[str], Argument(help=_FILES, metavar="FILE", show_default=False)]
WeightsText = Annotated[list[str], option(_SET, "SET")]
OneLoss = Annotated[list[str], option(f"One of {_LOSSES}.", "LOSS")]
Losses = Annotated[list[str] | None, option(f"Any of {_LOSSES}; repeat it for more.", "LOSS")]
Grids = Annotated[list[str] | None, option("Values of a weight, the end included.", "NAME=START:STOP:STEP")]
Plot = Annotated[str | None, option("Draw a picture: .png, .svg or .pdf.", "FILE")]
Export = Annotated[str | None, option("Write the table as CSV.", "FILE")]


def _losses(given: Sequence[str] | None, otherwise: Sequence[str]) -> list[str]:
    return [parse_loss(name).name for name in dict.fromkeys(given or otherwise)]


def _check_outputs(plot: str | None, export: str | None, *inputs: str | None) -> list[str | None]:
    if plot:
        picture_format(plot)
    if export and not export.lower().endswith(".csv"):
        raise ValueError(f"--export writes CSV, so end the name in .csv: {export}")
    check_writable([plot, export], list(filter(None, inputs)))
    return [plot, export]


def score(
    shared: Shared,
    files: Files,
    weights: Annotated[list[str] | None, option(_SET, "SET")] = None,
    candidates: Annotated[str | None, option("A table of sets, one column a weight.", "FILE")] = None,
    grid: Grids = None,
    loss: Losses = None,
    top: Annotated[int, Option(help="How many of the best sets to show.", metavar="N")] = 5,
    plot: Annotated[str | None, option("Draw the landscape of two --grid weights.", "FILE")] = None,
    export: Export = None,
) -> Report:
    """Score one set of weights, or find the best of many.

    Without --loss, it shows MSE, MAE and the largest miss.
    """
    losses, top = _losses(loss, ["mse", "mae", "max"]), positive_count(top, "--top")
    text = parsing.once(weights, "--weights")
    outputs = _check_outputs(plot, export, text, candidates)
    if bool(candidates) == bool(weights or grid):
        raise ValueError("give either --weights, with any --grid, or --candidates")
    if plot and len(grid or ()) != 2:
        raise ValueError("--plot draws a landscape, which needs two --grid options; sweep draws one weight")
    if not (candidates or grid):
        shared.most_loaded = 1e8
    sets: Floats | Variations
    if candidates:
        orders, sets = _open_for_table(shared, files, candidates, outputs)
    else:
        orders, base, axes = _open_for_grid(shared, files, text, grid, outputs)
        sets = sparse_grid(orders, base, axes)
        if plot:
            fl.plots.landscape(orders, base, axes, losses, plot)
    results = fl.best(orders, sets, losses, top=top, threads=shared.threads).values()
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
    if len(sets) == 1:
        return Report(orders, table(["loss", "value"], [(row[0], number(row[2])) for row in rows]), fields)
    return Report(orders, "\n\n".join(f"Best of {len(sets):,} by {r.loss_name}:\n{r}" for r in results), fields)


def _open_for_grid(
    shared: Shared, files: list[str], text: str | None, grid: list[str] | None, outputs: list[str | None]
) -> tuple[Orders, dict[str, float], dict[str, Floats]]:
    given = parsing.weights(text) if text else fl.Weights({})
    axes = parsing.grids(grid or (), sum("=" not in name for name in given) or len(grid or ()))
    unnamed = {name: values[0] for name, values in axes.items() if name not in given}
    base = given | unnamed
    orders = open_for(shared, files, [base], outputs)
    return orders, aligned(base, orders), axes


def _open_for_table(shared: Shared, files: list[str], path: str, outputs: list[str | None]) -> tuple[Orders, Floats]:
    columns = parsing.candidates(path, shared.decimal)
    orders = open_for(shared, files, [fl.Weights(dict.fromkeys(columns, 0.0))], outputs)
    return orders, aligned_table(columns, orders)


def compare(
    shared: Shared,
    arguments: Annotated[list[str], Argument(help=f"{_FILES} Then two sets. {_SET}", metavar="FILE A B")],
    loss: Losses = None,
    plot: Plot = None,
) -> Report:
    """Tell which of two sets is better, and whether the gap is noise.

    Both are judged on the same rows. A column that only one set names weighs 0 in the other.
    """
    if len(arguments) < 3:
        raise ValueError("compare takes a file and then two sets of weights")
    losses, outputs = _losses(loss, []), _check_outputs(plot, None, *arguments)
    a, b = map(parsing.weights, arguments[-2:])
    orders = open_for(shared, arguments[:-2], [a, b], outputs)
    result = fl.compare(orders, aligned(a, orders), aligned(b, orders), losses, threads=shared.threads)
    if plot:
        result.plot(plot)
    fields = {name: value for name, value in vars(result).items() if name != "orders"}
    text = f"A: {visible(arguments[-2])}\nB: {visible(arguments[-1])}\n\n{result}"
    return Report(orders, text, fields | {"verdict": result.verdict})


def sweep(
    shared: Shared,
    files: Files,
    weights: WeightsText,
    grid: Annotated[list[str], option("The weight to vary; its values are optional.", "NAME[=START:STOP:STEP]")],
    loss: Losses = None,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Show the loss along one weight, and its exact minimum there.

    Without --loss, it shows MSE and MAE.
    """
    text, line = parsing.once(weights, "--weights"), parsing.once(grid, "--grid (score takes several)")
    losses, outputs = _losses(loss, ["mse", "mae"]), _check_outputs(plot, export, text)
    bare = "=" not in line or line in parsing.weights(text)
    orders, base, axes = _open_for_grid(shared, files, text, [] if bare else [line], outputs)
    name, values = (line, None) if bare else next(iter(axes.items()))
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
        export_csv(
            export,
            [name, *losses],
            np.column_stack([results[0].values, *(r.losses for r in results)]).tolist(),
        )
    wanted = ("losses", "best_value", "best_loss", "best_interval")
    sweeps = {each.loss_name: {key: getattr(each, key) for key in wanted} for each in results}
    return Report(orders, side_by_side(results), {"name": name, "values": results[0].values, "sweeps": sweeps})


def explain(
    shared: Shared,
    files: Files,
    weights: WeightsText,
    loss: OneLoss,
    top: Annotated[int, Option(help="How many orders to show.", metavar="N")] = 10,
    id_column: Annotated[str | None, Option("--id", help="Name orders by this column.", metavar="COLUMN")] = None,
    lines: Annotated[bool, Option("--lines", help="Name orders by their lines in the file.")] = False,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Show the orders that carry most of the loss.

    Rows are counted from 0, without the header.
    """
    name, text = parse_loss(parsing.once(loss, "--loss")).name, parsing.once(weights, "--weights")
    if id_column and lines:
        raise ValueError("give either --id or --lines")
    outputs, one = _check_outputs(plot, export, text), parsing.weights(text)
    orders = open_for(shared, files, [one], outputs)
    result = fl.explain(orders, aligned(one, orders), name, top=top, threads=shared.threads)
    rows = result.rows.tolist()
    labels = (
        [each[0] for each in shared.source.describe(rows, [id_column] if id_column else [])]
        if id_column or lines
        else None
    )
    heading = id_column or ("place" if lines else "row")
    columns = {"rows": rows, "actual": result.actual, "residuals": result.residuals, "shares": result.shares}
    if plot:
        result.plot(plot, labels)
    if export:
        header, cells = ["row", "actual", "miss", "share"], list(columns.values())
        if labels:
            header, cells = [heading, *header], [labels, *cells]
        export_csv(export, header, zip(*cells, strict=True))
    fields = {
        "loss_name": name,
        "loss": result.loss,
        **columns,
        "labels": labels,
        "early": result.early,
        "late": result.late,
    }
    return Report(orders, result.text(heading, labels or list(map(str, rows))), fields)


def fit(
    shared: Shared,
    files: Files,
    loss: OneLoss,
    features: Annotated[
        list[str] | None, option("Columns, or patterns such as item_*. By default, all.", "A,B")
    ] = None,
    fixed: Annotated[list[str] | None, option("Weights to freeze.", "NAME=VALUE,...")] = None,
    intercept: Annotated[bool, Option(help="Whether the model has an intercept.")] = True,
    save: Annotated[str | None, option("Save the weights as JSON.", "FILE")] = None,
) -> Report:
    """Find the weights with exactly the least loss."""
    name = parse_convex_loss(parsing.once(loss, "--loss"), "exact fit").name
    frozen = parsing.assignments(*fixed or ())
    chosen = None if features is None else parsing.names(features)
    orders = shared.open(files, chosen, intercept, shared.categories, [save])
    result = fl.fit(orders, name, fixed=frozen, threads=shared.threads)
    if save:
        result.weights.save(save)
    return Report(orders, f"{result}" + f"\nSaved to {visible(save or '')}." * bool(save), vars(result))
