"""The levels of a plan's terms: how rows get them, which of them the weights have seen, and their order."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..data.schema import Category, listing, stand_in
from ..data.terms import WEEKDAYS, Factor, Level, Term, level_text, parts_of
from ..data.vocabulary import Labels, Vocabulary, in_order
from .plan import Plan

Levels = list[set[Level]]  # of each category, and then of each group

_NEW_TO_ALL = "(unseen)"  # stands for the baseline where two sets of weights have different ones


class Known(NamedTuple):
    """What lists and weights settle about a category before any row is read."""

    levels: tuple[Level, ...]  # of the orders
    seen: frozenset[Level]  # by every list and set of weights
    fallback: Level | None  # for a row with none of `levels`, if it is to be kept


def known_levels(lists: Sequence[tuple[Level, ...]], typed: Sequence[Level], unseen: str) -> Known | None:
    if not lists:
        return None
    seen = frozenset(lists[0]).intersection(*lists[1:])
    if unseen != "baseline":
        return Known(tuple(level for level in lists[0] if level in seen), seen, None)
    fallback = lists[0][0]
    if fallback in typed or any(each[0] != fallback for each in lists):
        fallback = _NEW_TO_ALL if isinstance(fallback, str) else (_NEW_TO_ALL,) * len(fallback)
    return Known(tuple(dict.fromkeys([*(level for each in lists for level in each), *typed, fallback])), seen, fallback)


class TermVocabulary(Vocabulary):
    """Of one factor, or of two vocabularies crossed. `unseen` tells, by number, of levels that are not known."""

    def __init__(
        self,
        name: str,
        source: Factor | tuple[TermVocabulary, TermVocabulary],
        missing: Collection[str] = (),
        listed: Iterable[Level] = (),
        known: Known | None = None,
    ) -> None:
        super().__init__(name, missing, listed)
        self.source, self.known = source, known
        self._allowed = frozenset(known.levels if known else ())

    def _forget(self) -> None:
        super()._forget()
        self.unseen: dict[int, tuple[TermVocabulary, Level]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"unseen": None}

    def _levels_of(self, values: list[Any]) -> Sequence[Level | None]:
        if isinstance(factor := self.source, Factor):
            return [_level_of_key(factor, key) for key in values] if factor.function else super()._levels_of(values)
        (left, right), pairs = factor, (divmod(value, 1 << 32) for value in values)
        return [(*parts_of(left.levels[a]), *parts_of(right.levels[b])) for a, b in pairs]

    def _add(self, levels: list[Level], values: list[Any]) -> None:
        first, known = len(self.levels), self.known
        if not isinstance(self.source, Factor):
            for number, value in enumerate(values, first):
                for part, own in zip(self.source, divmod(value, 1 << 32), strict=True):
                    if own in part.unseen:
                        self.unseen[number] = part.unseen[own]
        if known:
            self.unseen |= {at: (self, level) for at, level in enumerate(levels, first) if level not in known.seen}
        if known and known.fallback is not None:
            levels = [level if level in self._allowed else known.fallback for level in levels]
        self.levels += levels

    def unseen_problem(self, labels: Labels, row: int) -> str:
        vocabulary, level = self.unseen[labels.numbers[labels.indices[row]]]
        levels = list(map(level_text, vocabulary.known.levels if vocabulary.known else ()))
        return f"holds the unseen level {level_text(level)!r}; its levels are {listing(levels)}"


def _level_of_key(factor: Factor, key: int) -> str:
    if factor.function == "bin":
        return f"{(key * Decimal(factor.width or 1)).normalize():f}"
    if factor.function == "date":
        return str(np.datetime64(key, "D"))
    return WEEKDAYS[key] if factor.function == "weekday" else str(key)


def vocabulary_of(term: Term, plan: Plan, has_weights: bool) -> TermVocabulary:
    own, typed = list(plan.listed.get(term.name, ())), list(plan.typed.get(term.name, ()))
    factors = []
    for at, factor in enumerate(term.categories):
        # A column's list holds wherever the column is used. The levels that weights have are for their term alone.
        lists = [] if factor.name == term.name else plan.listed.get(factor.name, [])
        spelled = {level for each in lists for level in each} | {parts_of(level)[at] for each in own for level in each}
        lists = [] if own else lists[:1]
        if not has_weights:
            known = None
        elif len(term.categories) == 1:
            known = known_levels(own or lists, typed, plan.unseen)
        else:
            known = known_levels(lists, (), plan.unseen)
        factors.append(TermVocabulary(factor.name, factor, plan.options.missing, spelled, known))
    if len(factors) == 1:
        return factors[0]
    all_but_last = reduce(lambda left, right: TermVocabulary(term.name, (left, right)), factors[:-1])
    known = known_levels(own, typed, plan.unseen) if has_weights else None
    return TermVocabulary(term.name, (all_but_last, factors[-1]), known=known)


def ordered(
    term: Term, levels: Collection[Level], listed: Mapping[str, Sequence[tuple[Level, ...]]]
) -> tuple[Level, ...]:
    """Levels found in the data, in their natural order. Those that were listed come first."""
    orders = []
    for at, factor in enumerate(term.categories):
        own: set[Any] = set(levels) if len(term.categories) == 1 else {level[at] for level in levels}
        lists = listed.get(factor.name, [WEEKDAYS] if factor.function == "weekday" else [])
        first = dict.fromkeys(level for each in lists for level in each if level in own)
        orders.append([*first, *in_order(factor.name, own - first.keys())])
    if len(orders) == 1:
        return tuple(orders[0])
    ranks = [{level: rank for rank, level in enumerate(each)} for each in orders]
    return tuple(sorted(levels, key=lambda level: list(map(dict.get, ranks, level))))


def category_of(term: Term, levels: tuple[Level, ...], plan: Plan) -> Category:
    """The first level is the baseline. Without a weight to stand for it, every level has its own."""
    has_baseline = levels and stand_in(term, plan.features.values(), plan.intercept)
    return Category(levels, levels[0] if has_baseline else None)
