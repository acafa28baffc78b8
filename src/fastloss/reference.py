"""The losses in plain Python, to check the kernel against. Slow on purpose; it shares no arithmetic with it."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence

from .losses import parse_convex_loss, parse_loss

Numbers = Sequence[float]


def evaluate(
    rows: Iterable[Numbers],
    targets: Iterable[float],
    weights: Numbers,
    loss: str,
    *,
    sample_weight: Iterable[float] | None = None,
    intercept: bool = True,
) -> float:
    """The loss of one set of weights, the intercept last."""
    parse_loss(loss)
    orders = list(_orders(rows, targets, weights, sample_weight, intercept))
    return _score(orders, loss)


def slope(
    rows: Iterable[Numbers],
    targets: Iterable[float],
    weights: Numbers,
    loss: str,
    *,
    sample_weight: Iterable[float] | None = None,
    intercept: bool = True,
) -> tuple[list[float], list[float]]:
    """The left and the right derivative of the loss by each weight."""
    parse_convex_loss(loss, "slope")
    orders = list(_orders(rows, targets, weights, sample_weight, intercept))
    each = range(len(weights))
    return [-_rate(orders, loss, j, -1) for j in each], [_rate(orders, loss, j, 1) for j in each]


Order = tuple[list[float], float, float, float]  # features, miss, its rounding, row weight


def _orders(
    rows: Iterable[Numbers],
    targets: Iterable[float],
    weights: Numbers,
    sample_weight: Iterable[float] | None,
    intercept: bool,
) -> Iterator[Order]:
    if isinstance(weights, dict):
        raise TypeError("the reference takes weights by position, the intercept last")
    targets = list(targets)
    importance = [1.0] * len(targets) if sample_weight is None else [float(s) for s in sample_weight]
    if not any(importance) or not all(0 <= s < math.inf for s in importance):
        raise ValueError("there must be rows, and their sample_weight must be 0 or more and not all 0")
    unit = 2.0 ** (math.frexp(max(importance))[1] - 1)  # keeps the sums in range, and changes no digit
    for number, (row, y, s) in enumerate(zip(rows, targets, importance, strict=True)):
        x = [float(value) for value in row] + [1.0] * intercept
        if len(x) != len(weights):
            raise ValueError(f"row {number} takes {len(x)} weights, but {len(weights)} were given")
        terms = [float(weights[j]) * x[j] for j in range(len(x))] + [-float(y)]
        if not all(map(math.isfinite, terms)):
            raise ValueError(f"row {number} or a weight is missing or not finite")
        if s:
            rounding = (len(row) + 1) * sys.float_info.epsilon * math.fsum(map(abs, terms))
            yield x, math.fsum(terms), rounding, s / unit


def _per_order(loss: str, r: float, rounding: float, side: float = 1) -> tuple[float, float]:
    """One order's loss, and its derivative by the miss, taken on `side` of a kink."""
    name, _, settings = loss.lower().replace(" ", "").partition(":")
    a, b = [*(float(part) for part in settings.split(",") if part), 0.0, 0.0][:2]
    sign = math.copysign(1, r if abs(r) > rounding else side)
    tilt = a if r < 0 else 1 - a
    return {
        "mse": (r * r, 2 * r),
        "rmse": (r * r, 2 * r),
        "mae": (abs(r), sign),
        "max": (abs(r), sign),
        "quantile": (tilt * abs(r), -a if sign < 0 else 1 - a),
        "expectile": (tilt * r * r, 2 * tilt * r),
        "huber": (r * r / 2, r) if abs(r) <= a else (a * (abs(r) - a / 2), math.copysign(a, r)),
        "outside": (float(r - a > rounding or -b - r > rounding), 0.0),
    }[name]


def _mean(orders: list[Order], values: Iterable[float]) -> float:
    weighted = (s * value for (*_, s), value in zip(orders, values, strict=True))
    return math.fsum(weighted) / math.fsum(s for *_, s in orders)


def _score(orders: list[Order], loss: str) -> float:
    values = [_per_order(loss, r, rounding)[0] for _, r, rounding, _ in orders]
    if not parse_loss(loss).is_mean:
        return max(values)
    return math.sqrt(_mean(orders, values)) if parse_loss(loss).root else _mean(orders, values)


def _rate(orders: list[Order], loss: str, j: int, direction: int) -> float:
    """How fast the loss grows as weight j moves in `direction`."""
    moves = [direction * x[j] for x, *_ in orders]
    rates = [_per_order(loss, r, t, move)[1] * move for (_, r, t, _), move in zip(orders, moves, strict=True)]
    if not parse_loss(loss).is_mean:
        floor = max(abs(r) - t for _, r, t, _ in orders)
        return max(rate for (_, r, t, _), rate in zip(orders, rates, strict=True) if abs(r) + t >= floor)
    if not parse_loss(loss).root:
        return _mean(orders, rates)
    if all(abs(r) <= t for _, r, t, _ in orders):
        return math.sqrt(_mean(orders, (move * move for move in moves)))
    return _mean(orders, rates) / (2 * _score(orders, loss))
