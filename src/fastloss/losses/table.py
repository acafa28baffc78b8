"""A loss as breakpoints with a quadratic on each segment, and what follows from that table.

The table is in exact fractions, so that adding losses up invents no kink or step out of rounding.
"""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property, reduce
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Segment(NamedTuple):
    """From a miss of size `start` up to the next segment, the loss is value + slope * d + curvature * d^2 / 2.

    Here d is the size of the miss less `start`. A miss of exactly `start` belongs to the segment before.
    """

    start: Any
    value: Any = 0
    slope: Any = 0
    curvature: Any = 0

    def moved_to(self, start: Any) -> Segment:
        """The same quadratic, written from another start."""
        d = start - self.start
        value = self.value + d * (self.slope + d * self.curvature / 2)
        return Segment(start, value, self.slope + d * self.curvature, self.curvature)


Side = tuple[Segment, ...]  # ascending, from a start of 0


def side_of(segments: Iterable[Segment]) -> Side:
    """The loss is zero before the first segment. One that starts at infinity is never reached."""
    reached = (Segment(*map(Fraction, each)) for each in [Segment(0), *segments] if each.start < math.inf)
    return tuple(sorted({each.start: each for each in reached}.values()))


def weighted_sum(sides: Sequence[tuple[Fraction, Side]]) -> Side:
    total = []
    for start in sorted({each.start for _, side in sides for each in side}):
        parts = [(factor, [each for each in side if each.start <= start][-1].moved_to(start)) for factor, side in sides]
        total.append(Segment(start, *(sum(factor * part[field] for factor, part in parts) for field in (1, 2, 3))))
    return tuple(total)


class Kind(IntEnum):
    """The same numbers as in csrc/losses.pxi."""

    KINK = 0  # slope `low` below the knot and `high` above it
    BEND = 1  # curvature `size` from knot + `low` to knot + `high`, and straight beyond
    STEP = 2  # `size` below `low` and above `high`


class Term(NamedTuple):
    """One summand of a loss. It is never negative, so a sum of them does not cancel."""

    kind: Kind
    knot: float
    low: float
    high: float
    size: float = 1.0


class Shape(IntEnum):
    """The tables for which the tile has a copy of its own. The same numbers as in csrc/losses.pxi."""

    SQUARE = 0
    ABSOLUTE = 1
    LARGEST = 2
    TWO_SLOPES = 3
    TWO_CURVATURES = 4
    HUBER = 5
    GENERAL = 6


