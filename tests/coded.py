"""Tables with categories: as codes, and as the same table with a column for each level."""

import numpy as np
import pyarrow as pa

import fastloss as fl

KINDS = ("even", "zipf", "rare baseline", "sorted", "nested", "nearly nested", "with an empty level")


def draw_category(kind, count, rows, rng, earlier=None):
    """Each row's level, from 0 to `count` - 1. Nested ones follow the `earlier` category."""
    odds = 1 / np.arange(1, count + 1) ** (kind in ("zipf", "rare baseline"))
    if kind == "rare baseline":
        odds = (odds * odds)[::-1]
    if kind == "with an empty level" and count > 1:
        odds[rng.integers(count)] = 0
    levels = rng.choice(count, rows, p=odds / odds.sum())
    if "nested" in kind and earlier is not None:
        strays = rng.choice(rows, 3 if kind == "nearly nested" else 0)
        levels, levels[strays] = earlier % count, levels[strays]
    return np.sort(levels) if kind == "sorted" else levels


def as_frame(X, categories, y, sample_weight=None):
    """`categories` is a list of (count, levels). Gives the frame, and the options that read it."""
    columns = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}
    columns |= {f"c{j}": levels for j, (_, levels) in enumerate(categories)}
    options = {"features": list(columns), "categorical": {f"c{j}": range(n) for j, (n, _) in enumerate(categories)}}
    if sample_weight is not None:
        columns["n"], options["sample_weight"] = sample_weight, "n"
    return pa.table(columns | {"y": y}), options


def as_codes(X, categories, y, sample_weight=None, **more):
    frame, options = as_frame(X, categories, y, sample_weight)
    return fl.read(frame, "y", **options, **more)


def expanded(X, categories, intercept=True):
    """The columns of the weights of `as_codes`, in order."""
    return np.column_stack([X, *(levels[:, None] == np.arange(intercept, count) for count, levels in categories)])
