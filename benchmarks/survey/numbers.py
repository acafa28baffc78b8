"""Every call under every loss on tables of numbers, beside plain NumPy."""

import itertools

import numpy as np
import pandas as pd

import fastloss as fl

PER_ORDER = {
    "mse": np.square,
    "rmse": np.square,
    "mae": np.abs,
    "max": np.abs,
    "early": lambda r: np.maximum(r, 0),
    "late:15": lambda r: np.maximum(-r - 15, 0),
    "early+4*late+6*late:5": lambda r: np.maximum(np.maximum(r, -4 * r), -10 * r - 30),
    "quantile:0.9": lambda r: np.maximum((1 - 0.9) * r, -0.9 * r),
    "expectile:0.9": lambda r: np.where(r < 0, 0.9, 1 - 0.9) * r * r,
    "huber:5": lambda r: np.where(np.abs(r) <= 5, r * r / 2, 5 * (np.abs(r) - 2.5)),
    "outside:5,10": lambda r: (r > 5) | (r < -10),
}
MOST_VALUES = 1e8  # in a table; so 10 million rows have 1 and 7 features, and wider tables have fewer rows


def jobs(most_rows):
    for features, weighted in itertools.product((1, 7, 40, 300), (False, True)):
        rows = min(most_rows, int(MOST_VALUES // features))
        for name, ours, plain in _on_one_table(rows, features, weighted):
            yield f"{name}, {rows:,} x {features}{', weighted' * weighted}", ours, plain


def _on_one_table(rows, features, weighted):
    rng = np.random.default_rng(rows + features)
    X, weights = rng.uniform(-3, 9, (rows, features)), rng.uniform(-2, 2, features + 1)
    y = X @ weights[:-1] + weights[-1] + 4 * rng.standard_t(3, rows)
    importance = rng.uniform(0.1, 3, rows) if weighted else None
    orders, frame, other = fl.Dataset(X, y, sample_weight=importance), pd.DataFrame(X, copy=False), weights + 0.01

    def fresh():
        orders._remembered.clear()
        return orders

    def misses(sets):
        return sets[..., :-1] @ X.T + sets[..., -1:] - y

    def plain(sets, loss):
        values = PER_ORDER[loss](misses(sets))
        return values.max(axis=-1) if loss == "max" else np.average(values, axis=-1, weights=importance)

    yield "Dataset of an array", lambda: fl.Dataset(X, y, sample_weight=importance), lambda: np.isfinite(X.copy()).all()
    yield "Dataset of a frame", lambda: fl.Dataset(frame, y), lambda: np.isfinite(frame.to_numpy(copy=True)).all()
    yield "residuals", lambda: fl.residuals(orders, weights), lambda: misses(weights)
    yield "predict", lambda: fl.predict(orders, weights), lambda: X @ weights[:-1] + weights[-1]
    yield (
        "compare",
        lambda: fl.compare(orders, weights, other),
        lambda: [plain(np.stack([weights, other]), each) for each in ("mse", "mae", "max")],
    )
    for loss in PER_ORDER:
        for count in (1, 37, 2000, 10**6):
            if count == 1 or (rows * count <= 2e7 and count * features <= 1e7):
                sets = weights + rng.normal(0, 0.3, (count, features + 1))
                yield f"evaluate {loss} x{count}", lambda: fl.evaluate(fresh(), sets, loss), lambda: plain(sets, loss)
                yield f"best {loss} x{count}", lambda: fl.best(fresh(), sets, loss), lambda: plain(sets, loss).argmin()
        line = fl.grid(orders, weights, {"x0": np.linspace(-3, 3, 50)})
        by_numpy = (lambda: plain(line, loss)) if rows <= 10**5 else None
        yield f"sweep {loss}", lambda: fl.sweep(fresh(), weights, "x0", loss, line[:, 0]), by_numpy
        yield (
            f"explain {loss}",
            lambda: fl.explain(orders, weights, loss),
            lambda: np.argpartition(-1.0 * PER_ORDER[loss](misses(weights)), 9),
        )
        if "outside" not in loss:
            yield f"slope {loss}", lambda: fl.slope(orders, weights, loss), lambda: np.sign(misses(weights)) @ X
            by_lstsq = (
                (lambda: np.linalg.lstsq(np.column_stack([X, np.ones(rows)]), y, rcond=None)) if loss == "mse" else None
            )
            yield f"fit {loss}", lambda: fl.fit(fresh(), loss), by_lstsq
