import glob
import os
from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument

import fastloss as fl

from ...show.parts import Part
from .. import parsing
from ..models import open_for
from ..options import Shared, option
from ..output import Report, export_table
from .common import FILES, SIDE, Export, Losses, Plot, checked_outputs, loss_names, short_name, side_of

_SAID_ONCE = ("a", "b", "names", "judged_by", "by", "cluster", "by_group")


def compare(
    shared: Shared,
    arguments: Annotated[list[str], Argument(help=f"{FILES} Then two sides. {SIDE}", metavar="FILE A B")],
    loss: Losses = None,
    by: Annotated[str | None, option("Also compare within each of these groups.", "GROUP")] = None,
    cluster: Annotated[str | None, option("Groups whose orders are alike, such as week(placed).", "GROUP")] = None,
    names: Annotated[str | None, option("What to call the two sides.", "A,B")] = None,
    plot: Plot = None,
    export: Export = None,
) -> Report:
    """Tell which of two sides is better, and whether the gap is noise.

    Both are judged on the same rows. A column that only one set names weighs 0 in the other. The verdict rests on
    --loss, or else on MSE and MAE.
    """
    files, texts = _files_and_sides(arguments)
    losses, outputs = loss_names(loss), checked_outputs(plot, export, *arguments)
    a, b = map(side_of, texts)
    called = _names(texts) if names is None else parsing.names([names])
    if len(set(called)) != 2 or len(called) != 2:
        raise ValueError(f"--names takes two different names, such as new,old, not {names!r}")
    orders = open_for(shared, files, [a, b], outputs, list(dict.fromkeys(filter(None, [by, cluster]))))
    result = fl.compare(orders, a, b, losses, by, cluster, names=called, threads=shared.threads)
    if plot:
        result.plot(plot)
    if export:
        export_table(export, result._table())
    fields = _figures(result) | {name: getattr(result, name) for name in _SAID_ONCE}
    fields["by_group"] = {label: _figures(each) for label, each in result.by_group.items()}
    key: list[Part] = [f"{name}: {text}" for name, text in zip(called, texts, strict=True) if name != short_name(text)]
    return Report(orders, key + result._parts(shared.digits), fields, " against ".join(called))


def _files_and_sides(arguments: list[str]) -> tuple[list[str], list[str]]:
    if len(arguments) < 3:
        raise ValueError("compare takes a file and then two sides: sets of weights, or columns of predictions")
    files = arguments[:-2]
    if extra := [each for at, each in enumerate(files) if _is_a_side(each, after_a_file=at > 0)]:
        if len(extra) == len(files):
            raise ValueError(f"compare takes a file of orders first, and then two sides, but {files[0]!r} is a side")
        raise ValueError(
            f"compare takes two sets of weights or columns, but {len(extra) + 2} were given: compare them two at a "
            "time, or rank many with score --candidates"
        )
    return files, arguments[-2:]


def _is_a_side(text: str, after_a_file: bool) -> bool:
    if text.endswith(".json"):
        return True
    if os.path.exists(text) or os.sep in text or glob.has_magic(text):
        return False
    return "=" in text or (after_a_file and "." not in text)


def _names(texts: Sequence[str]) -> list[str]:
    own = [short_name(text) or letter for text, letter in zip(texts, "AB", strict=True)]
    return own if own[0] != own[1] else ["A", "B"]


def _figures(result: fl.Comparison) -> dict[str, Any]:
    own = {name: value for name, value in vars(result).items() if name not in ("orders", "group", *_SAID_ONCE)}
    return own | {"rows": result.rows, "verdict": result.verdict}
