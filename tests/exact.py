"""The truth that results are held to: exact fractions for scores, and HiGHS for minima."""

import math
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np

RELATIVE = Fraction(1, 10**12)
ROUNDINGS = 4  # the promise's multiple of each miss's rounding
_EPSILON = Fraction(sys.float_info.epsilon)


def _per_order(name, settings, r):
    if name in ("mse", "rmse"):
        return r * r
    if name in ("mae", "max"):
        return abs(r)
    if name == "huber":
        return r * r / 2 if abs(r) <= settings[0] else settings[0] * (abs(r) - settings[0] / 2)
    return (settings[0] if r < 0 else 1 - settings[0]) * (abs(r) if name == "quantile" else r * r)


def score_range(X, y, weights, loss, sample_weight=None):
    """The least and the most that the accuracy promise lets a score be."""
    name, _, tail = loss.partition(":")
    settings = [Fraction(float(each)) for each in tail.split(",") if each]
    weights = [Fraction(float(w)) for w in weights]
    importance = [1] * len(y) if sample_weight is None else [Fraction(float(s)) for s in sample_weight]
    lows, highs = [], []
    for row, target, s in zip(np.asarray(X, float).tolist(), np.asarray(y, float).tolist(), importance, strict=True):
        terms = [w * Fraction(x) for w, x in zip(weights, [*row, 1], strict=False)] + [-Fraction(target)]
        r, rounding = sum(terms), (len(row) + 1) * _EPSILON * sum(map(abs, terms))
        if name == "outside":  # within rounding of a threshold is on it, so only near that edge is there doubt
            excess = max(r - settings[0], -settings[1] - r)
            low, high = int(excess > 2 * rounding), int(excess > rounding / 2)
        else:
            ends = [_per_order(name, settings, r + side * ROUNDINGS * rounding) for side in (-1, 1)]
            low, high = min(ends) * (abs(r) > ROUNDINGS * rounding), max(ends)
        lows.append(low * (s > 0 if name == "max" else s))
        highs.append(high * (s > 0 if name == "max" else s))
    low, high = (max(each) if name == "max" else Fraction(sum(each)) / sum(importance) for each in (lows, highs))
    low, high = (_to_float(each, name == "rmse") for each in (low * (1 - RELATIVE), high * (1 + RELATIVE)))
    return max(0.0, low - 1e-321), high + 1e-321  # subnormal numbers have fewer digits


def _to_float(value, root):
    decimal = Decimal(value.numerator) / Decimal(value.denominator)
    return float(decimal.sqrt() if root else decimal)


def assert_promised(score, X, y, weights, loss, sample_weight=None):
    low, high = score_range(X, y, weights, loss, sample_weight)
    assert low <= score <= high, f"{loss} is {score!r}, not within [{low!r}, {high!r}]"


def rival_weights(X, y, loss, sample_weight=None):
    """Another solver's minimiser, or None if it fails. Columns are standardised first, to give it its best chance."""
    from scipy import optimize, sparse

    name, _, setting = loss.partition(":")
    rows = len(y)
    s = np.ones(rows) if sample_weight is None else sample_weight / sample_weight.max()
    centre = np.median(X, axis=0)
    sizes, unit = np.abs(X - centre).max(axis=0), np.median(np.abs(y)) or np.abs(y).max() or 1.0
    sizes[sizes == 0] = math.inf
    A, b = np.column_stack([(X - centre) / sizes, np.ones(rows)])[s > 0], y[s > 0] / unit
    s, rows, count = s[s > 0], len(b), A.shape[1]
    free = [(None, None)] * count
    if name in ("mae", "quantile"):
        q = float(setting or 0.5)
        constraints = sparse.hstack([A, sparse.eye(rows), -sparse.eye(rows)])
        costs = np.concatenate([np.zeros(count), q * s, (1 - q) * s])
        found = optimize.linprog(costs, A_eq=constraints, b_eq=b, bounds=free + [(0, None)] * 2 * rows).x
    elif name == "max":
        constraints = np.column_stack([np.vstack([A, -A]), -np.ones(2 * rows)])
        found = optimize.linprog(np.eye(count + 1)[-1], constraints, np.append(b, -b), bounds=[*free, (0, None)]).x
    else:
        found = np.linalg.lstsq(A * np.sqrt(s)[:, None], b * np.sqrt(s), rcond=1e-13)[0]
        if name in ("huber", "expectile"):
            found = _least_squares(A, b, s, name, float(setting) / (unit if name == "huber" else 1), found)
    if found is None:
        return None
    slopes = found[: count - 1] * unit / sizes
    return np.append(slopes, found[count - 1] * unit - slopes @ centre)


def _least_squares(A, b, s, name, setting, start):
    from scipy import optimize

    def rho(squares):
        """Huber's loss of the squared misses with its two derivatives, weighted."""
        far, size = squares > 1, np.sqrt(np.maximum(squares, 1))
        return s * np.array([np.where(far, 2 * size - 1, squares), 1 / size, -0.5 * far / size**3])

    def factors(z):
        return np.sqrt(s * np.where(A @ z < b, setting, 1 - setting))

    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "max_nfev": 100}
    with np.errstate(all="ignore"):
        if name == "expectile":
            return optimize.least_squares(
                lambda z: factors(z) * (A @ z - b), start, lambda z: factors(z)[:, None] * A, **tight
            ).x
        loss = "huber" if (s == 1).all() else rho
        return optimize.least_squares(lambda z: A @ z - b, start, lambda z: A, loss=loss, f_scale=setting, **tight).x
