"""The same model, written with the levels and baselines of other orders."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..errors import Advice, InputError
from .schema import INTERCEPT, Category, Schema, listing, stand_in
from .terms import level_text, parse_weight_name, reads_like_a_term

Categories = Mapping[str, Category]


def rebased(weights: Mapping[str, Any], categories: Categories, schema: Schema) -> dict[str, Any]:
    """The weights are numbers, or arrays of them."""
    values = dict(weights)
    for feature, own in with_typed_levels(weights, categories, schema).items():
        theirs = schema.categories.get(feature)
        if theirs is None or theirs == own:
            continue
        term = schema.term(feature)
        effects = dict.fromkeys(own.levels, 0.0)
        effects |= {level: values.pop(name) for level, name in own.weight_names(term).items()}
        unseen = [level for level in theirs.levels if level not in effects]
        if unseen and not schema.unseen_as_baseline:
            raise InputError(
                f"column {feature!r} has the level {level_text(unseen[0])!r}, which these weights have never seen",
                Advice(": fit them on orders that have it, or read the orders for these weights and set {}", "unseen"),
            )
        effects |= dict.fromkeys(unseen, effects[own.baseline_first[0]]) if unseen else {}
        shift = 0.0 if theirs.baseline is None else effects[theirs.baseline]
        values |= {name: effects[level] - shift for level, name in theirs.weight_names(term).items()}
        if (name := _stand_in(feature, schema)) in values:
            values[name] = values[name] + shift
    return values


def with_typed_levels(names: Collection[str], categories: Categories, schema: Schema) -> Categories:
    """Weights that were typed name their levels, and the one level that they leave out is their baseline."""
    found = dict(categories)
    for feature in [name for name in schema.categories if name not in categories]:
        levels, term = schema.categories[feature].levels, schema.term(feature)
        is_named = [name in names for name in term.weight_names(levels)]
        unnamed = [level for level, named in zip(levels, is_named, strict=True) if not named]
        if any(is_named) and len(unnamed) > 1 and not schema.unseen_as_baseline:
            raise InputError(
                f"only one level of {feature!r} may go without a weight, not {listing(list(map(level_text, unnamed)))}",
                Advice(". To weigh them all as the baseline, set {}", "unseen", "baseline"),
            )
        if any(is_named):
            named = (level for level, named in zip(levels, is_named, strict=True) if named)
            found[feature] = Category((*unnamed[:1], *named), unnamed[0] if unnamed else None)
    return found


def filled_if_read_for(weights: Mapping[str, float], categories: Categories, schema: Schema) -> Mapping[str, float]:
    """A set that the orders were read for weighs their other features 0."""
    if not schema.models:
        return weights
    named = frozenset(each for each in schema.features if each in categories or _has_a_weight(each, weights, schema))
    if named not in schema.models:
        return weights
    others = [name for feature in schema.features if feature not in named for name in schema.names_of(feature)]
    return dict.fromkeys(others + [INTERCEPT] * schema.intercept, 0.0) | dict(weights)


def _has_a_weight(feature: str, names: Collection[str], schema: Schema) -> bool:
    levels = schema.categories[feature].levels if feature in schema.categories else ()
    return feature in names or any(name in names for name in schema.term(feature).weight_names(levels))


def check_levels_exist(names: Collection[str], categories: Categories, schema: Schema) -> None:
    """Name the cause for typed weights of levels that the orders lack."""
    if not (typed := schema.categories.keys() - categories.keys()):
        return
    columns = {factor.column for feature in typed for factor in schema.term(feature).factors}
    for name in (name for name in names if "=" in name and not schema.has_weight(name)):
        term, level = parse_weight_name(name, lambda each: each in columns or not reads_like_a_term(each))
        if level is not None and term.name in typed and level not in schema.categories[term.name].levels:
            problem = f"column {term.name!r} has no level {level_text(level)!r} in these orders"
            raise ValueError(f"{problem}; to add an absent one, list the levels in `categorical` or --levels")


def check_unmoved(weights: Collection[str], categories: Categories, schema: Schema, varied: Collection[str]) -> None:
    """Refuse new values for weights that `rebased` shifts: they could be meant either way."""
    for feature, own in with_typed_levels(weights, categories, schema).items():
        theirs = schema.categories.get(feature, own)
        if theirs.baseline == own.baseline:
            continue
        moved = {_stand_in(feature, schema), *schema.term(feature).weight_names([*own.levels, *theirs.levels])}
        for name in (name for name in varied if name in moved):
            raise ValueError(
                f"{name!r} counts from the level {own.baseline!r} in these weights, but from "
                f"{theirs.baseline!r} in these orders: read them with the weights' levels, baseline first"
            )


def _stand_in(feature: str, schema: Schema) -> str:
    return stand_in(schema.term(feature), map(schema.term, schema.features), True) or ""
