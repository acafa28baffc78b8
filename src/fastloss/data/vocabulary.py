"""A column's values as levels, and levels as codes. It imports pyarrow, so it is imported only when used."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import as_arrow, is_missing, is_text, plain, to_numpy
from ..convert.labels import fold, level_name
from ..convert.text import MISSING
from ..errors import BadValue, check_legible
from .schema import MAX_LEVELS, check_level_counts
from .terms import Level, level_text

ABSENT, _UNNAMED = -1, -2


class Labels(NamedTuple):
    """Row i has the level `vocabulary.levels[numbers[indices[i]]]`. The last of `numbers` is `ABSENT`."""

    indices: NDArray[Any]
    numbers: NDArray[np.int32]
    used: NDArray[Any]  # the numbers that some row has
    vocabulary: Vocabulary

    def rows_with(self, numbers: Collection[int]) -> NDArray[np.bool_] | None:
        """None if there are none."""
        if not numbers or not len(found := np.intersect1d(self.used, list(numbers))):
            return None
        return np.isin(self.numbers, found).take(self.indices)

    def absent(self) -> NDArray[np.bool_] | None:
        return (self.numbers == ABSENT).take(self.indices) if (self.used == ABSENT).any() else None

    def take(self, rows: NDArray[Any]) -> Labels:
        indices = self.indices[rows]
        return Labels(indices, self.numbers, self.numbers[_used(indices, len(self.numbers))], self.vocabulary)


def _used(indices: NDArray[Any], count: int) -> NDArray[Any]:
    """The last entry is for the rows with no value, whose index is -1."""
    is_used, step = np.zeros(count, bool), len(indices) // (4096 + 16 * count) | 1
    is_used[indices[::step]] = True
    if step > 1 and is_used[:-1].all():  # as a rule, a sample has every level
        is_used[-1] = indices.min() < 0
    elif step > 1:
        is_used[indices] = True
    return np.flatnonzero(is_used)


def encoded(name: str, array: pa.Array) -> pa.DictionaryArray:
    if pa.types.is_dictionary(array.type):
        return array
    array = plain(name, array)
    is_hashable = not (pa.types.is_float16(array.type) or pa.types.is_decimal(array.type))
    return (array if is_hashable else array.cast(pa.string())).dictionary_encode()


class Vocabulary:
    """The levels met in one column, numbered as they come, so that each spelling is looked at once.

    Threads may share it. What it has met is only a cache, which a pickle leaves out.
    """

    def __init__(self, name: str, missing: Collection[str] = MISSING, listed: Iterable[Level] = ()) -> None:
        self.name, self._missing = name, frozenset(missing)
        self._listed = frozenset(listed)  # these are never missing: "NA" may be a region
        self._forget()

    def _forget(self) -> None:
        self.levels = list[Level]()
        self._numbers: dict[Any, int] = {}  # by spelling
        self._last: tuple[pa.Array, NDArray[np.int32]] | None = None  # a dictionary, and its numbers so far
        self._coding: tuple[Sequence[Level], dict[Level, int]] | None = None  # with each level's code
        self._codes = np.zeros(0, np.int32)  # by number; -1 for a level that the coding lacks
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        cache = ("levels", "_numbers", "_last", "_coding", "_codes", "_lock")
        return {name: value for name, value in vars(self).items() if name not in cache}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def labels(self, array: pa.DictionaryArray, doubtful: str = "") -> Labels:
        """`doubtful` are characters that may have been decoded wrongly."""
        dictionary, indices = array.dictionary, array.indices
        if len(dictionary) >> (indices.type.bit_width - 1):  # so that they can be read as signed
            indices = indices.cast(pa.int64())
        indices = to_numpy(indices, np.dtype(f"i{indices.type.byte_width}"), -1)
        used = _used(indices, len(dictionary) + 1)
        with self._lock:
            if self._last is None or not self._last[0].equals(dictionary):
                self._last = dictionary, np.append(np.full(len(dictionary), _UNNAMED), ABSENT).astype(np.int32)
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
        places = np.flatnonzero(numbers == _UNNAMED).tolist()
        values = [values[at] for at in places]
        for at, level in zip(places, levels := self._levels_of(values), strict=True):
            if doubtful and type(level) is str and not level.isascii() and level not in self._listed:
                check_legible(self.name, level, doubtful, lambda: int((indices == new[at]).argmax()))  # noqa: B023
        following = itertools.count(len(self.levels))
        numbers[places] = given = [ABSENT if level is None else next(following) for level in levels]
        self._numbers.update(zip(map(spellings.__getitem__, places), given, strict=True))
        self._add([level for level in levels if level is not None], values)
        return numbers

    def _levels_of(self, values: list[Any]) -> Sequence[Level | None]:
        """None for a missing value."""
        names = [str(each) if type(each) is int else "" if is_missing(each) else level_name(each) for each in values]
        return [None if name.lower() in self._missing and name not in self._listed else name for name in names]

    def _add(self, levels: list[Level], values: list[Any]) -> None:
        self.levels += levels

    def codes(self, labels: Labels, levels: Sequence[Level], first: int) -> Coded:
        """Its own labels as positions among `levels`, counted from `first`. An absent one gets -1."""
        with self._lock:
            if self._coding is None or self._coding[0] is not levels:
                self._coding, self._codes = (levels, dict(zip(levels, itertools.count(first)))), self._codes[:0]
            new = map(self._coding[1].get, self.levels[len(self._codes) :], itertools.repeat(-1))
            self._codes = np.append(self._codes, np.fromiter(new, np.int32))
            by_number = np.append(self._codes, np.array([-1, -1], np.int32))
            by_index = by_number[labels.numbers]
        if len(strange := labels.used[(by_number[labels.used] < 0) & (labels.used != ABSENT)]):
            level = level_text(self.levels[strange[0]])
            raise ValueError(f"the rows have changed since they were first read: {self.name!r} now holds {level!r}")
        return Coded(labels.indices, by_index)


@dataclass(frozen=True)
class Coded:
    """An entry of a batch, which makes its codes a slice at a time."""

    indices: NDArray[Any]
    codes: NDArray[np.int32]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indices.shape

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        return self.codes.take(self.indices[rows], mode="wrap")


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


def levels_and_codes(name: str, column: Any) -> tuple[tuple[Level, ...], NDArray[Any]]:
    """Of a whole column of any kind. A missing value's code is -1."""
    array, vocabulary, parts, first = as_arrow(name, column), Vocabulary(name), [], 0
    for chunk in getattr(array, "chunks", [array]):
        for start in range(0, len(chunk), 1 << 19):  # so that too many levels are refused early
            try:
                parts.append(vocabulary.labels(encoded(name, chunk[start : start + (1 << 19)])))
            except BadValue as fault:
                raise fault.in_row(first + start + fault.row) from None
        first += len(chunk)
    check_level_counts({name: len(found := set(map(level_text, vocabulary.levels)))}, 0, True)
    levels = tuple(in_order(name, found))
    return levels, np.concatenate([np.empty(0, np.int32), *(vocabulary.codes(each, levels, 0)[:] for each in parts)])
