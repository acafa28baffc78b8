"""What to read from a source and make of it, with every term parsed. `planning` makes one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..data.terms import ROW, Factor, Level, Term
from .arguments import target_columns
from .request import Between, Options, Request
from .where import Condition


@dataclass(frozen=True)
class Plan:
    target: str | Between | None
    features: Mapping[str, Term]
    groups: Mapping[str, Term]
    where: tuple[Condition, ...]
    # By feature or by column: the levels, baseline first, that the user listed and that each set of weights has.
    listed: Mapping[str, Sequence[tuple[Level, ...]]]
    typed: Mapping[str, Sequence[Level]]  # by feature: the levels that typed weights name
    models: tuple[frozenset[str], ...]  # the features of each set of weights
    sample_weight: str | None
    intercept: bool
    missing: str
    unseen: str
    options: Options
    carried: tuple[str, ...]

    @cached_property
    def categories(self) -> dict[str, Term]:
        """The features that have levels."""
        return {name: term for name, term in self.features.items() if term.categories}

    @cached_property
    def time_columns(self) -> tuple[str, ...]:
        ends = target_columns(self.target) if isinstance(self.target, Between) else ()
        return tuple(dict.fromkeys([*ends, *self.compared_times, *self.parted_times]))

    @cached_property
    def compared_times(self) -> list[str]:
        return [each.term.name for each in self.where if each.kind == "time"]

    @cached_property
    def parted_times(self) -> list[str]:
        """The columns of terms such as hour(placed)."""
        return [each.column for each in self._factors if each.is_time]

    @cached_property
    def has_only_columns(self) -> bool:
        """Of numbers: no levels, products or conditions."""
        has_products = any(len(term.factors) > 1 for term in self.features.values())
        return not (self.categories or self.groups or self.where or has_products)

    @cached_property
    def uses_row(self) -> bool:
        return any(factor.column == ROW for factor in self._factors)

    @cached_property
    def request(self) -> Request:
        targets = target_columns(self.target)
        names = [*(each.column for each in factors_of(self.features.values())), *targets, self.sample_weight]
        names += [*(each.column for each in self._factors), *self.carried]
        made = (None, ROW, str(self.target) if isinstance(self.target, Between) else None)
        columns = tuple(name for name in dict.fromkeys(names) if name is not None and name not in made)
        numeric = [each.term for each in self.where if each.kind in ("number", "function")]
        numbers = {
            each.column
            for each in factors_of([*self.features.values(), *self.groups.values(), *numeric])
            if each.function == "bin" or not each.has_levels
        } | {self.target, self.sample_weight}
        # A column that is both is read as numbers, unless its levels have weights, whose spelling must not change.
        levels = {each.column for each in factors_of(self.groups.values()) if not each.function} - numbers
        levels |= {each.column for term in self.categories.values() for each in term.categories if not each.function}
        categorical = {name: None for name in columns if name in levels}
        spelled = {*self.carried, *(each.term.name for each in self.where if each.kind == "text")}
        text = frozenset(name for name in columns if name in levels or name in spelled or name not in numbers)
        return Request(
            self.options,
            columns,
            targets,
            categorical,
            text,
            number_columns=tuple(name for name in columns if name in numbers),
        )

    @cached_property
    def _factors(self) -> list[Factor]:
        return factors_of([*self.features.values(), *self.groups.values(), *(each.term for each in self.where)])


def factors_of(terms: Iterable[Term]) -> list[Factor]:
    return [factor for term in terms for factor in term.factors]
