"""`bounds` and `step` as users give them, checked and laid out by slot."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from ..data.candidates import by_name, is_named
from ..data.schema import Schema, listing
from ..engine.block import Floats, Ints
from ..reading.names import wildcard
from ..solvers.bounds import Bounds
from ..solvers.lattice import Lattice

MOST_STEPPED = 1000  # each round of the search scores two sets for every one


def checked_bounds(schema: Schema, given: Any, start: Floats, free: Ints) -> Bounds:
    """A weight must keep all the bounds that match it. Those of a frozen one are only checked."""
    if not is_named(given):
        raise TypeError("bounds must map a weight's name or a pattern to (low, high), as in {'km': (0, None)}")
    bounds, is_free = Bounds.none(schema.width), set(free.tolist()).__contains__
    for key, pair in by_name(given).items():
        low, high = _ends(key, pair)
        for name, slot in _matches(schema, key):
            if not is_free(slot):
                if not low <= start[slot] <= high:
                    raise ValueError(
                        f"{name!r} is frozen at {start[slot]:.15g}, outside its bounds of {low:.15g} to {high:.15g}"
                    )
                continue
            least, most = bounds.low[slot], bounds.high[slot] = max(low, bounds.low[slot]), min(high, bounds.high[slot])
            if least > most or least == math.inf or most == -math.inf:
                raise ValueError(f"no value of {name!r} is both at least {least:.15g} and at most {most:.15g}")
    return bounds


def checked_lattice(schema: Schema, given: Any, bounds: Bounds, free: Ints) -> Lattice:
    """Frozen weights keep their values."""
    steps: dict[int, float] = {}
    for key, value in by_name(given).items() if is_named(given) else [(None, given)]:
        what = "the step" if key is None else f"the step of {key!r}"
        if not 0 < (step := _number(value, what)) <= 1e290:
            raise ValueError(f"{what} must be above 0 and finite, up to 1e290, not {step:g}")
        for name, slot in (
            zip(schema.names, schema.slots.tolist(), strict=True) if key is None else _matches(schema, key)
        ):
            if steps.setdefault(slot, step) != step:
                raise ValueError(f"{name!r} is given two steps, {steps[slot]:.15g} and {step:.15g}")
    steps = {slot: steps[slot] for slot in free.tolist() if slot in steps}
    if len(steps) > MOST_STEPPED:
        raise ValueError(
            f"{len(steps):,} weights have a step, which is over the limit of {MOST_STEPPED:,}: name fewer, or group "
            "rare levels"
        )
    lattice = Lattice(steps, bounds)
    for slot in np.flatnonzero(lattice.bounds.low > lattice.bounds.high).tolist():
        raise ValueError(
            f"no multiple of {steps[slot]:.15g} lies within the bounds of {schema.names_at([slot])[0]!r}, "
            f"{bounds.low[slot]:.15g} to {bounds.high[slot]:.15g}"
        )
    return lattice


def _ends(key: str, pair: Any) -> tuple[float, float]:
    if not isinstance(pair, tuple | list | np.ndarray) or np.shape(np.array(pair, object)) != (2,):
        raise TypeError(f"the bounds of {key!r} must be a pair such as (0, None), not {pair!r:.80}")
    low, high = pair
    what = f"a bound of {key!r}"
    return -math.inf if low is None else _number(low, what), math.inf if high is None else _number(high, what)


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{what} must be a number, not {value!r:.80}")
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError(f"{what} is too large for a float")
    if math.isnan(number := float(value)):
        raise ValueError(f"{what} must be a number, not NaN")
    return number + 0.0  # not minus zero


def _matches(schema: Schema, key: str) -> Iterator[tuple[str, int]]:
    """The names and slots. A weight whose name reads like a pattern is that weight."""
    if key in schema.categories and not schema.has_weight(key) and (names := schema.names_of(key)):
        raise ValueError(f"{key!r} has a weight for each level, such as {names[0]!r}; in a name, * stands for any text")
    names = [key] if schema.has_weight(key) or "*" not in key else list(filter(wildcard(key).fullmatch, schema.names))
    if not names:
        raise ValueError(f"no weight matches {key!r}; the weights are {listing(schema.names)}")
    return ((name, schema.slot(name)) for name in names)
