"""No option is ignored in silence. One that another would override is an error; one with nothing to do gets a note."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand, TyperOption

from ..convert.labels import fold

if TYPE_CHECKING:
    from ..reading.opening import Source

_MAY_BE_EMPTY = ("features", "missing_values")


class StrictCommand(TyperCommand):
    """By itself, the parser lets the last of a repeated option win, and an empty value pass for none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, met = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(met).items():
            if not isinstance(option, TyperOption) or values.get("help"):
                continue
            name, value = " or ".join([*option.opts, *option.secondary_opts]), values.get(option.name or "")
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                raise ValueError(f"{self.name} takes {name} only once")
            if "" in (value if isinstance(value, list) else [value]) and option.name not in _MAY_BE_EMPTY:
                raise ValueError(f"{name} was given an empty value")
        return super().parse_args(ctx, args)


def check_levels_given_once(levels: Sequence[str]) -> None:
    for column, count in Counter(fold(text.partition("=")[0]) for text in levels).items():
        if count > 1:
            raise ValueError(f"--levels names {column!r} twice: list all its levels at once")


def idle_options(given: Collection[str], source: Source) -> Iterator[str]:
    """A note for each of the shared options that was `given`, and that these inputs have no use for."""
    kinds, plan = {type(piece).__name__ for piece in source.pieces}, source.plan
    needs = [
        (("delimiter", "encoding"), "TextFile" in kinds, "no input is a text file"),
        (("header", "totals"), kinds & {"TextFile", "Workbook"}, "no input is a text file or a workbook"),
        (("sheet",), "Workbook" in kinds, "no input is a workbook"),
        (("decimal",), _may_hold_numbers_as_text(source), "the inputs store numbers as numbers"),
        (("timezone", "date_format"), plan.time_columns, "no column is read as a timestamp"),
        (
            ("unseen",),
            plan.listed or (plan.typed and plan.unseen == "baseline"),
            "no saved weights and no --levels say which levels are known",
        ),
        (("verbose",), "json" not in given or "report" in given, "--json always has every field and digit"),
    ]
    for options, is_met, why in needs:
        yield from (
            f"--{each.replace('_', '-')} has no effect: {why}" for each in options if each in given and not is_met
        )


def _may_hold_numbers_as_text(source: Source) -> bool:
    numbers = set(map(fold, source.plan.request.number_columns))
    schemas = [getattr(piece, "schema", None) for piece in source.pieces]  # only Parquet and Arrow files have one
    return any(
        schema is None or any("string" in str(each.type) and fold(each.name) in numbers for each in schema)
        for schema in schemas
    )
