"""Compares a column with text, without a Python step for each of what may be millions of ids."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Set

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import holds, is_text, plain, to_numpy, trimmed
from ..convert.text import decimal_marks
from .where import Condition


def rows_spelling(
    name: str, array: pa.Array, condition: Condition, missing: Set[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows that have the condition's level, and those that have none."""
    import pyarrow.compute as pc

    is_encoded = pa.types.is_dictionary(array.type)
    text, level = plain(name, array.dictionary if is_encoded else array), str(condition.value)
    level = level.lower() if pa.types.is_boolean(text.type) else level
    text = trimmed(text if is_text(text) else text.cast(pa.string()), missing - {level.lower()})

    def by_row(found: pa.Array, if_null: bool) -> NDArray[np.bool_]:
        return to_numpy(found.take(array.indices) if is_encoded else found, bool, if_null)

    pattern = _pattern(level, condition.is_quoted)
    is_equal, absent = by_row(pc.match_substring_regex(text, pattern), False), by_row(text.is_null(), True)
    if not (condition.is_quoted or is_equal.any() or absent.all()):  # a slip would pass every row, or none
        if (is_near := by_row(pc.match_substring_regex(text, pattern, ignore_case=True), False)).any():
            problem = (
                f"which differs from {level!r} only in letter case: spell the condition alike, or put it in quotes"
            )
            raise holds(name, array, int(is_near.argmax()), problem)
        if condition.names_a_column and decimal_marks(str(array[row := int(absent.argmin())].as_py())):
            raise holds(name, array, row, f"and a condition compares it with a value, not with the column {level!r}")
    return is_equal, absent


def _pattern(level: str, is_quoted: bool) -> str:
    if re.fullmatch("-?[0-9]+", level):
        return f"^{level}([.,]0)?$"
    if not is_quoted and re.fullmatch(r"-?[0-9]+\.[0-9]+", level):
        return f"^{level.rstrip('0').replace('.', '[.,]')}0*$"
    spellings = (
        "".join(rf"\x{{{ord(each):x}}}" for each in unicodedata.normalize(form, level)) for form in ("NFC", "NFD")
    )
    return f"^({'|'.join(spellings)})$"
