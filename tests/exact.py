"""The truth that results are held to: exact fractions for scores, and HiGHS for minima."""

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
from scipy import optimize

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


def score_range(X, y, weights, loss, sample_weight=None):
    """The least and the most that the accuracy promise lets a score be."""
    parts = [(factor, _PER_ORDER[name], name, settings) for factor, name, settings in summands(loss, Fraction)]
    weights = [Fraction(float(w)) for w in weights]
    importance = [1] * len(y) if sample_weight is None else [Fraction(float(s)) for s in sample_weight]
    lows, highs = [], []
    for row, target, s in zip(np.asarray(X, float).tolist(), np.asarray(y, float).tolist(), importance, strict=True):
        terms = [w * Fraction(x) for w, x in zip(weights, [*row, 1], strict=False)] + [-Fraction(target)]
        r, rounding = sum(terms), (len(row) + 1) * _EPSILON * sum(map(abs, terms))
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
    decimal = Decimal(value.numerator) / Decimal(value.denominator)
    return float(decimal.sqrt() if root else decimal)


def assert_promised(score, X, y, weights, loss, sample_weight=None):
    low, high = score_range(X, y, weights, loss, sample_weight)
    assert low <= score <= high, f"{loss} is {score!r}, not within [{low!r}, {high!r}]"


def rival_weights(X, y, loss, sample_weight=None):
    """Another solver's minimiser, or None if it fails. Columns are standardised first, to give it its best chance."""
    s = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.max()
    centre = np.median(X, axis=0)
    sizes, unit = np.abs(X - centre).max(axis=0), np.median(np.abs(y)) or np.abs(y).max() or 1.0
    sizes[sizes == 0] = math.inf
    A, b, s = np.column_stack([(X - centre) / sizes, np.ones(len(y))])[s > 0], y[s > 0] / unit, s[s > 0]
    parts = list(summands(loss))
    if loss == "max":
        found = _minimax(A, b)
    elif all(name in _HINGES for _, name, _ in parts):
        hinges = [(f * c, sign, at / unit) for f, name, settings in parts for c, sign, at in _HINGES[name](*settings)]
        found = _linear_program(A, b, s / np.abs(b) if loss == "mape" else s, hinges)
    else:
        found = _newton(A, b, s, parts, unit)
    if found is None:
        return None
    slopes = found[: A.shape[1] - 1] * unit / sizes
    return np.append(slopes, found[A.shape[1] - 1] * unit - slopes @ centre)


# Each linear loss as a sum of c * max(0, sign * r - threshold).
_HINGES = {
    "mae": lambda: [(1, 1, 0), (1, -1, 0)],
    "mape": lambda: [(1, 1, 0), (1, -1, 0)],
    "quantile": lambda q: [(1 - q, 1, 0), (q, -1, 0)],
    "early": lambda start=0: [(1, 1, start)],
    "late": lambda start=0: [(1, -1, start)],
}
# Each smooth loss's first two derivatives.
_DERIVATIVES = {
    "mse": lambda r: (2 * r, 2),
    "rmse": lambda r: (2 * r, 2),
    "expectile": lambda r, q: (2 * np.where(r < 0, q, 1 - q) * r, 2 * np.where(r < 0, q, 1 - q)),
    "huber": lambda r, d: (np.clip(r, -d, d), np.abs(r) <= d),
}


def _minimax(A, b):
    count = A.shape[1]
    constraints = np.column_stack([np.vstack([A, -A]), -np.ones(2 * len(b))])
    bounds = [(None, None)] * count + [(0, None)]
    return optimize.linprog(np.eye(count + 1)[-1], constraints, np.append(b, -b), bounds=bounds).x


def _linear_program(A, b, s, hinges):
    """By HiGHS, on the dual, whose multipliers are the weights."""
    costs = np.concatenate([sign * b + threshold for _, sign, threshold in hinges])
    caps = np.concatenate([c * s for c, _, _ in hinges])
    balance = np.hstack([sign * A.T for _, sign, _ in hinges])
    found = optimize.linprog(costs, A_eq=balance, b_eq=np.zeros(A.shape[1]), bounds=np.column_stack([0 * caps, caps]))
    return found.eqlin.marginals if found.status == 0 else None


def _newton(A, b, s, parts, unit):
    """Newton's method with an exact line search. Kinks are rounded off, ever less."""
    z = np.linalg.lstsq(A * np.sqrt(s)[:, None], b * np.sqrt(s), rcond=1e-13)[0]

    def derivatives(z, rounded):
        r, slope, curvature = (A @ z - b) * unit, 0, 0
        for factor, name, settings in parts:
            for c, sign, at in _HINGES[name](*settings) if name in _HINGES else []:
                t = (sign * r - at) / rounded
                slope = slope + factor * c * sign * np.clip(t, 0, 1)
                curvature = curvature + factor * c / rounded * ((t >= 0) & (t <= 1))
            if name not in _HINGES:
                first, second = _DERIVATIVES[name](r, *settings)
                slope, curvature = slope + factor * first, curvature + factor * second
        return s * slope, s * curvature * unit

    def rate(length, z, step, rounded):
        return derivatives(z + length * step, rounded)[0] @ (A @ step)

    has_kinks = any(name in _HINGES for _, name, _ in parts)
    with np.errstate(all="ignore"):
        for rounded in unit * np.repeat(10.0 ** -np.arange(1, 10 if has_kinks else 5), 10):
            slopes, curvatures = derivatives(z, rounded)
            hessian = A.T @ (A * (curvatures + 1e-12 * (curvatures.max() or 1) * s)[:, None])
            if not np.isfinite(hessian).all():
                return None
            step, far = -np.linalg.lstsq(hessian, A.T @ slopes, rcond=1e-15)[0], 1.0
            while rate(far, z, step, rounded) < 0 and far < 1e30:
                far *= 4
            if rate(0, z, step, rounded) < 0 <= rate(far, z, step, rounded):
                z = z + step * optimize.brentq(rate, 0, far, (z, step, rounded), 1e-300, 1e-10, disp=False)
    return z
