"""One named set of weights: a whole model, with its terms and levels."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Collection, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from itertools import groupby
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from ..engine.block import Floats
from ..errors import Advice, InputError
from ..saving import replacing
from ..show.parts import Column, Part, Table, of_weights
from ..show.result import Result
from ..show.text import first_and_last
from . import handover, rebasing
from .handover import Summand
from .schema import INTERCEPT, Category, Schema
from .terms import OWN_OFFSETS, IsColumn, Level, Term, parse_weight_name, reads_like_a_term
from .weights_file import Contents, FittedOn, decoded, encoded


class Weights(Mapping[str, float], Result):
    """Weights by name. `np.asarray` gives them in order, and `weights[0]` the first.

    `categories` remembers the levels and baseline of each category, so that the set also scores orders whose levels
    differ. `terms` defines the features whose names read like terms, and `timezone` is the clock of their times.
    """

    def __init__(
        self,
        values: Mapping[str, float],
        categories: Mapping[str, Category] | None = None,
        terms: Mapping[str, Term] | None = None,
        timezone: str | None = None,
        fitted_on: FittedOn | None = None,
    ) -> None:
        like = values if isinstance(values, Weights) else None
        self._values = {str(name): float(value) for name, value in dict(values).items()}
        self._categories: dict[str, Category] = dict(categories or (like._categories if like else {}))
        self._terms: Mapping[str, Term] = dict(terms or (like._terms if like else {}))
        self._timezone: str | None = timezone or (like._timezone if like else None)
        self._fitted_on: FittedOn | None = fitted_on or (like._fitted_on if like else None)
        for name, value in self._values.items():
            if not math.isfinite(value):
                raise ValueError(f"the weight {name!r} is {value}; weights must be finite")
        for name in self._categories_by_weight:
            if name not in self._values:
                raise ValueError(f"the weight {name!r} is missing")

    @classmethod
    def of(cls, schema: Schema, values: Floats, fitted_on: FittedOn | None = None) -> Weights:
        """From a set in the kernel's slots. It needs none of the checks, which are slow with many levels."""
        weights = cls.__new__(cls)
        weights._values = dict(zip(schema.names, (values[schema.slots] + 0.0).tolist(), strict=True))
        weights._categories, weights._terms = dict(schema.categories), schema.notation
        weights._timezone, weights._fitted_on = schema.timezone, fitted_on
        return weights

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._values)

    @property
    def categories(self) -> Mapping[str, Category]:
        return MappingProxyType(self._categories)

    @property
    def terms(self) -> Mapping[str, Term]:
        return MappingProxyType(dict(self._terms))

    @property
    def timezone(self) -> str | None:
        return self._timezone

    @property
    def fitted_on(self) -> FittedOn | None:
        """The target, the loss and the row count, if these are a fit's own weights."""
        return self._fitted_on

    def __getitem__(self, key: str | int) -> float:
        if isinstance(key, int | np.integer):
            return list(self._values.values())[operator.index(key)]
        return self._values[key]

    def items(self) -> ItemsView[str, float]:
        return self._values.items()

    def values(self) -> ValuesView[float]:
        return self._values.values()

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, changes: Mapping[str, float]) -> Weights:
        """A copy with some values changed or added, and the same levels and terms."""
        if not hasattr(changes, "items"):
            return NotImplemented
        changed = Weights(changes)
        for feature in self._categories.keys() & changed.categories.keys():
            if self._categories[feature] != changed.categories[feature]:
                raise ValueError(f"these weights differ in the levels or the baseline of {feature!r}")
        if len({self._timezone, changed._timezone} - {None}) > 1:
            raise ValueError(f"these weights read times on two clocks: {self._timezone} and {changed._timezone}")
        columns = {factor.column for feature in self._categories for factor in self._term(feature).factors}
        for name in changed.keys() - self._values.keys():
            term, level = parse_weight_name(name, lambda each: each in columns or not reads_like_a_term(each))
            if category := self._categories.get(term.name):
                known = "its baseline, which has none" if level == category.baseline else "no level of it"
                raise ValueError(f"cannot give {name!r} a weight: for {term.name!r}, that is {known}")
        return Weights(
            self._values | changed._values,
            self._categories | changed._categories,
            {**changed._terms, **self._terms},
            self._timezone or changed._timezone,
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(list(self._values.values()), dtype or np.float64)

    def __repr__(self) -> str:
        return f"Weights({{{first_and_last([f'{name!r}: {value!r}' for name, value in self._values.items()])}}})"

    def _table(self) -> Table:
        return Table([Column("weight", self.names), Column("value", np.array(self))])

    def _parts(self, digits: int) -> list[Part]:
        return [of_weights(self.with_baselines())]

    def with_baselines(self) -> dict[str, float | None]:
        """The weights to show: each baseline stands before its category's levels, with no value."""
        before: dict[str, list[str]] = {}
        for feature, category in self._categories.items():
            if category.baseline is not None:
                baseline, *following = self._term(feature).weight_names(category.baseline_first[:2])
                before.setdefault(following[0] if following else INTERCEPT, []).append(baseline)
        rows: dict[str, float | None] = {}
        for name, value in self._values.items():
            rows |= dict.fromkeys(before.pop(name, ()))
            rows[name] = value
        return rows | dict.fromkeys(name for names in before.values() for name in names)

    def features(self, is_column: IsColumn = lambda name: False) -> dict[str, Term]:
        """In order. A name that was typed is parsed, unless it `is_column`."""
        return {each.term.name: each.term for each in self._outline(is_column)}

    def typed_levels(self, is_column: IsColumn) -> dict[str, tuple[Level, ...]]:
        """Those that it names of each category whose levels it does not remember."""
        summands = (each for each in self._outline(is_column) if each.term.categories and not each.has_every_level)
        return {each.term.name: tuple(each.weights) for each in summands}

    def formula(self) -> str:
        """The model as text, with every digit."""
        return handover.formula(self._summands(), self._values.get(INTERCEPT), self._timezone)

    def sql(self) -> str:
        """One expression over the raw columns, for DuckDB or PostgreSQL. It is NULL for an unseen level."""
        if self._timezone == OWN_OFFSETS:
            problem = "these weights read each time by its own offset, which a database does not keep"
            raise InputError(problem, Advice(": fit them with the local zone in {}", "timezone"))
        return handover.sql(self._summands(), self._values.get(INTERCEPT), self._timezone)

    def rebased(self, schema: Schema) -> dict[str, float]:
        """The same model, written with the levels and baselines of `schema`."""
        self.check_clock(schema)
        values = rebasing.filled_if_read_for(self._values, self._categories, schema)
        values = rebasing.rebased(values, self._categories, schema)
        if len(values) != len(schema.names):
            rebasing.check_levels_exist(values, self._categories, schema)
        return values

    def check_clock(self, schema: Schema) -> None:
        if self._timezone == OWN_OFFSETS:
            if schema.timezone == "UTC":
                problem = (
                    "these weights were fitted on local times with their offsets, and these orders' times are in UTC"
                )
                raise InputError(problem, Advice(": name the local zone in {}", "timezone"))
        elif self._timezone not in (None, schema.timezone):
            raise ValueError(
                f"these weights read times on the clock of {self._timezone}, and these orders on "
                f"{schema.timezone or 'their own'}: read them with the weights as their features"
            )

    def check_unmoved(self, schema: Schema, names: Collection[str]) -> None:
        rebasing.check_unmoved(self._values, self._categories, schema, names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `load` reads back bit for bit. The file is replaced whole or not at all."""
        with replacing(path) as file:
            file.write(encoded(Contents(self._values, self._categories, self._terms, self._timezone, self._fitted_on)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Weights:
        try:
            return cls(*decoded(Path(path).read_bytes()))
        except KeyError as error:
            raise ValueError(f"cannot load weights from {path}: it lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"cannot load weights from {path}: {error}") from None

    def _term(self, feature: str) -> Term:
        return self._terms.get(feature) or Term.of_column(feature, feature in self._categories)

    @cached_property
    def _categories_by_weight(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for feature, category in self._categories.items():
            found |= dict.fromkeys(category.weight_names(self._term(feature)).values(), feature)
        return found

    def _outline(self, is_column: IsColumn = lambda name: False) -> list[Summand]:
        """The summands in order, without the weights of the levels that it remembers, which may be many."""
        terms, weights = dict[str, Term](), dict[str, dict[Level, float]]()
        for feature, names in groupby(self._values, self._categories_by_weight.get):
            if feature is not None:
                _add_term(terms, self._term(feature))
                continue
            for name in (name for name in names if name != INTERCEPT):
                term, level = (self._terms[name], None) if name in self._terms else parse_weight_name(name, is_column)
                if term.categories and level is None:
                    raise ValueError(f"{name!r} is a category, so each of its weights must name a level")
                _add_term(terms, term)
                weights.setdefault(term.name, {})[() if level is None else level] = self._values[name]
        summands = {name: Summand(term, weights.get(name, {})) for name, term in terms.items()}
        for name, category in self._categories.items():
            summands[name] = Summand(self._term(name), weights.get(name, {}), category.baseline, has_every_level=True)
        return list(summands.values())

    def _summands(self) -> list[Summand]:
        summands = self._outline()
        for at, each in enumerate(summands):
            if category := self._categories.get(each.term.name):
                own = {level: self._values[name] for level, name in category.weight_names(each.term).items()}
                summands[at] = each._replace(weights=dict.fromkeys(category.levels, 0.0) | own | dict(each.weights))
        return summands


def _add_term(terms: dict[str, Term], term: Term) -> None:
    """Only a category has several weights."""
    if term.name in terms and (not term.categories or terms[term.name] != term):
        raise ValueError(f"these weights name {term.name!r} in two ways")
    terms[term.name] = term


def unwrapped(weights: Any) -> Any:
    """Wherever a set of weights is taken, so is a `Fit`."""
    own = getattr(weights, "weights", None)
    return own if isinstance(own, Weights) else weights
