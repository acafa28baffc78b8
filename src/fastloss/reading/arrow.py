"""Small steps on Arrow arrays that the readers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..data.batch import BadValue
from ..errors import Advice


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def plain(array: pa.Array) -> pa.Array:
    """Without the encodings that pyarrow's functions do not all accept."""
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary).take(array.indices)
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def to_numpy(array: pa.Array, dtype: Any, fill: Any) -> NDArray[Any]:
    """The values of an array of NumPy's `dtype`, with `fill` for nulls.

    `Array.to_numpy` would import pandas, which takes longer than reading a million rows.
    """
    if len(array) == 0:
        return np.empty(0, dtype)
    validity, data = array.buffers()
    window = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, window.stop)[window]
    if array.null_count:
        return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[window], values, fill)
    return values


def may_be_blank(array: pa.Array) -> NDArray[Any]:
    """For each value of a column of floats or strings, whether it is null or could be only spaces.

    It needs no `pyarrow.compute`, whose import takes as long as reading half a million rows.
    """
    if not is_text(array):
        return np.asarray(np.isnan(to_numpy(array, np.float64, np.nan)))
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int32)[array.offset : array.offset + len(array) + 1]
    text = np.frombuffer(data or b" ", np.uint8)
    first, second = (text[np.minimum(starts[:-1] + at, len(text) - 1)] for at in (0, 1))
    spaced = ((first <= 32) & ((second <= 32) | (np.diff(starts) == 1))) | (first == 0xC2) | (second == 0xC2)
    return np.asarray(spaced | (starts[1:] == starts[:-1]))


def converted(convert: Callable[[Any], pa.Array], array: Any, fault: Callable[[int], BadValue]) -> pa.Array:
    """`convert(array)`, or the fault of the first row that it refuses, which pyarrow does not name."""
    try:
        return convert(array)
    except pa.ArrowInvalid:
        low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(array[low:middle])
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise fault(low)


def holds(name: str, array: pa.Array, row: int, problem: str, advice: Advice | None = None) -> BadValue:
    value = array[row].as_py()
    return BadValue(name, row, f"holds {value if isinstance(value, str) else str(value)!r:.80}, {problem}", advice)
