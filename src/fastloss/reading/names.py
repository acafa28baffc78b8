"""Names of columns and levels, and where the columns that the user asked for stand among a table's."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from ..data.schema import listing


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
    """A name without what exports change at will: letter case, spacing and a byte-order mark."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold().split())


def expand(features: Sequence[str], header: Sequence[str], taken: Collection[str]) -> list[str]:
    """The features, each pattern replaced by the columns that it matches and nothing else has `taken`."""
    folded = [fold(name) for name in header]
    taken = {*taken, *map(fold, features), ""}
    names = []
    for feature in features:
        if "*" not in feature or fold(feature) in folded:
            names.append(feature)
            continue
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", fold(feature)))))
        found = [at for at, name in enumerate(folded) if name not in taken and pattern.fullmatch(name)]
        if not found and feature != "*":
            raise ValueError(f"no column matches {feature!r}; the columns are {listing(list(header))}")
        names += [label(header[at]) for at in found]
        taken.update(folded[at] for at in found)
    return names


def positions(wanted: Iterable[str], header: Sequence[str], source: str) -> dict[str, int]:
    """Where each wanted column stands. An exact match goes before a loose one."""
    loose: dict[str, list[int]] = {}
    for at, name in enumerate(header):
        loose.setdefault(fold(name), []).append(at)
    found = {}
    if absent := [name for name in wanted if fold(name) not in loose]:
        raise ValueError(f"{source} has no column {listing(absent)}; its columns are {listing(list(header), 40)}")
    for name in wanted:
        matches = [at for at in loose[fold(name)] if label(header[at]) == label(name)] or loose[fold(name)]
        if len(matches) > 1:
            raise ValueError(f"{source} has {len(matches)} columns called {name!r}; rename all but one")
        found[name] = matches[0]
    return found
