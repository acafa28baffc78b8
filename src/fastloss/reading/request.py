"""What the user asked to read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ..convert.text import MISSING
from ..data.packing import check_missing
from ..data.schema import check_feature_count, listing
from ..engine.threads import positive_count
from .names import expand, fold, level_name


@dataclass(frozen=True)
class Between:
    """A target that is the minutes from one timestamp column to another."""

    start: str
    end: str

    def __str__(self) -> str:
        return f"{self.start}..{self.end}"


@dataclass(frozen=True)
class Options:
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    timezone: str | None = None
    header: int | None = None
    totals: str | None = None
    date_format: str | None = None
    missing_values: Any = ()

    @cached_property
    def missing(self) -> tuple[str, ...]:
        """All the spellings of a missing value, in lower case."""
        given = [self.missing_values] if np.isscalar(self.missing_values) else self.missing_values
        return (*MISSING, *(level_name(each).lower() for each in (() if given is None else given)))

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if (mark := self.delimiter) is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise ValueError(f"delimiter must be one character, such as ';', not {mark!r}")
        if self.header is not None:
            positive_count(self.header, "header, a line number,")
        if self.totals not in (None, "drop", "keep"):
            raise ValueError(f"totals must be 'drop' or 'keep', not {self.totals!r}")
        if self.date_format is not None and not {"%Y", "%y", "%G"} & set(re.findall("%.", str(self.date_format))):
            raise ValueError(
                f"date_format must be one for strptime, such as '%d.%m.%Y %H:%M', not {self.date_format!r}"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise ValueError(f"unknown encoding {self.encoding!r}; try 'utf-8' or 'cp1252'") from None
        try:
            _ = self.timezone and ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown timezone {self.timezone!r}; use a name such as 'Europe/Berlin'") from None


@dataclass(frozen=True)
class Request:
    target: str | Between
    features: tuple[str, ...] | None  # None and patterns stand here only until `resolved`
    categorical: Mapping[str, tuple[str, ...] | None]  # None where the data decides the levels
    sample_weight: str | None
    intercept: bool
    missing: str
    options: Options
    label: str | None = None  # one more column, read as text

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target.start, self.target.end) if isinstance(self.target, Between) else (self.target,)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = [*(self.features or ()), *self.categorical, *self.targets, self.sample_weight, self.label]
        return tuple(dict.fromkeys(name for name in names if name is not None))

    @cached_property
    def text_columns(self) -> frozenset[str]:
        timestamps = self.targets if isinstance(self.target, Between) else ()
        return frozenset([*self.categorical, *timestamps, *filter(None, [self.label])])

    @cached_property
    def number_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self.text_columns)

    def resolved(self, header: Sequence[str], unlisted: Collection[str]) -> Request:
        """With every feature named, given the first file's columns. No pattern matches the `unlisted` ones."""
        taken = {fold(name) for name in [*self.targets, self.sample_weight or "", self.label or "", *unlisted]}
        features = expand(("*",) if self.features is None else self.features, header, taken)
        spelled = {fold(name): name for name in features}
        categorical = {
            name if name in features else spelled.get(fold(name), name): levels
            for name, levels in self.categorical.items()
        }
        features += [name for name in categorical if name not in features]
        check_feature_count(len(features))
        for name in self.targets:
            if name in features or (
                fold(name) in map(fold, features) and sum(fold(n) == fold(name) for n in header) < 2
            ):
                raise ValueError(f"{name!r} is the target, so it cannot be a feature too")
        columns = Counter(map(fold, header))
        for name, count in Counter(map(fold, features)).items():
            if count > max(1, columns[name]):  # it would be given two weights
                raise ValueError(f"the feature {name!r} is named more than once")
        return replace(self, features=tuple(features), categorical=categorical)


def make_request(
    target: str | Between,
    features: Sequence[str] | None,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None],
    sample_weight: str | None,
    intercept: bool,
    missing: str,
    options: Mapping[str, Any],
) -> Request:
    check_missing(missing)
    known = [each.name for each in fields(Options)]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"unknown option {listing(unknown)}; the options for files are {listing(known)}")
    if not isinstance(categorical, Mapping):
        categorical = dict.fromkeys(_names(categorical or (), "categorical"))
    return Request(
        target if isinstance(target, Between) else _name(target, "target"),
        None if features is None else _names(features, "features"),
        {_name(name, "categorical"): _levels(name, levels) for name, levels in categorical.items()},
        None if sample_weight is None else _name(sample_weight, "sample_weight"),
        bool(intercept),
        missing,
        Options(**options),
    )


def _name(name: Any, what: str) -> str:
    if not isinstance(name, str | int):
        raise TypeError(f"{what} must name a column, but {type(name).__name__} was given; Dataset takes arrays")
    return str(name)


def _names(names: Any, what: str) -> tuple[str, ...]:
    return tuple(_name(name, what) for name in ([names] if isinstance(names, str) else names))


def _levels(column: str, levels: Sequence[Any] | None) -> tuple[str, ...] | None:
    if levels is None:
        return None
    if isinstance(levels, str | set | frozenset):
        raise TypeError(f"the levels of {column!r} must be a list, with the baseline first")
    labels = tuple(map(level_name, levels))
    if not labels or len(set(labels)) < len(labels):
        twice = "".join(f", but two read as {label!r}" for label, _ in Counter(labels).most_common(1))
        raise ValueError(f"the levels of {column!r} must be one or more, and all different{twice}")
    return labels
