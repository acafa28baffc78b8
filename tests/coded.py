"""Tables with categories: as codes, and as the same table with a column for each level."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

import fastloss as fl
from fastloss.data.packing import Packed
from fastloss.data.schema import Category, Schema
from fastloss.engine.block import Block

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


@dataclass(frozen=True)
class _SchemaWithSlopes(Schema):
    scaled: frozenset = frozenset()


def with_slopes(X, categories, slopes, y, sample_weight=None, intercept=True):
    """Like `as_codes`. Each of `slopes` is (count, levels, scales), and its weights follow those of the categories."""
    plain = as_codes(X, [*categories, *(each[:2] for each in slopes)], y, sample_weight, intercept=intercept)
    if not slopes:
        return plain
    own = {f"c{j}": each for j, each in enumerate(slopes, len(categories))}
    levels = dict(plain.schema.categories)
    for name, (_, _, scales) in own.items():
        levels[name] = Category(levels[name].levels, "0" if is_among(scales, X) else None)
    schema = _SchemaWithSlopes(
        plain.schema.features, intercept, "y", plain.schema.sample_weight, levels, frozenset(own)
    )
    scales = np.column_stack([own[name][2] if name in own else np.ones(len(y)) for name in schema.level_slots])
    block, idle = (
        each and each.with_scales(Block.from_rows(scales[each.ids_of(np.arange(each.rows))].astype(float)).strips)
        for each in (plain.block, plain._idle)
    )
    bounds = plain.tally.bounds.copy()
    bounds[: schema.levels] = np.repeat(np.abs(block.code_rows()[1]).max(axis=0), np.diff(schema.first_slots))
    return fl.Dataset.from_packed(schema, Packed(block, plain.tally._replace(bounds=bounds), idle))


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
