"""The losses in plain Python, to check the kernel against. Slow on purpose; it shares no arithmetic with it."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .losses import parse_convex_loss, parse_loss

Row = Sequence[Any]  # numbers and levels
OneSet = Sequence[float | Mapping[Any, float]]  # a category's entry maps each level to its weight, the baseline to 0


def evaluate(
    rows: Iterable[Row],
    targets: Iterable[float],
    weights: Any,
    loss: str,
    *,
    sample_weight: Iterable[float] | None = None,
    intercept: bool = True,
) -> float:
    """The loss of one set of weights: by position with the intercept last, or by name."""
    rows, weights, intercept = _by_position(rows, weights, intercept)
    return _score(list(_orders(rows, targets, weights, parse_loss(loss).relative, sample_weight, intercept)), loss)


def slope(
    rows: Iterable[Row],
    targets: Iterable[float],
    weights: Any,
    loss: str,
    *,
    sample_weight: Iterable[float] | None = None,
    intercept: bool = True,
) -> tuple[list[Any], list[Any]]:
    """The left and the right derivative of the loss by each weight; for a category, by level."""
    rows, weights, intercept = _by_position(rows, weights, intercept)
    orders = list(_orders(rows, targets, weights, parse_convex_loss(loss, "slope").relative, sample_weight, intercept))

    def derivative(j: int, side: int) -> Any:
        if isinstance(levels := weights[j], Mapping):
            return {each: side * _rate(orders, loss, [side * (x[j] == each) for x, *_ in orders]) for each in levels}
        return side * _rate(orders, loss, [side * float(x[j]) for x, *_ in orders])

    return [derivative(j, -1) for j in range(len(weights))], [derivative(j, 1) for j in range(len(weights))]


def _by_position(rows: Any, weights: Any, intercept: bool) -> tuple[Iterable[Row], OneSet, bool]:
    """Rows with names of their own are matched by name. Others follow the order of the weights."""
    if hasattr(rows, "columns"):
        rows = [dict(zip(rows.columns, row, strict=True)) for row in zip(*(rows[n] for n in rows.columns), strict=True)]
    if not hasattr(weights, "keys"):
        return [list(row.values()) if isinstance(row, Mapping) else row for row in rows], weights, intercept
    categories, columns = getattr(weights, "categories", {}), dict[str, Any]()
    for name, value in weights.items():
        column = next((each for each in categories if name.startswith(f"{each}=")), None)
        if column is None:
            columns[name] = value
        else:
            columns.setdefault(column, dict.fromkeys(categories[column].levels, 0.0))[name[len(column) + 1 :]] = value
    last = [columns.pop("intercept")] if "intercept" in columns else []
    rows = [[row[name] for name in columns] if isinstance(row, Mapping) else list(row) for row in rows]
    for row in rows:
        for at, name in enumerate(columns) if len(row) == len(columns) else ():
            row[at] = str(row[at]) if name in categories else row[at]
    return rows, [*columns.values(), *last], bool(last)


Order = tuple[Row, float, float, float, float]  # features, target, miss, its rounding, row weight


def _orders(
    rows: Iterable[Row],
    targets: Iterable[float],
    weights: OneSet,
    relative: bool,
    sample_weight: Iterable[float] | None,
    intercept: bool,
) -> Iterator[Order]:
    targets = list(targets)
    importance = [1.0] * len(targets) if sample_weight is None else [float(s) for s in sample_weight]
    if not any(importance) or not all(0 <= s < math.inf for s in importance):
        raise ValueError("there must be rows, and their sample_weight must be 0 or more and not all 0")
    unit = 2.0 ** (math.frexp(max(importance))[1] - 1)  # keeps the sums in range, and changes no digit
    for number, (row, y, s) in enumerate(zip(rows, targets, importance, strict=True)):
        x = [*row] + [1.0] * intercept
        if len(x) != len(weights):
            raise ValueError(f"row {number} takes {len(x)} weights, but {len(weights)} were given")
        terms = [_term(number, *pair) for pair in zip(weights, x, strict=True)] + [-float(y)]
        if not all(map(math.isfinite, terms)):
            raise ValueError(f"row {number} or a weight is missing or not finite")
        if s and relative and y == 0:
            raise ValueError(f"row {number} has a target of 0, which mape cannot divide by")
        if s:
            rounding = (len(row) + 1) * sys.float_info.epsilon * math.fsum(map(abs, terms))
            yield x, float(y), math.fsum(terms), rounding, s / unit


def _term(row: int, weight: float | Mapping[Any, float], value: Any) -> float:
    if not isinstance(weight, Mapping):
        return float(weight) * float(value)
    if value not in weight:
        raise ValueError(f"row {row} has the level {value!r}, which has no weight; give the baseline a weight of 0")
    return float(weight[value])


def _per_order(loss: str, y: float, r: float, rounding: float, side: float = 1) -> tuple[float, float]:
    """One order's loss, and its derivative by the miss, taken on `side` of a kink."""
    values, slopes = [], []
    for summand in re.split(r"(?<![:,])(?<![\d.]e)\+", "".join(loss.lower().split())):
        factor, _, single = summand.rpartition("*")
        name, _, settings = single.partition(":")
        a, b = [*(float(part) for part in settings.split(",") if part), 0.0, 0.0][:2]
        value, slope = _LINES[name](
            r, a, b, y, lambda knot: r > knot if abs(r - knot) > rounding else side > 0, rounding
        )
        values.append(float(factor or 1) * value)
        slopes.append(float(factor or 1) * slope)
    return sum(values), sum(slopes)


