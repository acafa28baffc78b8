"""Tables with categories: as codes, and as the same table with a column for each level."""

import math

import numpy as np
import pyarrow as pa

import fastloss as fl
from fastloss.data.packing import Packed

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


def as_frame(X, categories, y, sample_weight=None, slopes=()):
    """Gives the frame, and the options that read it.

    Each of `categories` is (count, levels). Each of `slopes` is (count, levels, scales), and its weights come last.
    """
    columns = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}
    options = {"features": list(columns), "categorical": {}}
    for j, (count, levels, *scales) in enumerate([*categories, *slopes]):
        columns[feature := f"c{j}"], options["categorical"][f"c{j}"] = levels, range(count)
        if scales:
            number = next((f"x{at}" for at, column in enumerate(X.T) if (column == scales[0]).all()), f"s{j}")
            columns[number], feature = scales[0], f"c{j}:{number}"
        options["features"].append(feature)
    if sample_weight is not None:
        columns["n"], options["sample_weight"] = sample_weight, "n"
    return pa.table(columns | {"y": y}), options


def as_codes(X, categories, y, sample_weight=None, slopes=(), **more):
    frame, options = as_frame(X, categories, y, sample_weight, slopes)
    return fl.read(frame, "y", **options, **more)


def with_slopes(X, categories, slopes, y, sample_weight=None, intercept=True):
    return as_codes(X, categories, y, sample_weight, slopes, intercept=intercept)


def expanded(X, categories, intercept=True, slopes=()):
    """The columns of the weights of `as_codes` or `with_slopes`, in order."""
    plain = [levels[:, None] == np.arange(intercept, count) for count, levels in categories]
    scaled = [(levels[:, None] == np.arange(is_among(by, X), count)) * by[:, None] for count, levels, by in slopes]
    return np.column_stack([X, *plain, *scaled])


def is_among(scales, X):
    """If so, the slope's first level is its baseline."""
    return int((scales[:, None] == X).all(axis=0).any())


class Unheld(fl.Dataset):
    """Rows in memory that take the routes of a stream."""

    pass_cost = math.inf

    def small_block(self, most_rows):
        return None


def unheld(orders):
    return Unheld.from_packed(orders.schema, Packed(orders.block, orders.tally))
