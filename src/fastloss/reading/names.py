"""Names of columns and levels, and where the columns that the user asked for stand among a table's."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from ..convert.labels import fold, label
from ..data.schema import listing


def wildcard(pattern: str) -> re.Pattern[str]:
    """A star stands for any text."""
    return re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))))


def expand(features: Sequence[str], header: Sequence[str], taken: Collection[str]) -> list[list[str]]:
    """For each feature: itself, or if it is a pattern, the columns that it matches and nothing else has `taken`."""
    folded = [fold(name) for name in header]
    taken = {*taken, *map(fold, features), ""}
    names = []
    for feature in features:
        if "*" not in feature or fold(feature) in folded:
            names.append([feature])
            continue
        pattern = wildcard(fold(feature))
        matches = [at for at, name in enumerate(folded) if pattern.fullmatch(name)]
        found = [at for at in matches if folded[at] not in taken]
        if not found and feature != "*":
            if matches:
                raise ValueError(
                    f"{feature!r} matches only {listing([header[at] for at in matches])}, and a pattern leaves out "
                    "the target and the columns that are named elsewhere"
                )
            raise ValueError(f"no column matches {feature!r}; the columns are {listing(list(header))}")
        names.append([label(header[at]) for at in found])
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
