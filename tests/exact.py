"""The truth that results are held to: the accuracy promise in exact fractions."""

import math
import re
import sys
from decimal import Decimal

import numpy as np
from gmpy2 import mpq as Fraction  # as exact as the standard library's, and many times quicker

RELATIVE = Fraction(1, 10**12)
ROUNDINGS = 4  # the promise's multiple of each miss's rounding
_EPSILON = Fraction(sys.float_info.epsilon)


# Each loss of a miss r and a target y, with its settings. A name that is not here is a KeyError.
_PER_ORDER = {
    "mse": lambda r, y: r * r,
    "rmse": lambda r, y: r * r,
    "mae": lambda r, y: abs(r),
    "mape": lambda r, y: abs(r / y),
    "max": lambda r, y: abs(r),
    "quantile": lambda r, y, q: (q if r < 0 else 1 - q) * abs(r),
    "expectile": lambda r, y, q: (q if r < 0 else 1 - q) * r * r,
    "huber": lambda r, y, d: r * r / 2 if abs(r) <= d else d * (abs(r) - d / 2),
    "early": lambda r, y, start=0: max(0, r - start),
    "late": lambda r, y, start=0: max(0, -r - start),
    "outside": lambda r, y, early, late: int(r > early or r < -late),
}


def summands(loss, number=float):
    """The factor, the name and the settings of each loss in a sum."""
    for summand in re.split(r"(?<!\de)\+", loss):
        factor, _, single = summand.rpartition("*")
        name, _, tail = single.partition(":")
        settings = [math.inf if each == "inf" else number(float(each)) for each in tail.split(",") if each]
        yield number(float(factor or 1)), name, settings


def score_range(X, y, weights, loss, sample_weight=None, features=None):
    """The least and the most that the accuracy promise lets a score be.

    If X has a column for each level, `features` counts each category once.
    """
    parts = [(factor, _PER_ORDER[name], name, settings) for factor, name, settings in summands(loss, Fraction)]
    weights = [Fraction(float(w)) for w in weights]
    importance = [1] * len(y) if sample_weight is None else [Fraction(float(s)) for s in sample_weight]
    lows, highs = [], []
    for row, target, s in zip(np.asarray(X, float).tolist(), np.asarray(y, float).tolist(), importance, strict=True):
        terms = [w * Fraction(x) for w, x in zip(weights, [*row, 1], strict=False)] + [-Fraction(target)]
        r, rounding = sum(terms), ((len(row) if features is None else features) + 1) * _EPSILON * sum(map(abs, terms))
        low = high = 0
        for factor, of, name, settings in parts if s else []:
            if name == "outside":  # within rounding of a threshold is on it, so only near that edge is there doubt
                least, most = (of(r, None, *(t + edge for t in settings)) for edge in (2 * rounding, rounding / 2))
            else:  # no loss falls as the miss moves away from zero
                ends = [of(r + side * ROUNDINGS * rounding, terms[-1], *settings) for side in (-1, 1)]
                least, most = min(ends) * (abs(r) > ROUNDINGS * rounding), max(ends)
            low, high = low + factor * least, high + factor * most
        lows.append(low * (1 if loss == "max" else s))
        highs.append(high * (1 if loss == "max" else s))
    low, high = (max(each) if loss == "max" else Fraction(sum(each)) / sum(importance) for each in (lows, highs))
    low, high = (_to_float(each, loss == "rmse") for each in (low * (1 - RELATIVE), high * (1 + RELATIVE)))
    return max(0.0, low - 1e-321), high + 1e-321  # subnormal numbers have fewer digits


def _to_float(value, root):
    decimal = Decimal(int(value.numerator)) / Decimal(int(value.denominator))
    return float(decimal.sqrt() if root else decimal)


def assert_promised(score, X, y, weights, loss, sample_weight=None, features=None):
    low, high = score_range(X, y, weights, loss, sample_weight, features)
    assert low <= score <= high, f"{loss} is {score!r}, not within [{low!r}, {high!r}]"
