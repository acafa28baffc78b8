"""Cells as names: of columns, and of levels."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Any


def label(value: Any) -> str:
    """A cell as a name: without the spaces around it, and a whole number without its point."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def level_name(value: Any) -> str:
    """pandas writes 1 as 1.0 as soon as its column has a blank, and it is still the same level."""
    name = label(value)
    return re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", name) if name.endswith((".0", ",0")) else name


@lru_cache(4096)
def fold(name: str) -> str:
    """A name without what exports change at will: letter case, spacing, a byte-order mark and padding with NULs."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("\ufeff", "").strip("\0")).casefold().split())
