"""The JSON in which weights are saved. Every release opens every earlier version."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from .schema import Category
from .terms import Factor, Level, Term, reads_like_a_term

FORMAT = "fastloss-weights"
FORMAT_VERSION = 2


class FittedOn(NamedTuple):
    target: str
    loss: str
    rows: int


class Contents(NamedTuple):
    weights: Mapping[str, float]
    categories: Mapping[str, Category]
    terms: Mapping[str, Term]
    timezone: str | None
    fitted_on: FittedOn | None


def encoded(contents: Contents) -> bytes:
    import json

    saved = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "weights": contents.weights,
        "categories": {name: vars(each) for name, each in contents.categories.items()},
        "terms": {
            name: [
                {key: value for key, value in asdict(factor).items() if value or key == "column"}
                for factor in term.factors
            ]
            for name, term in contents.terms.items()
        },
        "timezone": contents.timezone,
        "fitted_on": contents.fitted_on and contents.fitted_on._asdict(),
    }
    return json.dumps(saved, indent=2, ensure_ascii=False).encode() + b"\n"


def decoded(data: bytes) -> Contents:
    import json

    saved = json.loads(data, object_pairs_hook=_without_repeats)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    if saved["version"] == 1:
        saved = _from_version_1(saved)
    if saved["version"] != FORMAT_VERSION:
        raise ValueError(f"its format version is {saved['version']!r}, which needs a newer fastloss")
    for name, value in saved["weights"].items():
        if type(value) not in (int, float):
            raise ValueError(f"the weight {name!r} is {value!r}, not a number")
    categories = {
        name: Category(
            tuple(map(_level, each["levels"])), None if each["baseline"] is None else _level(each["baseline"])
        )
        for name, each in saved["categories"].items()
    }
    terms = {name: Term(tuple(Factor(**factor) for factor in factors)) for name, factors in saved["terms"].items()}
    for name, term in terms.items():
        if term.name != name:
            raise ValueError(f"the term {name!r} is defined as {term.name!r}")
    fitted_on = saved["fitted_on"] and FittedOn(**saved["fitted_on"])
    return Contents(saved["weights"], categories, terms, saved["timezone"], fitted_on)


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It had no terms, so each of its features is a column, whatever its name reads like."""
    numbers = {name: [{"column": name}] for name in saved["weights"] if "=" not in name}
    categories = {name: [{"column": name, "has_levels": True}] for name in saved["categories"]}
    terms = {name: factors for name, factors in (numbers | categories).items() if reads_like_a_term(name)}
    return saved | {"version": 2, "terms": terms, "timezone": None, "fitted_on": None}


def _level(saved: Any) -> Level:
    parts = saved if isinstance(saved, list) else [saved]
    if not all(isinstance(part, str) for part in parts):
        raise ValueError(f"the level {saved!r} is not text")
    return tuple(saved) if isinstance(saved, list) else saved


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if name in entries:
            raise ValueError(f"{name!r} stands in it twice")
        entries[name] = value
    return entries