@dataclass(frozen=True, eq=False)
class Loss:
    """`early` is the table for positive misses and `late` that for negative ones, both by the miss's size.

    A table must be zero at zero and convex but for steps up. Losses are equal only if they are the same object.
    """

    name: str
    early: Side
    late: Side
    is_mean: bool = True  # or else the rows compete for the largest
    root: bool = False  # of the mean
    relative: bool = False  # each row's loss is divided by the size of its target

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The table as a sum, which is how the kernel and the solvers read it."""
        terms = (*self._kinks(), *self._bends(), *self._steps())
        if any(term.size < 0 or term.low > 0 or term.high < 0 for term in terms):
            raise ValueError(f"the table of {self.name!r} is not convex apart from steps up")
        return terms

    def _kinks(self) -> Iterator[Term]:
        if self.early[0].slope or self.late[0].slope:
            yield _term(Kind.KINK, 0, -self.late[0].slope, self.early[0].slope)
        for sign, side in ((1, self.early), (-1, self.late)):
            for before, after in pairwise(side):
                if rise := after.slope - before.moved_to(after.start).slope:
                    yield _term(Kind.KINK, sign * after.start, *((0, rise) if sign > 0 else (-rise, 0)))

    def _bends(self) -> Iterator[Term]:
        """The curvature in layers: one bend for each stretch over which it reaches each of its levels."""
        edges = [-math.inf, *(-each.start for each in self.late[:0:-1]), *(each.start for each in self.early), math.inf]
        stretches = list(zip([each.curvature for each in self.late[::-1] + self.early], pairwise(edges), strict=True))
        for below, level in pairwise(sorted({0, *(curvature for curvature, _ in stretches)})):
            for reached, run in groupby(stretches, lambda stretch, level=level: stretch[0] >= level):  # type: ignore[misc]
                ends = [end for _, pair in run for end in pair]
                if reached:
                    knot = min(max(ends[0], 0), ends[-1])
                    yield _term(Kind.BEND, knot, ends[0] - knot, ends[-1] - knot, level - below if below >= 0 else -1)

    def _steps(self) -> Iterator[Term]:
        """A step on each side of the same height makes one term."""
        early, late = (
            [(after.value - before.moved_to(after.start).value, after.start) for before, after in pairwise(side)]
            for side in ((Segment(0), *self.early), (Segment(0), *self.late))
        )
        for height, high in early:
            twin = next((step for step in late if step[0] == height), None)
            late = [step for step in late if step is not twin]
            if height:
                yield _term(Kind.STEP, 0, -twin[1] if twin else -math.inf, high, height)
        yield from (_term(Kind.STEP, 0, -start, math.inf, height) for height, start in late if height)

    def of_kind(self, kind: Kind) -> tuple[Term, ...]:
        return tuple(term for term in self.terms if term.kind is kind)

    @cached_property
    def is_convex(self) -> bool:
        return not self.of_kind(Kind.STEP)

    @cached_property
    def is_kinked(self) -> bool:
        return bool(self.of_kind(Kind.KINK))

    @cached_property
    def is_curved(self) -> bool:
        return bool(self.of_kind(Kind.BEND))

    @cached_property
    def is_squares(self) -> bool:
        """Whether this is MSE or its root, which the factor can score."""
        return self.shape is Shape.SQUARE

    @cached_property
    def is_symmetric(self) -> bool:
        return self.early == self.late

    @cached_property
    def is_one_sided(self) -> bool:
        return not all(any(any(segment[1:]) for segment in side) for side in (self.early, self.late))

    @cached_property
    def charges_every_miss(self) -> bool:
        return all(any(side[0][1:]) for side in (self.early, self.late))

    @cached_property
    def without_steps(self) -> Loss:
        def smoothed(side: Side) -> Side:
            segments = [side[0]._replace(value=0)]
            for each in side[1:]:
                segments.append(each._replace(value=segments[-1].moved_to(each.start).value))
            return tuple(segments)

        return Loss(self.name, smoothed(self.early), smoothed(self.late))

    @cached_property
    def breakpoints(self) -> tuple[float, ...]:
        """Where the loss passes from one quadratic to another."""
        points = [term.knot for term in self.of_kind(Kind.KINK)]
        points += [
            term.knot + end for term in self.terms if term.kind is not Kind.KINK for end in (term.low, term.high)
        ]
        return tuple(sorted(set(filter(math.isfinite, points))))

    def room(self, misses: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far each miss is from the nearest breakpoint."""
        return reduce(np.minimum, (np.abs(misses - point) for point in self.breakpoints or [math.inf]))

    def steepness(self, score: float) -> float:
        """A bound on the mean size of the rows' slopes, for a convex loss that scores `score`."""
        if self.root:
            return 1.0
        bound = 0.0
        for kind, _, low, high, size in self.terms:
            steepest = size * max(-low, high)
            # A bend's slope s costs at least s^2 / (2 size).
            bound += steepest if kind is Kind.KINK else min(steepest, math.sqrt(2 * size * score))
        return bound

    @cached_property
    def shape(self) -> Shape:
        return self._special[0]

    @cached_property
    def _special(self) -> tuple[Shape, float, float]:
        """The shape, and its settings for early and late misses."""
        inf, early, late = math.inf, self.early[0], self.late[0]
        if not self.is_mean:
            return Shape.LARGEST, 1, 1
        if self.terms == (Term(Kind.KINK, 0, -1, 1),):
            return Shape.ABSOLUTE, 1, 1
        if self.terms == (Term(Kind.BEND, 0, -inf, inf, 2),):
            return Shape.SQUARE, 1, 1
        if len(self.early) == len(self.late) == 1 and self.is_convex:
            if not self.is_curved:
                return Shape.TWO_SLOPES, float(early.slope), float(late.slope)
            if not self.is_kinked:
                return Shape.TWO_CURVATURES, float(early.curvature / 2), float(late.curvature / 2)
        width = self.terms[0].high if self.terms else 0
        if self.terms == (Term(Kind.BEND, 0, -width, width, 1),):
            return Shape.HUBER, width, width
        return Shape.GENERAL, 0, 0

    def _lines(self) -> Iterator[tuple[float, float]]:
        """The slopes and offsets of the lines whose highest is the sum of the kinks.

        An offset is rounded down, so that a line never rises above zero where the loss is zero.
        """
        kinks = sorted(tuple(map(Fraction, kink[1:4])) for kink in self.of_kind(Kind.KINK))
        for passed in range(len(kinks) + 1):
            parts = [(knot, high if at < passed else low) for at, (knot, low, high) in enumerate(kinks)]
            slope = float(exact := sum(slope for _, slope in parts))
            offset = -sum(knot * slope for knot, slope in parts) * (Fraction(slope) / exact if exact else 1)
            rounded = _float(offset)
            yield slope, math.nextafter(rounded, -math.inf) if rounded > offset else rounded

    @cached_property
    def packed(self) -> bytes:
        """What the kernel reads: the header, the terms and the lines of csrc/losses.pxi."""
        shape, *settings = self._special
        header = struct.pack("5q2d", shape, self.relative, *(len(self.of_kind(kind)) for kind in Kind), *settings)
        terms = (struct.pack("3q4d", t.kind, t.low > -math.inf, t.high < math.inf, *t[1:]) for t in self.terms)
        return b"".join([header, *terms, *(struct.pack("2d", *line) for line in self._lines())])


def _term(kind: Kind, *numbers: Any) -> Term:
    return Term(kind, *map(_float, numbers))


def _float(number: Any) -> float:
    return float(number) if abs(number) <= sys.float_info.max else math.inf if number > 0 else -math.inf
