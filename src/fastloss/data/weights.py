"""One named set of weights, and the file that it is saved in."""

from __future__ import annotations

import json
import math
import operator
import os
from collections.abc import Collection, ItemsView, Iterator, Mapping, ValuesView
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from ..engine.block import Floats
from ..saving import replacing
from ..show.text import first_and_last, weight_table
from .schema import INTERCEPT, Category, Schema

FORMAT = "fastloss-weights"
FORMAT_VERSION = 1


class Weights(Mapping[str, float]):
    """Weights by name. `np.asarray` gives them in order, and `weights[0]` the first.

    `categories` remembers the levels and baseline of each categorical column, so that the set also
    scores orders whose levels differ.
    """

    def __init__(self, values: Mapping[str, float], categories: Mapping[str, Category] | None = None) -> None:
        self._values = {str(name): float(value) for name, value in dict(values).items()}
        self._categories = dict(categories or getattr(values, "categories", {}))
        for name, value in self._values.items():
            if not math.isfinite(value):
                raise ValueError(f"the weight {name!r} is {value}; weights must be finite")
        for column, category in self._categories.items():
            for name in category.weight_names(column).values():
                if name not in self._values:
                    raise ValueError(f"the weight {name!r} is missing")

    @classmethod
    def of(cls, schema: Schema, values: Floats) -> Weights:
        """From a set in the kernel's slots. It needs none of the checks, which are slow with many levels."""
        weights = cls.__new__(cls)
        weights._values = dict(zip(schema.names, (values[schema.slots] + 0.0).tolist(), strict=True))
        weights._categories = dict(schema.categories)
        return weights

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._values)

    @property
    def categories(self) -> Mapping[str, Category]:
        return MappingProxyType(self._categories)

    def __getitem__(self, key: str | int) -> float:
        if isinstance(key, int | np.integer):
            return list(self._values.values())[operator.index(key)]
        return self._values[key]

    def items(self) -> ItemsView[str, float]:
        return self._values.items()

    def values(self) -> ValuesView[float]:
        return self._values.values()

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, changes: Mapping[str, float]) -> Weights:
        """A copy with some values changed or added, and the same levels."""
        if not hasattr(changes, "items"):
            return NotImplemented
        changed = Weights(changes)
        for column in self._categories.keys() & changed.categories.keys():
            if self._categories[column] != changed.categories[column]:
                raise ValueError(f"these weights differ in the levels or the baseline of {column!r}")
        for column, category in self._categories.items():
            for name in changed.keys() - self._values.keys():
                if name.startswith(f"{column}="):
                    known = (
                        "its baseline, which has none" if name == f"{column}={category.baseline}" else "no level of it"
                    )
                    raise ValueError(f"cannot give {name!r} a weight: for {column!r}, that is {known}")
        return Weights(self._values | changed._values, self._categories | changed._categories)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(list(self._values.values()), dtype or np.float64)

    def __repr__(self) -> str:
        return f"Weights({{{first_and_last([f'{name!r}: {value!r}' for name, value in self._values.items()])}}})"

    def __str__(self) -> str:
        baselines = [f"{c}={k.baseline}" for c, k in self._categories.items() if k.baseline is not None]
        values: list[float | str] = [*self._values.values(), *["baseline"] * len(baselines)]
        return weight_table(["weight", "value"], [*self._values, *baselines], values)

    def rebased(self, schema: Schema) -> dict[str, float]:
        """The same model, written with the levels and baselines of `schema`."""
        return rebased(self._values, self._categories, schema)

    def check_unmoved(self, schema: Schema, names: Collection[str]) -> None:
        """Refuse new values for weights that `rebased` shifts: they could be meant either way."""
        for column, own in self._categories.items():
            theirs = schema.categories.get(column, own)
            for name in names if theirs.baseline != own.baseline else ():
                if name == INTERCEPT or name.startswith(f"{column}="):
                    raise ValueError(
                        f"{name!r} counts from the level {own.baseline!r} in these weights, but from "
                        f"{theirs.baseline!r} in these orders: read them with the weights' levels, baseline first"
                    )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `load` reads back bit for bit. The file is replaced whole or not at all."""
        categories = {c: {"levels": k.levels, "baseline": k.baseline} for c, k in self._categories.items()}
        saved = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "weights": self._values,
            "categories": categories,
        }
        with replacing(path) as file:
            file.write(json.dumps(saved, indent=2, ensure_ascii=False).encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Weights:
        try:
            saved = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
            if not isinstance(saved, dict) or saved.get("format") != FORMAT:
                raise ValueError(f'it lacks "format": "{FORMAT}"')
            if saved["version"] != FORMAT_VERSION:
                raise ValueError(f"its format version is {saved['version']!r}, which needs a newer fastloss")
            for name, value in saved["weights"].items():
                if type(value) not in (int, float):
                    raise ValueError(f"the weight {name!r} is {value!r}, not a number")
            categories = {c: Category(tuple(k["levels"]), k["baseline"]) for c, k in saved["categories"].items()}
            return cls(saved["weights"], categories)
        except KeyError as error:
            raise ValueError(f"cannot load weights from {path}: it lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"cannot load weights from {path}: {error}") from None


def rebased(weights: Mapping[str, Any], categories: Mapping[str, Category], schema: Schema) -> dict[str, Any]:
    """`Weights.rebased`, for numbers or for arrays of them."""
    values = dict(weights)
    for column, own in categories.items():
        theirs = schema.categories.get(column)
        if theirs is None or theirs == own:
            continue
        effects = dict.fromkeys(own.levels, 0.0)
        effects |= {level: values.pop(name) for level, name in own.weight_names(column).items()}
        for level in theirs.levels:
            if level not in effects:
                raise ValueError(
                    f"column {column!r} has the level {level!r}, which these weights have never seen: "
                    "fit them on orders that have it, or leave those rows out"
                )
        shift = 0.0 if theirs.baseline is None else effects[theirs.baseline]
        values |= {name: effects[level] - shift for level, name in theirs.weight_names(column).items()}
        if INTERCEPT in values:
            values[INTERCEPT] = values[INTERCEPT] + shift
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if name in entries:
            raise ValueError(f"{name!r} stands in it twice")
        entries[name] = value
    return entries
