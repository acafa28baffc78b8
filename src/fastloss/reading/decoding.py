"""A piece read for one request: its chunks as numbers and levels, then as batches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.batch import BadValue, Batch, missing_value
from ..data.schema import Category
from ..engine.threads import map_ahead
from .categories import MAX_LEVELS, Indicators, Labels, to_labels, too_many_levels
from .header import label
from .numbers import to_numbers
from .piece import Chunk, Piece
from .request import Between, Request

Levels = dict[str, set[str]]


class Decoded(NamedTuple):
    features: dict[str, NDArray[Any] | Labels]
    tail: list[NDArray[Any]]  # the target, and the row weights if there are any

    def levels(self) -> Levels:
        return {name: column.present() for name, column in self.features.items() if isinstance(column, Labels)}

    def batch(self, categories: Mapping[str, Category]) -> Batch:
        features = self.features.items()
        return [
            *(Indicators(n, c, categories[n]) if isinstance(c, Labels) else c for n, c in features),
            *self.tail,
        ]


def all_levels(a: Levels, b: Levels) -> Levels:
    both = {name: a.get(name, set()) | b.get(name, set()) for name in a | b}
    for name, levels in both.items():
        if len(levels) > MAX_LEVELS:
            raise too_many_levels(name)
    return both


@dataclass(frozen=True)
class Reading:
    """The `Part` that a stream reads. `categories` is empty until the levels are known."""

    piece: Piece
    request: Request
    categories: Mapping[str, Category] = field(default_factory=dict)

    def decoded(self, threads: int) -> Generator[Decoded, None, None]:
        return map_ahead(self._decode, self.piece.chunks(self.request), threads)

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        seen = 0
        for decoded in self.decoded(threads):
            with self.placing(seen):
                batch = decoded.batch(self.categories)
            yield batch
            seen += len(decoded.tail[0])

    def locate(self, row: int) -> str:
        return f"{self.piece.name}, {self.describe([row])[0][row]}"

    def describe(self, rows: Sequence[int]) -> tuple[dict[int, str], int]:
        """For each of `rows` that the piece has: the value in the request's `label` column, or else its line.

        Also how many rows were read, which is all unless every one was found.
        """
        found: dict[int, str] = {}
        waiting, seen = sorted(rows, reverse=True), 0
        for load in self.piece.chunks(self.request):
            chunk = load()
            while waiting and (row := waiting[-1] - seen) < chunk.rows:
                value = chunk.columns[self.request.label][row].as_py() if self.request.label else chunk.line(row)
                found[waiting.pop()] = "" if value is None else label(value)
            seen += chunk.rows
            if not waiting:
                break
        return found, seen

    @contextmanager
    def placing(self, first_row: int) -> Iterator[None]:
        """Name the file and line of a bad value whose row is counted from `first_row`."""
        try:
            yield
        except BadValue as fault:
            raise fault.at(self.locate(first_row + fault.row)) from None

    def _decode(self, load: Callable[[], Chunk]) -> Decoded:
        chunk = load()
        try:
            return _decode(chunk, self.request)
        except BadValue as fault:
            place = f", {chunk.line(fault.row)}" if chunk.rows else ""
            raise fault.at(self.piece.name + place) from None


def _decode(chunk: Chunk, request: Request) -> Decoded:
    def numbers(name: str, may_be_duration: bool = False) -> NDArray[Any]:
        return to_numbers(name, chunk.columns[name], chunk.decimal, may_be_duration)

    features = {
        name: to_labels(name, chunk.columns[name], request.categorical[name])
        if name in request.categorical
        else numbers(name)
        for name in request.features or ()
    }
    if isinstance(request.target, Between):
        from .times import minutes_between

        tail = [minutes_between(request.target, chunk.columns, request.options.timezone)]
    else:
        tail = [numbers(request.target, may_be_duration=True)]
    tail += [] if request.sample_weight is None else [numbers(request.sample_weight)]

    labelled = {name: column for name, column in features.items() if isinstance(column, Labels)}
    if request.missing == "raise":
        for name, column in labelled.items():
            if (column.codes < 0).any():
                raise missing_value(name, int((column.codes < 0).argmax()))
    elif labelled:
        # A row without a level is dropped by way of its target, and a dropped row brings no level.
        columns = [*features.values(), *tail]
        absent = reduce(np.logical_or, (c.codes < 0 if isinstance(c, Labels) else np.isnan(c) for c in columns))
        tail[0] = np.where(absent, np.nan, tail[0])
        features |= {
            name: column._replace(codes=np.where(absent, -1, column.codes)) for name, column in labelled.items()
        }
    return Decoded(features, tail)
