"""The spellings of a missing value."""

from __future__ import annotations

import pyarrow as pa

MISSING = ("", "na", "n/a", "nan", "null", "-", "#n/a")
MISSING_SPELLINGS = sorted({*MISSING, *map(str.upper, MISSING), "NaN", "Null"})  # the rest go the slower way


def trimmed(text: pa.Array) -> pa.Array:
    """Without the spaces around each value, and null where it spells a missing one."""
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(text)
    is_missing = pc.match_substring_regex(text, f"^({'|'.join(MISSING)})$", ignore_case=True)
    return pc.if_else(is_missing, pa.nulls(len(text), text.type), text)
