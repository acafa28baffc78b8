"""Orders for tests."""

import re

import numpy as np

from fastloss.losses import EXAMPLES, parse_loss

# A new loss is tested as soon as it has an example in `fastloss.losses`.
SUMS = ("early+4*late+6*late:5", "early:2+late:3", "0.5*huber:2+0.1*mse+3*late:1", "early+4*late+50*outside:inf,15")
LOSSES = (*EXAMPLES, *SUMS)
CONVEX = tuple(name for name in LOSSES if parse_loss(name).is_convex)
ABSOLUTE = tuple(name for name in CONVEX if not parse_loss(name).relative)
TWO_SIDED = tuple(name for name in CONVEX if not parse_loss(name).is_one_sided)

NAMES = ["km", "lights", "couriers"]
X = [[1, 2, 4], [2, 0, 3], [3, 4, 6], [4, 3, 1], [2, 1, 2]]
MINUTES = [12, 12.5, 20, 24, 48.5]
RULE = {"km": 3, "lights": 1.5, "couriers": -0.5, "intercept": 8}


def varied(loss, rng, unit=1.0):
    """The loss with other settings: a level is replaced, and a setting of 1 or more is a distance in `unit`s."""

    def other(found):
        if float(found[0]) < 1:
            return str(rng.choice([0.01, 0.25, 0.5, 0.9, 0.99]))
        return repr(float(float(found[0]) * unit * rng.choice([1e-3, 0.2, 1, 1, 3])))

    return re.sub(r"(?<=[:,])[\d.]+", other, loss)


def divisible(y, loss):
    """The targets, without the zeros that mape refuses."""
    return np.where(np.asarray(y) == 0, 1, y) if parse_loss(loss).relative else y


def deliveries(rows, features=3, seed=0):
    """Skewed features, uneven noise and a few long delays; and the weights that made them."""
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, 2, (rows, features))
    weights = np.append(rng.normal(1, 1, features), 8)
    noise = rng.normal(size=rows) * rng.uniform(1, 4, rows) + (rng.random(rows) < 0.03) * rng.exponential(30, rows)
    return X, X @ weights[:-1] + weights[-1] + noise, weights


def around(weights, count, spread, seed=1):
    return weights + spread * np.random.default_rng(seed).uniform(-1, 1, (count, len(weights)))


SHAPES = ("plain", "ties", "decimals", "exact", "mostly_exact", "timestamps", "collinear", "heavy", "leverage")
SHAPES += ("outlier", "rare", "sorted", "repeated")


def awkward(shape, rows, features, rng):
    """A table of one of the `SHAPES`, and weights that fit it fairly well."""
    X, weights = rng.normal(2, 2, (rows, features)), rng.normal(0, 2, features + 1)
    noise = rng.normal(size=rows)
    if shape in ("ties", "decimals", "mostly_exact"):
        digits = int(shape == "decimals")
        X, weights, noise = X.round(digits), weights.round(digits), (2 * noise).round()
    if shape in ("exact", "mostly_exact"):
        noise *= 20 * (rng.random(rows) < 0.15) * (shape != "exact")
    if shape == "heavy":
        X, noise = rng.standard_cauchy(X.shape), rng.standard_cauchy(rows)
    if shape == "outlier":
        noise[rng.integers(rows)] = 10.0 ** rng.integers(3, 14)
    if shape == "repeated":
        chosen = rng.integers(min(rows, 6), size=rows)
        X, noise = X[chosen], noise[chosen]
    if features and shape == "timestamps":
        X[:, 0], weights[0] = 1.6e12 + 6e4 * rng.integers(0, 1000, rows), 5e-7
        weights[-1] -= 8e5
    if features and shape == "collinear":
        X[:, -1] = 3 * X[:, 0] if features > 1 and rng.random() < 0.5 else rng.choice([0, 7])
    if features and shape == "rare":
        X[:, -1] = 0
        X[rng.integers(rows, size=rng.integers(1, 4)), -1] = 1
    if features and shape == "leverage":
        X[rng.integers(rows), 0] *= 10.0 ** rng.integers(2, 8)
    y = X @ weights[:-1] + weights[-1] + noise
    if shape == "decimals":
        y = y.round(2)
    if features and shape == "leverage" and rng.random() < 0.5:
        y = np.clip(y, -50, 50)
    order = np.argsort(y) if shape == "sorted" else slice(None)
    return X[order], y[order], weights
