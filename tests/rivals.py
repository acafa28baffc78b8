"""Other ways to a minimum, by HiGHS and plain NumPy, for fastloss to match or beat."""

import math
import sys

import numpy as np
from scipy import optimize

from .exact import ROUNDINGS, summands


def rival_weights(X, y, loss, sample_weight=None, bounds=None):
    """Another solver's minimiser, or None if it fails. Columns are standardised first, to give it its best chance.

    `bounds` is an array of lows and one of highs. Under a curved loss, the answer is then only clipped to them.
    """
    s = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.max()
    centre = np.median(X, axis=0)
    sizes, unit = np.abs(X - centre).max(axis=0), np.median(np.abs(y)) or np.abs(y).max() or 1.0
    sizes[sizes == 0] = math.inf
    A, b, s = np.column_stack([(X - centre) / sizes, np.ones(len(y))])[s > 0], y[s > 0] / unit, s[s > 0]
    parts, to_weights = list(summands(loss)), np.diag(np.append(unit / sizes, unit))
    to_weights[-1] -= centre @ to_weights[:-1]
    walls = _walls(to_weights, bounds)
    if loss == "max":
        found = _minimax(A, b, walls)
    elif all(name in _HINGES for _, name, _ in parts):
        hinges = [(f * c, sign, at / unit) for f, name, settings in parts for c, sign, at in _HINGES[name](*settings)]
        found = _linear_program(A, b, s / np.abs(b) if loss == "mape" else s, hinges, walls)
    else:
        found = _newton(A, b, s, parts, unit)
    if found is None:
        return None
    slopes = found[: A.shape[1] - 1] * unit / sizes
    weights = np.append(slopes, found[A.shape[1] - 1] * unit - slopes @ centre)
    return weights if bounds is None else weights.clip(*bounds)


def _walls(to_weights, bounds):
    """G and h, so that G z <= h keeps `to_weights @ z` within the bounds."""
    if bounds is None:
        return to_weights[:0], np.zeros(0)
    G, h = np.vstack([-to_weights, to_weights]), np.concatenate([-bounds[0], bounds[1]])
    lengths = np.abs(G).max(axis=1, initial=0)
    kept = np.isfinite(h) & (lengths > 0)
    return G[kept] / lengths[kept, None], h[kept] / lengths[kept]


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


def _minimax(A, b, walls):
    count, (G, h) = A.shape[1], walls
    constraints = np.column_stack([np.vstack([A, -A, G]), np.append(-np.ones(2 * len(b)), 0 * h)])
    bounds = [(None, None)] * count + [(0, None)]
    return optimize.linprog(np.eye(count + 1)[-1], constraints, np.concatenate([b, -b, h]), bounds=bounds).x


def _linear_program(A, b, s, hinges, walls):
    costs = [sign * b + threshold for _, sign, threshold in hinges]
    return _by_dual(costs, [c * s for c, _, _ in hinges], [sign * A.T for _, sign, _ in hinges], 0 * A[0], walls)


def _by_dual(costs, caps, columns, gradient, walls):
    """By HiGHS, on the dual, whose multipliers are the weights. A wall is a slack variable with a price."""
    G, h = walls
    balance, caps = np.hstack([*columns, G.T]), np.concatenate([*caps, np.full(len(h), np.inf)])
    ranges = np.column_stack([np.zeros(len(caps)), caps])
    found = optimize.linprog(np.concatenate([*costs, h]), A_eq=balance, b_eq=-gradient, bounds=ranges)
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


def _per_order(loss, r):
    """A convex loss of each miss."""
    total = 0
    for factor, name, settings in summands(loss.replace("max", "mae")):
        if name in _HINGES:
            total += sum(factor * c * np.maximum(sign * r - at, 0) for c, sign, at in _HINGES[name](*settings))
        else:
            slope = _DERIVATIVES[name](r, *settings)[0]
            total += factor * slope * (r - slope / 2 if name == "huber" else r / 2)
    return total


def shares(y, loss, sample_weight):
    s = np.ones(len(y)) if sample_weight is None else sample_weight
    return s / s.sum() / (np.abs(y) if loss == "mape" else 1)


def plain_score(X, y, weights, loss, sample_weight, features=None):
    """A convex loss, and what the accuracy promise lets the misses' rounding do to it.

    X may be sparse. If it has a column for each level, `features` counts each category once.
    """
    r, s = X @ weights[:-1] + weights[-1] - y, shares(y, loss, sample_weight)
    rounding = (
        ((features or X.shape[1]) + 1)
        * sys.float_info.epsilon
        * (abs(X) @ np.abs(weights[:-1]) + abs(weights[-1]) + np.abs(y))
    )
    both = _per_order(loss, r), np.maximum(*(_per_order(loss, r + side * ROUNDINGS * rounding) for side in (-1, 1)))
    value, most = (each[s > 0].max() if loss == "max" else (s * each).sum() for each in both)
    return (value**0.5, most**0.5 - value**0.5) if loss == "rmse" else (value, most - value)


