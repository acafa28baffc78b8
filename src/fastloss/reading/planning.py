"""Makes a plan from the user's arguments and the first header: parses every term, and expands every pattern."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..convert.labels import fold
from ..data.schema import INTERCEPT, check_feature_count
from ..data.terms import OWN_OFFSETS, ROW, IsColumn, Level, Term, parse_term
from ..data.weights import Weights
from .arguments import Arguments, target_columns
from .names import expand
from .plan import Plan, factors_of
from .request import Between
from .where import parse_condition


def make_plan(arguments: Arguments, header: Sequence[str], unlisted: Collection[str]) -> Plan:
    """From the first file's columns. No pattern matches the `unlisted` ones."""
    folded = {*map(fold, header), ROW, fold(str(arguments.target))} - {""}

    def is_column(name: str) -> bool:
        return fold(name) in folded

    models = [weights.features(is_column) for weights in arguments.models]
    categorical = {parse_term(name, is_column).name: each for name, each in arguments.categorical.items()}
    of_models = factors_of(term for model in models for term in model.values())
    declared = {
        *map(fold, categorical),
        *(fold(each.column) for each in of_models if each.has_levels and not each.function),
    }
    groups = [parse_term(name, is_column).with_levels_in(lambda name: True) for name in arguments.groups]
    grouped = {fold(each.column) for each in factors_of(groups) if not each.function}
    conditions = (parse_condition(text, is_column, lambda name: fold(name) in declared) for text in arguments.where)
    where = tuple(sorted(conditions, key=lambda each: each.kind != "text"))  # those leave out rows of junk

    named = [parse_term(each, is_column) for each in arguments.features or () if isinstance(each, str)]
    others = factors_of([*named, *groups, *(each.term for each in where)]) + of_models
    no_numbers = {fold(each.term.name) for each in where if each.kind in ("time", "text")} | grouped
    no_numbers |= {fold(each.column) for each in others if each.is_time}
    no_numbers -= set(map(fold, categorical))
    taken = {*map(fold, [*target_columns(arguments.target), arguments.sample_weight or "", *unlisted]), *no_numbers}
    taken |= {fold(name) for model in models for name in model}
    features = _features(arguments, models, categorical, header, taken, is_column)
    _check_features(features, arguments.target, header)

    spelled = {fold(name): name for name in (*(each.name for each in factors_of(features.values())), *features)}
    listed: dict[str, list[tuple[Level, ...]]] = {}
    for name, levels in categorical.items():
        listed[name if name in spelled.values() else spelled.get(fold(name), name)] = [levels] if levels else []
    typed: dict[str, list[Level]] = {}
    for weights in arguments.models:
        for name, levels in weights.typed_levels(is_column).items():
            typed.setdefault(name, []).extend(levels)
        for name, category in weights.categories.items():
            listed.setdefault(name, []).append(category.baseline_first)
    if arguments.unseen == "baseline" and arguments.target is not None:  # so that `by` still shows the new levels
        groups += [
            features[name] for name in listed if listed[name] and name in features and not features[name].numbers
        ]
    else:
        groups = [term for term in groups if features.get(term.name) != term]
    return Plan(
        arguments.target,
        features,
        {term.name: term for term in groups},
        where,
        {name: each for name, each in listed.items() if each},
        typed,
        tuple(map(frozenset, models)),
        arguments.sample_weight,
        _has_intercept(arguments),
        arguments.missing,
        arguments.unseen,
        replace(arguments.options, timezone=_timezone(arguments)),
        arguments.carried,
    )


def _features(
    arguments: Arguments,
    models: list[dict[str, Term]],
    categorical: Collection[str],
    header: Sequence[str],
    taken: set[str],
    is_column: IsColumn,
) -> dict[str, Term]:
    asked = ("*",) if arguments.features is None else arguments.features
    expanded = iter(expand([each for each in asked if isinstance(each, str)], header, taken))
    of_models = iter(models)
    terms: list[tuple[Term, bool]] = []  # and whether it comes from weights
    for each in asked:
        if isinstance(each, Weights):
            terms += [(term, True) for term in next(of_models).values()]
        else:
            terms += [(parse_term(name, is_column), False) for name in next(expanded)]
    columns = {factor.column for term, _ in terms for factor in term.factors}
    loose = {fold(name) for name in categorical if name not in columns}
    with_levels = {*categorical, *(name for name in columns if fold(name) in loose)}
    with_levels |= {each.column for term, _ in terms for each in term.categories if not each.function}

    features: dict[str, Term] = {}
    for term, of_weights in terms:
        term = term if of_weights else term.with_levels_in(with_levels.__contains__)
        if features.setdefault(term.name, term) != term:
            raise ValueError(f"{term.name!r} is a number in one place, and a category in another")
    in_header = Counter(map(fold, header))
    named = Counter(fold(term.name) for term, of_weights in terms if not of_weights) | Counter(map(fold, features))
    for name, count in named.items():
        if count > max(1, in_header[name]):  # it would be given two weights
            raise ValueError(f"the feature {name!r} is named more than once")
    used = {fold(each.name) for term in features.values() for each in term.categories} | set(map(fold, features))
    for name in categorical:
        if name in features and not features[name].categories:
            raise ValueError(f"{name!r} is a number in the weights, so it cannot be categorical too")
        if fold(name) not in used or (name not in columns and in_header[fold(name)] > 1):
            features[name] = parse_term(name, is_column).with_levels_in(lambda name: True)
    return features


def _check_features(features: Mapping[str, Term], target: Any, header: Sequence[str]) -> None:
    check_feature_count(len(features))
    columns = {
        each.column for each in factors_of(features.values()) if not (each.is_time and isinstance(target, Between))
    }
    for name in {*target_columns(target), *([] if target is None else [str(target)])}:
        if name in columns or (fold(name) in map(fold, columns) and sum(fold(n) == fold(name) for n in header) < 2):
            raise ValueError(f"{name!r} is the target, so it cannot be a feature too")


def _has_intercept(arguments: Arguments) -> bool:
    if arguments.intercept is not None:
        return arguments.intercept
    return not arguments.models or any(INTERCEPT in weights for weights in arguments.models)


def _timezone(arguments: Arguments) -> str | None:
    """Given a zone, the user vouches that it is that of the offsets which some weights were fitted on."""
    given = arguments.options.timezone
    own = (weights.timezone for weights in arguments.models if not (given and weights.timezone == OWN_OFFSETS))
    if len(clocks := sorted(set(filter(None, [given, *own])))) > 1:
        raise ValueError(f"times cannot be read on two clocks, {' and '.join(clocks)}: weights keep that of their fit")
    return next((each for each in clocks if each != OWN_OFFSETS), None)
