"""What the user passed to `read`, checked as far as it can be before the source's columns are known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..convert.labels import level_name
from ..data.packing import check_missing
from ..data.schema import INTERCEPT, listing
from ..data.terms import ROW, Level, reads_like_a_term
from ..data.weights import Weights, unwrapped
from .request import Between, Options, Request
from .where import split_condition


@dataclass(frozen=True)
class Arguments:
    target: str | Between | None  # None, to predict
    features: tuple[str | Weights, ...] | None
    categorical: Mapping[str, tuple[Level, ...] | None]  # None where the data decides the levels
    groups: tuple[str, ...]
    where: tuple[str, ...]
    sample_weight: str | None
    intercept: bool | None  # None leaves it to the weights among the features
    missing: str
    unseen: str
    options: Options
    carried: tuple[str, ...]  # columns that are handed on as they are

    @property
    def models(self) -> list[Weights]:
        return [each for each in self.features or () if isinstance(each, Weights)]

    def request(self) -> Request:
        """By which to find the header. It leaves out names that may be either a column or a term."""
        targets = target_columns(self.target)
        features = [each for each in self.features or () if isinstance(each, str)]
        levels: dict[str, Any] = dict.fromkeys(self.groups) | dict(self.categorical)
        for weights in self.models:
            features += [name for name in weights if not reads_like_a_term(name) and name != INTERCEPT]
            factors = [factor for term in weights.terms.values() for factor in term.factors]
            features += [each.column for each in factors]
            levels = {each.column: None for each in factors if each.has_levels and not each.function} | levels
            levels |= {name: each.levels for name, each in weights.categories.items()}
        compared = [split_condition(text, lambda name: False)[0] for text in self.where]
        names = [name for name in (*features, *levels, *compared) if not reads_like_a_term(name) and name != ROW]
        names = [name for name in names if name != str(self.target)]
        columns = dict.fromkeys([*names, *targets, *filter(None, [self.sample_weight]), *self.carried])
        categorical = {name: each for name, each in levels.items() if name in columns}
        text = frozenset([*categorical, *self.carried, *(targets if isinstance(self.target, Between) else ())])
        patterns = self.features is None or any("*" in name for name in features)
        return Request(self.options, tuple(columns), targets, categorical, text, patterns)


def target_columns(target: str | Between | None) -> tuple[str, ...]:
    return (target.start, target.end) if isinstance(target, Between) else () if target is None else (target,)


def make_arguments(
    target: str | Between | None,
    features: Any,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None] = (),
    groups: Sequence[str] = (),
    where: Sequence[str] = (),
    sample_weight: str | None = None,
    intercept: bool | None = None,
    missing: str = "raise",
    unseen: str = "raise",
    options: Mapping[str, Any] | None = None,
    carried: Sequence[str] = (),
) -> Arguments:
    check_missing(missing)
    if unseen not in ("raise", "drop", "baseline"):
        raise ValueError(f"unseen must be 'raise', 'drop' or 'baseline', not {unseen!r}")
    known = [each.name for each in fields(Options)]
    if unknown := [name for name in options or () if name not in known]:
        raise TypeError(f"unknown option {listing(unknown)}; the options for files are {listing(known)}")
    if not isinstance(categorical, Mapping):
        categorical = dict.fromkeys(_names(categorical or (), "categorical"))
    if isinstance(groups, Mapping):
        raise TypeError("groups must name columns or terms; Dataset takes the labels themselves")
    if not all(isinstance(each, str) for each in _listed(() if where is None else where)):
        raise TypeError("where takes conditions as text, such as ['km<100', 'zone!=North']")
    return Arguments(
        target,
        None if features is None else tuple(map(_feature, _listed(features))),
        {_name(name, "categorical"): _levels(name, levels) for name, levels in categorical.items()},
        _names(groups or (), "groups"),
        tuple(_listed(where or ())),
        None if sample_weight is None else _name(sample_weight, "sample_weight"),
        None if intercept is None else bool(intercept),
        missing,
        unseen,
        Options(**options or {}),
        _names(carried, "keep"),
    )


def checked_target(target: Any) -> str | Between:
    if isinstance(target, Between):
        return target
    if not (name := _name(target, "target")).strip():
        raise ValueError("the target's name is blank: name the column to predict")
    return name


def _listed(items: Any) -> Sequence[Any]:
    return [items] if isinstance(unwrapped(items), str | Mapping) else list(items)


def _feature(feature: Any) -> str | Weights:
    if isinstance(feature := unwrapped(feature), Mapping):
        return feature if isinstance(feature, Weights) else Weights(feature)
    return _name(feature, "features")


def _name(name: Any, what: str) -> str:
    if not isinstance(name, str | int):
        raise TypeError(f"{what} must name a column, but {type(name).__name__} was given; Dataset takes arrays")
    return str(name)


def _names(names: Any, what: str) -> tuple[str, ...]:
    return tuple(_name(name, what) for name in _listed(names))


def _levels(column: str, levels: Sequence[Any] | None) -> tuple[Level, ...] | None:
    if levels is None:
        return None
    if isinstance(levels, str | set | frozenset):
        raise TypeError(f"the levels of {column!r} must be a list, with the baseline first")
    labels = tuple(tuple(map(level_name, each)) if isinstance(each, tuple) else level_name(each) for each in levels)
    if not labels or len(set(labels)) < len(labels):
        twice = "".join(f", but two read as {label!r}" for label, _ in Counter(labels).most_common(1))
        raise ValueError(f"the levels of {column!r} must be one or more, and all different{twice}")
    return labels
