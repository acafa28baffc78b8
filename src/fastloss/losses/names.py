"""The losses by name, and sums of them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from .table import Loss, Segment, Side, side_of, weighted_sum

MOST_SUMMANDS = 16
_FACTORS = 1e-30, 1e30  # within these, sums of losses stay in range wherever the losses do


class Family(NamedTuple):
    """`table` takes the settings, and gives the segments for early misses and for late ones."""

    example: str
    table: Callable[..., tuple[Sequence[Segment], Sequence[Segment]]]
    rule: str = "no setting"
    allows: Callable[..., bool] = lambda: True
    alone: dict[str, bool] | None = None  # fields of `Loss` that keep it out of sums


def _both(*segments: Segment) -> tuple[Sequence[Segment], Sequence[Segment]]:
    return segments, segments


_LEVEL = "a level above 0 and below 1", lambda q: 0 < q < 1
_THRESHOLD = "a threshold of 0 or more, or none", lambda start=0: 0 <= start < math.inf

FAMILIES = {
    "mse": Family("mse", lambda: _both(Segment(0, curvature=2))),
    "rmse": Family("rmse", lambda: _both(Segment(0, curvature=2)), alone={"root": True}),
    "mae": Family("mae", lambda: _both(Segment(0, slope=1))),
    "mape": Family("mape", lambda: _both(Segment(0, slope=1)), alone={"relative": True}),
    "max": Family("max", lambda: _both(Segment(0, slope=1)), alone={"is_mean": False}),
    "quantile": Family("quantile:0.9", lambda q: ([Segment(0, slope=1 - q)], [Segment(0, slope=q)]), *_LEVEL),
    "expectile": Family(
        "expectile:0.9", lambda q: ([Segment(0, curvature=2 - 2 * q)], [Segment(0, curvature=2 * q)]), *_LEVEL
    ),
    "huber": Family(
        "huber:5",
        lambda width: _both(Segment(0, curvature=1), Segment(width, width * width / 2, width)),
        "a width above 0",
        lambda width: 0 < width < math.inf,
    ),
    "early": Family("early", lambda start=0: ([Segment(start, slope=1)], []), *_THRESHOLD),
    "late": Family("late:15", lambda start=0: ([], [Segment(start, slope=1)]), *_THRESHOLD),
    "outside": Family(
        "outside:5,10",
        lambda early, late: ([Segment(early, value=1)], [Segment(late, value=1)]),
        "how early and how late an order may come, both 0 or more",
        lambda early, late: early >= 0 and late >= 0,
    ),
}
EXAMPLES = tuple(family.example for family in FAMILIES.values())

_PLUS = re.compile(r"(?<![\d.][eE])(?<![:,])\+")  # not the sign of a number or of its exponent


def parse_loss(name: str) -> Loss:
    if not isinstance(name, str):
        raise TypeError(f"the loss must be one name, such as 'mae', not {type(name).__name__}")
    return _parse(name)


def parse_convex_loss(name: str, job: str) -> Loss:
    loss = parse_loss(name)
    if not loss.is_convex:
        raise ValueError(
            f"{name!r} has a step and is not convex, so it has no {job}: "
            "use sweep along one weight, or best on a grid of candidates"
        )
    return loss


@lru_cache(maxsize=256)
def _parse(name: str) -> Loss:
    summands = _PLUS.split(name, MOST_SUMMANDS)
    if len(summands) > MOST_SUMMANDS:
        raise ValueError(f"a sum may have at most {MOST_SUMMANDS} losses")
    early, late, fields = [], [], {}
    for summand in summands:
        factor, times, single = summand.rpartition("*")
        scale = _factor(factor, name) if times else Fraction(1)
        family, sides = _single(single, name)
        if family.alone and (times or len(summands) > 1):
            raise ValueError(f"cannot use the loss {name!r}: {family.example!r} stands alone, in no sum or product")
        fields = family.alone or {}
        early.append((scale, sides[0]))
        late.append((scale, sides[1]))
    return Loss(name, weighted_sum(early), weighted_sum(late), **fields)


def _single(text: str, whole: str) -> tuple[Family, list[Side]]:
    head, colon, tail = text.partition(":")
    family = FAMILIES.get(head.strip().lower())
    if family is None:
        place = f" in {whole!r}" * (text != whole)
        raise ValueError(
            f"unknown loss {text!r}{place}; the losses are {', '.join(EXAMPLES)}, and sums such as early+4*late"
        )
    try:
        settings: list[Any] = [float(part) for part in tail.split(",")] if colon else []
        allowed = family.allows(*settings)
    except (TypeError, ValueError):  # the wrong number of settings, or not numbers
        allowed = False
    if not allowed:
        raise ValueError(f"cannot use the loss {text!r}: it takes {family.rule}, as in {family.example!r}")
    return family, list(map(side_of, family.table(*(Fraction(n) if n < math.inf else n for n in settings))))


def _factor(text: str, whole: str) -> Fraction:
    try:
        if _FACTORS[0] <= float(text) <= _FACTORS[1]:
            return Fraction(float(text))
    except ValueError:
        pass
    raise ValueError(
        f"cannot use the loss {whole!r}: a factor stands before its loss, as in 4*late, and is a number "
        f"above 0 (from {_FACTORS[0]:g} to {_FACTORS[1]:g}), not {text!r}"
    )
