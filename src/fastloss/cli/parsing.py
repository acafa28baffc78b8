"""Weights, grids and lists of names as they are typed."""

from __future__ import annotations

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from ..data.candidates import check_set_count
from ..data.weights import Weights
from ..engine.block import Floats
from ..errors import InputError
from ..reading.request import Options

_BIN = re.compile(r"\bbin\s*\((?:[^()]|\([^()]*\))*\)", re.IGNORECASE)


def names(lists: Iterable[str] | None) -> list[str]:
    """From an option that may be repeated, and may hold several names with commas between, quoted as in CSV."""
    # The comma of a bin is no separator.
    lines = (
        _BIN.sub(lambda found: found[0].replace(",", "\0"), line) for text in lists or () for line in text.splitlines()
    )
    rows = (next(csv.reader([line], skipinitialspace=True), []) for line in lines)
    return [name.strip().replace("\0", ",") for row in rows for name in row if name.strip()]


def weights(text: str) -> Weights:
    """A saved file, or "km=3,intercept=8"."""
    if os.path.isfile(text):
        return Weights.load(text)
    if "=" not in text or text.endswith(".json"):
        raise ValueError(f"{text!r} is neither a file of saved weights nor a list such as km=3,intercept=8")
    return Weights(assignments(text))


def candidates(path: str, decimal: str | None) -> dict[str, Floats]:
    """A table with one column a weight. `decimal` is the orders' mark, used only if this file leaves it open."""
    from ..reading.opening import read_numbers

    try:
        columns = read_numbers(path, Options())
    except InputError as error:
        if not error.advice or error.advice.option != "decimal":  # the other options are for the orders alone
            raise ValueError(error.problem) from None
        if decimal is None:
            raise
        columns = read_numbers(path, Options(decimal))
    for name, values in columns.items():
        if not len(values) or not np.isfinite(values).all():
            raise ValueError(f"{path} must have one candidate or more, each with a finite value for {name!r}")
    return columns


def assignments(*texts: str) -> dict[str, float]:
    values: dict[str, float] = {}
    for item in names(texts):
        name, value = _named(item, "NAME=NUMBER, with a decimal point and not a comma")
        if name in values:
            raise ValueError(f"the weight {name!r} is given twice")
        values[name] = _number(value, item)
    return values


def bounds(texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """From "km>=0", "km<=4" or "0<=km<=4". A name that comes twice keeps both."""
    found: dict[str, tuple[float, float]] = {}
    for item in names(texts):
        if both := re.fullmatch(r"([^<>]+)<=(.+)<=([^<>]+)", item):
            name, low, high = both[2], _number(both[1], item), _number(both[3], item)
        elif both := re.fullmatch(r"([^<>]+)>=(.+)>=([^<>]+)", item):
            name, low, high = both[2], _number(both[3], item), _number(both[1], item)
        elif one := re.fullmatch(r"(.+)([<>])=([^<>]+)", item):
            name, value = one[1], _number(one[3], item)
            low, high = (value, math.inf) if one[2] == ">" else (-math.inf, value)
        else:
            raise ValueError(
                f"cannot read {item!r}: write 'NAME>=NUMBER', 'NAME<=NUMBER' or 'NUMBER<=NAME<=NUMBER', in quotes"
            )
        least, most = found.get(name := name.strip(), (low, high))
        found[name] = max(low, least), min(high, most)
    return found


def steps(texts: Sequence[str]) -> float | dict[str, float]:
    """From "0.5", or "km=0.1,item_*=0.5"."""
    items = names(texts)
    if len(items) == 1 and "=" not in items[0]:
        return _number(items[0], items[0])
    if any("=" not in item for item in items):
        raise ValueError("--step takes one number for all weights, or NAME=NUMBER for some, with decimal points")
    return assignments(*texts)


def grids(texts: Sequence[str], width: int) -> dict[str, Floats]:
    """From "km=2:7:0.5", which includes its end, or "km=2,3,5". Sets are `width` weights wide."""
    axes: dict[str, Floats] = {}
    for text in texts:
        name, spec = _named(text, "NAME=START:STOP:STEP or NAME=A,B,C")
        if name in axes:
            raise ValueError(f"--grid names {name!r} twice")
        so_far = math.prod(map(len, axes.values()))
        listed = ":" not in spec
        axes[name] = (
            np.array([_number(each, text) for each in spec.split(",")]) if listed else _steps(spec, text, so_far, width)
        )
    return axes


def _steps(spec: str, text: str, so_far: int, width: int) -> Floats:
    if spec.count(":") != 2:
        raise ValueError(f"cannot read {text!r}: write NAME=START:STOP:STEP")
    # Decimal fractions are exact, so the end is never lost to rounding and 0.1 + 0.2 is 0.3.
    start, stop, step = (Fraction(repr(_number(each, text))) for each in spec.split(":"))
    if step == 0 or (stop - start) / step < 0:
        raise ValueError(f"cannot use {text!r}: its step never leads from its start to its stop")
    count = math.floor((stop - start) / step) + 1
    check_set_count(count * so_far, width)
    scale = math.lcm(start.denominator, step.denominator)
    if scale > 2**53 or max(abs(start), abs(stop)) * scale > 2**52:
        scale = 1
    return (float(start * scale) + float(step * scale) * np.arange(count)) / scale


def _named(text: str, form: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")  # a level's name has a sign of its own: day=Thu=1.5
    if not name.strip():
        raise ValueError(f"cannot read {text!r}: write {form}")
    return name.strip(), value


def _number(text: str, whole: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"cannot read {whole!r}: {text!r} is not a number") from None
    if not math.isfinite(value):
        raise ValueError(f"cannot use {whole!r}: weights must be finite")
    return value
