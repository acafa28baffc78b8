"""What the columns of a set of orders are called, which weights they take, and where the kernel keeps those."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..engine.block import Floats, Ints
from .terms import Level, Term, reads_like_a_term

INTERCEPT = "intercept"
MAX_FEATURES = 2_000  # weights, apart from the intercept and the largest category's
MAX_LEVELS = 100_000


@dataclass(frozen=True)
class Category:
    """The levels of a feature. The baseline has no weight: the intercept stands for it, or a slope's own number."""

    levels: tuple[Level, ...]
    baseline: Level | None

    def weight_names(self, term: Term) -> dict[Level, str]:
        """The name of each level's weight, by level."""
        levels = [level for level in self.levels if level != self.baseline]
        return dict(zip(levels, term.weight_names(levels), strict=True))

    @property
    def baseline_first(self) -> tuple[Level, ...]:
        return self.levels if self.baseline is None else tuple(dict.fromkeys([self.baseline, *self.levels]))


@dataclass(frozen=True)
class Schema:
    """`features` are the model's terms, numbers and categories alike.

    Users see a set of weights in the order of `names`. The kernel sees it as slots: one for each level, from the
    largest category to the smallest; one for each number; and the intercept. A slot without a name holds 0.
    """

    features: tuple[str, ...]
    intercept: bool = True
    target: str = "y"
    sample_weight: str | None = None
    categories: Mapping[str, Category] = field(default_factory=dict)
    definitions: Mapping[str, Term] = field(default_factory=dict)  # a feature that has none is a column
    timezone: str | None = None  # the clock of the features that are parts of a time
    groups: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)  # categories that have no weights
    models: tuple[frozenset[str], ...] = ()  # the features of each set of weights that the orders were read for
    unseen_as_baseline: bool = False

    def __post_init__(self) -> None:
        counts = {name: len(each.levels) for name, each in self.categories.items()}
        check_level_counts(counts, len(self.numbers), self.intercept)
        if INTERCEPT in self.numbers:
            raise ValueError(f"a feature may not be called {INTERCEPT!r}: rename that column")
        if len(self._positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise ValueError(f"the feature {name!r} is named more than once: give each its own name")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The weights, in order."""
        names: list[str] = []
        for name in self.features:
            names += self.names_of(name)
        return (*names, INTERCEPT) if self.intercept else tuple(names)

    def names_of(self, feature: str) -> list[str]:
        category = self.categories.get(feature)
        return list(category.weight_names(self.term(feature)).values()) if category else [feature]

    def term(self, feature: str) -> Term:
        return self.definitions.get(feature) or Term.of_column(feature, feature in self.categories)

    @cached_property
    def notation(self) -> dict[str, Term]:
        """What each feature is whose name does not say it all."""
        return {name: self.term(name) for name in self.features if reads_like_a_term(name) or name in self.definitions}

    @cached_property
    def scaled(self) -> frozenset[str]:
        """The categories whose weights are slopes: a number multiplies them."""
        return frozenset(name for name, term in self.definitions.items() if term.categories and term.numbers)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.names, itertools.count()))

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if name not in self.categories)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The stored columns of numbers, in order."""
        weight = () if self.sample_weight is None else (self.sample_weight,)
        return (*self.numbers, self.target, *weight)

    @cached_property
    def level_slots(self) -> dict[str, range]:
        """By category, in the order in which their codes are stored."""
        slots, first = {}, 0
        for name in sorted(self.categories, key=lambda name: -len(self.categories[name].levels)):
            slots[name] = range(first, first := first + len(self.categories[name].levels))
        return slots

    @cached_property
    def first_slots(self) -> Ints:
        """Of each category, and then the slot after the last level."""
        return np.array([*(slots.start for slots in self.level_slots.values()), self.levels], np.int64)

    @cached_property
    def levels(self) -> int:
        """Of all the categories together."""
        return sum(map(len, self.level_slots.values()))

    @cached_property
    def width(self) -> int:
        """How many slots a set has."""
        return self.levels + len(self.numbers) + 1

    @property
    def terms(self) -> int:
        """How many terms a prediction adds up."""
        return len(self.features) + 1

    @cached_property
    def slots(self) -> Ints:
        """Of each of `names`."""
        numbers, slots = itertools.count(self.levels), list[int]()
        for name in self.features:
            if category := self.categories.get(name):
                pairs = zip(self.level_slots[name], category.levels, strict=True)
                slots += [slot for slot, level in pairs if level != category.baseline]
            else:
                slots.append(next(numbers))
        return np.array(slots + [self.width - 1] * self.intercept, np.int64)

    def position(self, name: str) -> int:
        """Where the weight called `name` stands in `names`."""
        if not self.has_weight(name):
            raise ValueError(f"there is no weight called {name!r}; the weights are {listing(self.names)}")
        return self._positions[name]

    def has_weight(self, name: str) -> bool:
        return name in self._positions

    def slot(self, name: str) -> int:
        return int(self.slots[self.position(name)])

    def in_slots(self, sets: Floats) -> Floats:
        """Sets in the order of `names`, one a row, as the kernel takes them. It may be the same array."""
        if self.intercept and not self.levels:
            return sets if sets.flags.c_contiguous and sets.flags.aligned else sets.copy()
        slotted = np.zeros((len(sets), self.width))
        for first, stop in self._runs:
            slotted[:, self.slots[first] : self.slots[first] + stop - first] = sets[:, first:stop]
        return slotted

    @cached_property
    def _runs(self) -> list[tuple[int, int]]:
        """The stretches of `names` whose slots follow one another."""
        firsts = np.flatnonzero(np.diff(self.slots, prepend=-2) != 1).tolist()
        return list(itertools.pairwise([*firsts, len(self.slots)]))

    def names_at(self, slots: Sequence[int] | Ints) -> tuple[str, ...]:
        """The names of those of `slots` that have one, in the order of `names`."""
        return tuple(self.names[at] for at in np.flatnonzero(np.isin(self.slots, slots))) if len(slots) else ()


def stand_in(term: Term, features: Iterable[Term], intercept: bool) -> str | None:
    """The weight that stands for the baseline of a term with levels, if the model has it."""
    if not term.numbers:
        return INTERCEPT if intercept else None
    numbers = sorted(term.numbers)
    return next((each.name for each in features if not each.categories and sorted(each.numbers) == numbers), None)


def check_feature_count(count: int) -> None:
    if count > MAX_FEATURES:
        raise ValueError(f"{count:,} features are over the limit of {MAX_FEATURES:,}")


def check_level_counts(counts: Mapping[str, int], numbers: int, intercept: bool) -> None:
    """`counts` are the categories' levels, or as many of them as have been seen so far."""
    check_feature_count(numbers)
    ranked = sorted(counts, key=lambda name: -counts[name])
    if ranked and counts[ranked[0]] > MAX_LEVELS:
        raise ValueError(
            f"column {ranked[0]!r} has over {MAX_LEVELS:,} levels, which is the limit: group the rare ones"
        )
    if numbers + sum(max(counts[name] - intercept, 0) for name in ranked[1:]) > MAX_FEATURES:
        raise ValueError(
            f"column {ranked[1]!r} has too many levels: beside those of {ranked[0]!r}, the limit is "
            f"{MAX_FEATURES:,} weights in all. Group the rare ones"
        )


def listing(names: Sequence[object], most: int = 12) -> str:
    """Names for an error message, cut short when there are many."""
    shown = ", ".join(map(repr, names[:most])) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
