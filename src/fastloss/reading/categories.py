"""Text columns as levels, and levels as columns of 0 and 1."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..data.arrays import is_missing
from ..data.batch import BadValue
from ..data.schema import Category, listing
from ..errors import Advice
from .arrow import plain, to_numpy
from .header import fold, level_name
from .missing import MISSING

MAX_LEVELS = 1_000


class Labels(NamedTuple):
    """Row i has the level `levels[codes[i]]`, or none if its code is -1."""

    codes: NDArray[Any]
    levels: list[str]

    def present(self) -> set[str]:
        counts = np.bincount(self.codes + 1, minlength=1)[1:]
        return {self.levels[code] for code in np.flatnonzero(counts)}


def to_labels(name: str, array: pa.Array, fixed: Sequence[str] | None) -> Labels:
    array = plain(array)
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        raise BadValue(name, 0, f"has the type {array.type}, which cannot be a category")
    encoded = array.dictionary_encode()
    if len(encoded.dictionary) > 10 * MAX_LEVELS:  # spellings, which may still be few levels
        raise too_many_levels(name)
    levels = ["" if is_missing(value) else level_name(value) for value in encoded.dictionary.to_pylist()]
    codes = to_numpy(encoded.indices, np.int32, -1)
    for code, level in enumerate(levels):
        if "\ufffd" in level:
            row = int((codes == code).argmax())
            raise BadValue(name, row, f"holds {level!r}, which is garbled", Advice(": set {}", "encoding"))
    # "NA" may be a region; the user says so by listing it.
    absent = [code for code, level in enumerate(levels) if level.lower() in MISSING and level not in (fixed or ())]
    return Labels(np.where(np.isin(codes, absent), -1, codes) if absent else codes, levels)


def too_many_levels(name: str) -> ValueError:
    return ValueError(f"column {name!r} has over {MAX_LEVELS:,} levels, which is the limit: group the rare ones")


def category_of(name: str, levels: Sequence[str], intercept: bool) -> Category:
    """The first level is the baseline. Without an intercept to stand for it, every level has a weight."""
    if len(levels) > MAX_LEVELS:
        raise too_many_levels(name)
    return Category(tuple(levels), levels[0] if intercept and levels else None)


def in_order(name: str, levels: Collection[str]) -> list[str]:
    """Levels found in the data: by value if all are numbers, else as text."""
    spellings: dict[str, str] = {}
    for level in sorted(levels):
        if (other := spellings.setdefault(fold(level).rstrip("."), level)) != level:
            raise ValueError(
                f"column {name!r} has both {other!r} and {level!r}: spell them alike, or list the levels "
                "if they really differ"
            )
    try:
        return sorted(sorted(levels), key=float)
    except ValueError:
        return sorted(levels)


class Indicators:
    """A category's columns of 0 and 1, made a slice at a time."""

    def __init__(self, name: str, labels: Labels, category: Category) -> None:
        weighted = list(category.weight_names(name))
        columns = dict.fromkeys(category.levels, -1) | {level: at for at, level in enumerate(weighted)}
        self._columns = np.array([*(columns.get(level, -2) for level in labels.levels), -1], np.int16)[labels.codes]
        self._each = np.arange(len(weighted), dtype=np.int16)
        self.shape = len(labels.codes), len(weighted)
        if (self._columns == -2).any():
            row = int((self._columns == -2).argmax())
            level = labels.levels[labels.codes[row]]
            raise BadValue(name, row, f"holds the unseen level {level!r}; its levels are {listing(category.levels)}")

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        indicators: NDArray[Any] = self._columns[rows, None] == self._each
        return indicators
