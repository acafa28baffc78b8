"""Text columns as levels, and levels as codes."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import is_missing, is_text, plain, to_numpy
from ..data.schema import MAX_LEVELS, Category, check_level_counts, listing
from ..errors import Advice, BadValue
from .names import fold, level_name

_ABSENT, _UNNAMED = -1, -2


class Labels(NamedTuple):
    """Row i has the level `vocabulary.levels[numbers[indices[i]]]`. The last of `numbers` is -1, for no level."""

    indices: NDArray[Any]
    numbers: NDArray[np.int32]
    used: NDArray[Any]  # the numbers that some row has
    vocabulary: Vocabulary

    def absent(self) -> NDArray[np.bool_]:
        return np.asarray((self.numbers == _ABSENT).take(self.indices))

    def without(self, rows: NDArray[np.bool_]) -> Labels:
        """With no level in `rows`."""
        indices = np.where(rows, np.int32(-1), self.indices)
        return Labels(indices, self.numbers, self.numbers[_used(indices, len(self.numbers))], self.vocabulary)


def _used(indices: NDArray[Any], count: int) -> NDArray[Any]:
    is_used = np.zeros(count, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used)


class Vocabulary:
    """The levels met in one column, numbered as they come, so that each spelling is looked at once.

    Threads may share it. It is only a cache, so its pickle is an empty one.
    """

    def __init__(self, name: str, fixed: Sequence[str] | None, missing: Collection[str]) -> None:
        self.name, self.levels, self._missing = name, list[str](), missing
        self._listed = frozenset(fixed or ())  # these are never missing: "NA" may be a region
        self._numbers: dict[Any, int] = {}  # by spelling
        self._last: tuple[pa.Array, NDArray[np.int32]] | None = None  # a dictionary, and its numbers so far
        self._coding: tuple[Category, dict[str, int]] | None = None  # with each level's slot
        self._slots = np.zeros(0, np.int32)  # by number; -1 for a level that the category lacks
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.name, self._listed, self._missing)

    def labels(self, array: pa.Array, doubtful: str) -> Labels:
        if not pa.types.is_dictionary(array.type):
            array = plain(self.name, array)
            is_hashable = not (pa.types.is_float16(array.type) or pa.types.is_decimal(array.type))
            array = (array if is_hashable else array.cast(pa.string())).dictionary_encode()
        dictionary, indices = array.dictionary, array.indices
        if len(dictionary) >> (indices.type.bit_width - 1):  # so that they can be read as signed
            indices = indices.cast(pa.int64())
        indices = to_numpy(indices, np.dtype(f"i{indices.type.byte_width}"), -1)
        used = _used(indices, len(dictionary) + 1)
        with self._lock:
            if self._last is None or not self._last[0].equals(dictionary):
                self._last = dictionary, np.append(np.full(len(dictionary), _UNNAMED), _ABSENT).astype(np.int32)
            numbers = self._last[1]
            if len(new := used[numbers[used] == _UNNAMED]):
                numbers[new] = self._numbered(plain(self.name, dictionary), new, indices, doubtful)
        return Labels(indices, numbers, numbers[used], self)

    def _numbered(
        self, dictionary: pa.Array, new: NDArray[Any], indices: NDArray[Any], doubtful: str
    ) -> NDArray[np.int32]:
        if len(self._numbers) > 10 * MAX_LEVELS:  # spellings, which may still be few levels
            check_level_counts({self.name: len(self._numbers)}, 0, True)
        if pa.types.is_integer(dictionary.type) and not dictionary.null_count:
            values = spellings = to_numpy(dictionary, np.dtype(str(dictionary.type)), 0)[new].tolist()
        else:
            values = (dictionary if len(new) == len(dictionary) else dictionary.take(new)).to_pylist()
            # Or else 1 and True would be one key.
            spellings = values if is_text(dictionary) else [(repr(value),) for value in values]
        numbers = np.fromiter(map(self._numbers.get, spellings, itertools.repeat(_UNNAMED)), np.int32, len(new))
        for at in np.flatnonzero(numbers == _UNNAMED).tolist():
            level = "" if is_missing(values[at]) else level_name(values[at])
            if not level.isascii() and level not in self._listed and not set(doubtful).isdisjoint(level):
                check_legible(self.name, int((indices == new[at]).argmax()), level, doubtful)
            is_absent = level.lower() in self._missing and level not in self._listed
            numbers[at] = self._numbers[spellings[at]] = _ABSENT if is_absent else len(self.levels)
            if not is_absent:
                self.levels.append(level)
        return numbers

    def codes(self, labels: Labels, category: Category, slots: range) -> Coded:
        """Its own labels as the `slots` of a category's levels."""
        with self._lock:
            if self._coding is None or self._coding[0] is not category:
                self._coding, self._slots = (category, dict(zip(category.levels, slots, strict=True))), self._slots[:0]
            new = map(self._coding[1].get, self.levels[len(self._slots) :], itertools.repeat(-1))
            self._slots = np.append(self._slots, np.fromiter(new, np.int32))
            # A row without a level is dropped, so any slot will do for it.
            by_number = np.append(self._slots, np.array([slots.start] * 2, np.int32))
            by_index = by_number[labels.numbers]
        if (by_number[labels.used] < 0).any():
            row = int((by_index[labels.indices] < 0).argmax())
            level = self.levels[labels.numbers[labels.indices[row]]]
            raise BadValue(
                self.name, row, f"holds the unseen level {level!r}; its levels are {listing(category.levels)}"
            )
        return Coded(labels.indices, by_index)


def check_legible(column: str, row: int, text: str, doubtful: str) -> None:
    if not set(doubtful).isdisjoint(text):
        raise BadValue(column, row, f"holds {text!r}, which may be garbled", Advice(": set {}", "encoding"))


class Census:
    """Which levels the rows of some chunks have."""

    def __init__(self) -> None:
        self.levels: set[str] = set()
        self._is_counted = np.zeros(0, bool)

    def add(self, labels: Labels) -> None:
        """The labels all have one vocabulary."""
        levels, used = labels.vocabulary.levels, labels.used[labels.used >= 0]
        self._is_counted = np.append(self._is_counted, np.zeros(len(levels) - len(self._is_counted), bool))
        self.levels.update(map(levels.__getitem__, used[~self._is_counted[used]].tolist()))
        self._is_counted[used] = True


def category_of(levels: Sequence[str], intercept: bool) -> Category:
    """The first level is the baseline. Without an intercept to stand for it, every level has a weight."""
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


@dataclass(frozen=True)
class Coded:
    """An entry of a batch, which makes its codes a slice at a time."""

    indices: NDArray[Any]
    slots: NDArray[np.int32]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indices.shape

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        return self.slots.take(self.indices[rows], mode="wrap")
