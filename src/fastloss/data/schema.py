"""What the columns of a set of orders are called, and which weights they take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

INTERCEPT = "intercept"
MAX_FEATURES = 2_000


@dataclass(frozen=True)
class Category:
    """The levels of a text column. The baseline has no weight: the intercept stands for it."""

    levels: tuple[str, ...]
    baseline: str | None

    def weight_names(self, column: str) -> dict[str, str]:
        """The name of each level's weight, by level."""
        return {level: f"{column}={level}" for level in self.levels if level != self.baseline}


@dataclass(frozen=True)
class Schema:
    """`features` has one name a stored column, so a category stands there as its weight names."""

    features: tuple[str, ...]
    intercept: bool = True
    target: str = "y"
    sample_weight: str | None = None
    categories: Mapping[str, Category] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_feature_count(len(self.features))
        if INTERCEPT in self.features:
            raise ValueError(f"a feature may not be called {INTERCEPT!r}: rename that column")
        if len(set(self.features)) < len(self.features):
            name = Counter(self.features).most_common(1)[0][0]
            raise ValueError(f"the feature {name!r} is named more than once: give each its own name")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The weights, in order."""
        return (*self.features, INTERCEPT) if self.intercept else self.features

    @property
    def columns(self) -> tuple[str, ...]:
        """The stored columns, in order."""
        weight = () if self.sample_weight is None else (self.sample_weight,)
        return (*self.features, self.target, *weight)

    def position(self, name: str) -> int:
        """Where the weight called `name` stands in `names`."""
        if name not in self.names:
            raise ValueError(f"there is no weight called {name!r}; the weights are {listing(self.names)}")
        return self.names.index(name)


def check_feature_count(count: int) -> None:
    if count > MAX_FEATURES:
        raise ValueError(f"{count:,} features are over the limit of {MAX_FEATURES:,}")


def listing(names: tuple[str, ...] | list[str], most: int = 12) -> str:
    """Names for an error message, cut short when there are many."""
    shown = ", ".join(map(repr, names[:most])) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