# A loss and its derivative, from the miss r, the settings a and b, and the target y. `above(knot)` tells on
# which side of a kink to take the derivative, and t is the miss's rounding.
_LINES: dict[str, Callable[[float, float, float, float, Callable[[float], bool], float], tuple[float, float]]] = {
    "mse": lambda r, *_: (r * r, 2 * r),
    "rmse": lambda r, *_: (r * r, 2 * r),
    "mae": lambda r, a, b, y, above, t: (abs(r), 1 if above(0) else -1),
    "mape": lambda r, a, b, y, above, t: (abs(r / y), (1 if above(0) else -1) / abs(y)),
    "max": lambda r, a, b, y, above, t: (abs(r), 1 if above(0) else -1),
    "quantile": lambda r, a, b, y, above, t: (max((1 - a) * r, -a * r), 1 - a if above(0) else -a),
    "expectile": lambda r, a, *_: (a * r * r, 2 * a * r) if r < 0 else ((1 - a) * r * r, 2 * (1 - a) * r),
    "huber": lambda r, a, *_: (r * r / 2, r) if abs(r) <= a else (a * (abs(r) - a / 2), math.copysign(a, r)),
    "early": lambda r, a, b, y, above, t: (max(0, r - a), 1 if above(a) else 0),
    "late": lambda r, a, b, y, above, t: (max(0, -r - a), 0 if above(-a) else -1),
    "outside": lambda r, a, b, y, above, t: (r - a > t or -b - r > t, 0),
}


def _mean(orders: list[Order], values: Iterable[float]) -> float:
    weighted = (s * value for (*_, s), value in zip(orders, values, strict=True))
    return math.fsum(weighted) / math.fsum(s for *_, s in orders)


def _score(orders: list[Order], loss: str) -> float:
    values = [_per_order(loss, y, r, rounding)[0] for _, y, r, rounding, _ in orders]
    if not parse_loss(loss).is_mean:
        return max(values)
    return math.sqrt(_mean(orders, values)) if parse_loss(loss).root else _mean(orders, values)


def _rate(orders: list[Order], loss: str, moves: list[float]) -> float:
    """How fast the loss grows as the misses move at these rates."""
    rates = [_per_order(loss, y, r, t, move)[1] * move for (_, y, r, t, _), move in zip(orders, moves, strict=True)]
    if not parse_loss(loss).is_mean:
        floor = max(abs(r) - t for *_, r, t, _ in orders)
        return max(rate for (*_, r, t, _), rate in zip(orders, rates, strict=True) if abs(r) + t >= floor)
    if not parse_loss(loss).root:
        return _mean(orders, rates)
    if all(abs(r) <= t for *_, r, t, _ in orders):
        return math.sqrt(_mean(orders, (move * move for move in moves)))
    return _mean(orders, rates) / (2 * _score(orders, loss))
