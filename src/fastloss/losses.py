"""The losses by name. Their arithmetic is in csrc/losses.pxi."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple


class Kind(IntEnum):
    SQUARE = 0
    ABSOLUTE = 1
    LARGEST = 2
    QUANTILE = 3
    EXPECTILE = 4
    HUBER = 5
    OUTSIDE = 6


@dataclass(frozen=True)
class Loss:
    """`early` is the setting for a positive miss, and `late` for a negative one: a factor or a threshold."""

    name: str
    kind: Kind
    early: float = 1.0
    late: float = 1.0
    root: bool = False

    @cached_property
    def code(self) -> tuple[int, float, float]:
        """What the kernel reads."""
        return int(self.kind), self.early, self.late

    @cached_property
    def is_mean(self) -> bool:
        """Whether rows add up (under `rmse`, before the root) rather than compete."""
        return self.kind is not Kind.LARGEST

    @property
    def is_convex(self) -> bool:
        return self.kind is not Kind.OUTSIDE

    @property
    def is_kinked(self) -> bool:
        """Whether each row's loss is a V."""
        return self.kind in (Kind.ABSOLUTE, Kind.QUANTILE)

    def steepness(self, score: float) -> float:
        """A bound on the mean size of the rows' slopes, for a convex loss that scores `score`."""
        if self.is_kinked or self.root or not self.is_mean:
            return 1.0
        return min(2 * math.sqrt(score), self.early if self.kind is Kind.HUBER else math.inf)


class Family(NamedTuple):
    kind: Kind
    example: str
    rule: str = "no setting"
    allows: Callable[..., bool] = lambda: True
    sides: Callable[..., tuple[float, float]] = lambda: (1.0, 1.0)
    root: bool = False


_LEVEL = "a level above 0 and below 1", lambda q: 0 < q < 1, lambda q: (1 - q, q)

FAMILIES = {
    "mse": Family(Kind.SQUARE, "mse"),
    "rmse": Family(Kind.SQUARE, "rmse", root=True),
    "mae": Family(Kind.ABSOLUTE, "mae"),
    "max": Family(Kind.LARGEST, "max"),
    "quantile": Family(Kind.QUANTILE, "quantile:0.9", *_LEVEL),
    "expectile": Family(Kind.EXPECTILE, "expectile:0.9", *_LEVEL),
    "huber": Family(Kind.HUBER, "huber:5", "a width above 0", lambda d: 0 < d < math.inf, lambda d: (d, d)),
    "outside": Family(
        Kind.OUTSIDE,
        "outside:5,10",
        "how early and how late an order may come, both 0 or more",
        lambda early, late: early >= 0 and late >= 0,
        lambda early, late: (early, late),
    ),
}
EXAMPLES = tuple(family.example for family in FAMILIES.values())


def parse_loss(name: str) -> Loss:
    if not isinstance(name, str):
        raise TypeError(f"the loss must be one name, such as 'mae', not {type(name).__name__}")
    return _parse(name)


def parse_convex_loss(name: str, job: str) -> Loss:
    loss = parse_loss(name)
    if not loss.is_convex:
        raise ValueError(
            f"{name!r} is a step function and not convex, so it has no {job}: "
            "score a grid of candidates with best or sweep instead"
        )
    return loss


@lru_cache(maxsize=256)
def _parse(name: str) -> Loss:
    head, colon, tail = name.partition(":")
    family = FAMILIES.get(head.strip().lower())
    if family is None:
        raise ValueError(f"unknown loss {name!r}; the losses are {', '.join(EXAMPLES)}")
    try:
        settings = [float(part) for part in tail.split(",")] if colon else []
        allowed = family.allows(*settings)
    except (TypeError, ValueError):  # the wrong number of settings, or not numbers
        allowed = False
    if not allowed:
        raise ValueError(f"cannot use the loss {name!r}: it takes {family.rule}, as in {family.example!r}")
    return Loss(name, family.kind, *family.sides(*settings), root=family.root)