def moves_downhill(X, y, weights, loss, sample_weight, near=400, bounds=None):
    """Moves of many lengths along the best direction from `weights`, as HiGHS sees it from the rows nearest a kink.

    Where more than `near` rows tie, an even choice of them stands for all.
    """
    r, s = X @ weights[:-1] + weights[-1] - y, shares(y, loss, sample_weight)
    centre = X.mean(axis=0)
    A = np.column_stack([X - centre, np.ones(len(y))])
    sizes = np.sqrt(np.einsum("ij,ij->j", A, A))
    sizes[sizes == 0] = 1  # a constant column
    strengths, axes = np.linalg.eigh(A.T @ A / sizes / sizes[:, None])
    basis = (axes / np.sqrt(np.maximum(strengths, 1e-15)) / sizes[:, None])[:, strengths > 1e-15]
    to_weights = basis.copy()
    to_weights[-1] -= centre @ basis[:-1]
    G, h = _walls(to_weights, None if bounds is None else bounds - weights)
    if loss == "max":
        rows = np.argpartition(-np.abs(r) * (s > 0), near)[:near]
        unit = np.abs(r[rows]).max() or 1.0
        found = _minimax(A[rows] @ basis, -r[rows] / unit, (G, h / unit))
        direction = None if found is None else found[:-1] * unit
    else:
        direction = _steepest(A, basis, r, s / s.mean(), list(summands(loss)), near, (G, h))
    move = np.zeros(len(weights)) if direction is None else basis @ direction
    move[-1] -= move[:-1] @ centre
    return move * 0.25 ** np.arange(24)[:, None]


def _steepest(A, basis, r, s, parts, near, walls):
    slopes, costs, caps, columns = np.zeros(len(r)), [], [], []
    unit = np.abs(r[:: len(r) // near]).mean() or 1.0
    for factor, name, settings in parts:
        if name not in _HINGES:
            slopes += factor * _DERIVATIVES[name](r, *settings)[0]
        for c, sign, at in _HINGES[name](*settings) if name in _HINGES else []:
            t = sign * r - at
            tied = np.flatnonzero(np.abs(t) < 1e-7 * unit)
            rows = (
                tied[:: len(tied) // near] if len(tied) > near else np.argpartition(np.abs(t), near // 4)[: near // 4]
            )
            is_charged = t > 0
            is_charged[tied] = is_charged[rows] = False
            slopes += factor * c * sign * is_charged
            costs.append(-t[rows] / unit)
            caps.append(factor * c * s[rows] * (len(tied) / len(rows) if len(tied) > near else 1))
            columns.append(sign * (A[rows] @ basis).T)
    gradient, count = (s * slopes) @ A @ basis, basis.shape[1]
    G, h = walls
    if not costs and not len(h):
        return -gradient * (unit / (np.abs(gradient).max() or 1.0))
    around = np.vstack([np.eye(count), -np.eye(count), G]), np.append(np.ones(2 * count), h / unit)
    found = _by_dual(costs, caps, columns, gradient, around)
    return None if found is None else found * unit


def values_to_beat(X, y, weights, column, loss, sample_weight):
    """For a loss with steps: values of one weight at and beside the crossings where sorting finds the steps least."""
    x, s = np.append(X, np.ones((len(y), 1)), axis=1)[:, column], shares(y, loss, sample_weight)
    rest, moving = X @ weights[:-1] + weights[-1] - y - weights[column] * x, x != 0
    points, jumps = [np.zeros(1)], [np.zeros(1)]
    for factor, name, settings in summands(loss):
        for sign, threshold in zip((1, -1), settings, strict=True) if name == "outside" else []:
            if threshold < math.inf:
                points.append((sign * threshold - rest[moving]) / x[moving])
                jumps.append(factor * sign * np.sign(x[moving]) * s[moving])
    points, jumps = np.concatenate(points), np.concatenate(jumps)
    order = np.lexsort((jumps, points))
    points, levels = points[order], np.cumsum(jumps[order])
    lowest = np.argpartition(levels, min(20, len(levels) - 1))[:20]
    return np.concatenate([points[lowest], (points[lowest] + points[np.minimum(lowest + 1, len(points) - 1)]) / 2])
