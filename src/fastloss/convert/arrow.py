"""Any column as an Arrow array, and small steps on those."""

from __future__ import annotations

import datetime
import numbers
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import Advice, BadValue


def as_arrow(name: str, column: Any, decimal: str | None = None) -> pa.Array | pa.ChunkedArray:
    """`decimal` is the mark of any text that stands among numbers."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    dtype = getattr(column, "dtype", None)
    if isinstance(column, str | bytes | set | dict) or not isinstance(column, Iterable):
        if hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__"):
            return pa.chunked_array(column) if hasattr(column, "__arrow_c_stream__") else pa.array(column)
        raise TypeError(f"column {name!r} must be a sequence of values, not {type(column).__name__}")
    if len(shape := getattr(column, "shape", [0])) != 1:
        raise ValueError(f"column {name!r} must be one column of values, but its shape is {shape}")
    if isinstance(dtype, np.dtype):
        return _from_numpy(name, np.asanyarray(column), decimal)
    if hasattr(column, "to_arrow") and str(dtype) != "Object":
        with suppress(pa.ArrowException):  # polars has integers of 128 bits
            return column.to_arrow()
    elif dtype is not None and str(dtype) != "Object":
        with suppress(pa.ArrowException):  # pandas has sparse columns, and categories of mixed values
            array = pa.array(column, from_pandas=True)
            if not getattr(getattr(array.type, "value_type", array.type), "extension_name", "").startswith("pandas"):
                return array
    return from_cells(name, column, decimal)


def _from_numpy(name: str, array: NDArray[Any], decimal: str | None) -> pa.Array:
    kind, unit = array.dtype.kind, np.datetime_data(array.dtype)[0] if array.dtype.kind in "mM" else None
    if kind in "cV" or (kind == "m" and unit in ("Y", "M", "generic")):
        raise BadValue(name, 0, f"has the type {array.dtype}, not real numbers or lengths of time")
    if kind in "OSUT":
        return from_cells(name, array.tolist(), decimal)
    mask = np.ma.getmaskarray(array) if hasattr(array, "recordmask") else None
    dtype = np.dtype(np.float64) if kind == "f" and array.itemsize not in (4, 8) else array.dtype.newbyteorder("=")
    if unit:  # Arrow's own units run from seconds to nanoseconds
        nearest = unit if unit in ("ms", "us", "ns") else "ns" if unit in ("ps", "fs", "as") else "s"
        dtype = np.dtype(f"{kind}8[{'D' if (kind, unit) == ('M', 'D') else nearest}]")
    return pa.array(np.require(np.asarray(array), dtype, "A"), mask=mask)


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, a masked value, or pandas' NA or NaT."""
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant") or (value != value) is True


def from_cells(name: str, values: Iterable[Any], decimal: str | None = None) -> pa.Array:
    """Python values as a column. Mixed ones all become text, so that each is then judged on its own."""
    cells = list(values)
    if not set(map(type, cells)) <= {float, str, type(None)}:
        cells = [_cell(name, row, cell) for row, cell in enumerate(cells)]
    kinds = set(map(type, cells)) - {type(None)}
    # pyarrow would read times with and without a zone as if all were like the first.
    has_zones = any(issubclass(kind, datetime.datetime) for kind in kinds) and any(
        getattr(c, "tzinfo", 0) for c in cells
    )
    if kinds <= {int, float} or (len(kinds) == 1 and not has_zones and kinds != {Decimal}):
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(cells)
            if not isinstance(array.type, pa.BaseExtensionType) and not pa.types.is_interval(array.type):
                return array
    return pa.array([None if is_missing(cell) else _as_text(cell, decimal or ".") for cell in cells], pa.string())


def _cell(name: str, row: int, cell: Any) -> Any:
    if isinstance(cell, np.timedelta64 | np.datetime64):
        return None if np.isnat(cell) else _from_numpy(name, np.array([cell]), None)[0].as_py()
    if isinstance(cell, np.generic):
        cell = float(cell) if isinstance(cell, np.floating) else cell.item()
    if isinstance(cell, complex | list | tuple | dict | np.ndarray) and np.ma.masked is not cell:
        raise BadValue(name, row, f"holds {cell!r:.80}, which is not a real number")
    if is_missing(cell):
        return None
    return float(cell) if isinstance(cell, numbers.Real) and not isinstance(cell, int) else cell


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(cell).replace(".", decimal) if isinstance(cell, float | Decimal) else str(cell)


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def plain(name: str, array: pa.Array) -> pa.Array:
    """Without the encodings that pyarrow's functions do not all accept."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return plain(name, array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(kind):
        rows = np.arange(array.offset, array.offset + len(array))
        return plain(name, array.values).take(array.run_ends.to_numpy().searchsorted(rows, "right"))
    if getattr(kind, "extension_name", None) == "arrow.bool8":
        return array.storage.cast(pa.bool_())
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise BadValue(name, 0, f"has the type {kind}, which holds neither numbers nor levels")
    if pa.types.is_string_view(kind) or "binary" in str(kind):  # some writers store text as bytes
        binary = array.cast(pa.large_binary())
        return converted(
            lambda part: part.cast(pa.large_string()), binary, lambda row: holds(name, binary, row, "which is not text")
        )
    return array


def to_numpy(array: pa.Array, dtype: Any, fill: Any) -> NDArray[Any]:
    """The values of an array of NumPy's `dtype`, with `fill` for nulls.

    `Array.to_numpy` would import pandas, which takes longer than reading a million rows.
    """
    if len(array) == 0:
        return np.empty(0, dtype)
    validity, data = array.buffers()
    window = slice(array.offset, array.offset + len(array))
    values = _bits(data)[window].view(bool) if dtype is bool else np.frombuffer(data, dtype, window.stop)[window]
    return np.where(_bits(validity)[window], values, fill) if array.null_count else values


def with_nulls(values: NDArray[Any], is_valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """The inverse of `to_numpy`, for contiguous numbers. `pa.array` would import pandas too."""
    validity = None if is_valid is None or is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)])


def _bits(buffer: pa.Buffer) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")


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


def trimmed(text: pa.Array, missing: Collection[str]) -> pa.Array:
    """Without the spaces around each value, and null where it spells a missing one."""
    import pyarrow.compute as pc

    text, spellings = pc.utf8_trim_whitespace(text), "|".join(map(re.escape, missing))
    is_missing = pc.match_substring_regex(text, f"^({spellings})$", ignore_case=True)
    return pc.if_else(is_missing, pa.nulls(len(text), text.type), text)
