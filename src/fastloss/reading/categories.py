"""Text columns as levels, and levels as codes."""

from __future__ import annotations

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..data.arrays import is_missing
from ..data.batch import BadValue
from ..data.schema import MAX_LEVELS, Category, check_level_counts, listing
from ..errors import Advice
from .arrow import is_text, plain, to_numpy
from .header import fold, level_name
from .missing import MISSING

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
    """The levels met in one column, numbered as they come. Each spelling is looked at once. Threads may share it."""

    def __init__(self, name: str, fixed: Sequence[str] | None) -> None:
        self.name, self.levels = name, list[str]()
        self._listed = {level for level in fixed or () if level.lower() in MISSING}  # "NA" may be a region
        self._numbers: dict[Any, int] = {}  # by spelling
        self._last: tuple[pa.Array, NDArray[np.int32]] | None = None  # a dictionary, and its numbers so far
        self._lock = threading.Lock()

    def labels(self, array: pa.Array) -> Labels:
        values = array.dictionary if pa.types.is_dictionary(array.type) else array
        if pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType):
            raise BadValue(self.name, 0, f"has the type {values.type}, which cannot be a category")
        if values is array:
            array = plain(array).dictionary_encode()
        kind = array.indices.type
        indices = to_numpy(array.indices, np.dtype(f"i{kind.byte_width}"), -1)
        if pa.types.is_unsigned_integer(kind) and len(array.dictionary) >> (kind.bit_width - 1):
            indices = to_numpy(array.indices.cast(pa.int64()), np.int64, -1)
        used = _used(indices, len(array.dictionary) + 1)
        with self._lock:
            if self._last is None or not self._last[0].equals(array.dictionary):
                self._last = (
                    array.dictionary,
                    np.append(np.full(len(array.dictionary), _UNNAMED), _ABSENT).astype(np.int32),
                )
            numbers = self._last[1]
            if len(new := used[numbers[used] == _UNNAMED]):
                numbers[new] = self._numbered(array.dictionary, new, indices)
        return Labels(indices, numbers, numbers[used], self)

    def _numbered(self, dictionary: pa.Array, new: NDArray[Any], indices: NDArray[Any]) -> list[int]:
        if len(self._numbers) > 10 * MAX_LEVELS:  # spellings, which may still be few levels
            check_level_counts({self.name: len(self._numbers)}, 0, True)
        values = (dictionary if len(new) == len(dictionary) else plain(dictionary).take(new)).to_pylist()
        spellings = values if is_text(dictionary) else list(map(repr, values))  # or else 1 and True would be one key
        numbers = list(map(self._numbers.get, spellings))
        for at in [at for at, number in enumerate(numbers) if number is None]:
            level = "" if is_missing(values[at]) else level_name(values[at])
            if "\ufffd" in level:
                row = int((indices == new[at]).argmax())
                raise BadValue(self.name, row, f"holds {level!r}, which is garbled", Advice(": set {}", "encoding"))
            is_absent = level.lower() in MISSING and level not in self._listed
            numbers[at] = self._numbers[spellings[at]] = _ABSENT if is_absent else len(self.levels)
            self.levels += [] if is_absent else [level]
        return numbers  # type: ignore[return-value]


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


class Coder:
    """Turns labels into codes: the slots of a category's levels. The labels all have one vocabulary."""

    def __init__(self, category: Category, slots: range) -> None:
        self._category, self._by_level, self._first = (
            category,
            dict(zip(category.levels, slots, strict=True)),
            slots.start,
        )
        self._by_number = np.zeros(0, np.int32)

    def codes(self, labels: Labels) -> Coded:
        new = labels.vocabulary.levels[len(self._by_number) :]
        self._by_number = np.append(self._by_number, np.array([self._by_level.get(each, -1) for each in new], np.int32))
        # A row without a level is dropped, so any slot will do for it.
        by_number = np.append(self._by_number, np.array([self._first] * 2, np.int32))
        if (by_number[labels.used] < 0).any():
            numbers = labels.numbers[labels.indices]
            row = int((by_number[numbers] < 0).argmax())
            level, known = labels.vocabulary.levels[numbers[row]], listing(self._category.levels)
            raise BadValue(labels.vocabulary.name, row, f"holds the unseen level {level!r}; its levels are {known}")
        return Coded(labels.indices, by_number.take(labels.numbers, mode="wrap"))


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
